package calls

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

func TestTwinsOfAWaitingCallJoinIt(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	for _, twin := range []string{Entry, `{"memo":"rent","amount":500}`, `{ "amount" : 500, "memo" : "rent" }`, `{"amount":500,"memo":"\u0072ent"}`} {
		Want(t, "the id of "+twin, host.Call("post_entry", twin).Held(), id)
	}
	Want(t, "the only request", w.AwaitPending(), id)

	w.As("dana", "approve", id).OK()
	host.Call("post_entry", Entry).OK()
	ledger.WantCalls("post_entry", 1)
	w.WantEvents(id, "pending", "decision", "approved", "sending", "succeeded")
}

func TestApprovalCoversNoOtherRequesterToolOrValue(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	w.As("dana", "approve", host.Call("post_entry", Entry).Held()).OK()

	w.Run("ledger", "--agent", "clerk").Call("post_entry", Entry).Held()
	host.Call("send_payment", Entry).Held()
	host.Call("post_entry", `{"amount":501,"memo":"rent"}`).Held()
	Want(t, "the number of requests", len(w.Pending()), 4)
	ledger.WantCalls("post_entry", 0)
	ledger.WantCalls("send_payment", 0)
}

func TestTwinOfACallBeingSentJoinsIt(t *testing.T) {
	w, ledger := Books{Approval: "{wait: 1m}", Rules: []string{AllowEverything}}.Open(t)
	slow, resume := harness.Paused(ledger.PostEntry)
	ledger.OnCall("post_entry", slow)
	first := Bookkeeper(w).Begin("post_entry", Entry)
	ledger.AwaitCalls("post_entry", 1)
	second := BeginWatched(Bookkeeper(w), "post_entry", Entry)

	resume()
	Want(t, "the twin's id", second.Result().OK().Call.ID, first.Result().OK().Call.ID)
	harness.Contains(t, second.Result().Text, "posted 1")
	ledger.WantCalls("post_entry", 1)
}

// race makes the same call five times at once on each host.
func race(hosts []*harness.Host, tool, arguments string) (results []harness.Result) {
	var calls []harness.Open
	for range 5 {
		for _, host := range hosts {
			calls = append(calls, host.Begin(tool, arguments))
		}
	}
	for _, call := range calls {
		results = append(results, call.Result())
	}
	return results
}

// wantOneOutcome checks that some twins got the outcome of one call, and that
// those which came too late for it are held.
func wantOneOutcome(t *testing.T, results []harness.Result) {
	t.Helper()
	ran := map[string]bool{}
	for _, result := range results {
		if result.IsError {
			result.Held()
		} else {
			ran[result.Call.ID] = true
		}
	}
	Want(t, "the number of calls that ran", len(ran), 1)
}

func TestTwentyRacingTwinsOverFourProcessesSendOnce(t *testing.T) {
	OnEachTransport(t, Books{Rules: []string{`{name: pay, allow: ledger.send_payment}`}}, func(t *testing.T, w *harness.World, ledger *harness.Ledger) {
		hosts := []*harness.Host{Bookkeeper(w), Bookkeeper(w), Bookkeeper(w), Bookkeeper(w)}
		held := race(hosts, "post_entry", Entry)
		id := w.AwaitPending()
		for _, result := range held {
			Want(t, "a twin's id", result.Held(), id)
		}
		w.As("dana", "approve", id).OK()
		wantOneOutcome(t, race(hosts, "post_entry", Entry))
		ledger.WantCalls("post_entry", 1)

		wantOneOutcome(t, race(hosts, "send_payment", Entry))
		ledger.WantCalls("send_payment", 1)
		w.CLI("audit", "verify").OK()
	})
}

func TestTwinOfARejectedCallTroublesNobody(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	w.As("dana", "reject", host.Call("post_entry", Entry).Held(), "--reason", "wrong customer").OK()
	for range 2 {
		harness.Contains(t, host.Call("post_entry", Entry).Refused("rejected").Text, "wrong customer")
	}
	Want(t, "the number of requests", len(w.Pending()), 0)
	ledger.WantCalls("post_entry", 0)
}

func TestRejectionLapsesWhenTheRequestWouldHaveExpired(t *testing.T) {
	testenv.Slow(t)
	w, ledger := Books{Approval: "{wait: 0s, expires: 6s}"}.Open(t)
	host := Bookkeeper(w)
	w.As("dana", "reject", host.Call("post_entry", Entry).Held(), "--reason", "not today").OK()
	harness.Eventually(t, "the twin to ask again", func() bool {
		return host.Call("post_entry", Entry).Refused("rejected", "approval_pending").Call.Code == "approval_pending"
	})
	ledger.WantCalls("post_entry", 0)
}

func TestRejectionLapsesWhenThePreviewChanges(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	w.As("dana", "reject", host.Call("post_draft", Draft).Held(), "--reason", "too much").OK()
	host.Call("post_draft", Draft).Refused("rejected")
	ledger.SetDraft("d1", `{"total":90,"payee":"Northwind"}`)
	host.Call("post_draft", Draft).Held()
	ledger.WantCalls("post_draft", 0)
}

func TestRepeatedRejectionsSlowARequesterDown(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	for amount := 1; ; amount++ {
		result := host.Call("post_entry", fmt.Sprintf(`{"amount":%d}`, amount)).Refused("approval_pending", "limit_exceeded", "rejected")
		if result.Call.Code != "approval_pending" {
			break
		}
		if amount > 10 {
			t.Fatal("ten rejections did not slow the agent down")
		}
		w.As("dana", "reject", result.Call.ID, "--reason", "no").OK()
	}
	Want(t, "the number of requests", len(w.Pending()), 0)
	host.Call("send_payment", Entry).Held()
	w.Run("ledger", "--agent", "clerk").Call("post_entry", Entry).Held()
	ledger.WantCalls("post_entry", 0)
}

func TestMissedOutcomeIsReplayedOnce(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id, "--send").OK()
	w.AwaitState(id, "succeeded")
	host.Close()

	host = Bookkeeper(w)
	replay := host.Call("post_entry", Entry).OK()
	Want(t, "the replay's id", replay.Call.ID, id)
	harness.Contains(t, strings.ToLower(replay.Text), "posted 1", "replay", " ago")
	w.WantEvents(id, "pending", "decision", "approved", "sending", "succeeded", "replayed")

	if host.Call("post_entry", Entry).Held() == id {
		t.Error("the twin after the replay is not a new call")
	}
	ledger.WantCalls("post_entry", 1)
}

func TestTwinOfAReceivedCallIsANewCall(t *testing.T) {
	w, ledger := Books{Rules: []string{AllowEverything}}.Open(t)
	host := Bookkeeper(w)
	Want(t, "the first result", host.Call("post_entry", Entry).OK().Text, "posted 1")
	Want(t, "the second result", host.Call("post_entry", Entry).OK().Text, "posted 2")
	ledger.WantCalls("post_entry", 2)
}

func TestFarReachingTwinAsksSoonAfterTheFirst(t *testing.T) {
	w, ledger := Books{
		Tool:    "wipe: {class: act, effects: [destructive]}",
		Rules:   []string{AllowEverything},
		Prepare: WithTool("wipe", ""),
	}.Open(t)
	host := Bookkeeper(w)
	for _, tool := range []string{"send_payment", "wipe"} {
		host.Call(tool, Entry).OK()
		id := host.Call(tool, Entry).Held()
		ledger.WantCalls(tool, 1)
		w.As("dana", "approve", id).OK()
		host.Wait(id).OK()
		ledger.WantCalls(tool, 2)
	}
}

func TestRepeatableCallHasNoTwinOnceSent(t *testing.T) {
	w, ledger := Books{Rules: []string{AllowEverything}}.Open(t)
	host := Bookkeeper(w)
	slow, resume := harness.Paused(harness.Text("pressed"))
	ledger.OnCall("press_key", slow)
	first := host.Begin("press_key", `{}`)
	ledger.AwaitCalls("press_key", 1)
	second := host.Begin("press_key", `{}`)
	ledger.AwaitCalls("press_key", 2)
	resume()
	first.Result().OK()
	second.Result().OK()

	ledger.OnCall("press_key", harness.Fail(-32603, "internal error"))
	host.Call("press_key", `{}`).Refused("outcome_uncertain")
	ledger.OnCall("press_key", harness.Text("pressed"))
	host.Call("press_key", `{}`).OK()
	ledger.WantCalls("press_key", 4)
}

func TestRepeatableCallStillJoinsItsWaitingTwin(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	Want(t, "the twin's id", host.Call("press_key", `{}`).Held(), host.Call("press_key", `{}`).Held())
	ledger.WantCalls("press_key", 0)
}

func TestMissedOutcomeIsReplayedOnlyForAWhile(t *testing.T) {
	testenv.Slow(t)
	w, ledger := Books{Approval: "{wait: 0s, expires: 5s}"}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id, "--send").OK()
	w.AwaitState(id, "succeeded")
	w.AwaitState(host.Call("send_payment", Entry).Held(), "expired") // one approval.expires later
	host.Call("post_entry", Entry).Held()
	ledger.WantCalls("post_entry", 1)
}

func TestUncertainCallIsNotRepeatedUnaskedWithARotatedToken(t *testing.T) {
	w, ledger := Books{Server: `env: {TOKEN: "${env:TOKEN}"}`, Rules: []string{AllowEverything}}.Open(t)
	w.Env = append(w.Env, "TOKEN=old")
	ledger.OnCall("post_entry", harness.Fail(-32603, "lost"))
	Bookkeeper(w).Call("post_entry", Entry).Refused("outcome_uncertain")
	ledger.OnCall("post_entry", ledger.PostEntry)

	w.Env = append(w.Env, "TOKEN=new")
	rotated := Bookkeeper(w)
	w.CLI("show", rotated.Call("post_entry", Entry).Held()).OK().Says("uncertain call")
	ledger.WantCalls("post_entry", 1)
	rotated.Call("post_entry", Amount(7)).OK()
}

func TestMissedOutcomeIsNotRepeatedUnaskedWithARotatedToken(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	ledger := w.Ledger("ledger")
	w.TrustConfig(Books{Server: `env: {TOKEN: "${env:TOKEN}"}`, Rules: []string{AllowEverything,
		`{name: first, ask: ledger.post_entry, when: "args.amount == 7"}`}}.Policy())
	w.Env = append(w.Env, "TOKEN=old")
	old := Bookkeeper(w)
	old.Call("post_entry", Entry).OK()
	missed := old.Call("post_entry", Amount(7)).Held()
	w.As("dana", "approve", missed, "--send").OK()
	w.AwaitState(missed, "succeeded")

	w.EditPolicy("== 7", "== 8")
	w.Env = append(w.Env, "TOKEN=new")
	rotated := Bookkeeper(w)
	rotated.Call("post_entry", Entry).OK() // that outcome was received
	id := rotated.Call("post_entry", Amount(7)).Held()
	w.CLI("show", id).OK().Says(missed, "under other settings")
	ledger.WantCalls("post_entry", 3)

	// The old instance's own twin still gets its outcome, and never joins the new one's request.
	old.Call("post_entry", Amount(7)).OK()
	ledger.WantCalls("post_entry", 3)
	w.As("dana", "approve", id).OK()
	rotated.Wait(id).OK()
	ledger.WantCalls("post_entry", 4)
}
