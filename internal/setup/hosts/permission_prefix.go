package hosts

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/setup/hosts/splice"
)

// verdictOf reads a decision of Codex or Gemini CLI. One that it does not know asks.
func verdictOf(decision string) call.Verdict {
	switch decision {
	case "allow":
		return call.Allow
	case "forbidden", "deny":
		return call.Deny
	}
	return call.Ask
}

// ofPrefix reads the words with which a command starts.
func (p Permission) ofPrefix(words []string) Permission {
	if len(words) == 0 || slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, "*") }) {
		return p.untranslated("it is not a list of plain words")
	}
	p.Subject, p.Words, p.More = Commands, words, true
	return p
}

// codexPermissions reads a Starlark file without running it, so only the calls
// that start a line and have a plain list of words, as Codex itself writes them.
func (f *File) codexPermissions() (found []Permission) {
	pattern := regexp.MustCompile(`\bpattern\s*=\s*(\[(?:[^\[\]"]|"(?:[^"\\]|\\.)*")*\])\s*[,)]`)
	decision := regexp.MustCompile(`\bdecision\s*=\s*(\S*?)\s*[,)]`)
	lastComma := regexp.MustCompile(`,\s*\]$`)
	text := regexp.MustCompile(`(?m)^\x{feff}?\s*#.*|^\x{feff}`).ReplaceAllString(f.doc.Text, "")
	calls := strings.Split("\n"+text, "prefix_rule(")
	for i, rule := range calls[1:] {
		p := Permission{File: f, Verdict: call.Allow, Text: "prefix_rule(" + phrase.OneLine(rule)}
		if chosen := decision.FindStringSubmatch(rule); chosen != nil {
			p.Verdict = verdictOf(strings.Trim(chosen[1], `"'`))
		}
		var words []string
		list := pattern.FindStringSubmatch(rule)
		if list != nil && strings.HasSuffix(calls[i], "\n") &&
			json.Unmarshal([]byte(lastComma.ReplaceAllString(list[1], "]")), &words) == nil {
			p.Text = strings.Join(words, " ")
		} else {
			words = nil
		}
		found = append(found, p.ofPrefix(words))
	}
	return found
}

const geminiShell = "run_shell_command"

func (f *File) geminiPermissions() (found []Permission) {
	for _, list := range [][2]string{{"exclude", "deny"}, {"confirmationRequired", "ask"}, {"allowed", "allow"}} {
		for _, text := range f.doc.Root.Get("tools", list[0]).List() {
			tool, prefix := splitRule(text)
			if !strings.HasPrefix(tool, "mcp_") {
				found = append(found, Permission{File: f, Verdict: verdictOf(list[1]), Text: text}.ofGeminiRule(tool, prefix))
			}
		}
	}
	rules := f.doc.Root.Get("rule").Items()
	for _, rule := range rules {
		if rule.Get("mcpName") == nil {
			found = append(found, f.geminiPolicy(rule)...)
		}
	}
	// Gemini CLI goes by priority, so there an allow can make an exception to a deny.
	for i, p := range found {
		narrower := func(other Permission) bool {
			return other.Verdict == call.Allow && other.Subject == p.Subject && other.Pattern == p.Pattern &&
				len(other.Words) >= len(p.Words) && slices.Equal(other.Words[:len(p.Words)], p.Words)
		}
		if len(rules) > 0 && p.Verdict != call.Allow && p.Subject != Untranslated && slices.ContainsFunc(found, narrower) {
			found[i] = p.untranslated("another rule may make an exception to it")
		}
	}
	return found
}

func (f *File) geminiPolicy(rule *splice.Node) (found []Permission) {
	texts := func(key string) []string {
		if node := rule.Get(key); node.Kind() != splice.Array {
			return []string{node.Text()}
		}
		return rule.Get(key).List()
	}
	plain := []string{"toolName", "commandPrefix", "decision", "priority", "denyMessage", "allowRedirection"}
	condition := slices.IndexFunc(rule.Members(), func(n *splice.Node) bool { return !slices.Contains(plain, n.Name) })
	for _, tool := range texts("toolName") {
		for _, prefix := range texts("commandPrefix") {
			p := Permission{File: f, Verdict: verdictOf(rule.Get("decision").Text()), Text: tool}
			if prefix != "" {
				tool = geminiShell
				p.Text = tool + "(" + prefix + ")"
			}
			p = p.ofGeminiRule(tool, prefix)
			if condition >= 0 {
				p = p.untranslated("it depends on " + rule.Members()[condition].Name)
			}
			found = append(found, p)
		}
	}
	return found
}

func (p Permission) ofGeminiRule(tool, prefix string) Permission {
	switch {
	case tool == geminiShell, tool == "ShellTool":
		return p.ofCommand(prefix + " *")
	case prefix != "":
		return p.untranslated("writehold has no rule of this form")
	}
	p.Subject, p.Pattern = WholeTool, tool
	return p
}
