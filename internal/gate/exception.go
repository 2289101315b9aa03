package gate

import (
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/store"
)

// findExceptions notes the exceptions that lift the call's denies, and returns
// the facts with just those lifted.
func (a *attempt) findExceptions(facts policy.Facts) (_ policy.Facts, err error) {
	g := a.link.gate
	a.exceptions, err = g.grants.Exceptions(g.store.Reader, a.route.snapshot, grant.Ask{Call: &a.call, Tool: a.tool, Facts: facts})
	facts.Guards.Lifted = grant.Lifted(a.exceptions)
	return facts, err
}

// liftDenial judges a denied call again if people have made an exception for its run.
func (a *attempt) liftDenial() {
	if a.call.Exceptions = nil; a.decision.Excepted == nil {
		return
	}
	facts, err := a.findExceptions(a.facts)
	if err != nil {
		a.link.gate.options.Warn("denying, because the exceptions cannot be read: " + err.Error())
	}
	for _, exception := range a.exceptions {
		a.call.Exceptions = append(a.call.Exceptions, exception.ID)
	}
	a.decide(facts)
}

func exceptionEnded() *call.Refusal {
	return call.Refuse(call.CodePolicyDenied, "the policy denies it, and the exception that it was held under has ended")
}

// recheckExceptions does not take a stored call's word for what was lifted.
func (a *attempt) recheckExceptions(stored policy.Facts, decision policy.Decision) *call.Refusal {
	if decision.Excepted == nil {
		return nil
	}
	facts, err := a.findExceptions(stored)
	if err != nil {
		return storeFailure(err)
	}
	if a.tool.Decide(facts).Verdict == call.Deny {
		return exceptionEnded()
	}
	return nil
}

// exceptionsStand reports whether none has ended since it was found.
func (a *attempt) exceptionsStand(tx *store.Tx) (bool, error) {
	for _, exception := range a.exceptions {
		if live, err := exception.Live(tx.Reader, tx.Now); err != nil || !live {
			return false, err
		}
	}
	return true, nil
}
