package gate

import (
	"slices"

	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/writer"
)

// byGrant is the cause of an ask that became an allow.
const byGrant = "grant"

// findGrants notes the grants that cover a call that the rules would hold. Its
// verdict stays an ask until one of them is spent.
func (a *attempt) findGrants() {
	if a.grants = nil; a.call.Verdict == call.Ask {
		g := a.link.gate
		var err error
		if a.grants, err = g.grants.Find(g.store.Reader, a.route.snapshot, grant.Ask{Call: &a.call, Tool: a.tool, Facts: a.facts, Decision: a.decision}); err != nil {
			g.options.Warn("asking, because the grants cannot be read: " + err.Error())
		}
	}
}

// mayPass reports whether the call may be sent without waiting for a person.
func (a *attempt) mayPass() bool { return a.call.Verdict == call.Allow || len(a.grants) > 0 }

// applyGrant turns an ask into an allow if a grant has a use left, and the gate
// has found no cause of its own to ask.
func (a *attempt) applyGrant(tx *store.Tx, e *entry) (err error) {
	c := &e.call
	if e.refusal != nil || !slices.Equal(c.By, a.decision.By) {
		return nil
	}
	if e.use, err = grant.Usable(tx, a.grants); e.use != nil {
		c.Verdict, c.By, c.Grant, c.Approvers = call.Allow, []string{byGrant}, e.use.ID, e.use.Approvers
	}
	return err
}

// take claims the call and spends its grant, both or neither.
func (e *entry) take(tx *store.Tx, turn *writer.Turn) (err error) {
	if e.claim, err = turn.Claim(tx, &e.call); err != nil || e.claim == nil || e.use == nil {
		return err
	}
	return e.use.Spend(tx, &e.call)
}
