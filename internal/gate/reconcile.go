package gate

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/store"
)

const (
	// firstBackOff follows the first probe, and each later wait is four times the one before.
	firstBackOff = 2 * time.Second
	// probePatience is how long a requester stays for the first probe.
	probePatience = 5 * time.Second
)

// reconcile probes the uncertain calls that are due, one at a time on each
// instance. A process that lacks the instance leaves them to one that has it.
func (g *Gate) reconcile(ctx context.Context, snapshot *authority.Snapshot, inHand *sync.Map) error {
	calls, err := g.store.CallsToProbe(call.Now())
	byInstance := map[string][]*call.Call{}
	for _, c := range calls {
		if c.Class != call.Read && snapshot.Policy.Tool(c.Server, c.Tool).Reconcile != nil {
			byInstance[c.Instance] = append(byInstance[c.Instance], c)
		}
	}
	for instance, calls := range byInstance {
		if _, taken := inHand.LoadOrStore(instance, true); taken {
			continue
		}
		g.workers.Go(func() {
			defer inHand.Delete(instance)
			for _, c := range calls {
				if err := g.reconcileOne(ctx, c); err != nil {
					g.options.Warn(fmt.Sprintf("call %s could not be reconciled: %v", c.ID, err))
				}
			}
		})
	}
	return err
}

// reconcileOne settles c if its probe shows the write. Not seeing a write never
// settles anything: it may still be on its way.
func (g *Gate) reconcileOne(ctx context.Context, c *call.Call) error {
	l := g.borrowLink(c)
	if l == nil {
		return nil
	}
	defer l.giveBack()
	route, refusal := l.resolve()
	if refusal != nil || route.instance.ID != c.Instance || ctx.Err() != nil {
		return nil
	}
	var number int
	var baseline string
	err := g.store.Update(func(tx *store.Tx) (err error) {
		number, baseline, err = tx.TakeProbe(c, 2*probeLimit)
		return err
	})
	if err != nil || number == 0 {
		return err
	}
	k, err := approval.Load(g.store.Reader, route.snapshot, c)
	if err != nil || k.Tool.Reconcile == nil {
		return err
	}

	a := &attempt{link: l, call: *c, tool: k.Tool, arguments: k.Facts.Args, request: protocol.Request{Client: l.options.Client}}
	a.dropCallID()
	found, evidence := a.probe(ctx)
	proven := found == met && (!k.Tool.NeedsBaseline() || baseline == a.condition())
	if found == met && !proven {
		evidence.Finding = "meets the condition, but it may have done so before the call was sent"
	}
	text, err := json.Marshal(evidence)
	if err != nil {
		return errors.New("its evidence cannot be kept") // err may quote a payload
	}
	sealed := g.store.SealEvidence(c, text, time.Duration(k.Tool.Retain))
	return g.store.Update(func(tx *store.Tx) error {
		if err := tx.EndProbe(c, number, sealed, found != unanswered, firstBackOff<<(2*(number-1))); err != nil || !proven {
			return err
		}
		c, err := tx.Call(c.ID)
		if err != nil || c.State != call.Uncertain || route.snapshot.Overtaken(tx) {
			return err
		}
		c.SettledBy = call.ByProbe
		return tx.Move(c, call.Happened, "", "a read of "+evidence.Tool+" showed the write")
	})
}

// awaitProbe stays a moment for the first probe of a call that has just become
// uncertain. It returns the call if that, or anything else, has settled it.
func (g *Gate) awaitProbe(ctx context.Context, c *call.Call) *call.Call {
	ctx, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	for {
		changed := g.store.Changed()
		evidence, _ := g.store.Evidence(c) // before the state, since one commit writes both
		switch latest, err := g.store.Call(c.ID); {
		case err == nil && latest.SettledBy != "":
			return latest
		case err != nil || evidence != nil:
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}
