package hosts

import (
	"path/filepath"
	"strings"
	"testing"
)

func FuzzPermissions(f *testing.F) {
	f.Add(`{"permissions":{"allow":["Bash(git log:*)","Read(~/a/**)","mcp__a__b"],"deny":["WebFetch(domain:a.test)"]}}`)
	f.Add(`{"permission":{"bash":{"git *":"allow"},"edit":"ask"},"tools":{"allowed":["run_shell_command(ls)"]}}`)
	f.Add("[[rule]]\ntoolName = \"run_shell_command\"\ncommandPrefix = [\"git log\"]\ndecision = \"allow\"\n")
	f.Add(`prefix_rule(pattern = ["git", ["log", 'diff']], decision = "allow") # note`)
	f.Fuzz(func(t *testing.T, text string) {
		l := newLaptop(t)
		l.write(filepath.Join(l.Home, ".gemini/settings.json"), text)
		for host, name := range map[Host]string{
			ClaudeCode: ".claude/settings.json", Codex: ".codex/rules/a.rules",
			Gemini: ".gemini/policies/a.toml", OpenCode: ".config/opencode/opencode.json",
		} {
			l.write(filepath.Join(l.Home, name), text)
			for _, p := range l.Permissions(host) {
				if p.Subject == Untranslated && p.Why == "" {
					t.Errorf("%s: %q is left out with no reason", host, p.Text)
				}
			}
		}
		PackageOf(strings.Fields(text))
	})
}
