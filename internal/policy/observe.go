package policy

import (
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/policy/request"
	"github.com/writehold/writehold/internal/secret/credential"
)

// UnreadSkill is no tool of a host's. It stands for the commands of a skill that the hook could not read.
const UnreadSkill = "UnreadSkill"

var byObserve = []string{call.ByObserve}

// observe lets a call that asks by default pass, while its server is observed.
func (t *Tool) observe(d *Decision, facts Facts) {
	if d.Verdict != call.Ask || facts.Now.IsZero() || !facts.Now.Before(t.observedUntil) {
		return
	}
	if why := t.whyNotObserved(d, facts); why != "" {
		d.Reason += " It is not observed, because " + why + "."
		return
	}
	d.Verdict, d.By, d.Reason = call.Allow, byObserve, ""
}

// WouldObserve reports whether observe, if it were on, would let a call pass that got this decision without it.
func (t *Tool) WouldObserve(d *Decision, facts Facts) bool {
	return d.Verdict == call.Ask && slices.Equal(d.By, byDefault) && !facts.lacksPreview() &&
		t.whyNotObserved(d, facts) == ""
}

// whyNotObserved is empty unless the call might be one that a rule, a limit or a guardrail would have stopped.
func (t *Tool) whyNotObserved(d *Decision, facts Facts) string {
	failed := slices.IndexFunc(d.Rules, func(r call.RuleResult) bool { return r.Result == call.RuleError })
	class, _ := t.ClassOfText(facts)
	unread := !t.judged(facts).Understood()
	switch {
	case failed >= 0:
		return "rule " + d.Rules[failed].Name + " could not be evaluated"
	case t.StandsForOthers(), unread && t.stopsSome():
		return "writehold could not read all of it"
	case !unread && class != "": // the guardrails know its effects
	case facts.Carries(call.Untrusted):
		return "it may reach outside, and this run has read untrusted content"
	case t.file.Guardrails.Credentials == config.GuardrailOff:
	case len(facts.Guards.Held)+len(credential.Find(facts.Args)) > 0:
		return "it may reach outside, and its arguments hold what looks like a credential"
	}
	return ""
}

// stopsSome reports whether a rule or a limit stops some of the tool's calls by what is in them.
func (t *Tool) stopsSome() bool {
	return slices.ContainsFunc(t.rules, func(r toolRule) bool { return r.Verdict != call.Allow }) ||
		slices.ContainsFunc(t.limits, func(l limit) bool { return l.when != nil })
}

// ObservesByPreview reports whether a call has to be previewed before it passes as observed, as it would have been
// before it asked. The preview of a push can find a risk that its text does not show, and that a rule stops.
func (t *Tool) ObservesByPreview(d *Decision) bool {
	mayPush := t.shell != nil || t.IsOfSite() && t.name == request.GitPush
	return slices.Equal(d.By, byObserve) && mayPush && t.stopsSome()
}

// StandsForOthers reports whether the tool's calls could be any other tool's, whose rules and limits they do not meet.
func (t *Tool) StandsForOthers() bool {
	return t.IsOfSite() && isUnreadable(t.name) || t.name == UnreadSkill
}
