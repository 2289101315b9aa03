package policy

import (
	"slices"

	"github.com/writehold/writehold/internal/lib/wire"
)

// Reconciles reports whether any tool of the policy has a probe.
func (p *Policy) Reconciles() bool {
	for _, server := range p.File.Servers {
		for _, tool := range server.Tools {
			if tool.Reconcile != nil {
				return true
			}
		}
	}
	return false
}

// ProbeArguments returns the arguments of the read that looks for a call's write.
func (t *Tool) ProbeArguments(args map[string]any, callID string) (wire.Value, error) {
	return evaluateArguments("probe", t.probeArgs, &variables{Facts{Args: args, callID: callID}, t})
}

// ShowsWrite reports whether the probe's result, or else the text of its error, meets the condition.
func (t *Tool) ShowsWrite(args map[string]any, callID string, result any, errorText string) (shows, failed bool) {
	return t.probeWhen.holds(&variables{Facts{Args: args, callID: callID, answer: result, errorText: errorText}, t})
}

// NeedsBaseline reports whether the condition ignores the call's id, and so
// proves something only if it was seen not to hold before the call was sent.
func (t *Tool) NeedsBaseline() bool {
	when := t.probeWhen
	return when != nil && when.compile() == nil && !slices.ContainsFunc(when.fields, func(f field) bool { return f[0] == "call_id" })
}
