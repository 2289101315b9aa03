package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/backoff"
	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// ProgressInterval is the longest that a waiting request goes without a call of
// Attended.Progress. It also bounds the harm of a lost wake-up.
const ProgressInterval = 5 * time.Second

// ErrForgotten is a store.ErrUnknownCall from a store that has lost records, which may have had the call.
var ErrForgotten = fmt.Errorf("%w, but the store has been restored or has lost its end, and may have forgotten it",
	store.ErrUnknownCall)

// Find returns a requester's stored call as it stands. Another's is a store.ErrUnknownCall.
func (g *Gate) Find(from call.Origin, id string) (*call.Call, error) {
	c, err := g.approvals.Current(id)
	if !errors.Is(err, store.ErrUnknownCall) && (err != nil || g.isOwnCall(from, c)) {
		return c, err
	}
	if losses, err := g.Store.Losses(); err != nil || losses != nil {
		return nil, cmp.Or(err, ErrForgotten)
	}
	return nil, store.ErrUnknownCall
}

// isOwnCall reports whether that requester itself, or its pipeline, has made c.
func (g *Gate) isOwnCall(from call.Origin, c *call.Call) bool {
	return from.MayCollect(c.Origin) && !c.Own() && c.Undoes == "" && g.sameProject(c)
}

// sameProject reports whether c was made under exec in this gate's project, or neither has one.
// An undo is asked for outside, and any gate may send it.
func (g *Gate) sameProject(c *call.Call) bool {
	return c.Sandbox.Project == g.Sandbox.Project || c.Undoes != ""
}

// Follow comes back to a call that Find or FindStaged returned.
func (g *Gate) Follow(ctx context.Context, r *Request, c *call.Call) Result {
	g.busy.RLock()
	defer g.busy.RUnlock()
	later, wait := &g.begin(r).Call, r.Wait
	if !c.Intent { // an intent's requester polls, and each poll would be a record
		g.Store.RecordIfRoom(twinRecord(audit.Joined, c, later))
	}
	if wait == PolicyWait || !c.Intent {
		wait = min(wait, g.policyWait(c))
	}
	return g.follow(ctx, r, c, later.RequestedAt, later.RequestedAt.Add(wait))
}

// policyWait returns how long today's policy keeps a request for c open.
func (g *Gate) policyWait(c *call.Call) time.Duration {
	if snapshot, err := g.Authority.Current(); err == nil && (c.State.Waiting() || c.State == call.Forwarded) {
		if k, err := approval.Open(g.Store.Reader, snapshot, c); err == nil {
			return k.Decision.Wait
		}
	}
	return config.DefaultWait
}

// follow waits until c has an outcome or the time for waiting is over, and sends c
// if it is approved meanwhile. Leaving early neither decides nor erases the call.
func (g *Gate) follow(ctx context.Context, r *Request, c *call.Call, arrived, until time.Time) Result {
	if c.State.Waiting() {
		defer g.showWaiting(*c, until)()
	}
	var pause backoff.Poll
	for {
		changed := g.Store.Changed()
		latest, err := g.approvals.Current(c.ID)
		if err != nil {
			return Result{Call: c, Refusal: StoreFailure(err)}
		}
		c = latest
		snapshot, refusal := g.InForce()
		if refusal == nil {
			refusal = frozenFor(snapshot, r.From, c)
		}
		if refusal != nil {
			return Result{Call: c, Refusal: refusal}
		}
		tool := snapshot.Policy.For(c)
		// This run will read the outcome, and may not be the run that made the call.
		if c.State == call.Approved || c.State.Sent() {
			if refusal := g.label(&r.From, labelsFrom(tool, c, r.labels...)); refusal != nil {
				return Result{Call: c, Refusal: refusal}
			}
		}

		now, sleep := call.Now(), ProgressInterval
		var drained <-chan struct{} // nil for a call that is being sent, which is waited for
		switch {
		case (c.State.Waiting() || c.State == call.Forwarded) && (g.Draining() || bearer.From(ctx).Revoked()):
			return Result{Call: c} // it stays in the store, for the next gateway or a token that is good
		case c.State == call.Approved && !r.NoClaim && ctx.Err() == nil:
			if result, done := g.collectFor(ctx, r, c); done && !waitsForNextGateway(result, until) {
				return result
			}
			if now.After(until.Add(turnPatience)) {
				return Result{Call: c, Refusal: r.busy()}
			}
			sleep = pause.Next()
		case c.State == call.Forwarded:
			return g.askNextGateway(ctx, r, c, until.Sub(now))
		case c.State == call.Sending && !c.Intent:
			sleep = pause.Next()
		case c.State == call.Pending && now.Before(until):
			sleep, drained = min(sleep, until.Sub(now), c.Deadline().Sub(now)), g.drain.begun
		default:
			result, answer := g.storedResult(tool, c, arrived), budget.From(ctx).Answer()
			if size := len(result.Reply); answer.Fit(ctx, size, false) != nil {
				answer.Insist(size) // without the reply in hand, which is read again
				return g.storedResult(tool, c, arrived)
			}
			return result
		}

		if host, ok := r.Kind.(Attended); ok && c.State != call.Approved {
			host.Progress(c)
		}
		select {
		case <-changed:
		case <-drained:
		case <-time.After(sleep):
		case <-ctx.Done():
			return Result{Call: c}
		}
	}
}

// showWaiting lets approvers see that the agent is waiting, until leave is called.
func (g *Gate) showWaiting(c call.Call, until time.Time) (leave func()) {
	if c.WaitingUntil.Before(until) {
		g.Store.Later(func(tx *store.Tx) error { return tx.MarkWaiting(&c, until) })
	}
	return func() {
		if call.Now().Before(until) {
			g.Store.Later(func(tx *store.Tx) error { return tx.MarkGone(&c, until) })
		}
	}
}

// storedResult returns the Result for a call that this request did not execute.
func (g *Gate) storedResult(tool *policy.Tool, c *call.Call, arrived time.Time) Result {
	if !c.State.Sent() {
		return Result{Call: c}
	}
	reply, err := g.Store.Reply(c)
	if err != nil {
		return Result{Call: c, Refusal: StoreFailure(err)}
	}
	return Result{Call: c, Tool: tool, Reply: reply, Replay: c.ChangedAt.Before(arrived), Receipt: g.receipt(c)}
}

// receipt returns the function that notes that c's outcome has reached its requester, or nil if c has none yet.
// A twin that is made after that moment counts as a deliberate new call.
func (g *Gate) receipt(c *call.Call) func(received bool) {
	if !c.State.Sent() || !c.State.Ended() {
		return nil
	}
	handedOver := call.Now()
	return func(received bool) {
		if !received {
			handedOver = time.Time{}
		}
		g.Store.Later(func(tx *store.Tx) error { return tx.MarkReceived(c, handedOver) })
	}
}
