package gate

import (
	"context"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/call"
)

// An unattended call is one that is sent while its requester is away: because the policy has `send: true`,
// because an approver asked for that, or because it is an undo. It takes the path of any held call.

// standInFor returns a request that stands in for c's own, or nil if this process cannot reach its server.
// InPassing says that nobody has asked this process to send it; see Undo.InPassing.
func (g *Gate) standInFor(c *call.Call, inPassing bool) (_ *Request, done func()) {
	if c.Undoes != "" && c.State.Waiting() {
		return g.standInForUndo(c, inPassing)
	}
	for _, backend := range g.backends {
		if kind, done := backend.Reach(c); kind != nil {
			return &Request{Kind: kind, From: c.Origin, unattended: true}, done
		}
	}
	return nil, nil
}

// handlesUnasked reports whether this process sends c, or looks at it, without being asked to.
func (g *Gate) handlesUnasked(c *call.Call) bool {
	return g.sameProject(c) && (c.Undoes == "" || g.Lasting)
}

// sendUnattended tries once to send an approved call, or to collect a forwarded one. It returns
// the request that stood in for its requester, if there was one, and why the call cannot be sent now.
func (g *Gate) sendUnattended(ctx context.Context, c *call.Call, inPassing bool) (*Request, *call.Refusal) {
	r, done := g.standInFor(c, inPassing)
	if r == nil {
		return nil, outOfReach()
	}
	defer done()
	var result Result
	if c.State == call.Forwarded {
		result = g.askNextGateway(ctx, r, c, 0)
	} else {
		result, _ = g.collect(ctx, r, c)
	}
	if result.Receipt != nil {
		result.Receipt(!inPassing) // otherwise the outcome is kept for its requester
	}
	return r, result.Refusal
}

// senderFor returns the request on which c leaves when r comes for it, or nil if this process cannot reach its server.
// That is r, unless r is a job of c's pipeline that somebody else started, and so has other connections and logins.
func (g *Gate) senderFor(r *Request, c *call.Call) (_ *Request, done func()) {
	if r.From.Requester == c.Requester || c.Intent || g.goesToSite(c) {
		return r, func() {}
	}
	standIn, done := g.standInFor(c, false)
	if standIn != nil {
		standIn.forPipeline = true
	}
	return standIn, done
}

// collectFor is collect for whoever has come for c. If a stand-in sends it, r gets the outcome from the store.
func (g *Gate) collectFor(ctx context.Context, r *Request, c *call.Call) (result Result, done bool) {
	sender, release := g.senderFor(r, c)
	if sender == nil {
		return Result{Call: c, Refusal: outOfReach()}, true
	}
	defer release()
	result, done = g.collect(ctx, sender, c)
	if sender == r || !result.Executed {
		return result, done
	}
	if result.Receipt != nil {
		result.Receipt(false)
	}
	return Result{}, false
}

// goesToSite reports whether c is a request to a site, whose Kind takes the credentials of the stored call's requester.
func (g *Gate) goesToSite(c *call.Call) bool {
	snapshot, refusal := g.InForce()
	return refusal == nil && snapshot.Policy.For(c).IsOfSite()
}

// maxUnattended bounds the calls that a process sends at once, each of which may start a server.
// It is above approval.MaxTogether, since calls that were approved together wait for each other.
const maxUnattended = 64

// sendDue starts to send the approved calls that need not wait for their requester.
func (t *tender) sendDue(ctx context.Context) error {
	calls, err := t.dueToSend()
	t.start(ctx, calls)
	return err
}

// collectDue starts to ask for the outcomes of those that a gateway behind this one holds.
func (t *tender) collectDue(ctx context.Context) error {
	calls, err := t.Store.CallsToCollect()
	if err != nil {
		return err
	}
	t.start(ctx, slices.DeleteFunc(calls, func(c *call.Call) bool {
		_, inHand := t.sending.Load(c.ID)
		return inHand || !t.handlesUnasked(c) || c.WaitingUntil.After(call.Now())
	}))
	return nil
}

func (t *tender) start(ctx context.Context, calls []*call.Call) {
	slices.SortFunc(calls, call.ByOrderAsked)
	for _, c := range calls {
		t.sending.Store(c.ID, true)
	}
	if len(calls) > 0 {
		t.workers.Go(func() { t.sendInOrder(ctx, calls) })
	}
}

func (t *tender) sendInOrder(ctx context.Context, calls []*call.Call) {
	for _, c := range calls {
		if t.senders.Acquire(ctx, 1) != nil {
			return // the process is ending
		}
		t.workers.Go(func() {
			defer t.senders.Release(1)
			var refusal *call.Refusal
			if t.Begin() {
				defer t.End()
				_, refusal = t.sendUnattended(ctx, c, true)
			}
			if c.State == call.Forwarded || refusal != nil && refusal.Code == call.CodeCredentialUnavailable {
				time.AfterFunc(retryPause(c), func() { t.sending.Delete(c.ID) })
			} else {
				t.sending.Delete(c.ID)
			}
		})
	}
}

// dueToSend leaves out the undos whose turn has not come, without reading each of a long run's.
func (t *tender) dueToSend() (due []*call.Call, err error) {
	ids, err := t.Store.CallsToSend()
	if err != nil {
		return nil, err
	}
	var next map[string]*call.Call // read only if there is an undo, since it looks at every open call
	for _, id := range ids {
		if _, inHand := t.sending.Load(id); inHand {
			continue
		}
		if run, isUndo := t.runOfUndo(id); isUndo && next != nil && idOf(next[run]) != id {
			continue
		}
		c, err := t.Store.Call(id)
		if err != nil {
			return due, err
		}
		if c.State != call.Approved || !t.handlesUnasked(c) || hasHeadStart(c) {
			continue
		}
		if c.Undoes != "" && next == nil {
			next, err = t.nextUndos()
		}
		if err != nil {
			return due, err
		}
		if c.Undoes == "" || idOf(next[c.RunID]) == id {
			due = append(due, c)
		}
	}
	return due, nil
}

// hasHeadStart reports whether c has just been approved while its requester waits. The requester should send
// it, since only it can take progress and answer the server's questions. If it has died, the next round sends c.
func hasHeadStart(c *call.Call) bool {
	now := call.Now()
	return c.WaitingUntil.After(now) && now.Sub(c.ChangedAt) < absentWithin
}
