package gate

import (
	"context"
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/store"
)

// probeLimit bounds one probe, with any start of its server.
const probeLimit = 30 * time.Second

// A finding is what a probe says of a call's write.
type finding int

const (
	unanswered finding = iota
	undecided          // the condition does not fit the answer
	unmet
	metByAny // the condition names the call's id, but would hold for another too
	met
)

// probe looks for the write of a's call, by a read of the policy's own.
func (a *attempt) probe(ctx context.Context) (finding, call.Evidence) {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	c, reconcile := &a.call, a.tool.Reconcile
	e := call.Evidence{At: call.Now(), Tool: reconcile.Tool, When: reconcile.When}
	var err error
	if e.Arguments, err = a.tool.ProbeArguments(a.arguments, c.ID); err != nil {
		e.Finding = "was not asked: " + err.Error()
		return unanswered, e
	}
	read := a.ownRead(reconcile.Tool, e.Arguments)
	read.call.ProbeOf = c.ID
	refusal := read.admit(ctx)
	if refusal == nil && read.call.Instance != c.Instance {
		refusal = call.Refuse(call.CodePolicyChanged, "the server is now launched differently")
	}
	if refusal == nil {
		refusal = read.admitOwn(ctx, "probe")
	}
	if refusal != nil {
		read.refuse(refusal)
		e.Finding = "could not be asked: " + refusal.Reason
		return unanswered, e
	}
	reply, failure, _ := read.exchange(ctx)
	if failure != nil {
		e.Finding = "gave no usable answer: " + failure.Reason
		return unanswered, e
	}

	answer, err := preview.From(reply)
	e.Result, e.Error = answer.Raw, preview.ErrorText(reply)
	shows, failed := a.tool.ShowsWrite(a.arguments, c.ID, answer.Value, e.Error)
	switch {
	case failed, err != nil && e.Error == "":
		e.Finding = "gave an answer that the condition cannot be applied to"
		return undecided, e
	case !shows:
		e.Finding = "does not show the write, which is no proof that it did not happen"
		return unmet, e
	}
	if !a.tool.NeedsBaseline() {
		if anyID, _ := a.tool.ShowsWrite(a.arguments, call.NewID(), answer.Value, e.Error); anyID {
			e.Finding = "meets the condition, but would do so for a call that was never made"
			return metByAny, e
		}
	}
	e.Finding = "shows the write"
	return met, e
}

// takeBaseline probes before a call is claimed. A condition that holds already,
// or may, will prove nothing afterwards. Whatever it finds, the call goes ahead.
func (a *attempt) takeBaseline(ctx context.Context) {
	if a.call.Class == call.Read || !a.tool.NeedsBaseline() {
		return
	}
	a.identify(call.NewID())
	if found, _ := a.probe(ctx); found == unmet {
		a.baseline = a.condition()
	}
}

// keepBaseline need not wait for the disk: without a baseline, a person decides.
func (a *attempt) keepBaseline(claimed *call.Call) {
	if baseline := a.baseline; baseline != "" {
		c := *claimed
		a.link.gate.store.Later(func(tx *store.Tx) error { return tx.PutBaseline(&c, baseline) })
	}
}

// condition names this call's probe as the policy has it now, so that a baseline does not serve for another.
func (a *attempt) condition() string {
	return a.link.gate.store.Key.Tag("baseline", []byte(a.call.ID), fmt.Appendf(nil, "%q", *a.tool.Reconcile))
}
