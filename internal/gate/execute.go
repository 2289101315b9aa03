package gate

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// read makes a plain read, and records it a moment later, with a note of what it was about.
func (a *attempt) read(ctx context.Context) (result Result, done bool) {
	g, c := a.gate, &a.Call
	if err := g.Store.Ready(); err != nil {
		return a.refuse(StoreFailure(err)), true
	}
	a.identify(call.NewReadID(c.RequestedAt))
	// The run is labelled before the read leaves, so that progress, questions and errors are covered too.
	if refusal := g.label(&c.Origin, a.labels(c)); refusal != nil {
		return a.refuse(refusal), true
	}
	arguments := a.arguments()
	if a.Misfit != nil { // only then can they hold half a character
		arguments = wire.Mend(arguments)
	}
	note := approval.NoteOf(&a.known, arguments, &a.found.paths)
	answer := a.request.Kind.Execute(ctx, &Dispatch{Subject: &a.Subject})
	if answer.TurnedAway && a.first && ctx.Err() == nil {
		return result, false
	}
	outcome := answer.For(c)
	c.State, c.Code, c.Reason, c.Behind = outcome.State, outcome.Code, outcome.Reason, outcome.Behind
	c.Reason = cmp.Or(c.Reason, c.Schema.Text())
	g.Store.RecordRead(&audit.Record{Event: audit.Read, Call: *c}, note, time.Duration(a.Tool.Retain))
	return Result{Call: c, Detail: outcome.Detail, Tool: a.Tool, Executed: true, read: answer.Read}, true
}

// execute makes a claimed call and records its outcome. Whatever goes wrong
// from here on, the call is not sent again.
func (a *attempt) execute(ctx context.Context, cl *claim) Result {
	g, c := a.gate, &a.Call
	*c = cl.call
	if cl.turn != nil && !cl.turn.holds {
		g.lines.leave(cl.turn) // the claim itself now keeps waiting any write that guards what it touches
	}
	if refusal := a.frozenMeanwhile(); refusal != nil {
		a.finish(cl, Answer{Outcome: call.Outcome{State: call.NotSent, Refusal: *refusal}})
		cl.turn.end()
		return Result{Call: c, Refusal: refusal}
	}
	a.keepBaseline()
	dispatch, recorded := &Dispatch{Subject: &a.Subject, claim: cl}, make(chan struct{})
	if c.Governed() && !c.Own() {
		dispatch.Late = cl.lateAnswer(a.Tool, recorded)
	}

	answer := a.request.Kind.Execute(ctx, dispatch)
	if answer.State != call.Sending {
		a.finish(cl, answer)
	}
	close(recorded)
	if c.Undoable && answer.State != call.Sending {
		a.keepReversal(ctx, a.undoer(), answer)
	}
	cl.turn.end()
	if answer.Release != nil {
		answer.Release() // last, so that no other write waits for a credential to be revoked
	}

	if c.State == call.Uncertain && a.Tool.HasProbe() {
		if settled := g.awaitProbe(ctx, c); settled != nil {
			return g.storedResult(a.Tool, settled, c.RequestedAt)
		}
	}
	return Result{Call: c, Detail: answer.Detail, Tool: a.Tool, Executed: true, Receipt: g.receipt(c), read: answer.Read}
}

// finish records the outcome that this process saw, and leaves the call as its requester should hear of it.
func (a *attempt) finish(cl *claim, answer Answer) {
	s, c := a.gate.Store, &a.Call
	outcome := applyErrorsSetting(a.Tool, c, answer.Outcome).For(c)
	outcome.Witness = call.FromSender
	if stopped := cl.stopped.Load(); stopped != nil && outcome.State != call.NotSent {
		withheld := "; writehold withheld a further go-ahead, because " + stopped.Reason
		outcome.Reason = strings.TrimPrefix(outcome.Reason+withheld, "; ")
		if outcome.Code == "" && outcome.State == call.Failed {
			outcome.Code = stopped.Code // the server's own error would not say why it got no answer
		}
	}
	reply, sent := sealReply(s, a.Tool, c, answer), *c
	if s.Crowded() && a.routine(cl, outcome) || !a.recordNow(cl, outcome, reply) {
		// The requester gets the outcome now, and the record catches up as soon as it can.
		// Until then twins wait; if this process dies first, the call is uncertain.
		kept := new(sent) // only now is it put on the heap
		s.Later(func(tx *store.Tx) error { return tx.Finish(new(*kept), outcome, reply) })
	}
	c.State, c.Code, c.Reason, c.Disproved = outcome.State, outcome.Code, outcome.Reason, false
	c.Behind = cmp.Or(c.Behind, outcome.Behind)
}

// routine reports whether a rule allowed the call, it succeeded, and nothing waits to find that in the store.
// Under load its requester then hears at once, and the record shares the sync of the next claims.
func (a *attempt) routine(cl *claim, outcome call.Outcome) bool {
	c := &a.Call
	allowed := c.Verdict == call.Allow && !a.Held && !c.Own()
	return allowed && outcome.State == call.Succeeded && !c.Reserves && !c.Undoable && !cl.turn.holds
}

// recordNow reports whether the outcome has been synced.
func (a *attempt) recordNow(cl *claim, outcome call.Outcome, reply store.Detail) bool {
	turn := cl.turn
	if a.Call.Undoable {
		turn = nil // no other write may come before its undo has seen what it left
	}
	err := a.gate.Store.Update(func(tx *store.Tx) error {
		if err := tx.Finish(&a.Call, outcome, reply); err != nil {
			return err
		}
		return turn.release(tx)
	})
	if err == nil {
		turn.released()
	}
	return err == nil
}

// applyErrorsSetting makes an error uncertain where the policy says that the tool's errors may hide a write.
func applyErrorsSetting(tool *policy.Tool, c *call.Call, o call.Outcome) call.Outcome {
	if o.State == call.Failed && o.Answered && c.Class != call.Read && tool.Errors == config.ErrorsUncertain {
		o.State = call.Uncertain
		o.Refusal = *call.Refuse(call.CodeOutcomeUncertain, "it ended with an error, and this tool's errors may hide a write")
	}
	return o
}

func sealReply(s *store.Store, tool *policy.Tool, c *call.Call, answer Answer) store.Detail {
	if answer.Reply == nil || c.Own() {
		return store.Detail{}
	}
	return s.SealReply(c, answer.Reply, time.Duration(tool.Retain))
}

// lateAnswer returns the function that records a server's answer if it comes after the call was given up on.
// Recorded is closed once the call's uncertain outcome is on its way to the store.
func (cl *claim) lateAnswer(tool *policy.Tool, recorded <-chan struct{}) func(Answer) {
	return func(answer Answer) {
		<-recorded
		outcome := call.Outcome{State: call.Succeeded, Witness: call.FromLateAnswer}
		outcome.Reason = "the server answered late that it succeeded"
		if answer.State != call.Succeeded { // it may only say that the write was cancelled halfway
			outcome.State = call.Failed
			outcome.Reason = "the server answered late with an error, which does not say that nothing changed"
		}
		if answer.Code == call.CodeInvalidResult {
			answer.Reply = nil
		}
		g := cl.gate
		if _, err := g.recordOutcome(&cl.call, outcome, sealReply(g.Store, tool, &cl.call, answer)); err != nil {
			g.Warn(fmt.Sprintf("the late answer to call %s could not be recorded: %v", cl.call.ID, err))
		}
	}
}
