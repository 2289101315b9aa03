package browser

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// countPrompts makes the page count its passkey prompts in window.prompts, and cancel them while window.cancels is set.
func (b *tab) countPrompts() {
	b.t.Helper()
	b.eval(`(get => {
		window.prompts = 0;
		navigator.credentials.get = (options) => {
			window.prompts++;
			return window.cancels ? Promise.reject(new DOMException("", "NotAllowedError")) : get(options);
		};
	})(navigator.credentials.get.bind(navigator.credentials))`)
}

func amountsOf(ledger *harness.Ledger) string {
	var amounts []string
	for _, m := range ledger.Calls("post_entry") {
		amounts = append(amounts, harness.Get(m.Arguments(), "amount"))
	}
	return strings.Join(amounts, " ")
}

func TestManyCallsAreDecidedWithOnePromptAndUntickedOnesAreLeft(t *testing.T) {
	atBothSizes(t, func(t *testing.T, open func() *tab) {
		w := newWorld(t)
		ledger := w.Ledger("ledger")
		ledger.OnCall("post_entry", func(x *harness.Exchange) {
			if harness.Get(x.Arguments(), "amount") == "4" {
				harness.ToolError("the period is closed")(x)
			} else {
				ledger.PostEntry(x)
			}
		})
		w.Signed(ledgerPolicy)
		host := w.Run("ledger", "--agent", "bookkeeper")
		var ids []string
		for amount := range 8 {
			ids = append(ids, host.Call("post_entry", Amount(amount+1)).Held())
		}
		payment := host.Call("send_payment", Entry).Held()
		b := open().signIn(w, "dana", "/")
		b.countPrompts()
		b.click("#tick-all")
		b.screenshot("ticked")
		b.click("#together")
		b.sees("#approve", "Approve 9")

		// One is unticked on the page and one in the queue, where that is beside the page.
		b.click("#include-" + ids[1])
		b.sees("#approve", "Approve 8")
		b.until("!" + find("#choose-"+ids[1]) + ".checked")
		b.click(map[size]string{desktop: "#choose-", phone: "#include-"}[b.size] + ids[5])
		b.sees("#approve", "Approve 7")
		b.inspect("together-unticked")

		b.eval("window.cancels = true")
		b.click("#send")
		b.click("#approve")
		b.sees("#toast", "nothing was signed")
		Want(t, "the signatures after a cancel", len(RecordsOf(w, "decision")), 0)

		b.eval("window.cancels = false")
		b.click("#approve")
		b.sees("#outcomes h2", "5 succeeded, 1 failed, 1 still needs another approval")
		b.sees(".said", "the period is closed")
		b.until("!" + find(".bar"))
		b.inspect("together-outcomes")
		Want(t, "the prompts, with the cancelled one", b.eval("window.prompts"), "2")
		Want(t, "the entries", amountsOf(ledger), "1 3 4 5 7 8")
		w.WantEvents(ids[1], "pending")
		w.WantEvents(ids[5], "pending")
		w.WantEvents(payment, "pending", "decision")

		receipt := filepath.Join(w.Dir, "receipt.json")
		w.WriteFile(receipt, w.CLI("audit", "receipt", ids[2]).OK().Stdout)
		w.CLI("audit", "verify", receipt).OK().Says("dana", "passkey")
		harness.Lacks(t, w.ReadFile(receipt), ids[0], ids[3])

		for amount := range 6 {
			host.Call("post_entry", Amount(amount+20)).Held()
		}
		b.click(`.top nav a[href="/"]`)
		b.until(`document.querySelectorAll("#choice [name=id]").length == 8`)
		if b.eval(find("#choice :checked")) != "null" {
			b.click("#tick-all") // which unticks
		}
		b.click("#tick-all")
		b.click("#together")
		b.sees("#why", "Reject 8")
		b.click("#why")
		b.fill("#reason", "wrong month")
		b.click("#reject")
		b.sees("#outcomes h2", "8 were not sent")
		Want(t, "the prompts", b.eval("window.prompts"), "3")
		host.Call("post_entry", Amount(50)).Held()
		w.CLI("audit", "verify").OK()
	})
}

func TestAGrantListsWhatWaitsAndItsSecondSignerIsTold(t *testing.T) {
	atBothSizes(t, func(t *testing.T, open func() *tab) {
		w := newWorld(t)
		ledger := w.Ledger("ledger")
		w.Signed(ledgerPolicy + "\n  - {name: entries, ask: ledger.post_entry, quorum: 2}")
		host := w.Run("ledger", "--agent", "bookkeeper")
		from := host.Call("post_entry", Entry).Held()
		var like []string
		for amount := range 3 {
			like = append(like, host.Call("post_entry", Amount(amount+1)).Held())
		}
		large := host.Call("post_entry", Amount(9000)).Held()

		dana := open().signIn(w, "dana", "/calls/"+from+"/grant")
		dana.countPrompts()
		dana.sees("#answered", "It also answers 3 waiting calls")
		harness.Lacks(t, dana.eval(find("#answered")+".innerHTML"), large, from)
		dana.inspect("grant-answers")
		dana.click("#approve")
		dana.sees("#toast", "is not yet live. It needs the approval of 2 of")
		Want(t, "the prompts for a grant and its call", dana.eval("window.prompts"), "1")
		w.WantState(like[0], "pending")

		lena := open().signIn(w, "lena", "/")
		lena.sees("#total", "6")
		lena.screenshot("grant-in-queue")
		lena.click(`#queue a[href^="/grants/"]`)
		lena.sees(".purpose", "dana signed it, and it waits for your signature")
		lena.sees("#answered", "It also answers 3 waiting calls")
		lena.inspect("grant-to-sign")
		lena.click("#approve")
		lena.sees("#toast", "has answered 3 waiting calls")
		for _, id := range like {
			host.Wait(id).OK()
		}
		host.Wait(large).Held()
		Want(t, "the entries", amountsOf(ledger), "1 2 3")

		first := GrantsOf(w)[0].ID
		for _, signer := range []string{"dana", "lena"} {
			w.As(signer, "grant", large, "--for", "2h").OK()
		}
		second := GrantsOf(w)[1].ID
		lena.click(`.top nav a[href="/grants"]`)
		lena.click("#revoke-" + first)
		lena.sees("#toast", "still covered within the bounds of grant "+second)
		lena.click("#revoke-" + second)
		lena.sees("#toast", "Revoked. Such calls ask again.")

		lena.click("#delegations")
		lena.fill("#delegate-to", "dana")
		lena.click("#delegate")
		lena.sees("#toast", "dana may decide for lena until")
		lena.sees("#page .card", "dana decides for lena")
		lena.screenshot("delegated")
		lena.click("#page .revoke")
		lena.sees("#page", "No delegation is open")
	})
}

// onScreen is true if some element shows all of a text, with no scrolling and with nothing over it.
func onScreen(text string) string {
	return fmt.Sprintf(`[...document.querySelectorAll("#page td, #page dd")].some(e => {
		const box = e.getBoundingClientRect();
		const corners = [[box.left + 1, box.top + 1], [box.right - 1, box.bottom - 1]];
		return e.innerText.includes(%s) && corners.every(([x, y]) => e.contains(document.elementFromPoint(x, y)));
	})`, harness.Quote(text))
}

func TestAPhoneShowsThePayeeAndStaysOnThePaymentThatWasApproved(t *testing.T) {
	b, w := chromium(t)(), newWorld(t)
	b.resize(phone)
	ledger := w.Ledger("ledger")
	payees := [][2]string{{"Northwind Paper", "XX00 DEMO 0000 0001"}, {"Northwind Papers", "XX00 DEMO 9999 9999"}}
	for i, payee := range payees {
		draft := `{"id":"D-%d","kind":"payment_batch","posted":false,"date":"2026-03-02","memo":"INV-17","total":900,` +
			`"lines":[{"account":"2000","name":"Accounts payable","debit":900,"supplier_id":"S-1","supplier":%q,"pay_to":%q},` +
			`{"account":"1000","name":"Bank","credit":900}]}`
		ledger.SetDraft(fmt.Sprint("D-", i), fmt.Sprintf(draft, i, payee[0], payee[1]))
	}
	w.Signed(people + `
		approval: {wait: 5m}
		servers:
		  ledger:
		    {{launch "ledger"}}
		    tools:
		      get_*: read
		      post_draft:
		        class: act
		        effects: [external, destructive]
		        purpose: Pays a drafted batch of invoices.
		        preview: {tool: get_draft, args: {id: args.draft_id}}
		        show: [draft_id, preview.total]
		        counterparty: "preview.lines[0].pay_to"`)
	host := w.Run("ledger", "--agent", "bookkeeper")
	first := host.Begin("post_draft", `{"draft_id":"D-0"}`)
	id := w.AwaitPending()
	host.Begin("post_draft", `{"draft_id":"D-1"}`)
	b.signIn(w, "dana", "/calls/"+id).sees("#total", "2")
	b.ready("#approve")
	b.inspect("payment")
	for _, text := range payees[0] {
		Want(t, text+" is on the screen", b.eval(onScreen(text)), "true")
	}

	b.click("#approve")
	first.Result().OK()
	b.sees(".tags", "Succeeded")
	b.until("!" + find("[aria-busy]"))
	b.screenshot("payment-approved")
	Want(t, "the page", b.eval("location.pathname"), "/calls/"+id)
	Want(t, "its Approve button", b.eval(find("#approve")), "null")
	ledger.WantCalls("post_draft", 1)
}
