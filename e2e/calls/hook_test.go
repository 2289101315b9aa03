package calls

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

// hookEvent returns an event as Claude Code 2.1.358 wrote it, for another tool use.
func hookEvent(w *harness.World, name, use, tool, input string) string {
	for line := range strings.Lines(w.ReadFile("testdata/claude-code-events.jsonl")) {
		if strings.Contains(line, `"hook_event_name":"`+name+`"`) {
			return strings.NewReplacer(`"$CWD"`, harness.Quote(w.Dir), "$USE", use, "$TOOL", tool, `"$INPUT"`, input).Replace(line)
		}
	}
	w.T.Fatalf("no %s event was recorded", name)
	return ""
}

// A hooked host runs the commands of the printed settings, as Claude Code does.
type hooked struct {
	*harness.World
	Hooks map[string][]struct{ Hooks []struct{ Command string } }
}

func hookUp(w *harness.World, flags ...string) *hooked {
	w.T.Helper()
	if runtime.GOOS == "windows" {
		w.T.Skip("the settings need a POSIX shell")
	}
	h := &hooked{World: w}
	w.CLI(append([]string{"hook", "claude-code", "--settings"}, flags...)...).JSON(h)
	return h
}

func (h *hooked) fire(name, use, tool, input string) harness.Output {
	h.T.Helper()
	return h.Program(hookEvent(h.World, name, use, tool, input), "sh", "-c", h.Hooks[name][0].Hooks[0].Command).Output()
}

// passes wants silence, since any word of permission would skip the host's own prompt.
func (h *hooked) passes(name, use, tool, input string) {
	h.T.Helper()
	if out := h.fire(name, use, tool, input).OK(); out.Stdout != "" {
		h.T.Errorf("the hook said %s", out.Stdout)
	}
}

// blockedFor returns what the model reads.
func blockedFor(t *testing.T, out harness.Output) string {
	t.Helper()
	var answer struct {
		HookSpecificOutput struct{ HookEventName, PermissionDecision, PermissionDecisionReason string }
	}
	if err := json.Unmarshal([]byte(out.Exits(2).Stdout), &answer); err != nil {
		t.Fatal(err)
	}
	Want(t, "the decision", answer.HookSpecificOutput.HookEventName+" "+answer.HookSpecificOutput.PermissionDecision, "PreToolUse deny")
	return answer.HookSpecificOutput.PermissionDecisionReason
}

// endings returns the last state of each call, by the host's id for it.
func endings(w *harness.World) map[string]string {
	states := map[string]string{}
	for _, record := range w.Records() {
		var r struct{ Host map[string]any }
		json.Unmarshal([]byte(record.Line), &r)
		if r.Host["call_id"] != nil && record.Event != "joined" && record.State != "" {
			states[r.Host["call_id"].(string)] = record.State
		}
	}
	return states
}

// examplePolicy was the example for Claude Code before tools had `shell`. Policies like it must go on working.
func examplePolicy(w *harness.World, wait string) string {
	policy := WithOwnKey(w.ReadFile("testdata/hook-policy-without-shell.yaml"))
	return strings.Replace(policy, "approval: {approvers: [operator]}", "approval: {wait: "+wait+"}\nagents: {claude-code: {for: omar, token: \"${env:TOKEN}\"}}", 1)
}

const (
	pre     = "PreToolUse"
	gitDiff = `{"command":"git diff"}`
	gitPush = `{"command":"git push","description":"Push"}`
)

func TestHookOnALaptop(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := harness.New(t)
	w.State += " o'clock" // the settings must quote it
	w.Ledger("web")
	w.Signed(strings.Replace(examplePolicy(w, "0s"), "servers:\n", "servers:\n  web:\n    {{launch \"web\"}}\n    tools: {get_balance: {class: read, returns: [untrusted]}}\n", 1))
	key := filepath.Join(w.Dir, "store.key")
	if err := os.Rename(filepath.Join(w.State, "key"), key); err != nil {
		t.Fatal(err)
	}
	w.Env = append(w.Env, "WRITEHOLD_STATE_KEY_FILE=store.key")
	h := hookUp(w)
	harness.Contains(t, h.Hooks[pre][0].Hooks[0].Command, "--state-key=", string(filepath.Separator)+"store.key", "--config=")
	inProject := `{"file_path":` + harness.Quote(filepath.Join(w.Dir, "a.txt")) + `}`

	h.passes(pre, "read", "Read", inProject)
	h.passes(pre, "diff", "Bash", gitDiff)
	h.passes("PostToolUseFailure", "diff", "Bash", gitDiff)
	h.passes(pre, "refused by the host", "Write", inProject)
	h.passes("PostToolBatch", "refused by the host", "Write", inProject)

	told := blockedFor(t, h.fire(pre, "push", "Bash", gitPush))
	harness.Contains(t, told, "approval_pending", "make the same call again")
	harness.Lacks(t, told, "approve", "inbox", "writehold_wait")
	w.As("dana", "approve", w.AwaitPending()).OK()
	h.fire(pre, "push again", "Bash", gitPush).OK().Says(`"permissionDecision":"allow"`)
	h.passes("PostToolUse", "push again", "Bash", gitPush)

	// This test is the host of both the hook and a gateway, so they share its labels.
	w.Run("web", "--agent", "claude-code").Call("get_balance", `{}`)
	harness.Contains(t, blockedFor(t, h.fire(pre, "misled", "Bash", gitDiff)), "approval_pending")

	states := endings(w)
	for use, state := range map[string]string{"read": "sending", "diff": "failed", "refused by the host": "failed", "push": "succeeded", "misled": "pending"} {
		Want(t, use, states[use], state)
	}
	h.passes("SessionEnd", "", "", "")
	left, _ := os.ReadDir(filepath.Join(w.State, "claims"))
	Want(t, "the number of notes left", len(left), 0)
}

func TestHookWithAGateway(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := harness.New(t)
	w.Env = append(w.Env, "TOKEN=token-of-claude")
	w.TrustConfig(examplePolicy(w, "4m"))
	gateway, token := w.Serve(), filepath.Join(w.Home, "token")
	w.WriteFile(token, "\ufefftoken-of-claude\r\n")
	h := hookUp(w, "--url", gateway.URL, "--token-file", token, "--timeout", "5m")

	// A signal during the wait blocks, and the request stays.
	waiting := w.Program(hookEvent(w, pre, "push", "Bash", gitPush), w.Argv("hook", "claude-code", "--url", gateway.URL, "--token-env", "TOKEN", "--timeout", "5m")...)
	id := w.AwaitPending()
	waiting.Signal(syscall.SIGTERM)
	blockedFor(t, waiting.Output())
	w.As("dana", "reject", id, "--reason", "Not on a Friday").OK()
	harness.Contains(t, blockedFor(t, h.fire(pre, "push again", "Bash", gitPush)), "Not on a Friday")

	// A report that fails is kept, and the next event delivers it.
	h.passes(pre, "diff", "Bash", gitDiff)
	w.WriteFile(token, "wrong")
	h.fire("PostToolUse", "diff", "Bash", gitDiff).Exits(1).Says("not on the record yet", "status 401")
	w.WriteFile(token, "token-of-claude")
	h.passes("SessionEnd", "", "", "")
	Want(t, "the call", endings(w)["diff"], "succeeded")

	h.passes(pre, "rewritten", "Bash", gitDiff)
	h.fire("PostToolUse", "rewritten", "Bash", gitPush).OK().Says("ran unjudged")
	Want(t, "the call that was judged", endings(w)["rewritten"], "failed")
	Want(t, "the calls that were not", len(RecordsOf(w, "ran_unjudged")), 1)
}

func TestHookBlocksOnAnyError(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := harness.New(t)
	event, ending := hookEvent(w, pre, "diff", "Bash", gitDiff), t.Context()
	silent := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-ending.Done() }))
	t.Cleanup(silent.Close)

	harness.Lacks(t, blockedFor(t, w.CLIWithInput(event, "hook", "claude-code").Says("there is no store")), "writehold apply")
	blockedFor(t, w.CLIWithInput(event[:100], "hook", "claude-code").Says("not a hook event"))
	blockedFor(t, w.CLIWithInput(event, "hook", "claude-code", "--url", silent.URL, "--timeout", "1s").Says("no answer within 1s"))
	w.CLIWithInput(event, "hook", "claude-code", "--no-such-flag").Exits(2)
	w.CLIWithInput(event, "hook", "claude").Exits(2)
}

// BenchmarkHook times whole processes, on a signed store.
func BenchmarkHook(b *testing.B) {
	w := harness.New(b)
	w.Signed(examplePolicy(w, "0s"))
	file := `{"file_path":` + harness.Quote(filepath.Join(w.Dir, "a.txt")) + `}`
	for name, events := range map[string][]string{
		"before and after a read":  {hookEvent(w, pre, "r", "Read", file), hookEvent(w, "PostToolUse", "r", "Read", file)},
		"with nothing to report":   {hookEvent(w, "PostToolUse", "r", "Read", file)},
		"before and after an edit": {hookEvent(w, pre, "e", "Edit", file), hookEvent(w, "PostToolUse", "e", "Edit", file)},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				for _, event := range events {
					w.CLIWithInput(event, "hook", "claude-code").OK()
				}
			}
		})
	}
}
