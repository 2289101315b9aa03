package calls

import (
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

func TestReadPassesAndWriteWaitsForAPerson(t *testing.T) {
	OnEachTransport(t, Books{Approval: "{wait: 1m}", Signed: true}, func(t *testing.T, w *harness.World, ledger *harness.Ledger) {
		host := Bookkeeper(w)
		Want(t, "the read", host.Call("get_balance", `{}`).OK().Text, "balance 100")
		ledger.WantCalls("get_balance", 1)

		write := BeginWatched(host, "post_entry", Entry)
		id := w.AwaitPending()
		Want(t, "the request", w.Show(id), harness.Call{ID: id, State: "pending", Server: "ledger", Tool: "post_entry"})
		ledger.WantCalls("post_entry", 0)

		w.As("dana", "approve", id).OK()
		result := write.Result().OK()
		Want(t, "the result", result.Text, "posted 1")
		Want(t, "the result's id", result.Call.ID, id)
		Want(t, "the result's state", result.Call.State, "succeeded")
		sent := ledger.WantCalls("post_entry", 1)[0]
		Want(t, "the correlation id", sent.Get("params", "_meta", harness.MetaKey), `{"id":"`+id+`"}`)
		w.WantEvents(id, "pending", "decision", "approved", "sending", "succeeded")
		Want(t, "the number of pending calls", len(w.Pending()), 0)
	})
}

func TestHeldCallTellsTheModelToWaitAndNotHowToApprove(t *testing.T) {
	w, ledger := Books{Approval: "{wait: 100ms}"}.Open(t)
	host := Bookkeeper(w)
	harness.Contains(t, host.Tools()["writehold_wait"], `"id"`)
	held := host.Call("post_entry", Entry)
	id := held.Held()
	Want(t, "the state", held.Call.State, "pending")
	Want(t, "sent", held.Call.Sent, any(false))
	harness.Contains(t, held.Text, "writehold_wait", id)
	harness.Lacks(t, held.Text, "writehold approve", "writehold.yaml", "--key")
	Want(t, "the id after waiting", host.Wait(id).Held(), id)
	ledger.WantCalls("post_entry", 0)

	w.As("dana", "approve", id).OK()
	Want(t, "the result", host.Wait(id).OK().Text, "posted 1")
	host.Wait(id)
	ledger.WantCalls("post_entry", 1)
}

func TestOnlyTheRequesterMayWaitForACall(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host, other := Bookkeeper(w), w.Run("ledger", "--agent", "clerk")
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id).OK()

	other.Wait(id).Refused("unknown_call")
	host.Wait("no-such-id").Refused("unknown_call")
	ledger.WantCalls("post_entry", 0)

	host.Wait(id).OK()
	harness.Lacks(t, other.Wait(id).Refused("unknown_call").Raw, "posted")
	ledger.WantCalls("post_entry", 1)
}

func TestRejectionReachesTheModelWithItsReason(t *testing.T) {
	w, ledger := Books{Approval: "{wait: 1m}"}.Open(t)
	write := Bookkeeper(w).Begin("post_entry", Entry)
	id := w.AwaitPending()
	w.As("dana", "reject", id, "--reason", "wrong customer").OK()

	result := write.Result().Refused("rejected")
	harness.Contains(t, result.Text, "wrong customer", "rejected", "Do not")
	Want(t, "sent", result.Call.Sent, any(false))
	Want(t, "retry", result.Call.Retry, any(false))

	w.As("lena", "approve", id).Exits(1)
	Want(t, "the recorded code", w.WantEvents(id, "pending", "decision", "rejected")[2].Code, "rejected")
	ledger.WantCalls("post_entry", 0)
}

func TestUnansweredRequestExpires(t *testing.T) {
	testenv.Slow(t)
	w, ledger := Books{Approval: "{wait: 1m, expires: 1s}"}.Open(t)
	id := Bookkeeper(w).Call("post_entry", Entry).Refused("expired").Call.ID
	w.As("dana", "approve", id).Exits(1)
	Want(t, "the recorded code", w.WantEvents(id, "pending", "expired")[1].Code, "expired")
	ledger.WantCalls("post_entry", 0)
}

func TestApprovalThatIsNotCollectedExpires(t *testing.T) {
	w, ledger := Books{Approval: "{wait: 0s, collect: 1s}"}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id).OK()
	w.AwaitState(id, "expired")

	host.Wait(id).Refused("expired")
	w.WantEvents(id, "pending", "decision", "approved", "expired")
	ledger.WantCalls("post_entry", 0)
}

func TestApproveWithSendNeedsNoWaitingAgent(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id, "--send").OK()
	w.AwaitState(id, "succeeded")
	harness.Contains(t, host.Wait(id).OK().Text, "posted 1")
	ledger.WantCalls("post_entry", 1)
}

func TestCancellingNeitherDecidesNorErasesARequest(t *testing.T) {
	w, ledger := Books{Approval: "{wait: 1m}"}.Open(t)
	host := Bookkeeper(w)
	BeginWatched(host, "post_entry", Entry).Cancel()
	host.Call("get_balance", `{}`).OK()
	id := w.AwaitPending()

	w.As("dana", "approve", id).OK()
	w.WantState(id, "approved") // nobody is there to take the result
	ledger.WantCalls("post_entry", 0)

	repeated := host.Call("post_entry", Entry).OK()
	Want(t, "the repeated call's id", repeated.Call.ID, id)
	ledger.WantCalls("post_entry", 1)
}

func TestQuorumNeedsDifferentPeople(t *testing.T) {
	w, ledger := Books{Rules: []string{`{name: two, ask: ledger.post_entry, approvers: [finance], quorum: 2}`}}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id).OK()
	w.As("dana", "approve", id)
	host.Wait(id).Held()
	ledger.WantCalls("post_entry", 0)

	w.As("lena", "approve", id).OK()
	host.Wait(id).OK()
	ledger.WantCalls("post_entry", 1)
}

func TestOneRejectionEndsARequestThatHasAnApproval(t *testing.T) {
	w, ledger := Books{Rules: []string{`{name: two, ask: ledger.post_entry, quorum: 2}`}}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id).OK()
	w.As("lena", "reject", id, "--reason", "too much").OK()
	host.Wait(id).Refused("rejected")
	ledger.WantCalls("post_entry", 0)
}

func TestEveryAskingRuleMustBeSatisfied(t *testing.T) {
	w, ledger := Books{Rules: []string{
		`{name: first, ask: ledger.post_entry, approvers: [dana]}`,
		`{name: second, ask: "ledger.post_*", approvers: [lena]}`,
	}}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id).OK()
	host.Wait(id).Held()
	ledger.WantCalls("post_entry", 0)
	w.As("lena", "approve", id).OK()
	host.Wait(id).OK()
	ledger.WantCalls("post_entry", 1)
}

func TestWhoMayApprove(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		approvers string
		may       string
		mayNot    []string
	}{
		"anyone but the requester's person": {"", "lena", []string{"omar", "stranger"}},
		"not even when named":               {", approvers: [omar, dana]", "dana", []string{"omar", "lena"}},
		"not through a group":               {", approvers: [sales, dana]", "dana", []string{"omar"}},
		"operator is that person alone":     {", approvers: [operator]", "omar", []string{"dana"}},
	} {
		t.Run(name, func(t *testing.T) {
			w, ledger := Books{Approval: "{wait: 0s" + c.approvers + "}"}.Open(t)
			host := Bookkeeper(w)
			id := host.Call("post_entry", Entry).Held()
			for _, person := range c.mayNot {
				w.As(person, "approve", id).Exits(1)
				w.As(person, "approve", id, "--as", c.may).Exits(1)
			}
			host.Wait(id).Held()
			ledger.WantCalls("post_entry", 0)

			w.As(c.may, "approve", id).OK()
			host.Wait(id).OK()
			ledger.WantCalls("post_entry", 1)
		})
	}
}
