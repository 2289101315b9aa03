package browser

import (
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// follow goes to a path of the inbox without loading the page afresh, which would end some kinds of session.
func (b *tab) follow(path string) {
	b.t.Helper()
	b.eval(`(history.pushState(null, "", "` + path + `"), dispatchEvent(new PopStateEvent("popstate")))`)
}

// On a desktop the page is that of `inbox --web`, and on a phone that of `serve`.
func TestUndoSaysWhatItWillDoAndLeadsToTheApproval(t *testing.T) {
	atBothSizes(t, func(t *testing.T, open func() *tab) {
		b := open()
		w := newTeam(t, setup{sso: b.size == phone})
		ledger := w.Ledger("ledger")
		ledger.AddPlainTool("reverse_entry", harness.Text("reversed"))
		host := w.start(`
			approval: {wait: 0s}
			servers:
			  ledger:
			    {{launch "ledger"}}
			    tools:
			      post_entry: {class: act, undo: {tool: reverse_entry, args: {amount: args.amount}}}
			      reverse_entry: act
			      send_payment: act
			rules:
			  - {name: books, allow: [ledger.post_entry, ledger.send_payment]}
			  - {name: pennies, allow: ledger.reverse_entry, when: args.amount < 2}`).agent("bookkeeper", "ledger")
		for amount := range 4 {
			host.Call("post_entry", Amount(amount+1)).OK()
		}
		host.Call("send_payment", Entry).OK()
		calls := RecordsOf(w.World, "succeeded")
		page := func(i int) string { return "/calls/" + calls[i].CallID }
		if w.sso {
			auditor := w.signIn(open(), "audrey", page(3))
			auditor.sees("[data-undo]", "It can be undone")
			auditor.until("!" + find("#undo-call"))
			auditor.follow("/activity")
			auditor.sees("#digest", "5 calls")
			auditor.until("!" + find(".run a.undo"))
			auditor.follow("/undo/run/" + calls[0].RunID)
			auditor.sees("#left", "you may not ask for its undo")
			auditor.until("!" + find("#undo"))
			w.signIn(b, "dana", "/")
		} else {
			b.unlocked(w.World)
		}

		b.follow(page(3))
		b.ready("#undo-call")
		b.inspect("undo-offer")
		b.click("#undo-call")
		b.sees(".due", "Its undo needs approval")
		b.click("#undo")
		b.sees("[data-undo]", "It is the undo of call "+calls[3].CallID)
		ledger.WantCalls("reverse_entry", 0)
		b.click("#approve")
		ledger.AwaitCalls("reverse_entry", 1)
		b.sees("#toast", "dana")

		// A rule allows this one's undo, so the button sends it.
		b.follow("/undo/call/" + calls[0].CallID)
		b.sees(".bar", "sends it at once")
		b.click("#undo")
		b.sees("#toast", "Undid 1 of 1 call")

		b.follow("/activity")
		b.click(".run a.undo")
		b.sees("#extent", "2 can be undone, 1 cannot, 2 have been")
		b.follow(page(2))
		b.click("#undo-run")
		b.sees("#extent", "2 can be undone, 1 cannot, 2 have been")
		b.sees("#left", "calls send_payment")
		b.inspect("undo-run")
		b.click("#undo")
		b.sees("#approve", "Approve 2")
		ledger.WantCalls("reverse_entry", 2)
		b.click("#approve")
		b.sees("#outcomes h2", "2 succeeded")
		var amounts string
		for _, m := range ledger.Calls("reverse_entry") {
			amounts += harness.Get(m.Arguments(), "amount")
		}
		Want(t, "the amounts that were reversed", amounts, "4132")
	})
}
