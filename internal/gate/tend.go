package gate

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// tendInterval is how often an idle process looks for what nobody announces:
// deadlines, dead senders, payloads to erase, an edited file.
const tendInterval = 2 * time.Second

// tend does the work that belongs to no request. Any process may do any of it.
func (g *Gate) tend(ctx context.Context) {
	var seen *authority.Snapshot
	var sending sync.Map // ids of the calls that sendNow has in hand
	var probing sync.Map // instances that reconcile has in hand
	var reconciles bool
	var warned string
	g.store.Gateways() // clears away what dead processes left
	tick, due := time.Tick(tendInterval), true
	for {
		changed := g.store.Changed()
		snapshot, err := g.authority.Refresh()
		if err == nil && (snapshot != seen || due && (snapshot.File.HasCredentials() || g.leases.Outstanding())) {
			g.leases.Sweep()
			g.reach.Compare()
		}
		if err == nil && snapshot != seen {
			err = g.followChange(ctx, seen, snapshot)
			seen, reconciles = snapshot, snapshot.Policy.Reconciles()
		}
		if err == nil && due {
			err = g.store.Sweep()
		}
		if err == nil {
			err = g.sendNow(ctx, &sending)
		}
		if err == nil && reconciles {
			err = g.reconcile(ctx, snapshot, &probing)
		}
		if problem := fmt.Sprint(err); problem != warned {
			if warned = problem; err != nil {
				g.options.Warn(problem)
			}
		}
		select {
		case <-changed:
			due = false
		case <-tick:
			due = true
		case <-ctx.Done():
			return
		}
	}
}

func (g *Gate) followChange(ctx context.Context, before, after *authority.Snapshot) error {
	if before != nil {
		for _, l := range g.openLinks() {
			g.workers.Go(func() { l.review(ctx) })
		}
		g.mu.Lock()
		watchers := slices.Collect(maps.Keys(g.watchers))
		g.mu.Unlock()
		for _, f := range watchers {
			(*f)()
		}
	}
	// In a signed store, whoever signed the change has done this.
	if after.TrustConfig && (before == nil || before.Revision != after.Revision) {
		return g.approvals.Review()
	}
	return nil
}

// unattended is the host of a call that is sent without its requester.
var unattended = &protocol.Client{Version: protocol.LatestLegacy, Capabilities: wire.Value("{}"), Info: wire.Value(`{"name":"writehold","version":"1"}`)}

// sendNow sends the calls that were approved with --send, if this process has their instance.
func (g *Gate) sendNow(ctx context.Context, inHand *sync.Map) error {
	calls, err := g.store.CallsToSend()
	for _, c := range calls {
		if _, taken := inHand.LoadOrStore(c.ID, true); taken {
			continue
		}
		g.workers.Go(func() {
			defer inHand.Delete(c.ID)
			if !g.Begin() {
				return
			}
			defer g.End()
			l := g.borrowLink(c)
			if l == nil {
				return
			}
			defer l.giveBack()
			if !l.ledTo(c.Instance) {
				return
			}
			if reply, _ := l.release(ctx, c, &protocol.Request{Client: l.options.Client}); reply.Receipt != nil {
				reply.Receipt(false) // it is kept for the requester
			}
		})
	}
	return err
}

// borrowLink returns a link on which c's requester would have made it, or nil.
func (g *Gate) borrowLink(c *call.Call) *Link {
	for _, l := range g.openLinks() {
		// Under run there is one user's one host, so any agent's link is as good as another's.
		theirs := !g.options.Serving || l.options.Requester == c.Requester || l.options.Requester == call.Requester{}
		if l.options.Server == c.Server && theirs && l.ledTo(c.Instance) && l.borrow() {
			return l
		}
	}
	if !g.options.Serving {
		return nil
	}
	l := g.Link(LinkOptions{Server: c.Server, Requester: c.Requester, Client: unattended})
	l.borrow()
	l.Close() // once it is given back
	return l
}
