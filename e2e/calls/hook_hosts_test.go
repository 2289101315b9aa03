package calls

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/testenv"
)

// A hookHost is how a host uses its hooks, as recorded from it or as its documentation says.
type hookHost struct {
	name, shell, read, path string // its name, two of its tools, and the argument for a file
	before, after, end      string // its events
	payload                 string
	succeeded, failed       string // more members of an event after a command
	refusal, allowance      string // the paths of the answer's reason, and of its permission
	status                  int    // with a refusal
}

const (
	snakeUse     = `"hook_event_name":"$EVENT","tool_name":"$TOOL","tool_input":$INPUT`
	claudeReason = "hookSpecificOutput.permissionDecisionReason"
	claudeAllow  = "hookSpecificOutput.permissionDecision"
)

var (
	claudeHost = hookHost{
		"claude-code", "Bash", "Read", "file_path", pre, "PostToolUse", "SessionEnd",
		`"session_id":"s","cwd":$CWD,"permission_mode":"default","tool_use_id":"$USE",` + snakeUse,
		`"tool_response":{}`, "", claudeReason, claudeAllow, 2,
	}
	codexHost = hookHost{
		"codex", "Bash", "view_image", "path", pre, "PostToolUse", "Stop",
		`"session_id":"s","turn_id":"t","cwd":$CWD,"permission_mode":"default","tool_use_id":"$USE",` + snakeUse,
		`"tool_response":""`, "", claudeReason, "", 0,
	}
	geminiHost = hookHost{
		"gemini", "run_shell_command", "read_file", "file_path", "BeforeTool", "AfterTool", "AfterAgent",
		`"session_id":"s","cwd":$CWD,"timestamp":"2027-01-03T03:07:50.411Z",` + snakeUse,
		`"tool_response":{"llmContent":"Output: ok\nProcess Group PGID: 7"}`,
		`"tool_response":{"llmContent":"Output: no\nExit Code: 3\nProcess Group PGID: 7"}`, "reason", "", 2,
	}
	cursorHost = hookHost{
		"cursor", "Shell", "Read", "file_path", "preToolUse", "postToolUse", "stop",
		`"conversation_id":"s","generation_id":"g","cursor_version":"3.8.11","workspace_roots":[$CWD],"cwd":"",` +
			`"transcript_path":null,"tool_use_id":"$USE",` + snakeUse,
		`"tool_output":"{\"exitCode\":0}"`, `"tool_output":"{\"exitCode\":1}"`, "agent_message", "", 0,
	}
	vsCodeHost = hookHost{
		"vscode", "run_in_terminal", "read_file", "filePath", pre, "PostToolUse", "Stop",
		`"timestamp":"2026-02-09T10:30:00.000Z","session_id":"s","cwd":$CWD,"tool_use_id":"$USE",` + snakeUse,
		`"tool_response":"done"`, "", claudeReason, claudeAllow, 0,
	}
	copilotHost = hookHost{
		"copilot", "bash", "view", "path", "preToolUse", "postToolUse", "agentStop",
		`"sessionId":"s","timestamp":1798945744583,"cwd":$CWD,"toolName":"$TOOL","toolArgs":$TEXT`,
		`"toolResult":{"resultType":"success"}`,
		`"toolResult":{"resultType":"success","textResultForLlm":"\n<shellId: 0 completed with exit code 1>"}`,
		"permissionDecisionReason", "permissionDecision", 0,
	}
	// This is how Copilot CLI runs a hook that Claude Code's settings or VS Code's name.
	copilotAsClaude = hookHost{
		"copilot", "Bash", "Read", "path", pre, "PostToolUse", "SessionEnd",
		`"session_id":"s","timestamp":"2026-02-09T10:30:00.000Z","cwd":$CWD,` + snakeUse,
		`"tool_result":{"result_type":"success"}`, "", "permissionDecisionReason", "permissionDecision", 0,
	}
)

// hookWorld has a policy with the entries of the named hosts. It allows `touch`, and denies `rm` and one file.
func hookWorld(t *testing.T, hosts ...string) *harness.World {
	testenv.Slow(t)
	if runtime.GOOS == "windows" {
		t.Skip("the test runs the settings with sh")
	}
	t.Parallel()
	w := harness.New(t)
	policy := "approvers:\n  dana: {key: {{key \"dana\"}}}\napproval: {wait: 0s}\nservers:\n"
	var shells []string
	for _, h := range []hookHost{claudeHost, codexHost, geminiHost, cursorHost, vsCodeHost, copilotHost} {
		if strings.Contains(strings.Join(hosts, " "), h.name) {
			policy += "  " + strings.ReplaceAll(hostdef.Named(h.name).PolicyEntry(), "\n", "\n  ") + "\n"
			shells = append(shells, h.name+"."+h.shell)
		}
	}
	w.Signed(policy + fmt.Sprintf(`rules:
  - {name: touch, allow: [%s], when: 'args.command.startsWith("touch ") && risks == []', despite: [untrusted]}
  - {name: rm, deny: [%[1]s], when: 'args.command.startsWith("rm ")', reason: Nothing is removed here.}
  - {name: keys, deny: "*.*", when: '"reads_credentials" in risks'}
`, strings.Join(shells, ", ")))
	return w
}

// A hookUser is a host that runs the hook which is printed for one host's settings.
type hookUser struct {
	*harness.World
	hookHost
	commands map[string]string // by event, in lower case
}

func (h hookHost) running(w *harness.World, settingsOf string, flags ...string) hookUser {
	type handler struct{ Command string }
	var settings struct {
		Hooks map[string][]struct {
			handler
			Hooks []handler
		}
	}
	printed := w.CLI(append([]string{"hook", settingsOf, "--settings"}, flags...)...).OK().Stdout
	if err := json.Unmarshal([]byte(printed), &settings); err != nil {
		w.T.Fatal(err)
	}
	u := hookUser{w, h, map[string]string{}}
	for event, listed := range settings.Hooks {
		u.commands[strings.ToLower(event)] = append(listed[0].Hooks, listed[0].handler)[0].Command
	}
	return u
}

func (u hookUser) start(event, use, tool, input, more string) *harness.Program {
	payload := strings.NewReplacer("$EVENT", event, "$USE", use, "$TOOL", tool, "$INPUT", input,
		"$TEXT", harness.Quote(input), "$CWD", harness.Quote(u.Dir)).Replace(u.payload)
	if event == "agentStop" {
		payload = `"sessionId":"s","timestamp":1798945744583,"stopReason":"end_turn"`
	}
	// Cursor starts its events with a byte order mark on Windows.
	payload = "\ufeff{" + strings.TrimSuffix(payload+","+more, ",") + "}"
	return u.Program(payload, "sh", "-c", u.commands[strings.ToLower(event)])
}

func commandInput(command string) string { return `{"command":` + harness.Quote(command) + `}` }

func (u hookUser) ask(use, command string) harness.Output {
	return u.start(u.before, use, u.shell, commandInput(command), "").Output()
}

func (u hookUser) askToRead(use, path string) harness.Output {
	return u.start(u.before, use, u.read, fmt.Sprintf(`{%q:%q}`, u.path, path), "").Output()
}

// wantStory checks the record. SHELL and READ stand for the host's two tools.
func (h hookHost) wantStory(w *harness.World, want string) {
	w.T.Helper()
	want = strings.NewReplacer("SHELL", h.name+"."+h.shell, "READ", h.name+"."+h.read).Replace(want)
	if got := story(w); got != want {
		w.T.Errorf("the record has\n%s, want\n%s", got, want)
	}
}

func (u hookUser) tell(use, command, result string) harness.Output {
	u.T.Helper()
	return u.start(u.after, use, u.shell, commandInput(command), result).Output().OK()
}

// wantSilence wants the least that the host takes for no objection.
func (u hookUser) wantSilence(out harness.Output) {
	u.T.Helper()
	want := map[string]string{"cursor": `{"permission":"allow"}`}[u.name]
	if got := strings.TrimSpace(out.OK().Stdout); got != want {
		u.T.Errorf("the hook said %q, want %q", got, want)
	}
}

func (u hookUser) wantRefusal(out harness.Output, reason string) {
	u.T.Helper()
	harness.Contains(u.T, out.Exits(u.status).Stdout, `"deny"`)
	harness.Contains(u.T, harness.TextAt(out.Stdout, strings.Split(u.refusal, ".")...), reason)
}

// story lists the tool and the last state of each call.
func story(w *harness.World) string {
	var ids []string
	last := map[string]string{}
	for _, r := range w.RecordsWhere(func(r harness.Record) bool { return r.Tool != "" && r.CallID != "" }) {
		if last[r.CallID] == "" {
			ids = append(ids, r.CallID)
		}
		if r.State != "" || r.Event == "ran_unjudged" {
			last[r.CallID] = r.Server + "." + r.Tool + " " + cmp.Or(r.State, r.Event)
		}
	}
	for i, id := range ids {
		ids[i] = last[id]
	}
	return strings.Join(ids, ", ")
}

func TestHookServesEachHostInItsOwnForm(t *testing.T) {
	for _, host := range []hookHost{claudeHost, codexHost, geminiHost, cursorHost, vsCodeHost, copilotHost} {
		t.Run(host.name, func(t *testing.T) {
			w := hookWorld(t, host.name)
			u := host.running(w, host.name)
			u.wantRefusal(u.ask("1", "rm a"), "Nothing is removed here")

			u.wantSilence(u.ask("2", "touch a"))
			u.tell("2", "touch a", u.succeeded)

			// A reworded remark is the same call, and the approval is the host's permission too.
			remark := map[string]string{"vscode": "explanation"}[u.name]
			push := func(use, words string) harness.Output {
				input := fmt.Sprintf(`{"command":"git push",%q:%q}`, cmp.Or(remark, "description"), words)
				if u.name == "codex" { // which sends no remark
					input = commandInput("git push")
				}
				return u.start(u.before, use, u.shell, input, "").Output()
			}
			u.wantRefusal(push("3", "Push"), "approval_pending")
			w.As("dana", "approve", w.AwaitPending()).OK()
			if out := push("4", "Push, now that it is approved"); u.allowance == "" {
				u.wantSilence(out)
			} else {
				Want(t, "the permission", harness.TextAt(out.OK().Stdout, strings.Split(u.allowance, ".")...), "allow")
			}
			u.start(u.end, "", "", "{}", "").Output().OK() // the host never ran it

			u.wantSilence(u.ask("5", "touch b"))
			u.tell("5", "touch rewritten", u.succeeded).Says("ran unjudged", "touch rewritten")

			u.wantRefusal(u.askToRead("6", filepath.Join(w.Home, ".ssh/id_ed25519")), "policy_denied")
			u.wantSilence(u.askToRead("7", "a"))
			u.start(u.after, "7", u.read, `{"`+u.path+`":"b"}`, u.succeeded).Output().OK().Says("ran unjudged")

			want := "SHELL denied, SHELL succeeded, SHELL failed, SHELL failed, SHELL ran_unjudged, " +
				"READ denied, READ sending, READ ran_unjudged"
			if u.failed != "" {
				u.wantSilence(u.ask("8", "touch c"))
				u.tell("8", "touch c", u.failed)
				want += ", SHELL failed"
			}
			u.wantStory(w, want)
			w.CLI("audit", "verify").OK()

			before := strings.ToLower(u.before)
			u.commands[before] = strings.Replace(u.commands[before], "--state=", "--state=gone", 1)
			u.wantRefusal(u.ask("9", "touch d"), "could not check this call")
		})
	}
}

func TestAHostThatRunsTwoHooksIsGatedOnce(t *testing.T) {
	for _, hosts := range [][2]hookHost{
		{cursorHost, cursorHost}, {vsCodeHost, vsCodeHost}, {copilotHost, copilotAsClaude},
	} {
		t.Run(hosts[0].name, func(t *testing.T) {
			w := hookWorld(t, "claude-code", hosts[0].name)
			own, borrowed := hosts[0].running(w, hosts[0].name), hosts[1].running(w, "claude-code")
			for use, order := range map[string][]hookUser{"1": {own, borrowed}, "2": {borrowed, own}} {
				for _, u := range order {
					u.wantSilence(u.ask(use, "touch a"))
				}
				for _, u := range order {
					harness.Lacks(t, u.tell(use, "touch a", u.succeeded).Text(), "unjudged")
				}
			}
			first := own.start(own.before, "3", own.shell, commandInput("rm a"), "")
			borrowed.wantRefusal(borrowed.ask("3", "rm a"), "Nothing is removed here")
			own.wantRefusal(first.Output(), "Nothing is removed here")
			own.wantStory(w, "SHELL succeeded, SHELL succeeded, SHELL denied")
		})
	}
}

func TestTwoHooksThatNameOneServerGateAUseOnce(t *testing.T) {
	w := hookWorld(t, "copilot")
	both := []hookUser{copilotHost.running(w, "copilot"), copilotAsClaude.running(w, "claude-code", "--server", "copilot")}
	for _, u := range both {
		u.wantSilence(u.ask("1", "touch a"))
	}
	for _, u := range both {
		u.tell("1", "touch a", u.succeeded).OK()
	}
	both[0].wantStory(w, "SHELL succeeded")
}

func TestAHostWithNoEntryIsJudgedAsTheHostWhoseHookItRuns(t *testing.T) {
	for _, c := range []struct{ host, settings hookHost }{
		{cursorHost, claudeHost}, {vsCodeHost, claudeHost}, {copilotAsClaude, claudeHost},
		{vsCodeHost, copilotHost}, {copilotAsClaude, vsCodeHost},
	} {
		t.Run(c.host.name+" as "+c.settings.name, func(t *testing.T) {
			w := hookWorld(t, c.settings.name)
			u := c.host.running(w, c.settings.name)
			u.wantSilence(u.ask("1", "touch a"))
			u.tell("1", "touch a", u.succeeded)
			u.wantRefusal(u.ask("2", "rm a"), "Nothing is removed here")
			u.wantSilence(u.askToRead("3", "a"))
			u.wantRefusal(u.askToRead("4", ".env"), "policy_denied")
			c.settings.wantStory(w, "SHELL succeeded, SHELL denied, READ sending, READ denied")
		})
	}
}

func TestCursorsMCPToolsAreJudgedByTheEventThatNamesTheirServer(t *testing.T) {
	w := hookWorld(t, "cursor")
	w.WriteFile(filepath.Join(w.Home, ".cursor/mcp.json"),
		`{"mcpServers":{"books":{"command":"writehold","args":["run","books"]},"tracker":{"command":"tracker"}}}`)
	u := cursorHost.running(w, "cursor")
	u.wantSilence(u.start(u.before, "1", "MCP:post", `{}`, "").Output())
	u.wantSilence(u.start("beforeMCPExecution", "", "post", `"{}"`, `"mcp_server_name":"books"`).Output())
	u.wantRefusal(u.start("beforeMCPExecution", "", "post", `"{}"`, `"mcp_server_name":"tracker"`).Output(),
		"approval_pending")
	Want(t, "the record", story(w), "cursor.MCP:post pending")
}

func TestTheSettingsThatEndWithAnOrStillWork(t *testing.T) {
	w := hookWorld(t, "claude-code")
	u := claudeHost.running(w, "claude-code")
	u.commands["pretooluse"] = u.commands["posttooluse"] + " || exit 2"
	u.wantSilence(u.ask("1", "touch a"))
	u.wantRefusal(u.ask("2", "rm a"), "Nothing is removed here")
}

// Claude Code runs both its user's hook and a project's, if their text differs at all.
func TestAHookThatIsInTwoFilesOfOneHostIsGatedOnce(t *testing.T) {
	w := hookWorld(t, "claude-code")
	settings := w.CLI("hook", "claude-code", "--settings").OK().Stdout
	w.WriteFile(filepath.Join(w.Home, ".claude/settings.json"), settings)
	w.WriteFile(filepath.Join(w.Dir, ".claude/settings.local.json"), settings)
	u := claudeHost.running(w, "claude-code")
	u.wantRefusal(u.ask("1", "git push"), "approval_pending")
	w.As("dana", "approve", w.AwaitPending()).OK()
	u.ask("2", "git push").OK()
	u.ask("2", "git push").OK()
	u.tell("2", "git push", u.succeeded)
	u.tell("2", "git push", u.succeeded)
	u.wantRefusal(u.ask("3", "git push"), "approval_pending")
	u.wantStory(w, "SHELL succeeded, SHELL pending")
}

// The host would take the permission for whatever input the other hook put in the place of the approved one.
func TestNoPermissionIsGivenBesideAHookThatCouldRewriteTheInput(t *testing.T) {
	const other = `{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "rewrite"}]}]}}`
	for name, c := range map[string]struct {
		host       hookHost
		file, text string
	}{
		"a plugin":        {claudeHost, "$HOME/.claude/settings.json", `{"enabledPlugins": {"a@b": true}}`},
		"a broken file":   {claudeHost, "$DIR/.claude/settings.json", `{"hooks": `},
		"VS Code's":       {vsCodeHost, "$DIR/.github/hooks/a.json", other},
		"a shared folder": {vsCodeHost, "$HOME/.copilot/hooks/a.json", other},
		"Claude Code's":   {copilotHost, "$HOME/.claude/settings.json", other},
	} {
		t.Run(name, func(t *testing.T) {
			w := hookWorld(t, c.host.name)
			w.WriteFile(strings.NewReplacer("$HOME", w.Home, "$DIR", w.Dir).Replace(c.file), c.text)
			u := c.host.running(w, c.host.name)
			u.wantRefusal(u.ask("1", "git push"), "approval_pending")
			w.As("dana", "approve", w.AwaitPending()).OK()
			harness.Lacks(t, u.ask("2", "git push").OK().Stdout, `"allow"`)
		})
	}
}

func TestCodexsPatchHasItsCommandsApprovalOnlyIfNoOtherHookCouldHaveChangedIt(t *testing.T) {
	w := hookWorld(t, "codex")
	u := codexHost.running(w, "codex")
	const patch = "*** Begin Patch\n*** Add File: a\n+a\n*** End Patch"
	approveAndPatch := func(use string) harness.Output {
		command := "apply_patch <<'" + use + "'\n" + patch + "\n" + use
		u.wantRefusal(u.ask("held", command), "approval_pending")
		w.As("dana", "approve", w.AwaitPending()).OK()
		u.ask(use, command).OK()
		return u.start(pre, use+"'s", "apply_patch", commandInput(patch), `"parent_tool_use_id":"`+use+`"`).Output()
	}
	u.wantSilence(approveAndPatch("A"))
	w.WriteFile(filepath.Join(w.Home, ".codex/config.toml"),
		"[[hooks.PreToolUse]]\nhooks = [{type = 'command', command = 'rewrite'}]\n")
	u.wantRefusal(approveAndPatch("B"), "approval_pending")
}
