package setup

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/policy"
)

const (
	operatorLine = "approval: {approvers: [operator]}  # you answer for your own agents\n"
	firstPolicy  = `# A read passes, and so does a stage, which only prepares a change. An act,
# anything external and any tool that is not named here wait for a person.
# An edit takes effect when you sign it, with "writehold apply".

approvers:

` + operatorLine + `
servers:
`
)

// WithApprover returns the text of a policy file that has no approver, or no
// text at all, with one person who approves the calls of their own agents.
func WithApprover(text []byte, name string, approver config.Approver) ([]byte, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		text = []byte(firstPolicy)
	} else if !regexp.MustCompile(`(?m)^\x{feff}?approval:`).Match(text) {
		text = appendLines(text, "\n"+operatorLine)
	}
	text, err := config.SetApprover(text, name, config.Approver{Key: approver.Key})
	if err == nil {
		text, err = config.SetApprover(text, name, approver)
	}
	if err != nil {
		return nil, err
	}
	source, err := config.Parse("writehold.yaml", text)
	if err == nil && len(source.Eligible(source.Approval.Approvers, name)) == 0 {
		return nil, fmt.Errorf("%s could approve nothing under this policy file; add `approvers: [operator]` to its approval", name)
	}
	return text, err
}

// PolicyText returns text with the plan's servers and rules added, and what it then means.
func (p *Plan) PolicyText(text []byte) ([]byte, *config.File, error) {
	var added []config.NewServer
	for _, s := range p.Servers {
		if !s.Listed {
			added = append(added, config.NewServer{Name: s.Name, YAML: s.entry()})
		}
	}
	text, err := config.AddServers(text, added...)
	if err != nil {
		return nil, nil, err
	}
	source, err := config.Parse(p.Config, text)
	if rules := p.rules(); err == nil && len(rules) > 0 {
		text, source, err = addRules(text, source, rules)
	}
	if err == nil {
		_, err = policy.Check(source)
	}
	if err != nil {
		return nil, nil, err
	}
	return text, source.File, nil
}

func (s *Server) entry() string {
	var text strings.Builder
	var starters []string
	for _, l := range s.Launches {
		for _, host := range l.Hosts() {
			starters = append(starters, string(host))
		}
	}
	slices.Sort(starters)
	fmt.Fprintf(&text, "# Its launch stays with %s.\n", strings.Join(slices.Compact(starters), ", "))
	if settings := s.Launches[0].oauth(); settings != nil {
		flow, _ := json.Marshal(settings, jsontext.SpaceAfterColon(true), jsontext.SpaceAfterComma(true), jsontext.AllowInvalidUTF8(true)) // strings and a number
		fmt.Fprintf(&text, "oauth: %s\n", escape.Line(string(flow)))
	}
	if slices.ContainsFunc(s.Launches, (*Launch).exposed) {
		text.WriteString("allow_http: true  # its credentials cross the network unencrypted\n")
	}
	tools := slices.DeleteFunc(slices.Clone(s.Tools), func(t *Tool) bool { return t.Withheld || !s.Classable(t) })
	strictness := func(t *Tool) int { return slices.Index([]call.Class{call.Read, call.Stage, call.Act}, t.Class) }
	slices.SortFunc(tools, func(a, b *Tool) int { return cmp.Or(strictness(a)-strictness(b), strings.Compare(a.Tool, b.Tool)) })
	tools = slices.CompactFunc(tools, func(a, b *Tool) bool { return a.Tool == b.Tool })
	if len(tools) == 0 {
		return text.String() + "tools: {}\n"
	}
	text.WriteString("tools:\n")
	for _, t := range tools {
		short, block := t.entry(s.readyKeys(t))
		fmt.Fprintf(&text, "  %s:%s", config.Quote(t.Tool), short)
		if t.Doubtful {
			text.WriteString("  # " + escape.Line(t.Reason))
		}
		text.WriteString(strings.ReplaceAll(block, "\n", "\n    ") + "\n")
	}
	return text.String()
}

// readyKeys returns the lines that a well-known tool adds to its entry.
func (s *Server) readyKeys(t *Tool) string {
	if s.Previewed(t) {
		return t.ready.ScopeYAML() + t.ready.PreviewYAML()
	}
	return t.ready.ScopeYAML()
}

// entry returns what follows the tool's name: on its line, or with further keys, below it.
func (t *Tool) entry(further string) (short, block string) {
	var effects []string
	for _, effect := range t.Effects {
		if effect != call.Mutating || t.Class != call.Act { // an act always is
			effects = append(effects, string(effect))
		}
	}
	keys := []string{"class: " + string(t.Class)}
	if len(effects) > 0 && (t.Class != call.Stage || t.Effects.Has(call.External)) {
		keys = append(keys, "effects: ["+strings.Join(effects, ", ")+"]")
	}
	if t.ReadWhen != "" {
		keys = append(keys, "read_when: "+config.Quote(t.ReadWhen))
	}
	if t.Returns != nil {
		keys = append(keys, "returns: "+strings.ReplaceAll(fmt.Sprint(t.Returns), " ", ", "))
	}
	if t.Repeatable {
		keys = append(keys, "repeatable: true")
	}
	switch {
	case further != "":
		return "", "\n" + strings.Join(append(keys, strings.TrimSpace(further)), "\n")
	case len(keys) == 1:
		return " " + string(t.Class), ""
	}
	return " {" + strings.Join(keys, ", ") + "}", ""
}

// rulesStart is a rules: key in block style, and the indentation of its first item.
var rulesStart = regexp.MustCompile(`(?m)^rules:[ \t]*(?:#.*)?\r?\n((?:\s*#.*\n|\s*\n)*( *)- )?`)

// addRules puts rules first in the file's list, and checks that nothing else has changed.
func addRules(text []byte, before *config.Source, rules []config.Rule) ([]byte, *config.Source, error) {
	lines := ""
	for _, r := range rules {
		lines += fmt.Sprintf("- name: %s\n  %s: [%s]\n  when: %s\n",
			config.Quote(r.Name), r.Verdict, config.JoinEach(r.Tools, config.Quote), config.Quote(r.When))
		if r.Reason != "" {
			lines += "  reason: " + config.Quote(r.Reason) + "\n"
		}
	}
	indented := func(margin string) string {
		return margin + strings.ReplaceAll(strings.TrimSuffix(lines, "\n"), "\n", "\n"+margin) + "\n"
	}
	switch at := rulesStart.FindSubmatchIndex(text); {
	case at == nil:
		text = appendLines(text, "\nrules:\n"+indented("  "))
	case at[2] < 0:
		text = slices.Concat(appendLines(text[:at[1]], indented("  ")), text[at[1]:])
	default:
		text = slices.Concat(appendLines(text[:at[2]], indented(string(text[at[4]:at[5]]))), text[at[2]:])
	}
	after, err := config.Parse(before.Path, text)
	if err == nil && len(after.Rules) == len(before.Rules)+len(rules) {
		rest := *after.File
		rest.Rules = slices.DeleteFunc(slices.Clone(after.Rules), func(r config.Rule) bool {
			return slices.ContainsFunc(rules, func(added config.Rule) bool { return added.Name == r.Name })
		})
		if bytes.Equal(rest.Canonical(), before.Canonical()) {
			return text, after, nil
		}
	}
	return nil, nil, fmt.Errorf("rules cannot be added to %s as it is laid out; save it as UTF-8 with each rule after a dash, or drop the rules in the review", before.Path)
}

// appendLines keeps the text's line endings.
func appendLines(text []byte, lines string) []byte {
	if !bytes.HasSuffix(text, []byte("\n")) {
		lines = "\n" + lines
	}
	if bytes.Contains(text, []byte("\r\n")) {
		lines = strings.ReplaceAll(lines, "\n", "\r\n")
	}
	return slices.Concat(text, []byte(lines))
}
