package setup

import (
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/config"
)

const oneShell = `servers:
  a:
    tools: {run: {class: act, shell: args.command}, post: act}
`

// withPreset returns what a set-up that finds before, and adds servers to it, makes of the rules.
func withPreset(t *testing.T, before, servers string) (string, []config.Rule) {
	t.Helper()
	parse := func(text string) *config.Source {
		source, err := config.Parse("p.yaml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return source
	}
	text := strings.Replace(before, "  a:", servers+"  a:", 1)
	f := &policyFile{[]byte(text), parse(text)}
	if err := (&Plan{File: parse(before).File}).addPreset(f); err != nil {
		t.Fatal(err)
	}
	other := func(r config.Rule) bool { return !strings.HasPrefix(r.Name, "coding-commands") }
	return string(f.text), slices.DeleteFunc(f.Rules, other)
}

func TestALaterServerJoinsThePresetHoweverTheFileIsLaidOut(t *testing.T) {
	const later = "  b: {tools: {run: {class: act, shell: args.command}}}\n"
	first, _ := withPreset(t, oneShell, "")
	if again, _ := withPreset(t, first, ""); again != first {
		t.Errorf("a second set-up made it\n%s", again)
	}

	text, rules := withPreset(t, strings.ReplaceAll(first, "\n", "\r\n"), strings.ReplaceAll(later, "\n", "\r\n"))
	if len(rules) != 1 || !slices.Equal(rules[0].Tools, []string{"a.run", "b.run"}) ||
		strings.Count(text, "\n") != strings.Count(text, "\r\n") {
		t.Errorf("with CRLF: %q", text)
	}

	// A list that cannot be added to gets a second rule, with the person's condition.
	edited := strings.Replace(first, "allow: [a.run]", "allow:\n      - a.run", 1)
	edited = strings.Replace(edited, "size(risks) == 0 && hostIn", "false && hostIn", 1)
	text, rules = withPreset(t, edited, later)
	if len(rules) != 2 || !slices.Equal(rules[1].Tools, []string{"b.run"}) ||
		!strings.HasPrefix(rules[1].When, "false") {
		t.Errorf("with a list in block style:\n%s", text)
	}

	text, _ = withPreset(t, strings.Replace(first, "coding-web", "mine", 1), later)
	if strings.Contains(text, "coding-web") {
		t.Errorf("a rule that the person renamed came back:\n%s", text)
	}
}

func TestThePresetAllowsNoShellThatThePolicyPlacesElsewhere(t *testing.T) {
	const others = `  url: {url: "https://box.example.com/mcp", tools: {run: {class: act, shell: args.command}}}
  sometimes: {tools: {run: {class: act, shell: args.command, external_when: has(args.host)}}}
`
	_, rules := withPreset(t, strings.Replace(oneShell, "  a:", others+"  a:", 1), "")
	if len(rules) != 1 || !slices.Equal(rules[0].Tools, []string{"a.run"}) {
		t.Errorf("the rules are %v", rules)
	}
}
