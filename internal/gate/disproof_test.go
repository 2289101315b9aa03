package gate

import (
	"context"
	"testing"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
)

func (w *world) givenUp(tool, args string) (*call.Call, func(Answer)) {
	var late func(Answer)
	w.execute = func(d *Dispatch) Answer {
		late = d.Late
		return Answer{Outcome: call.Outcome{State: call.Uncertain}}
	}
	c := w.want(w.call(tool, args), "uncertain")
	w.execute = nil
	return c, late
}

// handOver is a kind of call that its requester makes.
type handOver struct{ fake }

func (handOver) Execute(context.Context, *Dispatch) Answer {
	return Answer{Outcome: call.Outcome{State: call.Sending}}
}

func (w *world) intent(tool, args string, claim bool) Result {
	return w.Call(w.t.Context(), &Request{Kind: handOver{fake{w}}, From: agent, Server: "s", Tool: tool, Intent: true, NoClaim: !claim,
		Params: wire.Object{{Name: "arguments", Value: wire.Value(args)}}})
}

func (w *world) report(id string, state call.State) *call.Call {
	c, err := w.Find(agent, id)
	must(w.t, err)
	c, err = w.Report(c, state)
	must(w.t, err)
	return c
}

func TestApprovedRepeatIsNotSentOnceTheFirstIsKnownToHaveHappened(t *testing.T) {
	w := newWorld(t, allowAll)
	first, late := w.givenUp("post", `{"n":1}`)
	w.decide(first, approval.NotHappened)
	repeat := w.want(w.call("post", `{"n":1}`), held)
	w.decide(repeat, approval.Approve)
	late(ending(call.Succeeded))
	w.decide(first, approval.Happened)
	w.want(w.Follow(t.Context(), &Request{Kind: fake{w}, From: agent}, repeat), "invalidated duplicate")
	w.wantMade(`post {"n":1}`)
}

func TestStaleViewCannotUndoADisproof(t *testing.T) {
	w := newWorld(t, allowAll)
	first, late := w.givenUp("pay", `{"invoice":7}`)
	stale, err := w.approvals.View(first.ID) // in a second inbox
	must(t, err)
	w.decide(first, approval.NotHappened)
	late(ending(call.Succeeded))
	if _, _, err := w.approvals.Decide(stale.Case, dana, approval.Answer{Verdict: approval.NotHappened}); err == nil {
		t.Error("it was resolved as not_happened again")
	}
	w.want(w.call("pay", `{"invoice":7,"memo":"again"}`), "denied duplicate")
}

func TestDisproofTakesBackRoomThatAnUnclaimedIntentHad(t *testing.T) {
	w := newWorld(t, allowAll+"\nlimits: [{name: daily, tools: s.pay, sum: args.amount, max: 1000, per: 24h, over: deny}]")
	first := w.intent("pay", `{"invoice":1,"amount":900}`, true).Call
	w.decide(w.report(first.ID, call.Uncertain), approval.NotHappened)
	second := w.want(w.intent("pay", `{"invoice":2,"amount":900}`, false), "approved approval_pending")
	w.report(first.ID, call.Succeeded)
	w.want(w.Follow(t.Context(), &Request{Kind: handOver{fake{w}}, From: agent, Intent: true}, second), "invalidated limit_exceeded")
}

func TestRepeatedReportOfSuccessDisproves(t *testing.T) {
	w := newWorld(t, allowAll)
	first := w.intent("pay", `{"invoice":1}`, true).Call
	w.report(first.ID, call.Uncertain)
	w.decide(w.report(first.ID, call.Succeeded), approval.NotHappened)
	w.report(first.ID, call.Succeeded)
	w.want(w.intent("pay", `{"invoice":1,"memo":"again"}`, true), "denied duplicate")
}

func TestDisproofNeedsNoPayloads(t *testing.T) {
	w := newWorld(t, allowAll+"\nretention: {details: 1ms}")
	first := w.intent("pay", `{"invoice":1}`, true).Call
	w.decide(w.report(first.ID, call.Uncertain), approval.NotHappened)
	for kept := []byte{}; kept != nil; kept, _ = w.Store.Request(first) {
		must(t, w.Store.Sweep())
	}
	w.report(first.ID, call.Succeeded)
	w.want(w.intent("pay", `{"invoice":1,"memo":"again"}`, true), "denied duplicate")
	w.decide(first, approval.Happened)
}
