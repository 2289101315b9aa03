package calls

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

const allowSmallDrafts = `{name: small, allow: ledger.post_draft, when: "preview.total <= 1000"}`

func TestRulesSeeThePreview(t *testing.T) {
	w, ledger := Books{Rules: []string{
		allowSmallDrafts,
		`{name: blocked, deny: ledger.post_draft, when: "preview.payee == 'Blocked'"}`,
	}}.Open(t)
	ledger.SetDraft("large", `{"total":1000.01,"payee":"Northwind"}`)
	ledger.SetDraft("blocked", `{"total":1,"payee":"Blocked"}`)
	host := Bookkeeper(w)

	host.Call("post_draft", `{"draft_id":"blocked"}`).Refused("policy_denied")
	id := host.Call("post_draft", `{"draft_id":"large"}`).Held()
	host.Call("post_draft", Draft).OK()
	Want(t, "the draft posted", ledger.WantCalls("post_draft", 1)[0].Arguments(), Draft)
	w.CLI("show", id).OK().Says("1000.01", "Northwind")
}

func TestPreviewIsFetchedAgainBeforeSending(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_draft", Draft).Held()
	w.As("dana", "approve", id).OK()
	before := len(ledger.Calls("get_draft"))
	host.Wait(id).OK()
	Want(t, "the preview's arguments", ledger.WantCalls("get_draft", before+1)[before].Arguments(), `{"id":"d1"}`)
	ledger.WantCalls("post_draft", 1)
}

func TestFailedPreviewNeverAllows(t *testing.T) {
	t.Parallel()
	for name, rule := range map[string]string{
		"a rule over the preview": allowSmallDrafts,
		"a rule that ignores it":  AllowEverything,
	} {
		t.Run(name, func(t *testing.T) {
			w, ledger := Books{Rules: []string{rule}, OverHTTP: true}.Open(t)
			host := Bookkeeper(w)
			for id, failure := range map[string]harness.Handler{
				"tool error":     harness.Reply(`{"content":[{"type":"text","text":"{\"total\":1}"}],"isError":true}`),
				"protocol error": harness.Fail(-32603, "internal error"),
				"lost reply":     harness.Drop,
			} {
				ledger.OnCall("get_draft", failure)
				Want(t, "isError after a "+id, host.Call("post_draft", `{"draft_id":"`+id+`"}`).IsError, true)
			}
			ledger.WantCalls("post_draft", 0)
		})
	}
}

func TestApprovedCallIsNotSentWhenItsPreviewFails(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_draft", Draft).Held()
	w.As("dana", "approve", id).OK()
	ledger.OnCall("get_draft", harness.ToolError("no such draft"))
	host.Wait(id).Refused("stale_preview", "upstream_unavailable")
	ledger.WantCalls("post_draft", 0)
}

func TestOtherWritesWaitFromTheLastPreviewToTheOutcome(t *testing.T) {
	t.Parallel()
	for name, rules := range map[string][]string{"approved": nil, "allowed": {allowSmallDrafts}} {
		t.Run(name, func(t *testing.T) {
			w, ledger := Books{Rules: rules}.Open(t)
			host, other := Bookkeeper(w), w.Run("ledger", "--agent", "clerk")
			if rules == nil {
				w.As("dana", "approve", host.Call("post_draft", Draft).Held()).OK()
			}
			// The server stops at each preview and at the write, and each stop gets
			// edits from both processes. Only the order of arrival says which preview was the last.
			stops := make(chan func(), 1)
			stopBefore := func(next harness.Handler) harness.Handler {
				return func(x *harness.Exchange) {
					paused, resume := harness.Paused(next)
					stops <- resume
					paused(x)
				}
			}
			ledger.OnCall("get_draft", stopBefore(ledger.GetDraft))
			ledger.OnCall("post_draft", stopBefore(harness.Text("posted")))

			calls := []harness.Open{host.Begin("post_draft", Draft)}
			var beforeOutcome []harness.Message
			for !slices.ContainsFunc(beforeOutcome, func(m harness.Message) bool { return m.Tool == "post_draft" }) {
				harness.Eventually(t, "the next stop", func() bool { return len(stops) > 0 })
				edit := fmt.Sprintf(`{"add":%d}`, len(calls))
				calls = append(calls, host.Begin("draft_entry", edit), other.Begin("draft_entry", edit))
				for range 20 { // reads still pass, and give an unguarded edit the time to get through
					other.Call("get_balance", `{}`).OK()
					host.Call("get_balance", `{}`).OK()
				}
				beforeOutcome = ledger.Received()
				(<-stops)()
			}
			for _, m := range slices.Backward(beforeOutcome) {
				if m.Tool == "get_draft" {
					break
				}
				if m.Tool == "draft_entry" {
					t.Errorf("an edit came between the last preview and the outcome: %s", m.Raw)
				}
			}
			for _, call := range calls {
				call.Result().OK()
			}
			ledger.WantCalls("post_draft", 1)
			ledger.WantCalls("draft_entry", len(calls)-1)
		})
	}
}

func TestAWriteThatWaitsForASlowOneHoldsUpNobodyElse(t *testing.T) {
	w, ledger := Books{Rules: []string{AllowEverything}}.Open(t)
	host, other := Bookkeeper(w), w.Run("ledger", "--agent", "clerk")
	paused, resume := harness.Paused(harness.Text("posted"))
	ledger.OnCall("post_entry", paused)
	slow := host.Begin("post_entry", Entry)
	ledger.AwaitCalls("post_entry", 1)
	waiting := host.Begin("post_draft", Draft)
	ledger.AwaitCalls("get_draft", 1)
	for i := range 10 {
		other.Call("draft_entry", fmt.Sprintf(`{"add":%d}`, i)).OK()
	}
	ledger.WantCalls("post_draft", 0)
	resume()
	slow.Result().OK()
	waiting.Result().OK()
	ledger.WantCalls("post_draft", 1)
}

func TestFailedPreviewSaysWhyToApproversAlone(t *testing.T) {
	w, ledger := Books{
		Prepare: WithTool("book", ""),
		Tool:    `book: {class: act, stage: true, preview: {tool: get_draft, args: {id: args.id}}}`,
	}.Open(t)
	ledger.OnCall("get_draft", harness.ToolError("locked by \x1b[2Jclerk-4711\nVerdict allow"))
	host := Bookkeeper(w)
	host.Call("stage_book", `{"id":"d0"}`).OK()
	id := host.Call("book", `{"id":"d1"}`).Held()
	const why = `get_draft answered with an error: locked by ⟨\u001b⟩[2Jclerk-4711 Verdict allow`
	w.CLI("show", id, "--json").OK().Says("clerk-4711")
	shown := w.As("dana", "approve", id).OK().Stdout
	harness.Contains(t, strings.ReplaceAll(shown, "\n  ↪ ", ""), why)

	ledger.OnCall("get_draft", harness.ToolError("locked by another clerk-4711"))
	host.Wait(id).OK()
	ledger.WantCalls("book", 1)
	harness.Lacks(t, host.Transcript()+host.Stderr()+w.CLI("audit", "export").OK().Stdout, "clerk-4711")
}

func TestPreviewMayUseAToolThatReadsForThoseArguments(t *testing.T) {
	w, ledger := Books{
		Prepare: WithTool("file", ""),
		Tool: `file: {class: act, read_when: 'args.verb == "get"', ` +
			`preview: {tool: file, args: {verb: args.look}}}`,
		Rules: []string{`{name: small, allow: ledger.file, when: preview.total < 10}`},
	}.Open(t)
	ledger.OnCall("file", harness.Structured(`{"total":1}`))
	host := Bookkeeper(w)
	host.Call("file", `{"verb":"get","look":"get"}`).OK()
	ledger.WantCalls("file", 1) // a read has no preview
	host.Call("file", `{"verb":"put","look":"get"}`).OK()
	sent := len(ledger.Calls("file"))

	id := host.Call("file", `{"verb":"put","look":"erase"}`).Held()
	w.CLI("show", id).OK().Says("file could not be asked")
	ledger.WantCalls("file", sent)
}
