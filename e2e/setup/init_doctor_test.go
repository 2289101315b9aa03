package setup

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// wantProblems checks the kinds of problem that doctor finds, and its exit status.
func wantProblems(w *harness.World, kinds ...string) {
	w.T.Helper()
	var report struct {
		Findings []struct {
			Kind    string
			Problem bool
		}
	}
	out := w.CLI("doctor", "--json").Exits(min(1, len(kinds)))
	if err := json.Unmarshal([]byte(out.Stdout), &report); err != nil {
		w.T.Fatal(err)
	}
	var found []string
	for _, finding := range report.Findings {
		if finding.Problem {
			found = append(found, finding.Kind)
		}
	}
	slices.Sort(found)
	if !slices.Equal(found, kinds) {
		w.T.Errorf("doctor found %v, want %v:\n%s", found, kinds, out.Stdout)
	}
}

func TestDoctorFindsWhatHasSlipped(t *testing.T) {
	l := NewLaptop(t)
	l.List(l.Claude, Local("books", l.Ledger.Command...))
	wantProblems(l.World, "bypass", "no_policy")
	l.As("dana", "init").OK()
	l.CLI("pins", "lock").OK()
	l.CLI("doctor").OK().Says("No problem", "advisory")

	l.EditPolicy("      get_balance: read\n", "")
	wantProblems(l.World, "unapplied")
	l.As("dana", "apply").OK()
	l.Ledger.EditTool("post_entry", "Posts", "Deletes")
	l.List(l.Cursor, Local("direct", "a-server", "--api-key", madeUpSecret))
	wantProblems(l.World, "bypass", "drift", "secret", "unclassified")
	harness.Lacks(t, l.CLI("status").OK().Says("direct bypasses writehold", "plain text").Text()+l.CLI("doctor").Text(), madeUpSecret)

	l.List(l.Cursor)
	l.Connect(l.Claude, "books").Request("tools/list", "{}")
	l.As("dana", "pins", "accept", "books").OK()
	l.WriteFile(l.Claude, strings.Replace(l.ReadFile(l.Claude), harness.Quote(harness.Binary(t)), harness.Quote(filepath.Join(l.Home, "writehold")), 1))
	wantProblems(l.World, "broken_entry", "lock_drift", "unclassified")
	l.CLI("init", "--yes").OK()
	l.CLI("pins", "lock").OK().Says("post_entry (changed)")
	wantProblems(l.World, "unclassified")
}

func TestDoctorDoesNotAdviseInitForWhatInitLeaves(t *testing.T) {
	l := NewLaptop(t)
	l.List(l.Claude, Local("books", l.Ledger.Command...),
		`"homeless": {"command": `+harness.Quote(l.Ledger.Command[0])+`, "cwd": "no-such-folder"}`,
		`"unset": {"command": "${NOT_SET}"}`, Local("missing", filepath.Join(l.Home, "no-such-program")))
	plugin := filepath.Join(l.Home, "plugin")
	l.List(filepath.Join(plugin, ".mcp.json"), Local("db", "a-server", "--api-key", madeUpSecret))
	l.WriteFile(filepath.Join(l.Home, ".claude", "plugins", "installed_plugins.json"),
		`{"plugins": {"tools@market": [{"installPath": `+harness.Quote(plugin)+`}]}}`)
	l.As("dana", "init").OK().Says("plugin:tools:db", "(cwd)")
	report := l.CLI("doctor", "--json").Exits(1).
		Says("no-such-folder does not exist", "NOT_SET is not set", "init could not list its tools", "belongs to a plugin")
	harness.Lacks(t, report.Stdout, "Run `writehold init`")

	l.AddEntry(l.Claude, Local("new", "a-server"))
	l.CLI("doctor", "--json").Exits(1).Says("Run `writehold init`")

	// Nobody can edit a plugin, so the hook is its remedy.
	l.List(l.Claude, Local("books", l.Ledger.Command...))
	l.As("dana", "init", "--hook", "claude-code").OK()
	l.CLI("doctor").OK().Says("plugin:tools:db", "hook judges")
}

func TestDoctorStartsNothingThatAProjectBrings(t *testing.T) {
	l := NewLaptop(t)
	l.List(l.Claude, Local("books", l.Ledger.Command...))
	l.As("dana", "init").OK()
	wantProblems(l.World)
	Want(t, "the folder of a user's server", l.Ledger.Starts()[1].Dir, l.Home)

	l.WriteFile(l.Project, l.ReadFile(l.Claude))
	l.List(l.Claude)
	wantProblems(l.World)
	Want(t, "starts", len(l.Ledger.Starts()), 2)
}

func TestLockAlonePinsItsServers(t *testing.T) {
	w, ledger := Books{Server: "pins: follow"}.Open(t)
	path := filepath.Join(filepath.Dir(w.Config), "writehold.lock")
	w.CLI("pins", "lock").OK()
	first := w.ReadFile(path)
	ledger.EditTool("post_entry", `"amount":{"type":"number"},"memo":{"type":"string"}`, `"memo":{"type":"string"},"amount":{"type":"number"}`)
	w.CLI("pins", "lock").OK().Says("unchanged")
	Want(t, "the lock", w.ReadFile(path), first)
	wantProblems(w)

	// A new store does not take the server's word at first sight.
	ledger.EditTool("draft_entry", "Prepares", "Posts")
	ledger.AddPlainTool("get_more", harness.Text("more"))
	w.State += "-new"
	w.WriteFile(path, "\ufeff"+strings.ReplaceAll(first, "\n", "\r\n"))
	host := Bookkeeper(w)
	host.Call("get_balance", "{}").OK()
	host.Call("draft_entry", "{}").Refused("definition_changed")
	harness.Lacks(t, host.Request("tools/list", "{}").Raw, "get_more")
	wantProblems(w, "lock_drift")
	w.As("dana", "pins", "accept", "ledger").Exits(1).Says("writehold.lock")

	w.CLI("pins", "lock").OK().Says("draft_entry (changed)", "get_more (new)")
	host.Call("draft_entry", "{}").OK()

	w.WriteFile(path, first[:len(first)/2])
	host.Call("get_more", "{}").OK()
	harness.Eventually(t, "a warning", func() bool { return strings.Contains(host.Stderr(), "keeping the last good pins") })
	w.CLI("run", "ledger").Exits(1).Says("writehold.lock", "line ")

	// What a lock no longer holds is no longer pinned.
	w.WriteFile(path, first)
	host.Call("draft_entry", "{}").Refused("definition_changed")
	ledger.WantCalls("draft_entry", 1)
	w.CLI("audit", "verify").OK()
}

func TestClassifyVersionSchemaAndCompletions(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	var proposals []struct {
		Tool, Class, Reason string
		Effects             []string
	}
	w.CLIWithInput(`{"tools":[{"name":"list_parcels","description":"Lists parcels."},{"name":"delete_parcel"}]}`, "classify", "-", "--json").JSON(&proposals)
	if len(proposals) != 2 || proposals[0].Class != "read" || proposals[0].Effects == nil || proposals[0].Reason == "" ||
		proposals[1].Tool != "delete_parcel" || !slices.Contains(proposals[1].Effects, "destructive") {
		t.Errorf("proposals: %+v", proposals)
	}
	w.CLIWithInput(`{"result":{}}`, "classify", "-").Exits(1).Says("tools/list")

	var schema struct{ Properties map[string]any }
	w.CLI("policy", "schema").JSON(&schema)
	Want(t, "the schema's having servers", schema.Properties["servers"] != nil, true)
	w.CLI("version").OK().Says("writehold ", "go1.")
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		w.CLI("completion", shell).OK().Says("writehold")
	}
}
