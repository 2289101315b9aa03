package config

import (
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/call"
)

// A Limit bounds the number of calls, or the sum of their amounts, in a sliding window.
type Limit struct {
	Name  string       `json:"name"`
	Tools []string     `json:"tools"`          // globs of server.tool
	When  string       `json:"when,omitempty"` // CEL: which of their calls count
	Sum   string       `json:"sum,omitempty"`  // CEL: a call's amount; empty counts calls
	By    []string     `json:"by,omitempty"`   // CEL or ByPerson: each key has a budget of its own
	Max   string       `json:"max"`            // a decimal, in its shortest spelling
	Per   Duration     `json:"per"`
	Over  call.Verdict `json:"over,omitempty"` // ask or deny; empty asks
}

// ByPerson, in a limit's key, is the person for whom the agent acts.
const ByPerson = "person"

var limitShape = object(func(k *keys, l *Limit) {
	field(k, "name", "A unique name, which records and refusals use. What has been spent is kept under this name.",
		text, &l.Name)
	field(k, "tools", "The tools that share the limit, as globs of `server.tool`.", filled(textSet), &l.Tools)
	field(k, "when",
		"An expression. A call counts unless it is false, so a call also counts if it fails. Default: every call.",
		text, &l.When)
	field(k, "sum", "An expression that gives a call's amount. Default: each call counts as 1.", text, &l.Sum)
	field(k, "by",
		"`agent`, `person` or expressions. Each different value gets a budget of its own. Default: one budget for all.",
		filled(textList), &l.By)
	field(k, "max", "The greatest count or sum that is allowed in any period of the length `per`. Decimals are exact.",
		amount, &l.Max)
	field(k, "per", "The length of the period, which is a sliding window.", duration, &l.Per)
	field(k, "over", "What happens to a call that would exceed the limit. Default: `ask`.",
		oneOf(call.Ask, call.Deny), &l.Over)
}).requiring("name", "tools", "max", "per")

var amount = single(schema{"type": []string{"number", "string"}, "minimum": 0}, "a number that is not negative", func(s string) (string, string) {
	exact := call.ParseDecimal(s)
	if exact == nil {
		return "", "write it like 5000 or 99.95, with no sign, separator or unit"
	}
	return call.Decimal(exact), ""
})

func (c *checker) checkLimits() {
	var seen []string
	for _, limit := range c.Limits {
		if limit.Name == "" {
			continue
		}
		path := at("limits", limit.Name)
		c.checkOwnName(path, limit.Name)
		if slices.Contains(seen, limit.Name) {
			c.fail(path, fmt.Sprintf("two limits are named %q", limit.Name), "rename one")
		}
		seen = append(seen, limit.Name)
		for _, target := range limit.Tools {
			c.checkTarget(below(path, "tools", target), target, false)
		}
	}
	c.checkNames(at("limits"), seen)
}
