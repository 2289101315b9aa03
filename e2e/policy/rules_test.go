package policy

import (
	"slices"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestDefaultsPassReadsAndStagesAndHoldTheRest(t *testing.T) {
	w, ledger := Books{Tool: "fetch_page: {class: read, effects: [external]}", Prepare: func(w *harness.World, ledger *harness.Ledger) {
		WithTool("fetch_page", "")(w, ledger)
		WithTool("list_things", `,"description":"Only reads.","annotations":{"readOnlyHint":true,"destructiveHint":false}`)(w, ledger)
	}}.Open(t)
	host := Bookkeeper(w)
	host.Call("get_balance", `{}`).OK()
	w.WantEvents(host.Call("draft_entry", `{}`).OK().Call.ID, "sending", "succeeded")
	for _, tool := range []string{"post_entry", "fetch_page", "list_things"} {
		host.Call(tool, Entry).Held()
	}
	Want(t, "the number of calls sent", len(ledger.Requests("tools/call")), 2)
}

func TestDenyBeatsAskBeatsAllowInAnyOrder(t *testing.T) {
	t.Parallel()
	rules := []string{
		`{name: any, allow: ledger.post_entry}`,
		`{name: large, ask: ledger.post_entry, when: "args.amount > 100"}`,
		`{name: huge, deny: "ledger.post_e*", when: "args.amount > 1000", reason: That is over the budget.}`,
	}
	reversed := slices.Clone(rules)
	slices.Reverse(reversed)
	for name, rules := range map[string][]string{"allow first": rules, "deny first": reversed} {
		t.Run(name, func(t *testing.T) {
			w, ledger := Books{Rules: rules}.Open(t)
			host := Bookkeeper(w)
			host.Call("post_entry", `{"amount":100}`).OK()
			host.Call("post_entry", `{"amount":100.5}`).Held()
			denied := host.Call("post_entry", `{"amount":1e4}`).Refused("policy_denied")
			harness.Contains(t, denied.Text, "That is over the budget.")
			harness.Lacks(t, denied.Text, "writehold.yaml", "writehold apply")
			ledger.WantCalls("post_entry", 1)

			w.As("dana", "approve", denied.Call.ID).Exits(1)
			record := w.WantEvents(denied.Call.ID, "denied")[0]
			Want(t, "the recorded code", record.Code, "policy_denied")
			harness.Contains(t, record.Line, `"huge"`)
		})
	}
}

func TestRuleThatErrorsCountsTheStrictWay(t *testing.T) {
	const broken = `when: "args.memo == 'x'"` // the calls have no memo
	w, ledger := Books{Rules: []string{
		`{name: lets-through, allow: [ledger.send_payment, ledger.press_key]}`,
		`{name: broken-deny, deny: ledger.send_payment, ` + broken + `}`,
		`{name: broken-ask, ask: ledger.press_key, ` + broken + `}`,
		`{name: broken-allow, allow: ledger.post_entry, ` + broken + `}`,
	}}.Open(t)
	host := Bookkeeper(w)
	host.Call("send_payment", `{"amount":1}`).Refused("policy_denied")
	host.Call("press_key", `{"amount":1}`).Held()
	host.Call("post_entry", `{"amount":1}`).Held()
	Want(t, "the number of calls sent", len(ledger.Requests("tools/call")), 0)
}

func TestDenyRuleStopsARead(t *testing.T) {
	w, ledger := Books{Rules: []string{`{name: private, deny: ledger.get_balance}`}}.Open(t)
	Bookkeeper(w).Call("get_balance", `{}`).Refused("policy_denied")
	ledger.WantCalls("get_balance", 0)
}

func TestAlwaysAskBeatsAnAllowRule(t *testing.T) {
	w, ledger := Books{
		Tool:    "change_bank: {class: act, always_ask: true}",
		Rules:   []string{AllowEverything},
		Prepare: WithTool("change_bank", ""),
	}.Open(t)
	Bookkeeper(w).Call("change_bank", `{}`).Held()
	ledger.WantCalls("change_bank", 0)
}

func TestExactNameBeatsAGlobAndTheStrictestGlobWins(t *testing.T) {
	w, ledger := Books{Tool: `"*_and_clear": act` + "\n      draft_report: read", Prepare: func(w *harness.World, ledger *harness.Ledger) {
		WithTool("get_and_clear", "")(w, ledger)
		WithTool("draft_report", "")(w, ledger)
	}}.Open(t)
	host := Bookkeeper(w)
	host.Call("get_and_clear", `{}`).Held()
	ledger.WantCalls("get_and_clear", 0)
	host.Call("draft_report", `{}`).OK()
	host.Close()
	records := w.RecordsWhere(func(r harness.Record) bool { return r.Tool == "draft_report" && r.Class == "read" && r.CallID != "" })
	Want(t, "the number of reads of draft_report", len(records), 1)
}

func TestReadWhenMakesAnActARead(t *testing.T) {
	w, ledger := Books{
		Tool:    `snapshot: {class: act, read_when: "!has(args.filename)"}`,
		Prepare: WithTool("snapshot", ""),
	}.Open(t)
	host := Bookkeeper(w)
	host.Call("snapshot", `{}`).OK()
	host.Call("snapshot", `{"filename":"a.png"}`).Held()
	ledger.WantCalls("snapshot", 1)
}
