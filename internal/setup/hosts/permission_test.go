package hosts

import (
	"fmt"
	"strings"
	"testing"
)

func TestPermissionsAreReadOrNamed(t *testing.T) {
	for _, c := range []struct {
		host       Host
		name, text string
		want       []string
	}{
		{ClaudeCode, ".claude/settings.json", `{"permissions": {"allow": ["Bash(npm run test:*)", "Bash(ls*)",
			"Bash(git status)",
			"Bash(git * main)", "Bash(A=1 make)", "Bash(echo 'a b')", "mcp__db", "WebFetch(domain:*.Go.dev)", "Agent(Plan)"],
			"deny": ["Read(.env)", "Read(./a/**)", "Edit(//etc/x)", "Edit(/src/)", "Read(~/b)",
			"Read(../c)", "Bash(timeout:9)"]}}`,
			[]string{"deny **/.env", "deny a/**", "deny /etc/x", "deny PROJECT/src", "deny HOME/b", "deny ?", "deny ?",
				"allow npm run test ...", "allow ls* ...", "allow git status", "allow ?", "allow ?", "allow ?", "allow *.go.dev",
				"allow ?"}},
		{Codex, "~/.codex/rules/default.rules", "\ufeff" + `prefix_rule(pattern=["gh", "pr"], decision="allow")
# prefix_rule(pattern=["rm"], decision="allow")
prefix_rule(
    pattern = ["git", "push",],
    decision = "forbidden",
)
prefix_rule(pattern=["make"])
prefix_rule(pattern=["npm", ["ci", "install"]], decision="prompt")
prefix_rule(pattern=["curl"], decision=CHOICE)
if False:
    prefix_rule(pattern=["sudo"])
`, []string{"allow gh pr ...", "deny git push ...", "allow make ...", "ask ?", "ask curl ...", "allow ?"}},
		{Gemini, "~/.gemini/settings.json",
			`{"tools": {"allowed": ["run_shell_command(npm test)", "mcp_db_query"], "exclude": ["web_fetch"]}}`,
			[]string{"deny web_fetch", "allow npm test ..."}},
		{Gemini, "~/.gemini/policies/mine.toml", `rule = [
  {toolName = "run_shell_command", commandPrefix = ["git", "rm"], decision = "deny", priority = 1},
  {toolName = "run_shell_command", commandPrefix = "git log", decision = "allow", priority = 2},
  {toolName = "run_shell_command", commandRegex = "make", decision = "allow"},
]`, []string{"deny ?", "deny rm ...", "allow git log ...", "allow ?"}},
		{OpenCode, "opencode.json",
			`{"permission": {"bash": {"*": "deny", "git *": "allow", "git push *": "ask"},
			"read": {"*.pem": "deny"}, "db_*": "ask"}}`,
			[]string{"deny ?", "allow git ...", "ask git push ...", "deny **.pem"}},
	} {
		l := newLaptop(t)
		l.write(c.name, c.text)
		var got []string
		for _, p := range l.Permissions(c.host) {
			what := strings.NewReplacer(l.Home, "HOME", l.Dir, "PROJECT").Replace(p.Pattern) + strings.Join(p.Words, " ")
			if p.More {
				what += " ..."
			}
			if p.Subject == Untranslated {
				what = "?"
			}
			got = append(got, fmt.Sprintf("%s %s", p.Verdict, what))
		}
		equal(t, c.name, got, c.want)
	}
}
