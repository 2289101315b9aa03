//go:build compat

package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writehold/writehold/compat/realhost"
	"github.com/writehold/writehold/e2e/harness"
)

// shells says how each host runs a command without a question of its own.
var shells = map[*realhost.Host]struct {
	name, tool, argument string
	flags                []string
}{
	realhost.ClaudeCode: {"claude-code", "Bash", "command", []string{"--allowedTools", "Bash"}},
	realhost.Codex:      {"codex", "exec_command", "cmd", []string{"-s", "danger-full-access"}},
	realhost.GeminiCLI:  {"gemini", "run_shell_command", "command", []string{"--yolo"}},
	realhost.Opencode:   {"opencode", "bash", "command", nil},
}

// initFor runs init for a host that has no MCP server, in a home folder whose name needs quoting.
func initFor(t *testing.T, host *realhost.Host) *harness.World {
	t.Parallel()
	w := harness.New(t)
	w.NeedsSQLite()
	w.State += " o'clock"
	w.WriteFile(filepath.Join(w.Home, ".gemini", "settings.json"),
		`{"security": {"auth": {"selectedType": "gemini-api-key"}}}`)
	w.As("dana", "init", "--preset", "coding", "--hook", shells[host].name).OK()
	w.EditPolicy("approval: {", "approval: {wait: 0s, ")
	w.As("dana", "apply").OK()
	return w
}

// judged has the host run an unknown program, and reports whether writehold held it.
func judged(w *harness.World, host *realhost.Host) bool {
	w.T.Helper()
	shell, made := shells[host], filepath.Join(w.Dir, "made")
	os.Remove(made)
	model := host.Start(w, shell.flags...)
	told := model.Use(shell.tool, `{"`+shell.argument+`": "touch made; unknown-program"}`).Text
	model.Finish()
	_, err := os.Stat(made)
	held := strings.Contains(told, "approval_pending")
	if held == (err == nil) {
		w.T.Fatalf("the command was neither held nor run, or both; the model was told: %s", told)
	}
	return held
}

func TestHostsRunWhatInitWroteUntilItIsUndone(t *testing.T) {
	for _, host := range realhost.All {
		t.Run(host.Name, func(t *testing.T) {
			w := initFor(t, host)
			w.CLI("doctor").OK()
			if !judged(w, host) {
				t.Fatal("the host did not run the hook")
			}
			w.CLI("init", "--undo").OK()
			if judged(w, host) {
				t.Error("the host still runs the hook")
			}
		})
	}
}

// Doctor must fail if, and only if, the real host no longer runs the hook.
func TestDoctorKnowsWhenAHostSkipsTheHook(t *testing.T) {
	const claude, codex, gemini = "~/.claude/settings.json", "~/.codex/hooks.json", "~/.gemini/settings.json"
	for name, c := range map[string]struct {
		host           *realhost.Host
		file, old, new string
	}{
		"Claude disableAllHooks": {realhost.ClaudeCode, ".claude/settings.json", "", `{"disableAllHooks": true}`},
		"Claude simple":          {realhost.ClaudeCode, ".claude/settings.json", "", `{"env": {"CLAUDE_CODE_SIMPLE": "1"}}`},
		"Claude user simple":     {realhost.ClaudeCode, claude, "{", `{"env": {"CLAUDE_CODE_SIMPLE": "1"},`},
		"Claude safe": {realhost.ClaudeCode, ".claude/settings.json", "",
			`{"env": {"CLAUDE_CODE_SAFE_MODE": "1"}}`},
		"Claude user safe":    {realhost.ClaudeCode, claude, "{", `{"env": {"CLAUDE_CODE_SAFE_MODE": "1"},`},
		"Claude comment":      {realhost.ClaudeCode, claude, "", "// mine\n"},
		"Claude BOM":          {realhost.ClaudeCode, claude, "", "\ufeff"},
		"Codex feature":       {realhost.Codex, "~/.codex/config.toml", "", "features.hooks = false\n"},
		"Codex older feature": {realhost.Codex, "~/.codex/config.toml", "", "features.codex_hooks = false\n"},
		"Codex comment":       {realhost.Codex, codex, "", "// mine\n"},
		"Codex BOM":           {realhost.Codex, codex, "", "\ufeff"},
		"Codex new place":     {realhost.Codex, codex, `"PreToolUse": [`, `"PreToolUse": [{"hooks": []},`},
		"Gemini hooksConfig":  {realhost.GeminiCLI, ".gemini/settings.json", "", `{"hooksConfig": {"enabled": false}}`},
		"Gemini comment":      {realhost.GeminiCLI, gemini, "", "// mine\n"},
	} {
		t.Run(name, func(t *testing.T) {
			w := initFor(t, c.host)
			path := filepath.Join(w.Dir, c.file)
			if rest, atHome := strings.CutPrefix(c.file, "~/"); atHome {
				path = filepath.Join(w.Home, rest)
			}
			text, _ := os.ReadFile(path)
			w.WriteFile(path, strings.Replace(string(text), c.old, c.new, 1))
			report := w.CLI("doctor", "--json").Stdout
			if runs := judged(w, c.host); runs == strings.Contains(report, "hook_off") {
				t.Errorf("that the host runs the hook is %t, but doctor says\n%s", runs, report)
			}
		})
	}
}
