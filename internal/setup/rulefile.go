package setup

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/setup/preset"
)

// A policyFile is a policy's text and its meaning. Each edit of the text is read again, and
// is kept only if it means what was intended.
type policyFile struct {
	text []byte
	*config.Source
}

// replace takes on a text, if it differs from the file by having exactly these rules.
func (f *policyFile) replace(text []byte, rules []config.Rule) bool {
	intended := *f.File
	intended.Rules = slices.Clone(rules)
	for i, rule := range rules {
		intended.Rules[i].Tools = slices.Sorted(slices.Values(rule.Tools))
	}
	slices.SortFunc(intended.Rules, func(a, b config.Rule) int { return strings.Compare(a.Name, b.Name) })
	after, err := config.Parse(f.Path, text)
	if err != nil || !bytes.Equal(after.Canonical(), intended.Canonical()) {
		return false
	}
	f.text, f.Source = text, after
	return true
}

func (f *policyFile) ruleIndex(name string) int {
	return slices.IndexFunc(f.Rules, func(r config.Rule) bool { return r.Name == name })
}

// rulesStart is a rules: key in block style, and the indentation of its first item.
var rulesStart = lazyregexp.Compile(`(?m)^rules:[ \t]*(?:#.*)?\r?\n((?:\s*#.*\n|\s*\n)*( *)- )?`)

// ErrNotInForce is why a rule cannot be added that is in the file already. Its name was free in the policy in force.
var ErrNotInForce = errors.New("which is not in force; review the file with `writehold apply`")

// addRules puts rules first in the file's list.
func (f *policyFile) addRules(rules []preset.Rule) error {
	if len(rules) == 0 {
		return nil
	}
	lines, all := "", slices.Clone(f.Rules)
	for _, r := range rules {
		if f.ruleIndex(r.Name) >= 0 {
			return fmt.Errorf("%s already has a rule named %s, %w", f.Path, r.Name, ErrNotInForce)
		}
		lines += ruleYAML(r)
		r.When = strings.ReplaceAll(r.When, "\n", " ")
		all = append(all, r.Rule)
	}
	var text []byte
	switch at := rulesStart().FindSubmatchIndex(f.text); {
	case at == nil:
		text = appendLines(f.text, "\nrules:\n"+indented(lines, "  "))
	case at[2] < 0:
		text = slices.Concat(appendLines(f.text[:at[1]], indented(lines, "  ")), f.text[at[1]:])
	default:
		text = slices.Concat(appendLines(f.text[:at[2]], indented(lines, string(f.text[at[4]:at[5]]))), f.text[at[2]:])
	}
	if !f.replace(text, all) {
		return fmt.Errorf("rules cannot be added to %s as it is laid out; "+
			"save it as UTF-8 with each rule after a dash, or add them by hand", f.Path)
	}
	return nil
}

// editRule changes what follows a rule's verdict, where that is still laid out as ruleYAML wrote it.
// Edit gets the margin, and the verdict's line up to the bracket that closes its tools.
func (f *policyFile) editRule(edited config.Rule, edit func(margin, line string) string) bool {
	start := regexp.MustCompile(`(?m)- name: ` + regexp.QuoteMeta(config.Quote(edited.Name)) +
		`[ \t]*(?:#.*)?\r?\n( +)((?:allow|ask|deny): \[[^\]]*)\]`)
	at := start.FindSubmatchIndex(f.text)
	if at == nil {
		return false
	}
	line := edit(string(f.text[at[2]:at[3]]), strings.ReplaceAll(string(f.text[at[4]:at[5]]), "\r\n", "\n"))
	if bytes.Contains(f.text, []byte("\r\n")) {
		line = strings.ReplaceAll(line, "\n", "\r\n")
	}
	rules := slices.Clone(f.Rules)
	rules[f.ruleIndex(edited.Name)] = edited
	return f.replace(slices.Concat(f.text[:at[4]], []byte(line), f.text[at[5]:]), rules)
}

func ruleYAML(r preset.Rule) string {
	var text strings.Builder
	for line := range strings.Lines(r.Comment) {
		text.WriteString(strings.TrimSpace("# "+line) + "\n")
	}
	when := config.Quote(r.When)
	if strings.Contains(r.When, "\n") {
		when = ">-\n" + strings.TrimSuffix(indented(r.When, "    "), "\n")
	}
	fmt.Fprintf(&text, "- name: %s\n  %s: [%s]\n", config.Quote(r.Name), r.Verdict, toolList(r.Tools, "    "))
	if r.When != "" {
		text.WriteString("  when: " + when + "\n")
	}
	if r.Despite != nil {
		fmt.Fprintf(&text, "  despite: %v\n", r.Despite)
	}
	if r.Exceptions {
		text.WriteString("  exceptions: true\n")
	}
	if r.Reason != "" {
		text.WriteString("  reason: " + config.Quote(r.Reason) + "\n")
	}
	if r.Comment != "" {
		text.WriteString("\n")
	}
	return text.String()
}

// listWidth is how many bytes of a list of tools go on one line.
const listWidth = 96

// toolList writes the items of a list, with the margin before each line but the first.
func toolList(tools []string, margin string) string {
	lines := []string{""}
	for _, tool := range tools {
		last := &lines[len(lines)-1]
		switch item := config.Quote(tool); {
		case *last == "":
			*last = item
		case len(*last)+len(item) > listWidth:
			lines = append(lines, item)
		default:
			*last += ", " + item
		}
	}
	return strings.Join(lines, ",\n"+margin)
}

func indented(lines, margin string) string {
	var text strings.Builder
	for line := range strings.Lines(strings.TrimSuffix(lines, "\n") + "\n") {
		if line != "\n" {
			text.WriteString(margin)
		}
		text.WriteString(line)
	}
	return text.String()
}

// appendLines keeps the text's line endings.
func appendLines(text []byte, lines string) []byte {
	if len(text) > 0 && !bytes.HasSuffix(text, []byte("\n")) {
		lines = "\n" + lines
	}
	if bytes.Contains(text, []byte("\r\n")) {
		lines = strings.ReplaceAll(lines, "\n", "\r\n")
	}
	return slices.Concat(text, []byte(lines))
}
