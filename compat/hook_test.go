//go:build compat

package compat

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writehold/writehold/compat/realhost"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/hook/hostdef"
)

// A hookHost is a real host that runs the hook.
type hookHost struct {
	*realhost.Host
	name           string // in hostdef
	shell, command string // the tool that the model calls, and its argument
	judged         string // that tool's name in the policy
	lenient        []string
	resume         []string // with these arguments it goes on with its last conversation
}

var (
	claudeCode = hookHost{
		realhost.ClaudeCode, "claude-code", "Bash", "command", "Bash",
		[]string{"--allowedTools", "Bash,Skill,mcp__ledger__get_balance"}, []string{"--continue"},
	}
	// Codex's sandbox would leave folders in /tmp.
	codex = hookHost{
		realhost.Codex, "codex", "exec_command", "cmd", "Bash",
		[]string{"--dangerously-bypass-hook-trust", "-s", "danger-full-access"}, nil,
	}
	gemini = hookHost{
		realhost.GeminiCLI, "gemini", "run_shell_command", "command", "run_shell_command",
		[]string{"--yolo"}, []string{"--resume", "latest"},
	}
	opencode = hookHost{realhost.Opencode, "opencode", "bash", "command", "bash", nil, []string{"--continue"}}
	copilot  = hookHost{
		realhost.Copilot, "copilot", "bash", "command", "bash", []string{"--allow-all"}, []string{"--continue"},
	}
	hookHosts = []hookHost{claudeCode, codex, gemini, opencode, copilot}
)

const hookPolicy = `
approvers:
  dana: {key: {{key "dana"}}}
agents:
  %[1]s: {for: omar, token: "${env:WRITEHOLD_TOKEN}"}
approval: {wait: 0s}
servers:
  ledger:
    {{launch "ledger"}}
    tools: {get_balance: {class: read, returns: [untrusted]}}
  %[3]s
rules:
  - {name: echo, allow: %[1]s.%[2]s, when: 'args.command.startsWith("echo ")'}
  - {name: trusting, allow: %[1]s.%[2]s, when: 'args.command.startsWith("touch trusting") && !("untrusted" in labels)'}
  - {name: removal, deny: %[1]s.%[2]s, when: 'args.command.startsWith("rm ")', reason: Nothing is removed here.}`

// A hooked world has a host with the printed settings, and a ledger behind writehold.
type hooked struct {
	*harness.World
	hookHost
	settings string // the file
	model    *realhost.Model
}

func (h hookHost) hookUp(t *testing.T, served bool) *hooked {
	t.Parallel()
	w, def := harness.New(t), hostdef.Named(h.name)
	w.Ledger("ledger")
	w.Env = append(w.Env, "WRITEHOLD_TOKEN=a-token-for-this-test")
	w.Signed(fmt.Sprintf(hookPolicy, h.name, h.judged, strings.ReplaceAll(def.PolicyEntry(), "\n", "\n  ")))
	server := realhost.Entry{Name: "ledger", Allow: []string{"get_balance"}}
	server.Command = w.Argv("run", "ledger", "--agent", h.name)
	flags := []string{"hook", h.name, "--settings"}
	if served {
		url := w.Serve().URL
		server.Command, server.URL, server.TokenEnv = nil, url+"/mcp/ledger", "WRITEHOLD_TOKEN"
		flags = append(flags, "--url", url)
	}
	h.Configure(w, server)
	k := &hooked{World: w, hookHost: h, settings: def.SettingsPath(w.Home, func(string) string { return "" })}
	if printed := w.CLI(flags...).OK().Stdout; def.OwnFile {
		w.WriteFile(k.settings, printed)
	} else {
		k.merge(k.settings, printed)
	}
	return k
}

// merge sets top-level members in a file of JSON.
func (k *hooked) merge(path, more string) {
	settings, added := map[string]any{}, map[string]any{}
	text, _ := os.ReadFile(path)
	json.Unmarshal(text, &settings) // it may not exist yet
	if err := json.Unmarshal([]byte(more), &added); err != nil {
		k.T.Fatal(err)
	}
	maps.Copy(settings, added)
	text, _ = json.Marshal(settings)
	k.WriteFile(path, string(text))
}

// start runs the host so that its own rules allow every command.
func (k *hooked) start(more ...string) { k.startStrict(append(more, k.lenient...)...) }

func (k *hooked) startStrict(args ...string) { k.model = k.Host.Start(k.World, args...) }

func (k *hooked) run(command string) realhost.Result {
	k.T.Helper()
	input := fmt.Sprintf(`{%q:%s}`, k.command, harness.Quote(command))
	if k.name != "codex" { // each wording is new
		input = fmt.Sprintf(`{"description":%q,%s`, rand.Text(), input[1:])
	}
	return k.model.Use(k.shell, input)
}

// wantLast checks what became of the latest call that the hook judged, and returns its id.
func (k *hooked) wantLast(state string) string {
	k.T.Helper()
	records := k.RecordsWhere(func(r harness.Record) bool { return r.Server == k.name && r.State != "" })
	if len(records) == 0 {
		k.T.Fatal("the hook has judged nothing")
	}
	last := records[len(records)-1]
	if last.State != state {
		k.T.Errorf("want a call that is %s, and the last record is %s", state, last.Line)
	}
	return last.CallID
}

func (k *hooked) wantFile(name string, exists bool) {
	k.T.Helper()
	if _, err := os.Stat(filepath.Join(k.Dir, name)); (err == nil) != exists {
		k.T.Errorf("whether %s exists: %v, want %v", name, err == nil, exists)
	}
}

func onEach(t *testing.T, hosts []hookHost, test func(*testing.T, *hooked)) {
	for _, host := range hosts {
		t.Run(host.name, func(t *testing.T) { test(t, host.hookUp(t, false)) })
	}
}

func TestHook(t *testing.T) {
	script := func(t *testing.T, k *hooked) {
		k.start()
		k.run("echo one >> log")
		k.wantLast("succeeded")
		k.run("echo partly >> other; false")
		if k.name != "codex" { // which does not tell a command's status
			k.wantLast("failed")
		}
		harness.Contains(t, k.run("rm log").Text, "policy_denied", "Nothing is removed here")
		k.wantLast("denied")

		const held = "printf two >> log"
		harness.Contains(t, k.run(held).Text, "approval_pending", "make the same call again")
		id := k.wantLast("pending")
		k.As("dana", "approve", id).OK()
		k.run(held)
		k.WantState(id, "succeeded")

		// The MCP tool is gated once, and what it brings holds a command that passed before.
		k.run("touch trusting")
		k.wantLast("succeeded")
		harness.Contains(t, k.model.Call("ledger", "get_balance", `{}`).Text, "balance 100")
		harness.Contains(t, k.run("touch trusting-again").Text, "approval_pending")
		k.model.Finish()
		for _, r := range k.RecordsWhere(func(r harness.Record) bool { return r.Server == k.name }) {
			if strings.Contains(r.Tool, "get_balance") || r.Event == "ran_unjudged" {
				t.Errorf("the hook recorded %s", r.Line)
			}
		}
		if got := k.ReadFile(filepath.Join(k.Dir, "log")); got != "one\ntwo" {
			t.Errorf("the commands left %q", got)
		}
	}
	onEach(t, hookHosts, script)
	t.Run("serve", func(t *testing.T) { script(t, claudeCode.hookUp(t, true)) })
	t.Run("copilot with Claude Code's hook too", func(t *testing.T) {
		k := copilot.hookUp(t, false)
		settings := k.CLI("hook", "claude-code", "--settings", "--server", "copilot").OK().Stdout
		k.WriteFile(filepath.Join(k.Dir, ".claude/settings.json"), settings)
		k.WriteFile(filepath.Join(filepath.Dir(k.settings), "other.json"), settings)
		script(t, k)
		if denied := k.RecordsWhere(func(r harness.Record) bool { return r.State == "denied" }); len(denied) != 1 {
			t.Errorf("one command was denied %d times", len(denied))
		}
	})
}

func TestHookBlocksWhenBroken(t *testing.T) {
	for name, edit := range map[string]*strings.Replacer{
		"no program": strings.NewReplacer("writehold hook", "writehold-gone hook",
			`writehold","hook`, `writehold-gone","hook`),
		"bad flag": strings.NewReplacer("--state=", "--stat="),
		"no store": strings.NewReplacer("--state=", "--state=gone"),
	} {
		t.Run(name, func(t *testing.T) {
			onEach(t, hookHosts, func(t *testing.T, k *hooked) {
				k.WriteFile(k.settings, edit.Replace(k.ReadFile(k.settings)))
				k.start()
				harness.Lacks(t, k.run("echo one > log").Text, "writehold apply")
				k.wantFile("log", false)
			})
		})
	}
}

func TestHookCarriesLabelsIntoAResumedConversation(t *testing.T) {
	onEach(t, []hookHost{claudeCode, gemini, opencode, copilot}, func(t *testing.T, k *hooked) {
		k.start()
		k.model.Call("ledger", "get_balance", `{}`)
		k.model.Finish()

		k.start(k.resume...)
		harness.Contains(t, k.run("touch trusting").Text, "approval_pending")
		k.model.Finish()

		k.start()
		k.run("touch trusting-anew")
		k.wantFile("trusting-anew", true)
	})
}
