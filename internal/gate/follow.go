package gate

import (
	"context"
	"strconv"
	"time"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/writer"
)

// progressInterval keeps hosts from timing out. It also bounds the harm of a lost wake-up.
const progressInterval = 5 * time.Second

// A waiter is a request that is staying for a stored call's outcome.
type waiter struct {
	link    *Link
	from    call.Origin
	request *protocol.Request
	arrived time.Time
	until   time.Time // when it stops waiting for people

	progressAt time.Time
	progress   int
}

func (a *attempt) waiter() *waiter {
	wait := a.decision.Wait
	if a.call.Intent {
		wait = min(wait, a.link.visit.Wait)
	}
	return &waiter{link: a.link, from: a.call.Origin, request: &a.request, arrived: a.call.RequestedAt, until: a.call.RequestedAt.Add(wait)}
}

// follow waits until c has an outcome or the wait is over, and sends c if it is
// approved meanwhile. Leaving early neither decides nor erases the request.
func (w *waiter) follow(ctx context.Context, c *call.Call) protocol.Reply {
	g := w.link.gate
	if c.State.Waiting() {
		defer w.attend(*c)()
	}
	var pause writer.Pause
	for {
		changed := g.store.Changed()
		latest, err := g.current(c.ID)
		if err != nil {
			return refusalReply(c, storeFailure(err))
		}
		c = latest
		tool, refusal := w.labelForOutcome(c)
		if refusal != nil {
			return refusalReply(c, refusal)
		}

		now, sleep := call.Now(), progressInterval
		var drained <-chan struct{} // a call that is being sent is waited for
		switch {
		case c.State.Waiting() && bearer.From(ctx).Revoked():
			return pendingReply(c) // it may come back with a token that is good
		case c.Intent && (!w.staysFor(c, now) || g.Draining()):
			return w.leaveIntent(c)
		case c.State.Waiting() && g.Draining():
			return pendingReply(c) // it stays in the store, for the next gateway
		case c.State == call.Approved && ctx.Err() == nil:
			if reply, done := w.link.release(ctx, c, w.request); done {
				return reply
			}
			if sleep = pause.Next(); now.After(w.until.Add(writer.Patience)) {
				return refusalReply(c, busy())
			}
		case c.State == call.Sending:
			sleep = pause.Next()
		case !c.State.Waiting():
			return g.deliverStored(tool, c, w.arrived)
		case !now.Before(w.until):
			return pendingReply(c)
		default:
			sleep, drained = min(sleep, w.until.Sub(now), c.Deadline().Sub(now)), g.drain.begun
		}

		w.report(c, now)
		select {
		case <-changed:
		case <-drained:
		case <-time.After(sleep):
		case <-ctx.Done():
			if c.Intent {
				return w.leaveIntent(c)
			}
			return pendingReply(c) // nobody will read it
		}
	}
}

// current returns a call as it stands, having ended it if its time or its sender has gone.
func (g *Gate) current(id string) (c *call.Call, err error) {
	if c, err = g.store.Call(id); err != nil || !g.store.Stale(c, call.Now()) {
		return c, err
	}
	err = g.store.Update(func(tx *store.Tx) (err error) {
		c, err = tx.CurrentCall(id)
		return err
	})
	return c, err
}

// attend lets approvers see that the agent is waiting, until leave is called.
func (w *waiter) attend(c call.Call) (leave func()) {
	s := w.link.gate.store
	if c.WaitingUntil.Before(w.until) {
		s.Later(func(tx *store.Tx) error { return tx.MarkWaiting(&c, w.until) })
	}
	return func() {
		if call.Now().Before(w.until) {
			s.Later(func(tx *store.Tx) error { return tx.MarkGone(&c, w.until) })
		}
	}
}

// report tells the host that the call is alive.
func (w *waiter) report(c *call.Call, now time.Time) {
	if !w.request.WantsProgress || w.request.Caller == nil || now.Sub(w.progressAt) < progressInterval*9/10 || c.State == call.Approved {
		return
	}
	message := "Waiting for a person to approve call " + c.ID
	if c.State == call.Sending {
		message = "Waiting for the server to answer call " + c.ID
	}
	// Progress must only grow, so these stay below anything that the server will report.
	w.progressAt, w.progress = now, w.progress+1
	w.request.Caller.Notify("notifications/progress", wire.Object{
		{Name: "progress", Value: strconv.AppendFloat(nil, float64(w.progress)/1e6, 'f', -1, 64)},
		{Name: "message", Value: wire.String(message)},
	})
}
