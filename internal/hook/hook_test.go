package hook

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/intent"
	"github.com/writehold/writehold/internal/setup/hosts"
)

func TestSuperviseFailsOnAPanicAHangOrALateAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for name, work := range map[string]func() error{
			"panic": func() error { panic("a payload") },
			"late":  func() error { time.Sleep(time.Minute + time.Second); return nil },
			"hang":  func() error { <-t.Context().Done(); return nil },
		} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			began := time.Now()
			err := Supervise(ctx, work)
			if err == nil || strings.Contains(err.Error(), "payload") ||
				time.Since(began) >= time.Minute+hostdef.Margin {
				t.Errorf("%s: %v after %s", name, err, time.Since(began))
			}
			cancel()
		}
	})
}

// permissive is a gate that gives every claim, under the id of the tool use.
type permissive struct{ reports []string }

func (p *permissive) Intents() (intent.Service, error) { return p, nil }
func (p *permissive) Takes(string) (bool, error)       { return true, nil }
func (p *permissive) Resume(call.Host) error           { return nil }

func (p *permissive) Submit(_ context.Context, i intent.Intent, _ intent.Options) (intent.Status, error) {
	return intent.Status{ID: i.Host.Call, Next: intent.StepRun, Deadline: time.Now()}, nil
}

func (p *permissive) Report(_ context.Context, id string, outcome call.State) (intent.Status, error) {
	p.reports = append(p.reports, id+" "+string(outcome))
	return intent.Status{}, nil
}

func (p *permissive) Replace(ctx context.Context, id string, _ intent.Intent) (intent.Status, error) {
	return p.Report(ctx, id, "replaced")
}

// A handler gives a hook an event, with more members in JSON, and wants these reports.
type handler func(session, name, members string, reports ...string) error

func newHandler(t *testing.T, host, folder string) handler {
	gate := &permissive{}
	h := Hook{Settings: hostdef.Named(host), Notes: Notes{Folder: folder}, Gate: gate}
	h.Machine.Home, h.Machine.Dir = t.TempDir(), t.TempDir()
	return func(session, name, members string, reports ...string) error {
		t.Helper()
		gate.reports = nil
		if !strings.Contains(members, "tool_name") {
			members += `,"tool_name":"Bash","tool_input":{}`
		}
		text := fmt.Sprintf(`{"session_id":%q,"hook_event_name":%q,%s}`, session, name, members)
		e, err := ReadEvent(strings.NewReader(text), h.Settings)
		if err == nil {
			_, err = h.Handle(t.Context(), e)
		}
		if !slices.Equal(gate.reports, reports) {
			t.Errorf("%s reported %q, want %q", name, gate.reports, reports)
		}
		return err
	}
}

func id(use string) string { return `"tool_use_id":"` + use + `"` }

func TestEachClaimIsReportedOnceAndOnlyWhenItsToolIsOver(t *testing.T) {
	const pre = "PreToolUse"
	folder := filepath.Join(t.TempDir(), "claims")
	handle := newHandler(t, hostdef.ClaudeCode, folder)
	question := func(input string) string { return id("q") + `,"tool_name":"AskUserQuestion","tool_input":` + input }
	if err := errors.Join(
		handle("s", pre, id("../a")), handle("s", pre, id("b")), handle("s", pre, id("c")),
		handle("s", pre, id("of a subagent")), handle("other", pre, id("d")),
		handle("s", "PostToolUse", id("../a")+`,"tool_response":"\ud800"`, "../a succeeded"),
		handle("s", "PostToolUseFailure", id("b")+`,"is_interrupt":true`, "b uncertain"),
		handle("s", "PostToolBatch", `"tool_calls":[{`+id("../a")+`},{`+id("b")+`},{`+id("c")+`}]`, "c failed"),
		handle("s", pre, question(`{}`)), handle("s", "PostToolUse", question(`{"answers":{}}`), "q succeeded"),
		handle("s", "SessionEnd", `"reason":"other"`, "of a subagent failed"),
	); err != nil {
		t.Error(err)
	}

	files, _ := filepath.Glob(filepath.Join(folder, "*"))
	if err := errors.Join(os.WriteFile(files[0], []byte(`[null,`), 0o600), handle("other", pre, id("e"))); err != nil {
		t.Errorf("a damaged file blocks its session: %v", err)
	}
	unwritable := newHandler(t, hostdef.ClaudeCode, files[0])
	if unwritable("s", pre, id("e")) == nil || handle("s", pre, `"tool_name":""`) == nil ||
		handle("s", "Stop", `"x":1`) == nil {
		t.Error("an event that cannot be handled passed")
	}
}

func TestCodexEndsACommandWithItsPatchAndOtherUsesWithTheirTurn(t *testing.T) {
	handle := newHandler(t, hostdef.Codex, filepath.Join(t.TempDir(), "claims"))
	patch := id("patch") + `,"parent_tool_use_id":"command","tool_name":"apply_patch","tool_input":{}`
	if err := errors.Join(
		handle("s", "PreToolUse", id("command")), handle("s", "PreToolUse", patch),
		handle("s", "PostToolUse", patch, "patch succeeded", "command succeeded"),
		handle("s", "PreToolUse", id("own")+`,"turn_id":"1"`),
		handle("s", "PreToolUse", id("subagent's")+`,"turn_id":"2"`),
		handle("s", "Stop", `"turn_id":"1"`, "own failed"),
	); err != nil {
		t.Error(err)
	}
}

func TestOnlyServersThatAreGatewaysAreLeftToThemselves(t *testing.T) {
	home, project := t.TempDir(), t.TempDir()
	const wrapped, bare = `{"command":"writehold","args":["run","x"]}`, `{"command":"server"}`
	const both = `{"my books":` + wrapped + `,"bare":` + bare + `}`
	for path, text := range map[string]string{
		home + "/.claude.json": `{"mcpServers":{"my books":` + wrapped + `,"shadowed":` + wrapped + `,
			"a":` + wrapped + `,"a__b":` + bare + `,
			"team":{"type":"http","url":"https://gate.example.com/mcp/x"},
			"lookalike":{"type":"http","url":"https://gate.example.com.example.net/mcp"}},
			"projects":{"/elsewhere":{"mcpServers":{"absent":` + wrapped + `}}}}`,
		project + "/.mcp.json":             `{"mcpServers":{"shadowed":` + bare + `}}`,
		home + "/.codex/config.toml":       "[mcp_servers.my-books]\ncommand = 'writehold'\nargs = ['run', 'x']\n",
		home + "/.gemini/settings.json":    `{"mcpServers":` + both + `}`,
		home + "/.cursor/mcp.json":         `{"mcpServers":` + both + `}`,
		home + "/.copilot/mcp-config.json": `{"mcpServers":` + both + `}`,
		project + "/.vscode/mcp.json":      `{"servers":{"The Books of Account":` + wrapped + `}}`,
		project + "/opencode.json":         `{"mcp":{"apply":{"type":"local","command":["writehold","run","x"]}}}`,
	} {
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600))
		if err != nil {
			t.Fatal(err)
		}
	}
	h := Hook{
		Settings: hostdef.Named(hostdef.ClaudeCode), Machine: hosts.Machine{Home: home, Dir: project, OS: runtime.GOOS},
		Gateways: Gateways{URL: "https://gate.example.com", Named: []string{"plugin"}},
	}
	// Each is a host, a tool, and the server if the event names it.
	for use, want := range map[string]bool{
		"claude-code,mcp__my_books__post,": true, "claude-code,mcp__team__post,": true,
		"claude-code,mcp__plugin__post,": true, "claude-code,mcp__a__post,": true,
		"claude-code,Bash,": false, "claude-code,mcp__shadowed__post,": false, "claude-code,mcp__a__b__post,": false,
		"claude-code,mcp__lookalike__post,": false, "claude-code,mcp__absent__post,": false,

		"codex,mcp__my_books__post,": true, "codex,mcp__team__post,": false,
		"gemini,mcp_my_books_post,my books": true, "gemini,mcp_my_books_post,bare": false,
		"opencode,apply_post,": true, "opencode,apply_patch,": false,
		"cursor,MCP:post,my books": true, "cursor,MCP:post,bare": false, "cursor,MCP:post,": false,
		"vscode,mcp_the_books_of__post,": true, "vscode,mcp_other_post,": false,
		"copilot,my_books-post,": true, "copilot,bare-post,": false,
	} {
		parts := strings.Split(use, ",")
		if h.judgedElsewhere(&Event{Host: hostdef.Named(parts[0]), Tool: parts[1], MCPServer: parts[2]}) != want {
			t.Errorf("%s: gated is %v", use, !want)
		}
	}
	for server, want := range map[string]bool{"my books": true, "shadowed": false, "": false} {
		e := &Event{Host: h.Settings, Tool: "ReadMcpResourceTool", Input: []byte(`{"server":"` + server + `"}`)}
		if h.judgedElsewhere(e) != want {
			t.Errorf("a resource of %q: gated is %v", server, !want)
		}
	}
}

func TestWhatAHostFillsInIsNoRewrite(t *testing.T) {
	for _, c := range []struct {
		host, tool, ran string
		same            bool
	}{
		{hostdef.Gemini, "grep_search", `{"a":1,"context":15}`, true},
		{hostdef.Gemini, "grep_search", `{"a":1,"dir_path":"/"}`, false},
		{hostdef.Gemini, "write_file", `{"a":1,"context":15}`, false},
		{hostdef.ClaudeCode, "Bash", `{"a":1,"_note":true}`, true},
		{hostdef.Codex, "Bash", `{"a":1,"_note":true}`, false},
	} {
		digestOf := func(input string) string {
			return inputDigest(&Event{Host: hostdef.Named(c.host), Tool: c.tool, Input: []byte(input)})
		}
		if same := digestOf(`{"a":1}`) == digestOf(c.ran); same != c.same {
			t.Errorf("%s's %s with %s: the same input is %v", c.host, c.tool, c.ran, same)
		}
	}
}
