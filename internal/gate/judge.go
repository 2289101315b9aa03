package gate

import (
	"context"

	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/policy/opinion"
)

// judge gathers the facts of a new call, with its preview if it has one, and decides on them.
// It refuses only if there is nothing to ask a person about. Any other refusal is in the verdict.
func (a *attempt) judge(ctx context.Context) *call.Refusal {
	c := &a.Call
	a.found.paths.Inside, a.found.paths.Reaches = nil, nil // a call that has waited for its turn is judged again
	a.known.Facts.Memo.ForgetDisk()
	if c.Own() {
		return a.judgeOwnRead(ctx)
	}
	if refusal := a.previewNew(ctx); refusal != nil {
		return refusal
	}
	refusal := a.decide(ctx)
	if a.verdict.Refusal == nil && c.PreviewDigest == call.PreviewFailed && ctx.Err() != nil {
		a.verdict.Refusal = cancelled() // or people would be asked about a call that a rule might have allowed
	}
	a.tellOfFiles()
	if shown := a.Tool.Shown(a.known.Facts); len(shown) > 0 {
		c.Shown = shown.Value()
	}
	if scope := a.Tool.ScopeOf(a.known.Facts); len(scope) > 0 {
		c.Scope = scope.Value()
	}
	return refusal
}

// gatherFacts sets what rules may know of a new call.
// Most calls need neither labels nor roots, so those are looked up only when a rule asks.
func (a *attempt) gatherFacts(ctx context.Context) {
	c, earlier, now := &a.Call, a.known.Facts, call.Now()
	facts := check.NewFacts(c, a.Tool, earlier.Args, a.found.preview, &a.found.paths, now)
	facts.Seen, facts.Labels, facts.Guards.Check = a.gate.Store.Seen(c, now), a.Labels, earlier.Guards.Check
	facts.Roots = func() ([]string, bool) { return a.roots(ctx) }
	facts.Memo = earlier.Memo
	c.Class, c.Effects = a.Tool.ClassOf(facts)
	if c.Effects.Has(call.External) {
		facts.Guards.Held = a.gate.Credentials.Find(facts.Args)
	}
	a.known.Facts = facts
}

// decide runs the checks, with the exceptions that people have made for the run and the
// external check's opinion, and looks for grants. It refuses only if the store fails.
func (a *attempt) decide(ctx context.Context) *call.Refusal {
	g, c, k := a.gate, &a.Call, &a.known
	k.Facts.Guards.Lifted, c.Exceptions, a.found.exceptions, a.found.grants = nil, nil, nil, nil
	a.verdict = check.Judge(k)

	if a.verdict.Excepted != nil && !c.Own() {
		exceptions, err := g.grants.Exceptions(g.Store.Reader, k.Snapshot, a.asGrantsSeeIt())
		if err != nil && a.Held {
			return StoreFailure(err)
		}
		if err != nil {
			g.Warn("denying, because the exceptions cannot be read: " + err.Error())
		}
		for _, exception := range exceptions {
			c.Exceptions = append(c.Exceptions, exception.ID)
		}
		a.found.exceptions, k.Facts.Guards.Lifted = exceptions, grant.Lifted(exceptions)
		a.verdict = check.Judge(k)
	}

	// The external check is asked once about each preview, and a held call keeps the answer.
	asked := k.Facts.Guards.Check.Verdict != "" && a.found.opinionOn == c.PreviewDigest
	if a.verdict.Verdict != call.Deny && !a.Held && !asked && a.Tool.Checked(c) {
		k.Facts.Guards.Check, a.found.opinionOn = a.askExternalCheck(ctx), c.PreviewDigest
		a.verdict = check.Judge(k)
	}

	a.noteVerdict()
	if c.Verdict == call.Ask && k.Approval == nil && !c.Own() {
		grants, err := g.grants.Find(g.Store.Reader, k.Snapshot, a.asGrantsSeeIt())
		if err != nil {
			g.Warn("asking, because the grants cannot be read: " + err.Error())
		}
		a.found.grants = grants
	}
	return nil
}

// noteVerdict puts the verdict on the call, where the record and the external check see it.
func (a *attempt) noteVerdict() {
	a.Call.Verdict, a.Call.By, a.Call.Rules = a.verdict.Verdict, a.verdict.By, a.verdict.Recorded()
}

func (a *attempt) asGrantsSeeIt() grant.Ask {
	return grant.Ask{Call: &a.Call, Tool: a.Tool, Facts: a.known.Facts, Decision: a.verdict.Decision}
}

func (a *attempt) askExternalCheck(ctx context.Context) call.Opinion {
	g, c := a.gate, &a.Call
	a.identify(call.NewID())
	a.runLabels()
	a.noteVerdict()
	question := opinion.Question{Call: c, Arguments: a.arguments(), Preview: a.found.preview.Raw}
	answer := opinion.Ask(ctx, a.known.Snapshot.File.Guardrails.Check, question)
	answer.Reason = g.Credentials.Hide(answer.Reason)
	if answer.Failed {
		g.Warn("refusing call " + c.ID + ", because the external check failed: " + answer.Reason)
	}
	return answer
}
