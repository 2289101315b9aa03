package config

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A checker finds what is wrong between the parts of a file.
type checker struct {
	*Source
	damaged  bool // some value could not be read, so one that seems missing may have been written
	problems Problems
}

func at(path ...string) []string { return path }

func below(path []string, more ...string) []string { return slices.Concat(path, more) }

func names[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func (c *checker) fail(path []string, message, fix string) {
	c.problems = append(c.problems, c.Problem(path, message, fix))
}

func (c *checker) warn(path []string, message, fix string) {
	c.Warnings = append(c.Warnings, c.Problem(path, message, fix))
}

func (s *Source) check(damaged bool) Problems {
	c := &checker{Source: s, damaged: damaged}
	c.checkPeople()
	c.checkRemoved()
	c.checkNotify()
	c.checkGuardrails()
	c.checkIssuers()
	c.checkSSO()
	c.checkEvidence()
	c.checkExec()
	c.checkFleet()
	c.problems = append(c.problems, s.FarDates(call.Now())...)
	c.checkDemand(at("approval"), s.Approval.Demand, s.ApprovalFor("", Approval{}).Demand)
	c.checkEscalation(at("approval"), s.Approval, s.ApprovalFor("", Approval{}))
	c.checkNames(at("servers"), names(s.Servers))
	for _, name := range names(s.Servers) {
		c.checkServer(name, s.Servers[name])
	}
	c.checkLimits()
	c.checkRuleNames()
	for _, rule := range s.Rules {
		if rule.Name != "" {
			c.checkRule(rule)
		}
	}
	s.Warnings = Problems(s.Warnings).Sorted()
	return c.problems
}

// MaxName is the most bytes in a name. An entry of a PostgreSQL index, which may hold
// an agent's and a tool's, has room for 2,700, and one that is too long fails its whole batch.
const MaxName = 512

// checkNames refuses names that a reader could take for one another, or that the store could not hold.
func (c *checker) checkNames(path, all []string) {
	seen := map[string]string{}
	for _, name := range all {
		if len(name) > MaxName {
			c.fail(below(path, name), fmt.Sprintf("a name is over the limit of %d bytes", MaxName), "shorten it")
		}
		if strings.ContainsFunc(name, escape.Hidden) || name != strings.TrimSpace(name) {
			c.fail(below(path, name), fmt.Sprintf("the name %q has hidden characters or outer spaces", name), "type it again")
		}
		folded := wire.Fold(name)
		if other, ok := seen[folded]; ok && other != name {
			c.fail(below(path, name), fmt.Sprintf("%q and %q differ only by case", other, name), "use one spelling, or rename one")
		}
		seen[folded] = name
	}
}

func (c *checker) checkRuleNames() {
	lines := map[string]int{}
	for _, rule := range c.root.child("rules").items() {
		name := strings.TrimSpace(rule.label())
		if name == "" {
			continue
		}
		if first, ok := lines[name]; ok {
			c.problems = append(c.problems, Problem{c.Path, rule.line, fmt.Sprintf("the rule on line %d is also named %q", first, name), "rename one"})
		}
		lines[name] = rule.line
	}
	c.checkNames(at("rules"), names(lines))
}

func (c *checker) checkRule(rule Rule) {
	path := at("rules", rule.Name)
	c.checkOwnName(path, rule.Name)
	if call.IsBuiltInCause(rule.Name) {
		c.fail(path, fmt.Sprintf("records use %q for a verdict that no rule gave", rule.Name), "rename the rule")
	}
	if rule.Verdict == "" {
		if !c.damaged {
			c.fail(path, fmt.Sprintf("rule %q has no verdict", rule.Name), "add allow:, ask: or deny: with the tools that it is for")
		}
		return
	}
	if rule.Despite != nil && (rule.Verdict != call.Allow || rule.When == "") {
		c.fail(below(path, "despite"), "despite is for an allow rule that bounds where a call reaches", "put it on an allow rule with a when:, or remove it")
	}
	if rule.Exceptions && rule.Verdict != call.Deny {
		c.fail(below(path, "exceptions"), "only a deny rule has exceptions", "remove it")
	}
	if !rule.MayAsk() && !reflect.ValueOf(rule.Approval).IsZero() {
		const idle = "rule %q asks nobody, so approvers, quorum and the other keys of an approval mean nothing in it"
		c.fail(path, fmt.Sprintf(idle, rule.Name), "remove them, or make it an ask rule")
	}
	var servers []string
	for _, target := range rule.Tools {
		servers = append(servers, c.checkTarget(below(path, string(rule.Verdict), target), target, rule.Verdict == call.Deny)...)
	}
	if !rule.MayAsk() {
		return
	}
	if !c.hasApprovers() {
		c.warn(path, fmt.Sprintf("rule %q asks, but there are no approvers", rule.Name), "run `writehold approver add`")
	}
	if servers == nil {
		servers = []string{""}
	}
	for _, server := range servers {
		c.checkDemand(path, rule.Demand, c.ApprovalFor(server, rule.Approval).Demand)
		c.checkEscalation(path, rule.Approval, c.ApprovalFor(server, rule.Approval))
	}
	c.checkRuleSends(path, rule, servers)
}

func (c *checker) checkTargetForm(path []string, target string) (sound bool) {
	_, rest, _ := strings.Cut(target, ".")
	if target == "*" || rest != "" && !strings.HasSuffix(target, ".") && !strings.Contains(target, ", ") {
		return true
	}
	c.fail(path, fmt.Sprintf("%q is not of the form server.tool", target),
		`write server.tool, server.* or "*.tool", and several as a list in [ ]`)
	return false
}

// checkTarget returns the servers that the target names.
func (c *checker) checkTarget(path []string, target string, denies bool) (servers []string) {
	if !c.checkTargetForm(path, target) {
		return nil
	}
	first, rest, _ := strings.Cut(target, ".")
	var entries []string
	glob, matched := rest, false
	known := names(c.Servers)
	if first == Internet && !slices.Contains(known, Internet) {
		known = append(known, Internet)
	}
	for _, name := range known {
		part, ok := c.ToolGlob(target, name)
		if !ok {
			continue
		}
		server, _ := c.Server(name)
		if server.IsSite() && !server.MayName(part) && len(target) == len(name+"."+part) && strings.HasPrefix(target, name) {
			c.failSiteTool(path, name, part, server.Site)
			return nil
		}
		glob, servers = part, append(servers, name)
		matched = matched || NamesMethod(glob) || server.IsSite() || server.mayHave(glob)
		if !matched {
			entries = append(entries, names(server.Tools)...)
		}
	}
	if NamesMethod(glob) && !denies {
		c.fail(path, fmt.Sprintf("%q names resource reads or prompt fetches, which a rule can only deny", target), "use deny:, or remove it")
	}
	switch {
	case servers == nil && first != "*":
		// A host may name a server on the command line that the file does not
		// list, but a near miss is likely a typing error, and a deny would then never match.
		message, fix := fmt.Sprintf("%q names no server in this file", target), "list the server under servers:"
		if near := Suggest(first, append(known, Internet)); near != "" {
			c.fail(path, message, fmt.Sprintf("did you mean %q? If not, %s", near, fix))
		} else {
			c.warn(path, message, fix)
		}
	case servers != nil && !matched:
		c.warn(path, fmt.Sprintf("%q matches no entry under tools:", target), DidYouMean(glob, entries, "check the name, and give the tool a class"))
	}
	return servers
}

// mayHave reports whether the server's entries leave room for a tool that fits glob.
func (s Server) mayHave(glob string) bool {
	if _, ok := s.Tools[glob]; ok || len(s.Tools) == 0 {
		return true
	}
	for entry := range s.Tools {
		if Match(glob, entry) || Match(entry, glob) || IsGlob(glob) && IsGlob(entry) && endsAgree(glob, entry) {
			return true
		}
	}
	return false
}

// endsAgree reports whether one name could start and end as both globs demand.
func endsAgree(a, b string) bool {
	head := func(glob string) string { return glob[:strings.IndexAny(glob, "*?")] }
	tail := func(glob string) string { return glob[strings.LastIndexAny(glob, "*?")+1:] }
	return (strings.HasPrefix(head(a), head(b)) || strings.HasPrefix(head(b), head(a))) &&
		(strings.HasSuffix(tail(a), tail(b)) || strings.HasSuffix(tail(b), tail(a)))
}

// MayAsk reports whether the rule can hold a call, and so may say who answers.
func (r *Rule) MayAsk() bool { return r.Verdict == call.Ask || r.Verdict == call.Deny && r.Exceptions }
