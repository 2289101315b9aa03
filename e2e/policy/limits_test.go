package policy

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

const (
	smallEntries = `{name: small, allow: ledger.post_entry, when: "args.amount <= 1000"}`
	dailyLimit   = `limits: [{name: daily, tools: ledger.post_entry, sum: args.amount, max: 5000, per: 24h}]`
	dailyCeiling = `limits: [{name: daily, tools: ledger.post_entry, sum: args.amount, max: 5000, per: 24h, over: deny}]`
)

func TestFortyPaymentsRacingFromFourProcessesSendExactlyFive(t *testing.T) {
	w, ledger := Books{Top: dailyLimit, Rules: []string{smallEntries}}.Open(t)
	hosts := []*harness.Host{Bookkeeper(w), Bookkeeper(w), Bookkeeper(w), Bookkeeper(w)}
	var calls []harness.Open
	for i := range 40 {
		calls = append(calls, hosts[i%4].Begin("post_entry", fmt.Sprintf(`{"amount":900,"memo":"payment %d"}`, i)))
	}
	held := 0
	for _, open := range calls {
		if result := open.Result(); result.IsError {
			result.Held()
			held++
		}
	}
	Want(t, "the number held", held, 35)
	ledger.WantCalls("post_entry", 5)

	// Those that wait because they did not fit leave the rest of the budget alone.
	hosts[0].Call("post_entry", Amount(500)).OK()
	hosts[1].Call("post_entry", `{"amount":0.01}`).Held()
}

func TestWaitingCallReservesItsAmountUntilItEndsUnsent(t *testing.T) {
	w, _ := Books{Top: dailyCeiling, Rules: []string{smallEntries}}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Amount(4500)).Held()
	harness.Contains(t, host.Call("post_entry", Amount(501)).Refused("limit_exceeded").Text, `"daily"`)
	w.As("dana", "reject", id, "--reason", "no").OK()
	host.Call("post_entry", Amount(501)).OK()

	id = host.Call("post_entry", Amount(4499)).Held()
	w.As("dana", "approve", id).OK()
	host.Wait(id).OK()
	host.Call("post_entry", Amount(1)).Refused("limit_exceeded")
}

func TestSentAmountIsKeptUntilSomebodySignsThatItDidNotHappen(t *testing.T) {
	w, ledger := Books{Top: dailyCeiling, Rules: []string{AllowEverything}}.Open(t)
	host := Bookkeeper(w)
	ledger.OnCall("post_entry", harness.ToolError("no"))
	host.Call("post_entry", Amount(2000))
	ledger.OnCall("post_entry", harness.Fail(-32603, "lost"))
	id := host.Call("post_entry", Amount(3000)).Refused("outcome_uncertain").Call.ID
	ledger.OnCall("post_entry", ledger.PostEntry)
	host.Call("post_entry", Amount(1)).Refused("limit_exceeded")

	w.As("dana", "resolve", id, "--not-happened").OK()
	host.Call("post_entry", Amount(3001)).Refused("limit_exceeded")
	host.Call("post_entry", Amount(2999)).OK()
}

func TestApprovalAnswersTheLimitThatWasShownAndAGrantNever(t *testing.T) {
	w, ledger := Books{Top: dailyLimit, Signed: true}.Open(t)
	host := Bookkeeper(w)
	first := host.Call("post_entry", Amount(3000)).Held()
	w.As("dana", "grant", first, "--uses", "5").OK()
	host.Call("post_entry", Amount(1500)).OK()
	over := host.Call("post_entry", Amount(600)).Held()
	w.CLI("show", over).OK().Says("4500 of 5000 per 1d is used", "adds 600, which goes over")

	// Once approved it counts, though it is not yet sent; and it does not push out the call that fitted.
	w.As("dana", "approve", over).OK()
	host.Call("post_entry", Amount(100)).Held()
	host.Wait(over).OK()
	w.As("dana", "approve", first).OK()
	host.Wait(first).OK()
	ledger.WantCalls("post_entry", 3)
}

func TestEditKeepsBudgetsAndALoweredLimitEndsAnApprovedCall(t *testing.T) {
	w, ledger := Books{Top: dailyLimit, Rules: []string{smallEntries}, Signed: true}.Open(t)
	host := Bookkeeper(w)
	host.Call("post_entry", Amount(1000)).OK()
	id := host.Call("post_entry", Amount(2000)).Held()
	w.As("dana", "approve", id).OK()
	w.EditPolicy("max: 5000", "max: 2500")
	w.As("dana", "apply").OK()
	host.Wait(id).Refused("limit_exceeded")
	w.WantState(id, "invalidated")
	host.Call("post_entry", Amount(999)).OK()
	host.Call("post_entry", Amount(502)).Held()
	ledger.WantCalls("post_entry", 2)
}

func TestLimitByKeySpansToolsAndKeepsItsPayloadsOutOfSight(t *testing.T) {
	w, _ := Books{Rules: []string{AllowEverything}, Top: `limits: [{name: each, tools: [ledger.send_payment, ledger.press_key], ` +
		`sum: args.amount, by: args.payee, max: 80000000, per: 24h, over: deny}]`}.Open(t)
	host := Bookkeeper(w)
	host.Call("send_payment", `{"payee":"Northwind","amount":73915846}`).OK()
	host.Call("press_key", `{"payee":" NORTHWIND","amount":73915846}`).Refused("limit_exceeded")
	host.Call("press_key", `{"payee":"Contoso","amount":73915846}`).OK()
	for _, arguments := range []string{`{"payee":"x","amount":-1}`, `{"payee":"x"}`, `{"payee":"x","amount":"1"}`, `{"amount":1}`} {
		host.Call("send_payment", arguments).Refused("limit_exceeded")
	}
	host.Close()
	if err := filepath.WalkDir(w.State, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			harness.Lacks(t, w.ReadFile(path), "73915846", "Northwind", "northwind")
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
}

func TestReadsAreRateLimitedAcrossProcessesPerAgent(t *testing.T) {
	w, ledger := Books{Top: `limits: [{name: reads, tools: ledger.get_balance, by: agent, max: 2, per: 1h, over: deny}]`}.Open(t)
	one, two := Bookkeeper(w), Bookkeeper(w)
	one.Call("get_balance", `{}`).OK()
	two.Call("get_balance", `{}`).OK()
	one.Call("get_balance", `{}`).Refused("limit_exceeded")
	one.Call("get_draft", `{"id":"d1"}`).OK()
	w.Run("ledger", "--agent", "other").Call("get_balance", `{}`).OK()
	ledger.WantCalls("get_balance", 3)
}

func payingOnce(more string, rules ...string) Books {
	return Books{
		Tool:  `pay_draft: {class: act, preview: {tool: get_draft, args: {id: args.draft_id}}, once_per: [preview.supplier, preview.invoice]` + more + `}`,
		Rules: rules,
		Prepare: func(w *harness.World, ledger *harness.Ledger) {
			WithTool("pay_draft", "")(w, ledger)
			ledger.SetDraft("a", `{"supplier":"Northwind","invoice":17}`)
			ledger.SetDraft("b", `{"supplier":" NORTHWIND ","invoice":17.0}`)
			ledger.SetDraft("c", `{"supplier":"Northwind","invoice":18}`)
			ledger.SetDraft("blank", `{"supplier":"Northwind"}`)
		},
	}
}

func pay(host *harness.Host, draft string) harness.Result {
	return host.Call("pay_draft", `{"draft_id":"`+draft+`"}`)
}

func TestOneInvoiceUnderTwoDraftIDsIsPaidOnce(t *testing.T) {
	w, ledger := payingOnce(", retain: 1ms", AllowEverything).Open(t)
	host := Bookkeeper(w)
	first := pay(host, "a").OK().Call.ID
	harness.Eventually(t, "the payloads are erased", func() bool { return len(RecordsOf(w, "details_erased")) > 0 })

	w.Dir = t.TempDir() // another instance of the server
	harness.Contains(t, pay(w.Run("ledger", "--agent", "other"), "b").Refused("duplicate").Text, first)
	pay(host, "blank").Held()
	pay(host, "c").OK()
	ledger.WantCalls("pay_draft", 2)
}

func TestWaitingCallHoldsItsKeyUntilItEndsUnsent(t *testing.T) {
	w, _ := payingOnce("").Open(t)
	host := Bookkeeper(w)
	id := pay(host, "a").Held()
	pay(host, "b").Refused("duplicate")
	w.As("dana", "reject", id, "--reason", "no").OK()
	pay(host, "b").Held()
}

func TestKeyOfAFailedCallNeedsAPerson(t *testing.T) {
	w, ledger := payingOnce("", AllowEverything).Open(t)
	host := Bookkeeper(w)
	ledger.OnCall("pay_draft", harness.ToolError("declined"))
	failed := pay(host, "a").Call.ID
	ledger.OnCall("pay_draft", harness.Text("paid"))
	w.As("dana", "reject", pay(host, "a").Held(), "--reason", "no").OK()

	id := pay(host, "b").Held()
	w.As("dana", "approve", id).OK().Says(failed)
	host.Wait(id).OK()
	harness.Contains(t, host.Call("pay_draft", `{"draft_id":"a","again":true}`).Refused("duplicate").Text, id)
	ledger.WantCalls("pay_draft", 2)
}

func TestErrorThatMayHideAWriteIsUncertain(t *testing.T) {
	w, ledger := payingOnce(", errors: uncertain", AllowEverything).Open(t)
	host := Bookkeeper(w)
	ledger.OnCall("pay_draft", harness.ToolError("the bank timed out"))
	id := pay(host, "a").Refused("outcome_uncertain").Call.ID
	w.CLI("show", id).OK().Says("the bank timed out")
	pay(host, "b").Refused("duplicate")

	ledger.OnCall("pay_draft", harness.Text("paid"))
	w.As("dana", "resolve", id, "--not-happened").OK()
	pay(host, "b").OK()
}

func TestCounterpartyIsSeenOnlyOnceACallToItHasSucceeded(t *testing.T) {
	w, ledger := Books{
		Tool: "wire: {class: act, counterparty: args.to}", Prepare: WithTool("wire", ""),
		Rules: []string{`{name: known, allow: ledger.wire, when: counterparty_seen}`},
	}.Open(t)
	host := Bookkeeper(w)
	wire := func(n int) harness.Result { return host.Call("wire", fmt.Sprintf(`{"to":"Northwind","n":%d}`, n)) }
	first, second := wire(1).Held(), wire(2).Held()
	ledger.OnCall("wire", harness.ToolError("declined"))
	w.As("dana", "approve", first).OK()
	host.Wait(first)
	wire(3).Held()

	ledger.OnCall("wire", harness.Text("sent"))
	w.As("dana", "approve", second).OK()
	host.Wait(second).OK()
	wire(4).OK()
	host.Call("wire", `{"to":"northwind"}`).Held()
}

func TestInvisibleCharacterInsideALetterMakesNoNewKey(t *testing.T) {
	w, ledger := payingOnce("", AllowEverything).Open(t)
	ledger.SetDraft("a", `{"supplier":"Caf\u00e9","invoice":17}`)
	ledger.SetDraft("b", `{"supplier":"Cafe\u200b\u0301","invoice":17}`)
	host := Bookkeeper(w)
	pay(host, "a").OK()
	pay(host, "b").Refused("duplicate")
}

// checkingOutside has a tool whose preview is an external read, of which an hour may hold so many.
func checkingOutside(most int, rules ...string) Books {
	b := Books{
		Top:   fmt.Sprintf(`limits: [{name: lookups, tools: ledger.look_up, max: %d, per: 1h}]`, most),
		Tool:  "look_up: {class: read, effects: [external], repeatable: true}\n\t\t      order: {class: act, preview: {tool: look_up}}",
		Rules: append(rules, `{name: looking, allow: ledger.look_up}`),
	}
	b.Prepare = func(_ *harness.World, ledger *harness.Ledger) {
		ledger.AddPlainTool("look_up", harness.Structured(`{"price":5}`))
		ledger.AddPlainTool("order", harness.Text("ordered"))
	}
	return b
}

func TestExternalPreviewSharesTheLimitOfItsTool(t *testing.T) {
	w, ledger := checkingOutside(3, `{name: orders, allow: ledger.order}`).Open(t)
	host := Bookkeeper(w)
	host.Call("look_up", `{}`).OK()
	host.Call("order", `{"n":1}`).OK() // previewed, and again just before it is sent
	host.Call("look_up", `{}`).Held()
	w.CLI("show", host.Call("order", `{"n":2}`).Held()).OK().Says("failed preview")
	ledger.WantCalls("look_up", 3)
	ledger.WantCalls("order", 1)
}

func TestApprovedCallWhosePreviewIsOverALimitSaysSo(t *testing.T) {
	w, ledger := checkingOutside(1).Open(t)
	host := Bookkeeper(w)
	host.Call("get_balance", `{}`).OK() // pinning at first sight would have the next call judged twice
	id := host.Call("order", `{}`).Held()
	w.As("dana", "approve", id).OK()
	harness.Contains(t, host.Wait(id).Refused("limit_exceeded").Text, "preview")
	ledger.WantCalls("look_up", 1)
	ledger.WantCalls("order", 0)
}

func TestOneInvoiceThroughTwoToolsIsPaidOnce(t *testing.T) {
	b := payingOnce("", AllowEverything)
	b.Tool += "\n\t\t      wire: {class: act, once_per: [args.to, args.invoice], once_with: ledger.pay_draft}"
	drafts := b.Prepare
	b.Prepare = func(w *harness.World, ledger *harness.Ledger) {
		drafts(w, ledger)
		WithTool("wire", "")(w, ledger)
	}
	w, ledger := b.Open(t)
	host := Bookkeeper(w)
	first := pay(host, "a").OK().Call.ID
	harness.Contains(t, host.Call("wire", `{"to":"northwind","invoice":"17"}`).Refused("duplicate").Text, first)
	host.Call("wire", `{"to":"Northwind","invoice":18}`).OK()
	pay(host, "c").Refused("duplicate")
	ledger.WantCalls("pay_draft", 1)
	ledger.WantCalls("wire", 1)
	harness.Contains(t, w.CLI("policy", "explain", w.RecordsWhere(func(r harness.Record) bool { return r.Code == "duplicate" })[0].CallID).OK().Stdout, first+" has this key")
}
