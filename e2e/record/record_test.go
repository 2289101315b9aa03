package record

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// recordSomeWork leaves a store with an approved write and some staged ones in
// it. It returns the approved write's "sending" record.
func recordSomeWork(w *harness.World) harness.Record {
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id).OK()
	host.Wait(id).OK()
	host.Call("draft_entry", `{}`).OK()
	host.Close()
	return w.WantEvents(id, "pending", "decision", "approved", "sending", "succeeded")[3]
}

func TestVerifyNamesTheRecordThatWasTamperedWithInAnExport(t *testing.T) {
	w, _ := Books{Signed: true}.Open(t)
	w.NeedsSQLite()
	target := recordSomeWork(w)
	lines := slices.Collect(strings.Lines(w.CLI("audit", "export").OK().Stdout))
	i, last := slices.Index(lines, target.Line), len(lines)-1
	verify := func(parts ...[]string) harness.Output {
		file := filepath.Join(w.Dir, "export.jsonl")
		w.WriteFile(file, strings.Join(slices.Concat(parts...), ""))
		return w.CLI("audit", "verify", file)
	}
	verify(lines).OK()

	named := fmt.Sprint("record ", target.Seq)
	edited := strings.Replace(target.Line, "bookkeeper", "clerk", 1)
	verify(lines[:i], []string{edited}, lines[i+1:]).Exits(1).Says(named)
	verify(lines[:i], lines[i+1:]).Exits(1).Says(named)
	verify(lines[:i], []string{lines[i+1], lines[i]}, lines[i+2:]).Exits(1).Says(named)
	verify(lines[:last-1], lines[last:]).Exits(1) // the newest record is gone
	verify(lines[:last-1]).Exits(1)               // and the checkpoint with it
	verify(lines[1:]).Exits(1)
	verify().Exits(1)

	w.State = filepath.Join(w.Home, "an auditor's machine")
	verify(lines).OK()
}

func TestVerifyNamesTheRecordThatWasTamperedWithInTheStore(t *testing.T) {
	t.Parallel()
	for name, statements := range map[string][]string{
		"edited":  {`UPDATE records SET line = replace(line, 'bookkeeper', 'clerk') WHERE seq = ?`},
		"removed": {`DELETE FROM records WHERE seq = ?`},
		"reordered": {
			`UPDATE records SET seq = 1000 WHERE seq = ?`,
			`UPDATE records SET seq = ?1 WHERE seq = ?1 + 1`,
			`UPDATE records SET seq = ? + 1 WHERE seq = 1000`,
		},
		"cut off": {`DELETE FROM records WHERE seq >= ?`},
	} {
		t.Run(name, func(t *testing.T) {
			w, _ := Books{}.Open(t)
			w.NeedsSQLite()
			target := recordSomeWork(w)
			w.CLI("audit", "verify").OK()
			for _, statement := range statements {
				w.SQL(statement, target.Seq)
			}
			w.CLI("audit", "verify").Exits(1).Says(fmt.Sprint("record ", target.Seq))
		})
	}
}

func TestTwoGatewaysAppendToOneChainAndDrainTheirReadsAtExit(t *testing.T) {
	w, ledger := Books{}.Open(t)
	hosts := []*harness.Host{Bookkeeper(w), Bookkeeper(w)}
	var calls []harness.Open
	for n := range 60 {
		arguments := fmt.Sprintf(`{"n":%d}`, n)
		calls = append(calls, hosts[n%2].Begin("get_balance", arguments), hosts[n%2].Begin("draft_entry", arguments))
	}
	for _, call := range calls {
		call.Result().OK()
	}
	for _, host := range hosts {
		host.Close()
	}
	w.CLI("audit", "verify").OK()
	events := map[string]int{}
	for _, record := range w.Records() {
		events[record.Event]++
	}
	for _, event := range []string{"read", "sending", "succeeded"} {
		Want(t, "the number of "+event+" records", events[event], 60)
	}
	ledger.WantCalls("get_balance", 60)
	ledger.WantCalls("draft_entry", 60)
}

func TestRecordSaysWhoDidWhatUnderWhichPolicy(t *testing.T) {
	w, _ := Books{Signed: true}.Open(t)
	record := recordSomeWork(w)
	for field, value := range map[string]string{
		"agent": "bookkeeper", "acting_for": "omar", "server": "ledger", "tool": "post_entry",
		"class": "act", "verdict": "ask", "state": "sending", "mode": "advisory", "approvers": "dana", "host": "harness",
		"time": "T", "run_id": `"`, "server_fingerprint": `"`, "tool_digest": `"`, "arguments_digest": `"`,
		"policy_revision": `"`, "prev": `"`, "hash": `"`,
	} {
		if got := harness.Get(record.Line, field); !strings.Contains(got, value) {
			t.Errorf("%s is %q, want it to hold %q", field, got, value)
		}
	}
	w.CLI("trace", record.CallID).OK().Says("pending", "dana", "succeeded")
	w.CLI("log").OK().Says("post_entry", "draft_entry")
}

func TestRecordHoldsShownFieldsAndASaltedDigest(t *testing.T) {
	w, _ := Books{Tool: "draft_entry: {class: stage, show: [account]}"}.Open(t)
	host := Bookkeeper(w)
	record := func() harness.Record {
		id := host.Call("draft_entry", `{"account":"4000-rent","memo":"private"}`).OK().Call.ID
		return w.WantEvents(id, "sending", "succeeded")[0]
	}
	first, second := record(), record()
	harness.Contains(t, harness.Get(first.Line, "shown"), "4000-rent")
	harness.Lacks(t, first.Line, "private")
	if first.ArgumentsDigest == second.ArgumentsDigest {
		t.Errorf("equal arguments have one digest, %q, so they can be guessed", first.ArgumentsDigest)
	}
}

func TestPayloadsAppearInNoLogRecordOrPlainFile(t *testing.T) {
	const payload = `"text":"MARKtext","integer":7391846205517,"fraction":0.6180339887,` +
		`"MARKtrue":true,"MARKnull":null,"list":["MARKitem",8264019375528],"object":{"MARKkey":{}}`
	markers := []string{"MARK", "7391846205517", "6180339887", "8264019375528"}
	const arguments = `{"amount":1,"draft_id":"d1",` + payload + `}`
	w, ledger := Books{
		Signed: true,
		Server: `env: {TOKEN: "${env:LEDGER_TOKEN}"}`,
		Rules:  []string{`{name: broken, deny: ledger.press_key, when: "args[args.text] == 1"}`},
		Prepare: func(w *harness.World, ledger *harness.Ledger) {
			w.Env = []string{"LEDGER_TOKEN=MARKcredential"}
			WithTool("get_total", TotalSchema)(w, ledger)
		},
	}.Open(t)
	ledger.SetDraft("d1", `{`+payload+`}`)
	for _, tool := range []string{"get_balance", "draft_entry", "post_draft"} {
		ledger.OnCall(tool, harness.Structured(`{`+payload+`}`))
	}
	ledger.OnCall("get_total", harness.Structured(`{"total":"MARKtotal"}`))
	host := Bookkeeper(w)

	host.Call("get_balance", arguments).OK()
	host.Call("draft_entry", arguments).OK()
	host.Call("get_total", arguments).Refused("invalid_result")
	host.Call("press_key", arguments).Refused("policy_denied")
	host.Call("post_entry", `{"amount":"MARKamount"}`).Refused("invalid_arguments")
	host.Call("post_entry", `{"MARKtwice":1,"MARKtwice":2}`).Refused("invalid_arguments")
	host.Call("send_payment", arguments).Held()
	id := host.Call("post_draft", arguments).Held()
	w.As("dana", "approve", id).OK()
	harness.Contains(t, host.Wait(id).OK().Text, markers...)
	for _, failure := range []harness.Handler{harness.ToolError("MARKerror"), harness.Fail(-32602, "MARKerror"), harness.Fail(-32603, "MARKerror")} {
		ledger.OnCall("draft_entry", failure)
		host.Begin("draft_entry", arguments).Response()
	}
	ledger.WantCalls("draft_entry", 4)

	wantNoMarkersIn := func(place, text string) {
		for _, marker := range markers {
			if i := strings.Index(text, marker); i >= 0 {
				t.Errorf("%s holds a payload: %q", place, text[max(0, i-200):min(len(text), i+60)])
			}
		}
	}
	searchState := func() {
		filepath.WalkDir(w.State, func(path string, _ fs.DirEntry, _ error) error {
			content, _ := os.ReadFile(path) // a folder has none
			wantNoMarkersIn(path, string(content))
			return nil
		})
	}
	searchState() // with the write-ahead log
	host.Close()
	searchState()
	wantNoMarkersIn("the gateway's stderr", host.Stderr())
	for _, args := range [][]string{{"audit", "export"}, {"log"}, {"log", "--json"}, {"status", "--json"}} {
		wantNoMarkersIn(strings.Join(args, " "), w.CLI(args...).OK().Text())
	}
	w.CLI("show", id).OK().Says(markers...) // they were kept, for approvers
}

func TestDetailsAreErasedAfterRetentionAndTheRecordStillVerifies(t *testing.T) {
	w, _ := Books{Top: "retention: {details: 1s}", Tool: "draft_report: {class: stage, retain: 7y}", Prepare: WithTool("draft_report", "")}.Open(t)
	w.NeedsSQLite()
	host := Bookkeeper(w)
	waiting := host.Call("post_entry", Entry).Held()
	kept := host.Call("draft_report", Entry).OK().Call.ID
	erased := host.Call("draft_entry", Entry).OK().Call.ID
	host.Close()

	harness.Eventually(t, "the details to be erased", func() bool {
		Bookkeeper(w).Close() // gateways do the erasing
		var rows int
		if err := w.DB().QueryRow(`SELECT count(*) FROM details JOIN records USING (seq) WHERE call_id = ?`, erased).Scan(&rows); err != nil {
			t.Fatal(err)
		}
		return rows == 0
	})
	harness.Lacks(t, w.CLI("show", erased).OK().Text(), `"rent"`)
	w.CLI("show", kept).OK().Says(`"rent"`)
	w.CLI("show", waiting).OK().Says(`"rent"`)
	w.CLI("audit", "verify").OK()
}

func TestResourceReadsAndPromptsAreRecordedWithoutTheirPayloads(t *testing.T) {
	w, ledger := Books{}.Open(t)
	ledger.OnMethod("resources/read", harness.Reply(`{"contents":[]}`))
	ledger.OnMethod("prompts/get", harness.Reply(`{"messages":[]}`))
	host := Bookkeeper(w)
	Want(t, "the resource", host.Request("resources/read", `{"uri":"books://private"}`).Get("result"), `{"contents":[]}`)
	Want(t, "the prompt", host.Request("prompts/get", `{"name":"close","arguments":{"year":"private"}}`).Get("result"), `{"messages":[]}`)
	host.Close()
	Want(t, "the number of reads", len(RecordsOf(w, "read")), 2)
	harness.Lacks(t, w.CLI("audit", "export").OK().Stdout, "private")
}
