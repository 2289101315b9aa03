package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/store"
)

// A call's server may be another gateway, and hold it. The call is then Forwarded. Its one claim is
// spent, so it is never sent again: its requester comes back only to ask that gateway for the outcome.

// waitsForNextGateway reports whether a request that has just forwarded its call has time left to wait for it.
func waitsForNextGateway(result Result, until time.Time) bool {
	return result.Executed && result.Call.State == call.Forwarded && call.Now().Before(until)
}

// askNextGateway asks the gateway that holds a call what has become of it, and records the outcome
// if there is one. If the answer is lost the call stays as it is, and the next request asks again.
func (g *Gate) askNextGateway(ctx context.Context, r *Request, stored *call.Call, wait time.Duration) Result {
	sender, release := g.senderFor(r, stored)
	if sender == nil {
		return Result{Call: stored, Refusal: outOfReach()}
	}
	defer release()
	a := &attempt{gate: g, request: sender, Subject: Subject{Call: *stored, Held: true, LeastClass: stored.Class}}
	refusal := a.route()
	if refusal == nil {
		refusal = a.judgeForwarded(stored)
	}
	if refusal == nil {
		refusal = sender.Kind.Admit(ctx, &a.Subject)
	}
	if refusal != nil {
		return Result{Call: stored, Refusal: refusal}
	}
	c := &a.Call
	*c = *stored
	c.Revision = a.known.Snapshot.Revision
	spent := &claim{gate: g, call: *c, sendBy: call.Now().Add(store.SendWithin), epoch: a.known.Snapshot.Epoch}
	answer := sender.Kind.Execute(ctx, &Dispatch{Subject: &a.Subject, Wait: max(wait, 0), claim: spent})
	if answer.Release != nil {
		defer answer.Release()
	}
	*c = *stored
	if answer.State == call.Forwarded {
		c.Code = answer.Code
		return Result{Call: c, Tool: a.Tool, Detail: answer.Detail}
	}

	outcome := applyErrorsSetting(a.Tool, c, answer.Outcome).For(c)
	outcome.Witness = call.FromSender
	c.Reservation = g.reservationOf(a.known.Snapshot, c)
	ended, err := g.recordOutcome(c, outcome, sealReply(g.Store, a.Tool, c, answer))
	switch {
	case errors.Is(err, store.ErrMoved), err == nil && sender != r: // the reply is not in this request's hands
		return g.storedResult(a.Tool, ended, call.Now())
	case err != nil:
		return Result{Call: stored, Refusal: StoreFailure(err)}
	}
	return Result{Call: ended, Detail: answer.Detail, Tool: a.Tool, Executed: true, Receipt: g.receipt(ended)}
}

// judgeForwarded judges a forwarded call again, since asking for it makes the other gateway send it if it is approved.
func (a *attempt) judgeForwarded(stored *call.Call) *call.Refusal {
	if a.Call.Instance != stored.Instance {
		return call.Refuse(call.CodeUnknownCall, "the call was forwarded to another launch of the server")
	}
	k, err := approval.Open(a.gate.Store.Reader, a.known.Snapshot, stored)
	if err != nil {
		return StoreFailure(err)
	}
	a.Params = k.Payload.Params
	return k.Decision.Refusal
}

// IsCode reports whether a code from another gateway is one that this one knows.
func IsCode(code call.Code) bool { return advice[code].text != "" || code == call.CodeApprovalPending }

// heldBehind is the notice for a call that another gateway holds. Said is why it has not sent one that it may.
func heldBehind(c *call.Call, said, again string) *Notice {
	code := cmp.Or(c.Code, call.CodeApprovalPending)
	if code != call.CodeApprovalPending {
		return &Notice{code, saidBehind(c, said) + " Do not make the change another way. " + again, true}
	}
	return &Notice{code, fmt.Sprintf("writehold (%s, call %s): the server is another writehold gateway. It says that it "+
		"has sent nothing, and holds this as its call %s for a person's decision. Tell the user that it is waiting. "+
		"%s Do not make the change another way.", code, c.ID, c.Behind, again), true}
}

func saidBehind(c *call.Call, said string) string {
	return fmt.Sprintf("writehold (%s, call %s): the server is another writehold gateway, where this is call %s. %s",
		c.Code, c.ID, c.Behind, said)
}
