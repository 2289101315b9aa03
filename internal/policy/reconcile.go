package policy

import (
	"slices"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
)

// probeExpressions are those of a tool's reconcile.
type probeExpressions struct {
	args map[string]*expression
	when *expression
}

func (p *Policy) probeExpressions(r *config.Reconcile) probeExpressions {
	if r == nil {
		return probeExpressions{}
	}
	e := probeExpressions{map[string]*expression{}, p.expression(r.When, probeCondition)}
	for name, text := range r.Args {
		e.args[name] = p.expression(text, probeArgument)
	}
	return e
}

// each visits the expressions, with their places below reconcile.
func (e probeExpressions) each(visit func(e *expression, keys ...string)) {
	visit(e.when, "when")
	for name, argument := range e.args {
		visit(argument, "args", name)
	}
}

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
	return evaluateArguments("probe", t.probe.args, &variables{Facts{Args: args, callID: callID}, t})
}

// ShowsWrite reports whether the probe's result, or else the text of its error, meets the condition.
func (t *Tool) ShowsWrite(args map[string]any, callID string, result any, errorText string) (shows, failed bool) {
	return t.probe.when.holds(&variables{Facts{Args: args, callID: callID, answer: result, errorText: errorText}, t})
}

// NeedsBaseline reports whether the condition ignores the call's id, and so
// proves something only if it was seen not to hold before the call was sent.
func (t *Tool) NeedsBaseline() bool {
	when := t.probe.when
	return when != nil && when.compile() == nil && !slices.ContainsFunc(when.fields, func(f field) bool { return f[0] == "call_id" })
}

// checkReconcile compares a probe with the schemas of its tool and of the tools that it is for.
func (c *toolChecker) checkReconcile(at []string, r *config.Reconcile, tools []string) {
	if r == nil {
		return
	}
	if _, ok := c.schemas[r.Tool]; !ok {
		c.failTool(slices.Concat(at, []string{"tool"}), r.Tool)
	}
	for name := range r.Args {
		c.checkField(slices.Concat(at, []string{"args", name}), field{"args", name}, []string{r.Tool})
	}
	c.policy.probeExpressions(r).each(func(e *expression, keys ...string) {
		if e == nil || e.compile() != nil {
			return
		}
		for _, f := range e.fields {
			c.checkField(slices.Concat(at, keys), f, map[string][]string{"args": tools, "result": {r.Tool}}[f[0]])
		}
	})
}
