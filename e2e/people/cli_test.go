package people

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestExitCodesTellRefusalFromWrongUsage(t *testing.T) {
	w, _ := Books{Signed: true}.Open(t)
	id, long := Bookkeeper(w).Call("post_entry", Entry).Held(), strings.Repeat("a", 513)
	for command, code := range map[string]int{
		"--help":                 0,
		"status":                 0,
		"policy check":           0,
		"show " + id[:len(id)-2]: 0,
		"show 00000000":          1,
		"audit verify no-file":   1,
		"frobnicate":             2,
		"audit frobnicate":       2,
		"pending --frobnicate":   2,
		"show":                   2,
		"run --agent \xff":       2,
		"run " + long:            2,
		"run --agent " + long:    2,
		"resolve " + id:          2,
		"resolve " + id + " --happened --not-happened": 2,
	} {
		out := w.CLI(strings.Fields(command)...)
		Want(t, "the exit code of "+command, out.Code, code)
		if code != 0 && out.Stderr == "" {
			t.Errorf("%s failed without saying why", command)
		}
	}
	w.CLI("approve").Exits(2).Says("writehold approve ID")
	w.CLI("apply", "writehold.yaml").Exits(2).Says("wrong number of arguments")
}

func TestWhateverListsOrShowsSpeaksJSON(t *testing.T) {
	w, _ := Books{Signed: true}.Open(t)
	Want(t, "an empty list", strings.TrimSpace(w.CLI("pending", "--json").OK().Stdout), "[]")
	id := Bookkeeper(w).Call("post_entry", Entry).Held()
	for _, command := range []string{"pending", "status", "pins", "log", "show " + id, "trace " + id} {
		out := w.CLI(append(strings.Fields(command), "--json")...).OK()
		values := json.NewDecoder(strings.NewReader(out.Stdout))
		for first := true; first || values.More(); first = false {
			if err := values.Decode(new(any)); err != nil {
				t.Fatalf("%s --json: %v:\n%s", command, err, out.Stdout)
			}
		}
	}
}

func TestShowGivesTheApproverTheFacts(t *testing.T) {
	w, _ := Books{Rules: []string{`{name: large-drafts, ask: ledger.post_draft}`}}.Open(t)
	id := Bookkeeper(w).Call("post_draft", Draft).Held()
	facts := []string{id, "ledger", "post_draft", "Books a prepared draft.", "act",
		"bookkeeper", "omar", "large-drafts", "d1", "Northwind"}
	particulars := []string{"Fingerprint", "revision", "advisory"}
	shown := w.CLI("show", id).OK().Says(facts...).Says("show " + id + " --full").Stdout
	harness.Lacks(t, shown, particulars...)
	beforeTheRest, _, _ := strings.Cut(shown, "Asked by")
	harness.Contains(t, beforeTheRest, "It calls post_draft", "large-drafts", "Northwind")
	w.CLI("show", id, "--full").OK().Says(facts...).Says(particulars...)
	w.CLI("status").OK().Says("ledger", "advisory")
}

func TestTextFromModelsAndServersIsInert(t *testing.T) {
	// Clears the screen, returns the cursor, reverses and hides text.
	const tricks = "\x1b[2J\r\u009b\u202e\u200b\U000e0041"
	hostile := harness.Quote("before" + tricks + "after")
	w, ledger := Books{Prepare: func(_ *harness.World, ledger *harness.Ledger) {
		ledger.EditTool("post_draft", `"description"`, `"title":`+hostile+`,"description"`)
	}}.Open(t)
	ledger.SetDraft("d1", `{"payee":`+hostile+`}`)
	host := w.StartRun("ledger")
	host.Request("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":`+hostile+`,"version":"1"}}`)
	host.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	host.Call("before"+tricks+"after", `{}`)
	long := strings.Repeat("@", 20000)
	id := host.Call("post_draft", `{"draft_id":"d1",`+hostile+`:`+hostile+`,"long":"`+long+`"}`).Held()
	ledger.EditTool("get_balance", "Reads", strings.Trim(hostile, `"`))
	Announce(w, ledger, host)
	host.Close()

	for _, command := range []string{"show " + id, "show --full " + id, "show --json " + id, "pending", "log", "trace " + id, "pins ledger", "status"} {
		if text := w.CLI(strings.Fields(command)...).Text(); strings.ContainsAny(text, strings.Replace(tricks, "[2J", "", 1)) {
			t.Errorf("%s prints a control or hidden character: %.2000q", command, text)
		}
	}
	w.CLI("show", id).OK().Says("before", `\u202e`, "after", "Not shown in full")
	if got := strings.Count(w.CLI("show", id, "--full").OK().Stdout, "@"); got < len(long) {
		t.Errorf("show --full has %d of a value's %d characters", got, len(long))
	}
}

func TestPolicyCheckNamesFileLineAndFix(t *testing.T) {
	w, _ := Books{Signed: true, Rules: []string{AskForEntries}}.Open(t)
	good := w.ReadFile(w.Config)
	for _, c := range []struct{ old, new, says string }{
		{"repeatable: true", "repeatible: true", "repeatable"},
		{"ask: ledger.post_entry", "ask: ledger.post_entyr", "post_entry"},
		{"ask: ledger.post_entry", "ask: ledger.post_entry, when: args.amuont > 1", "amount"},
		{"ask: ledger.post_entry", "ask: ledger.post_entry, quorum: 4", "quorum"},
		{"ask: ledger.post_entry", "ask: ledger.post_entry, approvers: [finanse]", "finance"},
	} {
		w.WriteFile(w.Config, strings.Replace(good, c.old, c.new, 1))
		line := 1 + strings.Count(good[:strings.Index(good, c.old)], "\n")
		w.CLI("policy", "check").Exits(1).Says(fmt.Sprint("writehold.yaml:", line), c.says)
	}
}

func TestStateFolderIsPrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	w, _ := Books{Signed: true}.Open(t)
	info, err := os.Stat(w.State)
	if err != nil {
		t.Fatal(err)
	}
	Want(t, "the folder's mode", info.Mode().Perm(), 0o700)
}
