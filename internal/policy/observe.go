package policy

import (
	"slices"

	"github.com/writehold/writehold/internal/call"
)

// UnreadSkill is no tool of a host's. It stands for the commands of a skill that the hook could not read.
const UnreadSkill = "UnreadSkill"

var byObserve = []string{call.ByObserve}

// observe lets a call that asks by default pass, while its server is observed.
// It leaves a call that might be one which the rules would have stopped.
func (t *Tool) observe(d *Decision, facts Facts) {
	if d.Verdict != call.Ask || facts.Now.IsZero() || !facts.Now.Before(t.observedUntil) {
		return
	}
	failed := slices.IndexFunc(d.Rules, func(r call.RuleResult) bool { return r.Result == call.RuleError })
	stops := func(r toolRule) bool { return r.Verdict != call.Allow }
	switch {
	case failed >= 0:
		d.Reason += " It is not observed, because rule " + d.Rules[failed].Name + " could not be evaluated."
	case t.standsForOthers(), slices.ContainsFunc(t.rules, stops) && !t.judged(facts).Understood():
		d.Reason += " It is not observed, because writehold could not read all of it."
	default:
		d.Verdict, d.By, d.Reason = call.Allow, byObserve, ""
	}
}

// standsForOthers reports whether the tool's calls could be any other tool's, whose rules and limits they do not meet.
func (t *Tool) standsForOthers() bool {
	return t.IsOfSite() && isUnreadable(t.name) || t.name == UnreadSkill
}
