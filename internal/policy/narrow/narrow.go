// Package narrow proposes allow rules: for one call and those much like it, or for the habits in a store's history.
// It only proposes: admins sign a rule as they do any change of the policy.
//
// sample.go reads from a call what a rule may say of it, and bounds.go writes the condition for one or many samples.
// suggest.go gathers the questions and proves rules by a replay, and cover.go keeps a rule off what people refused.
package narrow

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/secret/credential"
	"github.com/writehold/writehold/internal/store"
)

// A Proposal is a rule under which its call would have passed. All but the rule's name may quote the call.
type Proposal struct {
	Rule    config.Rule  // its When has a condition on each line
	Comment string       // for the policy file
	File    *config.File // the policy in force, with the rule

	// The rule in words. Both are nil if a person wrote its condition.
	Bounds []string
	Free   []string // what may hold anything
}

// maxWhen is the longest condition, in bytes, that an admin is asked to read.
const maxWhen = 4000

var (
	errCredential = errors.New("the rule would hold what looks like a credential, and a policy is kept for good")
	errGlob       = errors.New("in a rule, this tool's name would match other tools")
)

// Propose returns a narrow rule for calls like k, or why no rule could answer what held it.
// When is a person's own condition for it, or empty.
func Propose(s *store.Store, k *approval.Case, when string) (*Proposal, error) {
	if err := answerable(k); err != nil {
		return nil, err
	}
	if strings.TrimSpace(when) != "" {
		return ruleWith(s, k, tidy(when))
	}
	if len(k.Tool.Read(k.Facts).Risks) > 0 {
		return nil, errors.New("this call is risky, so it is left to a person each time")
	}
	one, err := sampleOf(k, false, nil)
	if err != nil {
		return nil, err
	}
	b := boundsOf([]*sample{one}, new(refusals))
	p, err := ruleWith(s, k, b.when())
	if err != nil {
		return nil, err
	}
	p.Bounds, p.Free = b.words, b.freed()
	return p, nil
}

// tidy leaves no indentation or empty line in a condition, which YAML would not fold into a space.
func tidy(when string) string {
	var lines []string
	for line := range strings.Lines(when) {
		if strings.TrimSpace(line) != "" {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return strings.Join(lines, "\n")
}

// ruleWith returns the rule for k's tool that has the given condition, if k would pass under it.
func ruleWith(s *store.Store, k *approval.Case, when string) (*Proposal, error) {
	c, file := k.Call, k.Snapshot.File
	rule := config.Rule{Verdict: call.Allow, Tools: []string{c.Server + "." + c.Tool}, When: when}
	rule.Name = nameFor(rule.Tools, file.Rules)
	if err := fitToSign(rule); err != nil {
		return nil, err
	}
	if slices.Contains(k.Decision.By, call.ByUntrusted) {
		rule.Despite = []call.Label{call.Untrusted}
	}
	compiled, err := compileWith(file.WithoutObserve(), rule) // or the call would pass whatever the rule says
	if err != nil {
		return nil, err
	}
	if err := passes(k, compiled, rule.Name); err != nil {
		return nil, err
	}
	if err := fitsTool(s, k.Snapshot, c, compiled, rule.Name); err != nil {
		return nil, err
	}
	return &Proposal{Rule: rule, Comment: "Proposed from call " + c.ID + ".", File: withRules(file, rule)}, nil
}

// fitToSign refuses a rule that an admin should not be asked to read, or a policy to keep.
func fitToSign(rule config.Rule) error {
	switch {
	case len(rule.When) > maxWhen:
		return fmt.Errorf("the rule's condition would be over the limit of %d bytes", maxWhen)
	case len(credential.Find(map[string]any{"when": rule.When})) > 0:
		return errCredential
	}
	return nil
}

// withRules returns a copy of a policy that has further rules, as it would be read from its file.
func withRules(file *config.File, rules ...config.Rule) *config.File {
	with := *file
	with.Rules = slices.Clone(file.Rules)
	for _, rule := range rules {
		rule.When = strings.ReplaceAll(rule.When, "\n", " ")
		with.Rules = append(with.Rules, rule)
	}
	slices.SortFunc(with.Rules, func(a, b config.Rule) int { return strings.Compare(a.Name, b.Name) })
	return &with
}

func compileWith(file *config.File, rules ...config.Rule) (*policy.Policy, error) {
	return policy.Compile(withRules(file, rules...))
}

// answerable refuses a call that was held for a cause which no allow rule removes.
func answerable(k *approval.Case) error {
	c := k.Call
	switch {
	case k.Decision.Verdict == call.Deny:
		return errors.New("the policy denies this call, and a deny beats any allow")
	case k.Facts.PreviewFailed && !k.Facts.PreviewOptional:
		return errors.New("a call with a failed preview asks, whatever rule allows it")
	case config.IsGlob(c.Server + c.Tool):
		return errGlob
	}
	for _, cause := range slices.Concat(k.Decision.By, c.By) {
		switch {
		case cause == call.ByDefault, cause == call.ByObserve, cause == call.ByUntrusted:
		case call.IsBuiltInCause(cause):
			return fmt.Errorf("this call was held by %s, which no allow rule answers", call.ByText(cause))
		case k.Decision.Verdict == call.Ask && slices.Contains(k.Decision.By, cause):
			return fmt.Errorf("this call was held by %s, and an ask beats any allow; narrow that rule",
				call.ByText(cause))
		}
	}
	switch {
	case k.Decision.Verdict != call.Allow, slices.Contains(k.Decision.By, call.ByObserve):
		return nil
	case c.State == call.Pending:
		return errors.New("the policy in force already allows such calls; " +
			"this one was held before, and still needs an answer")
	}
	return errors.New("the policy in force already allows such calls")
}

// passes puts the call to the gate's own checks, under the policy that has the rule.
func passes(k *approval.Case, compiled *policy.Policy, rule string) error {
	snapshot, tried := *k.Snapshot, k.Checked()
	snapshot.File, snapshot.Policy = compiled.File, compiled
	tried.Snapshot, tried.Tool = &snapshot, compiled.For(k.Call)
	result := check.Judge(&tried)
	if result.Verdict == call.Allow {
		return nil
	}
	for _, trace := range tried.Tool.Trace(k.Facts) {
		if trace.Name == rule && trace.Result == call.RuleError {
			return errors.New("the condition fails on this call: " + trace.Error)
		} else if trace.Name == rule && trace.Result == call.NoMatch {
			return errors.New("the condition does not hold for this call")
		}
	}
	return fmt.Errorf("under that rule the call would still be held by %s", call.ByText(result.By[0]))
}

// fitsTool refuses a rule that names a field which its tool does not declare. Apply does so
// too, so with such a rule in the file no further admin could sign it, nor any later change.
func fitsTool(s *store.Store, inForce *authority.Snapshot, c *call.Call, compiled *policy.Policy, rule string) error {
	server, names := c.Server, []string{c.Tool}
	if preview := compiled.For(c).Preview; preview != nil {
		names = append(names, preview.Tool)
	}
	schemas := map[string]policy.ToolSchemas{}
	for _, name := range names {
		digests := inForce.Pins(server)[name]
		if len(digests) == 0 {
			return nil // only an MCP server's tool has a schema
		}
		d, err := catalog.Stored(s, digests[len(digests)-1])
		if err != nil {
			return err
		}
		schemas[name] = policy.ToolSchemas{Input: d.Object.Get("inputSchema"), Output: d.Object.Get("outputSchema")}
	}
	if problems := compiled.CheckRule(rule, server, schemas); len(problems) > 0 {
		return errors.New("the condition does not fit the tool's definition: " + problems[0].Message)
	}
	return nil
}

// nameFor names no argument, since a rule's name goes on the record.
func nameFor(tools []string, taken []config.Rule) string {
	what := tools[0]
	if len(tools) > 1 { // only tools that edit files share a rule
		what = what[:strings.LastIndexByte(what, '.')] + " edits"
	}
	words := strings.FieldsFunc(strings.ToLower("allow "+what), func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r)
	})
	base := phrase.Clip(strings.Join(words, "-"), 100)
	for name, n := base, 2; ; name, n = base+"-"+strconv.Itoa(n), n+1 {
		if !slices.ContainsFunc(taken, func(r config.Rule) bool { return strings.EqualFold(r.Name, name) }) {
			return name
		}
	}
}
