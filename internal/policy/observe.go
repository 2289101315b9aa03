package policy

import (
	"slices"

	"github.com/writehold/writehold/internal/call"
)

var byObserve = []string{call.ByObserve}

// observe lets a call that asks by default pass, while its server is observed.
// It answers only for rules that have had their say, so it leaves a call of which they could not be sure.
func (t *Tool) observe(d *Decision, facts Facts) {
	if d.Verdict != call.Ask || facts.Now.IsZero() || !facts.Now.Before(t.observedUntil) {
		return
	}
	failed := slices.IndexFunc(d.Rules, func(r call.RuleResult) bool { return r.Result == call.RuleError })
	stops := func(r toolRule) bool { return r.Verdict != call.Allow }
	switch {
	case failed >= 0:
		d.Reason += " Observe does not apply, because rule " + d.Rules[failed].Name + " could not be evaluated."
	case slices.ContainsFunc(t.rules, stops) && !t.judged(facts).Understood():
		d.Reason += " Observe does not apply, because part of the call could not be read, " +
			"and a rule might have stopped that part."
	default:
		d.Verdict, d.By, d.Reason = call.Allow, byObserve, ""
	}
}
