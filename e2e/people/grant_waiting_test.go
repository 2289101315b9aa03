package people

import (
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestAGrantListsAndAnswersTheLikeCallsThatWait(t *testing.T) {
	w, ledger := Books{Signed: true, Approval: "{wait: 5m}"}.Open(t)
	host := Bookkeeper(w)
	var calls []harness.Open
	for _, amount := range []int{500, 1, 9000, 2, 3, 4} {
		calls = append(calls, host.Begin("post_entry", Amount(amount)))
		awaitWaiting(w, len(calls))
	}
	w.Run("ledger", "--agent", "clerk").Begin("post_entry", Amount(5))
	ids := awaitWaiting(w, 7)

	w.Terminal("approve", ids[0], "--grant", "--uses", "3", "--key", w.Key("dana")).
		Answer("(?s)answers 3 waiting calls, and has too few uses for 1 more.*"+ids[1]+".*"+ids[3]+".*"+ids[4]+".*"+confirm, "y").
		Finish().OK().Says("answered 3 waiting calls")
	for _, i := range []int{0, 1, 3, 4} {
		calls[i].Result().OK()
	}
	wantAmounts(t, ledger, "500 1 2 3")
	Want(t, "the uses", len(RecordsOf(w, "grant_used")), 3)
	for _, i := range []int{2, 5, 6} { // over its bound, past its uses, and another agent's
		w.WantState(ids[i], "pending")
	}
	w.WantEvents(ids[1], "pending", "approved", "sending", "succeeded")
	receipt := filepath.Join(w.Dir, "receipt")
	w.WriteFile(receipt, w.CLI("audit", "receipt", ids[1]).OK().Stdout)
	w.CLI("audit", "verify", receipt).OK().Says("dana")
	w.CLI("audit", "verify").OK()
}

func TestACallThatAGrantAnsweredWaitsAgainIfTheGrantEndsFirst(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	waiting, sentByHand := host.Call("post_entry", Amount(1)).Held(), host.Call("post_entry", Amount(2)).Held()
	id := GrantEntries(w, host)
	w.WantState(waiting, "approved")
	w.As("lena", "approve", sentByHand, "--send").OK()
	w.AwaitState(sentByHand, "succeeded")
	Want(t, "the uses", GrantsOf(w)[0].Used, 0)

	w.CLI("grant", "revoke", id).OK().Says("Such calls ask again")
	Want(t, "the call", host.Wait(waiting).Held(), waiting)
	wantAmounts(t, ledger, "2")
	w.As("dana", "approve", waiting).OK()
	host.Wait(waiting).OK()
	wantAmounts(t, ledger, "2 1")
	w.CLI("audit", "verify").OK()
}

func TestAGrantAnswersNoCallThatWaitsForAnotherCause(t *testing.T) {
	w, ledger := Books{Top: "limits: [{name: few, tools: ledger.post_entry, max: 1, per: 1h, over: ask}]"}.Open(t)
	host := Bookkeeper(w)
	from, over := host.Call("post_entry", Entry).Held(), host.Call("post_entry", Amount(1)).Held()
	harness.Lacks(t, w.As("dana", "grant", from).OK().Text(), over)
	host.Wait(over).Held()
	ledger.WantCalls("post_entry", 0)
}

func TestRevokingSaysWhenAnotherGrantStillCovers(t *testing.T) {
	w, _ := Books{}.Open(t)
	host := Bookkeeper(w)
	first := GrantEntries(w, host)
	w.As("dana", "grant", w.AwaitPending(), "--for", "2h", "--max", "amount=20").OK()
	second := GrantsOf(w)[1].ID
	said := w.CLI("grant", "revoke", first).OK().Says("still covered", second, "20")
	harness.Lacks(t, said.Text(), "ask again")
	host.Call("post_entry", Amount(1)).OK()
	w.CLI("grant", "revoke", second).OK().Says("Such calls ask again")
	host.Call("post_entry", Amount(2)).Held()
}

func TestAPolicyChangeThatDoesNotConcernAGrantLeavesItAlone(t *testing.T) {
	w, ledger := Books{Signed: true, Rules: []string{`{name: entries, ask: ledger.post_entry, when: args.amount > 0}`}}.Open(t)
	host := Bookkeeper(w)
	GrantEntries(w, host)
	for i, change := range [][2]string{
		{"press_key: {class: act, repeatable: true}", "press_key: read"},
		{"clerk: {for: omar}", "clerk: {for: lena}"},
		{"rules:", "rules:\n  - {name: seven, deny: ledger.post_entry, when: args.amount == 7}"},
	} {
		w.EditPolicy(change[0], change[1])
		harness.Lacks(t, w.As("dana", "apply").OK().Text(), "renew")
		host.Call("post_entry", Amount(i+1)).OK()
	}
	host.Call("post_entry", Amount(7)).Refused("policy_denied")

	w.EditPolicy("args.amount > 0", "args.amount > 1")
	w.As("dana", "apply").OK().Says("7 uses left", "grant renew")
	host.Call("post_entry", Amount(4)).Held()
	ledger.WantCalls("post_entry", 3)
}

func TestAGrantEndsWithItsSignersKey(t *testing.T) {
	w, ledger := Books{Signed: true}.Open(t)
	host := Bookkeeper(w)
	w.As("lena", "grant", host.Call("post_entry", Entry).Held()).OK()
	w.EditPolicy("approvers:", "approvers:\n  kim: {key: {{key \"kim\"}}}")
	w.As("dana", "apply").OK()
	host.Call("post_entry", Amount(1)).OK()

	old, replaced := strings.TrimSpace(w.ReadFile(w.Key("lena")+".pub")), strings.TrimSpace(w.ReadFile(w.Key("new")+".pub"))
	for _, change := range [][2]string{{old, replaced}, {replaced, old}} {
		w.EditPolicy(change[0], change[1])
		w.As("dana", "apply").OK().Says("is in force")
		Want(t, "its state", GrantsOf(w)[0].State, "lapsed")
	}
	host.Call("post_entry", Amount(2)).Held()
	ledger.WantCalls("post_entry", 1)
}

func TestASecondSignerIsToldOfAGrant(t *testing.T) {
	w, _, hook := notifying(t, "{wait: 0s, approvers: [finance], quorum: 2}",
		`inbox_url: "https://inbox.example/", channels: {ops: {webhook: URL/hook, SECRET}, phone: {ntfy: URL/topic}}`)
	id := Bookkeeper(w).Call("pay", payment).Held()
	hook.Await("/hook", 1)
	hook.Await("/", 1)
	w.As("dana", "grant", id).OK()
	grant := GrantsOf(w)[0].ID
	event, text := hook.Await("/hook", 2).Body, hook.Await("/", 2).Body
	harness.Contains(t, event, `"type":"grant.waiting"`, "https://inbox.example/grants/"+grant)
	harness.Contains(t, text, "Signed by dana. It waits for lena.", "writehold grant sign "+grant)
	wantInert(t, event+text)
	w.CLI("pending").OK().Says("Grant "+grant, "waits for lena")
}
