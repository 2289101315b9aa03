// Package policy turns the facts of a call into a verdict. It does no I/O.
package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
)

// Tool names come from hosts, so the cache of them is bounded.
const (
	maxCachedTools = 1 << 15
	maxCachedName  = 512
)

// A Policy is one revision, ready to decide. It is safe for concurrent use.
type Policy struct {
	File *config.File // must not be changed

	Baseline *Baseline // nil unless a company has a say; see CompileUnder

	ofFleet bool   // it is a baseline's layer
	rules   []rule // by name
	targets targets
	limits  []limit

	mu          sync.RWMutex
	tools       map[toolKey]*Tool
	expressions map[expressionKey]*expression
}

type rule struct {
	*config.Rule
	when *expression // nil always holds
}

func (r rule) placed() placedExpressions {
	if r.when == nil {
		return nil
	}
	return placedExpressions{{r.when, []string{"when"}}}
}

type toolKey struct {
	server, name string
	method       bool
}

// A Tool is all that the policy says of one tool. It must not be changed.
type Tool struct {
	config.Tool
	NeverAllowed bool                // a deny without a condition or exceptions names it
	Redactor     func(string) string // removes what Redact names; nil if it names nothing

	toolKey
	rules  []toolRule    // those that name it
	index  func() *index // of those rules, made at the first call
	terms  terms         // for a call that no ask rule holds
	file   *config.File
	site   config.Site
	limits []limit // those that name it
	entryExpressions

	observedUntil time.Time

	baseline *Baseline
	fleet    *Tool // what that says of it
}

type toolRule struct {
	rule
	by    []string // its name
	terms terms    // set for a rule that may ask
}

// Compile prepares a stored revision. Expressions are compiled at their first
// use, so that starting is quick; one that does not compile is then an error of
// its rule.
func Compile(file *config.File) (*Policy, error) { return compileFor(file, ruleCondition, callValue) }

func compileFor(file *config.File, condition, value use) (*Policy, error) {
	p := &Policy{File: file, tools: map[toolKey]*Tool{}, expressions: map[expressionKey]*expression{}}
	p.ofFleet = condition == fleetCondition
	for i := range file.Rules {
		r := &file.Rules[i]
		if r.Verdict != call.Allow && r.Verdict != call.Ask && r.Verdict != call.Deny {
			return nil, fmt.Errorf("rule %q has the verdict %q, which this writehold does not know; upgrade it", r.Name, r.Verdict)
		}
		p.rules = append(p.rules, rule{r, p.expression(r.When, condition)})
	}
	slices.SortFunc(p.rules, func(a, b rule) int { return cmp.Compare(a.Name, b.Name) })
	p.targets = indexTargets(p.rules)
	return p, p.compileLimits(condition, value)
}

// Tool returns the policy for one tool, whether or not the file names it.
func (p *Policy) Tool(server, name string) *Tool { return p.lookup(toolKey{server, name, false}) }

// Method returns the policy for a request that is not a tool call, whose params are its
// arguments. A fetch is a read, to which only deny rules apply. Any other is an act, to which none do.
func (p *Policy) Method(server, method string) *Tool { return p.lookup(toolKey{server, method, true}) }

// For returns the policy for c's tool or method.
func (p *Policy) For(c *call.Call) *Tool {
	return p.lookup(toolKey{c.Server, c.Name(), c.Method != ""})
}

// IsFetch reports whether a method brings content to the model and changes nothing.
func IsFetch(method string) bool { return method == "resources/read" || method == "prompts/get" }

// Passes reports whether the server's entry lets through a method outside MCP.
func (p *Policy) Passes(server, method string) bool {
	return slices.ContainsFunc(p.File.Servers[server].Methods, func(glob string) bool { return config.Match(glob, method) })
}

func (p *Policy) lookup(key toolKey) *Tool {
	p.mu.RLock()
	tool := p.tools[key]
	p.mu.RUnlock()
	if tool != nil {
		return tool
	}
	tool = p.resolve(key)
	if len(key.server)+len(key.name) <= maxCachedName {
		p.mu.Lock()
		defer p.mu.Unlock()
		if len(p.tools) >= maxCachedTools {
			clear(p.tools)
		}
		p.tools[key] = tool
	}
	return tool
}

func (p *Policy) resolve(key toolKey) *Tool {
	t := &Tool{toolKey: key, file: p.File, terms: p.terms(key.server, config.Approval{})}
	server, _ := p.File.Server(key.server)
	t.site, t.observedUntil = server.Site, p.File.ObservedUntil(key.server)
	switch {
	case !key.method:
		t.Tool, _ = p.File.Servers[key.server].Tool(key.name)
	case IsFetch(key.name):
		resources := p.File.Servers[key.server].Resources
		t.Class, t.Returns, t.Redact = call.Read, resources.Returns, resources.Redact
	default:
		t.Class = call.Act
	}
	if t.site.IsSite() {
		t.addSiteDefaults()
	}
	if t.Class != call.Read && t.Class != call.Stage && !t.Effects.Has(call.Mutating) {
		t.Effects = t.Effects.With(call.Mutating)
	}
	t.Retain = cmp.Or(t.Retain, config.Duration(p.File.Retention.Usual()))
	t.entryExpressions, t.Redactor = p.entryExpressions(t.Tool), redactor(t.Redact)
	if t.Preview != nil && t.Preview.Tool == "" { // it only says what a built-in preview compares
		t.Preview = nil
	}
	for _, l := range p.limits {
		if !key.method && t.namedBy(l.Tools) {
			t.limits = append(t.limits, l)
		}
	}
	for _, i := range p.targets.candidates(key.name) {
		r := p.rules[i]
		if !p.names(r, key) {
			continue
		}
		applied := toolRule{rule: r, by: []string{r.Name}}
		if r.MayAsk() {
			applied.terms = p.terms(key.server, r.Approval)
		}
		t.rules = append(t.rules, applied)
		t.NeverAllowed = t.NeverAllowed || r.Verdict == call.Deny && r.when == nil && !r.Exceptions
	}
	t.index = sync.OnceValue(func() *index { return newIndex(t.rules) })
	if p.Baseline != nil {
		t.baseline, t.fleet = p.Baseline, p.Baseline.layer.lookup(key)
		t.NeverAllowed = t.NeverAllowed || t.fleet.NeverAllowed
	}
	return t
}

// namedBy reports whether any of the targets names the tool.
func (t *Tool) namedBy(targets []string) bool {
	return slices.ContainsFunc(targets, func(target string) bool {
		glob, ok := t.file.ToolGlob(target, t.server)
		return ok && config.Match(glob, t.name)
	})
}

// names reports whether the rule is about the tool or method.
func (p *Policy) names(r rule, key toolKey) bool {
	return slices.ContainsFunc(r.Tools, func(target string) bool {
		glob, ok := p.File.ToolGlob(target, key.server)
		if !ok || !config.Match(glob, key.name) {
			return false
		}
		if r.Verdict == call.Allow && config.IsGlob(glob) && isUnreadable(key.name) {
			server, _ := p.File.Server(key.server)
			return !key.method && !server.IsSite()
		}
		if p.ofFleet && key.method && r.Verdict == call.Deny && len(r.when.reads()) == 0 {
			return true // nothing may reach a launch that the company denies
		}
		// A condition on server.* was written for tools' arguments, and would
		// fail on every resource.
		return !key.method || IsFetch(key.name) && r.Verdict == call.Deny && (strings.Contains(glob, "/") || glob == "*" && r.when == nil)
	})
}
