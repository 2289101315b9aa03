package hook

import (
	"context"
	"errors"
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
			if err := Supervise(ctx, work); err == nil || strings.Contains(err.Error(), "payload") || time.Since(began) >= time.Minute+hostdef.Margin {
				t.Errorf("%s: %v after %s", name, err, time.Since(began))
			}
			cancel()
		}
	})
}

// permissive gives every claim, under the id of the tool use.
type permissive struct{ reports []string }

func (p *permissive) Submit(_ context.Context, i intent.Intent, _ intent.Options) (intent.Status, error) {
	return intent.Status{ID: i.Host.Call, Next: intent.StepRun, Deadline: time.Now()}, nil
}

func (p *permissive) Report(_ context.Context, id string, outcome call.State) (intent.Status, error) {
	p.reports = append(p.reports, id+" "+string(outcome))
	return intent.Status{}, nil
}

func TestEachClaimIsReportedOnceAndOnlyWhenItsToolIsOver(t *testing.T) {
	service := &permissive{}
	h := Hook{Claims: Claims(t.TempDir()), Gated: func(string) bool { return false }, Open: func() (intent.Service, error) { return service, nil }}
	handle := func(session, name, rest string, reports ...string) error {
		t.Helper()
		service.reports = nil
		e, err := ReadEvent(strings.NewReader(`{"session_id":"` + session + `","hook_event_name":"` + name + `","tool_name":"Bash","tool_input":{},` + rest + `}`))
		if err == nil {
			err = h.Handle(t.Context(), e)
		}
		if !slices.Equal(service.reports, reports) {
			t.Errorf("%s reported %q, want %q", name, service.reports, reports)
		}
		return err
	}
	if err := errors.Join(
		handle("s", preToolUse, `"tool_use_id":"../a"`), handle("s", preToolUse, `"tool_use_id":"b"`),
		handle("s", preToolUse, `"tool_use_id":"c"`), handle("s", preToolUse, `"tool_use_id":"of a subagent"`), handle("other", preToolUse, `"tool_use_id":"d"`),
		handle("s", postToolUse, `"tool_use_id":"../a","tool_response":"\ud800"`, "../a succeeded"),
		handle("s", postToolUseFailure, `"tool_use_id":"b","is_interrupt":true`, "b uncertain"),
		handle("s", postToolBatch, `"tool_calls":[{"tool_use_id":"../a"},{"tool_use_id":"b"},{"tool_use_id":"c"}]`, "c failed"),
		handle("s", sessionEnd, `"reason":"other"`, "of a subagent failed"),
	); err != nil {
		t.Error(err)
	}

	h.Claims = Claims(h.Claims.path("other", "d")) // a file, in which nothing can be kept
	if handle("s", preToolUse, `"tool_use_id":"e"`, "e failed") == nil || handle("s", preToolUse, `"tool_use_id":""`) == nil || handle("s", "Stop", `"x":1`) == nil {
		t.Error("an event that cannot be handled passed")
	}
}

func TestOnlyServersThatAreGatewaysAreLeftToThemselves(t *testing.T) {
	home, project := t.TempDir(), t.TempDir()
	const wrapped, bare = `{"command":"writehold","args":["run","x"]}`, `{"command":"server"}`
	if err := errors.Join(
		os.WriteFile(filepath.Join(home, ".claude.json"), []byte(`{"mcpServers":{"my books":`+wrapped+`,"shadowed":`+wrapped+`,"a":`+wrapped+`,"a__b":`+bare+`,
			"team":{"type":"http","url":"https://gate.example.com/mcp/x"},"lookalike":{"type":"http","url":"https://gate.example.com.example.net/mcp"}},
			"projects":{"/elsewhere":{"mcpServers":{"absent":`+wrapped+`}}}}`), 0o600),
		os.WriteFile(filepath.Join(project, ".mcp.json"), []byte(`{"mcpServers":{"shadowed":`+bare+`}}`), 0o600),
	); err != nil {
		t.Fatal(err)
	}
	g := Gateways{Machine: hosts.Machine{Home: home, Dir: project, OS: runtime.GOOS}, URL: "https://gate.example.com", Named: []string{"plugin"}}
	for tool, want := range map[string]bool{
		"mcp__my_books__post": true, "mcp__team__post": true, "mcp__plugin__post": true, "mcp__a__post": true,
		"Bash": false, "mcp__shadowed__post": false, "mcp__a__b__post": false, "mcp__lookalike__post": false, "mcp__absent__post": false,
	} {
		if g.Gated(tool) != want {
			t.Errorf("%s: gated is %v", tool, !want)
		}
	}
}
