package policy

import (
	"fmt"

	"github.com/writehold/writehold/internal/call"
)

// A RuleTrace is one rule's result, for the policy's author.
type RuleTrace struct {
	Name    string       `json:"name"`
	Verdict call.Verdict `json:"verdict"`
	When    string       `json:"when,omitzero"`
	Result  string       `json:"result"`         // as in a call.RuleResult
	Error   string       `json:"error,omitzero"` // a payload: CEL may quote an argument
}

// Trace returns the result of every rule that names the tool.
func (t *Tool) Trace(facts Facts) (traces []RuleTrace) {
	vars := &variables{facts, t}
	for _, r := range t.rules {
		trace := RuleTrace{Name: r.Name, Verdict: r.Verdict, When: r.When}
		matched, failed := true, false
		if r.when != nil {
			matched, failed = r.when.holds(vars)
		}
		trace.Result = r.result(matched, failed).Result
		if failed {
			trace.Error = r.when.failure(vars).Error()
		}
		traces = append(traces, trace)
	}
	return append(traces, t.fleetTrace(facts)...)
}

// failure says why a condition gave neither true nor false.
func (e *expression) failure(vars *variables) error {
	if err := e.compile(); err != nil {
		return err
	}
	value, _, err := e.program.Eval(vars)
	if err != nil {
		return err
	}
	return fmt.Errorf("it gives a %s, not true or false", value.Type().TypeName())
}
