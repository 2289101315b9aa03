package approval

import (
	"cmp"
	"strings"

	"github.com/writehold/writehold/internal/call"
)

// Basis says who or what allowed, held or refused a call: "approved by dana", "allowed by rule edits".
func Basis(c *call.Call, deeds Deeds) string {
	switch {
	case c.Observed() && len(deeds) == 0:
		return "observed: it would have asked"
	case len(deeds) > 0 && c.Verdict == call.Allow && c.Grant == "" && !c.WasHeld(): // somebody resolved or withdrew it
		return "allowed by " + CausesText(c) + "; " + deeds.String()
	case len(deeds) > 0:
		return deeds.String()
	case c.Verdict == call.Allow:
		return "allowed by " + CausesText(c)
	case c.Verdict == call.Ask:
		return "held by " + CausesText(c)
	case c.Verdict == call.Deny:
		return "denied by " + CausesText(c)
	}
	return "not judged"
}

// CausesText says what gave a call its verdict, to follow "by".
func CausesText(c *call.Call) string {
	if c.RefusedBy() != "" {
		return c.RefusedBy()
	}
	var causes []string
	for _, cause := range c.By {
		causes = append(causes, call.ByText(cause))
	}
	for _, rule := range c.Rules {
		if rule.Result == call.RuleError {
			causes = append(causes, "an error in rule "+rule.Name)
		}
	}
	return cmp.Or(strings.Join(causes, ", "), "the gate")
}
