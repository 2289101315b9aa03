package call

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// What Call.By holds when no rule gave the verdict.
const (
	ByDefault       = "default"
	ByAlwaysAsk     = "always_ask"
	ByBeingPreview  = "preview"
	ByBeingProbe    = "probe"
	ByMethods       = "methods"
	ByGrant         = "grant"
	ByObserve       = "observed"
	ByPreviewFailed = "preview_failed"
	ByTwin          = "recent_twin"
	ByLimit         = "limit"
	ByOncePer       = "once_per"
	ByAutonomy      = "autonomy"
	BySupervised    = "supervised"
	ByUntrusted     = "untrusted_input" // a grant answers it only if it says despite
	ByGuardrail     = "guardrail"
	ByRemoved       = "person_removed"
	ByUndo          = "being_undo"
	ByUncertain     = "uncertain_call"
	BySchema        = "unusable_schema"
	ByBaseline      = FleetPrefix + "*" // the whole of it, which cannot be understood
)

// FleetPrefix begins the name of a rule or limit of a company's baseline.
const FleetPrefix = "fleet:"

// IsFleetCause reports whether a cause of a verdict is the company's.
func IsFleetCause(by string) bool { return strings.HasPrefix(by, FleetPrefix) }

var builtInCauses = map[string]string{
	ByDefault:       "default",
	ByAlwaysAsk:     "always_ask",
	ByBeingPreview:  "being a preview",
	ByBeingProbe:    "being a probe",
	ByMethods:       "the server's methods",
	ByGrant:         "a grant",
	ByObserve:       "being observed",
	ByPreviewFailed: "a failed preview",
	ByTwin:          "an earlier call with the same arguments",
	ByLimit:         "a limit",
	ByOncePer:       "the tool's once_per key",
	ByAutonomy:      "the agent's autonomy",
	BySupervised:    "the agent being supervised",
	ByUntrusted:     "untrusted content that its run has read",
	ByGuardrail:     "a guardrail",
	ByRemoved:       "its person having been removed",
	ByUndo:          "being an undo",
	ByBaseline:      "the company's baseline",
	ByUncertain:     "an unresolved uncertain call to this tool",
	BySchema:        "a fault in the tool's schema",
}

// BuiltInCauses returns the causes of verdicts that are not rules.
func BuiltInCauses() []string { return slices.Sorted(maps.Keys(builtInCauses)) }

// IsBuiltInCause reports whether name is one of BuiltInCauses.
func IsBuiltInCause(name string) bool { return builtInCauses[name] != "" }

// ByText puts one of the causes of a verdict into words, to follow "held by".
func ByText(by string) string {
	if name, company := strings.CutPrefix(by, FleetPrefix); company {
		return cmp.Or(builtInCauses[by], "the company's rule "+name)
	}
	return cmp.Or(builtInCauses[by], "rule "+by)
}

// Observed reports whether the call would have asked by default, and was allowed because observe was on.
func (c *Call) Observed() bool {
	namesake := func(r RuleResult) bool { return r.Name == ByObserve } // which earlier releases let a policy have
	return c.Verdict == Allow && slices.Contains(c.By, ByObserve) && !slices.ContainsFunc(c.Rules, namesake)
}

// refusers word the refusals that no rule gave, to follow "denied by".
var refusers = map[Code]string{
	CodeFrozen:            "a freeze",
	CodeInvalidArguments:  "the check of its arguments",
	CodeDefinitionChanged: "a change in the tool's definition",
	CodeServerUntrusted:   "its server not being trusted",
	CodeLimitExceeded:     builtInCauses[ByLimit],
	CodeAutonomyExceeded:  builtInCauses[ByAutonomy],
	CodeGuardrail:         builtInCauses[ByGuardrail],
}

// RefusedBy says what denied a call, and is "" if By says it or the call was not denied. After a refusal that is
// not the policy's verdict, By still has the causes of the verdict that the policy gave, so only the code can tell.
func (c *Call) RefusedBy() string {
	switch {
	case c.Verdict != Deny, c.Code == "":
		return ""
	case c.Code == CodePolicyDenied && !slices.Contains(c.By, ByDefault): // the default never denies
		return ""
	case c.Code == CodeDuplicate && slices.Contains(c.By, ByOncePer):
		return ""
	}
	return cmp.Or(refusers[c.Code], "the gate")
}
