package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/call"
)

// Fleet is the baseline: what every laptop that has joined this gateway applies on top of its own policy.
type Fleet struct {
	Rules  []Rule  `json:"rules,omitempty"`  // deny and ask only, sorted by name
	Limits []Limit `json:"limits,omitempty"` // sorted by name
}

// Canonical returns the baseline as laptops are sent it.
func (f Fleet) Canonical() string { return string(marshal(f, json.Deterministic(true))) }

// Digest names the baseline.
func (f Fleet) Digest() string { return Revision([]byte(f.Canonical())) }

// ErrNewerBaseline reports a baseline that this writehold would apply only in part.
var ErrNewerBaseline = errors.New("the company's baseline needs a newer writehold; upgrade this one")

// DecodeFleet is the reverse of Canonical.
func DecodeFleet(canonical string) (f Fleet, err error) {
	unknownVerdict := func(r Rule) bool { return r.Verdict != call.Deny && r.Verdict != call.Ask }
	unknownOver := func(l Limit) bool { return l.Over != "" && l.Over != call.Deny && l.Over != call.Ask }
	err = json.Unmarshal([]byte(canonical), &f, json.RejectUnknownMembers(true))
	if err != nil || slices.ContainsFunc(f.Rules, unknownVerdict) || slices.ContainsFunc(f.Limits, unknownOver) {
		return Fleet{}, ErrNewerBaseline
	}
	return f, nil
}

var fleetShape = object(func(k *keys, f *Fleet) {
	rules := unordered(fleetRuleShape, func(r Rule) string { return r.Name })
	field(k, "rules", "The rules that deny or ask about calls on every laptop.", rules, &f.Rules)
	field(k, "limits", "The limits that apply to each laptop's calls.", limitList, &f.Limits)
})

var fleetRuleShape = object(func(k *keys, r *Rule) {
	field(k, "name", "A unique name, which records and refusals use.", text, &r.Name)
	verdictKeys(k, r, call.Ask, call.Deny)
	field(k, "when", "An expression. The rule matches only the calls for which it is true. Default: every call.",
		text, &r.When)
	field(k, "reason", "What the model and approvers are told when the rule matches.", text, &r.Reason)
	for _, key := range []string{"allow", "despite", "exceptions"} {
		k.refuse(key, "fleet can only tighten a laptop's own policy: write deny: or ask:")
	}
	for _, key := range []string{"approvers", "quorum", "wait", "expires", "collect"} {
		k.refuse(key, "a laptop's own policy says who answers there: remove it")
	}
}).requiring("name")

// checkFleet compares no target with this file's servers, since each laptop names its own.
func (c *checker) checkFleet() {
	var rules, limits []string
	for _, rule := range c.Fleet.Rules {
		path := at("fleet", "rules", rule.Name)
		if rule.Verdict == "" && !c.damaged {
			c.fail(path, fmt.Sprintf("rule %q has no verdict", rule.Name), "add ask: or deny: with the tools that it is for")
		}
		for _, target := range rule.Tools {
			c.checkTargetForm(below(path, string(rule.Verdict), target), target)
		}
		rules = append(rules, rule.Name)
	}
	for _, limit := range c.Fleet.Limits {
		for _, target := range limit.Tools {
			c.checkTargetForm(at("fleet", "limits", limit.Name, "tools", target), target)
		}
		limits = append(limits, limit.Name)
	}
	for key, sorted := range map[string][]string{"rules": rules, "limits": limits} {
		for i, name := range sorted {
			if i > 0 && name != "" && name == sorted[i-1] {
				c.fail(at("fleet", key, name), fmt.Sprintf("two %s are named %q", key, name), "rename one")
			}
		}
		c.checkNames(at("fleet", key), sorted)
	}
}

// checkOwnName keeps a rule or limit from passing for the company's, or sharing its budget.
func (c *checker) checkOwnName(path []string, name string) {
	if strings.HasPrefix(name, call.FleetPrefix) {
		c.fail(path, fmt.Sprintf("records use names that begin with %q for a company's baseline", call.FleetPrefix),
			"rename it")
	}
}
