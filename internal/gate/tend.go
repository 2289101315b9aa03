package gate

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
)

// tendInterval is how often an idle process looks for what nobody announces:
// deadlines, dead senders, payloads to erase, an edited file.
const tendInterval = 2 * time.Second

// A tender does the work that belongs to no request. Any process may do any of it.
type tender struct {
	*Gate
	seen       *authority.Snapshot
	reconciles bool     // some tool has a probe, under that snapshot
	sending    sync.Map // the calls that sendUnattended has in hand
	probing    sync.Map // the instances that reconcile has in hand

	looking sync.Map             // the calls that answerLooks has in hand
	looked  map[string]time.Time // when the last question that it took about each was asked
}

func (g *Gate) tend(ctx context.Context) {
	t := &tender{Gate: g}
	warned := fmt.Sprint(nil)
	g.Store.Gateways() // clears away what dead processes left
	tick, due := time.Tick(tendInterval), true
	for {
		changed := g.Store.Changed()
		err := t.round(ctx, due)
		if err != nil && err.Error() != warned {
			g.Warn(err.Error())
		}
		warned = fmt.Sprint(err)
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

func (t *tender) round(ctx context.Context, due bool) error {
	snapshot, err := t.Authority.Refresh()
	if err != nil {
		return err
	}
	before := t.seen
	for _, backend := range t.backends {
		backend.Tend(ctx, before, snapshot, due)
	}
	if snapshot != before {
		t.seen, t.reconciles = snapshot, snapshot.Policy.Reconciles()
	}
	// In a signed store, whoever signed the change has done this.
	if snapshot.TrustConfig && (before == nil || before.Revision != snapshot.Revision) {
		err = t.approvals.Review()
	}
	if err == nil && due {
		err = t.Store.Sweep()
	}
	if err == nil {
		err = t.sendUnattended(ctx)
	}
	if err == nil {
		err = t.answerLooks(ctx)
	}
	if err == nil && t.reconciles {
		err = t.reconcile(ctx, snapshot, &t.probing)
	}
	return err
}

// sendUnattended sends the calls that were approved with --send, if this process has their instance.
func (t *tender) sendUnattended(ctx context.Context) error {
	calls, err := t.dueToSend()
	for _, c := range calls {
		t.goOnce(&t.sending, c.ID, func() {
			if !t.sameProject(c) || !t.Begin() {
				return
			}
			defer t.End()
			request, done := t.reach(c)
			if request == nil {
				return
			}
			defer done()
			if result, _ := t.collect(ctx, request, c); result.Receipt != nil {
				result.Receipt(false) // the outcome is kept for the requester
			}
		})
	}
	return err
}

// dueToSend leaves out the undos whose turn has not come, without reading each of a long run's.
func (t *tender) dueToSend() (due []*call.Call, err error) {
	ids, err := t.Store.CallsToSend()
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	var next map[string]*call.Call
	if t.Lasting { // no other takes up an undo by itself
		next, err = t.nextUndos()
	}
	if err != nil {
		return nil, err
	}
	for _, id := range ids {
		place, err := t.placeOf(id)
		if err != nil {
			return due, err
		}
		if place.id != "" && idOf(next[place.run]) != id {
			continue
		}
		c, err := t.Store.Call(id)
		if err != nil {
			return due, err
		}
		if c.State == call.Approved {
			due = append(due, c)
		}
	}
	return due, nil
}

// reach returns a request that stands in for c's own, or nil if this process cannot reach its server.
func (g *Gate) reach(c *call.Call) (_ *Request, done func()) {
	if c.Undoes != "" && c.State.Waiting() {
		return g.reachUndo(c, true)
	}
	for _, backend := range g.backends {
		if kind, done := backend.Reach(c); kind != nil {
			return &Request{Kind: kind, From: c.Origin, unattended: true}, done
		}
	}
	return nil, nil
}

// goOnce runs work in the background, unless work under the same key is in hand.
func (g *Gate) goOnce(inHand *sync.Map, key string, work func()) {
	if _, taken := inHand.LoadOrStore(key, true); !taken {
		g.workers.Go(func() {
			defer inHand.Delete(key)
			work()
		})
	}
}
