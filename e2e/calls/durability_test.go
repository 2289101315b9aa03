package calls

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

func TestRequestSurvivesKillAndRunsOnce(t *testing.T) {
	w, ledger := Books{Approval: "{wait: 1m}", Signed: true}.Open(t)
	host := Bookkeeper(w)
	host.Begin("post_entry", Entry)
	id := w.AwaitPending()
	expiry := func() string { return harness.Get(w.CLI("show", id, "--json").OK().Stdout, "expires_at") }
	first := expiry()
	if first == "" {
		t.Fatal("show does not say when the request expires")
	}
	host.Kill()

	twin := BeginWatched(Bookkeeper(w), "post_entry", Entry)
	Want(t, "the expiry after a restart", expiry(), first)
	ledger.WantCalls("post_entry", 0)
	w.As("dana", "approve", id).OK()
	Want(t, "the id", twin.Result().OK().Call.ID, id)
	ledger.WantCalls("post_entry", 1)
	w.CLI("audit", "verify").OK()
}

func TestRequestCanBeApprovedWhileNoGatewayRuns(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	host.Kill()
	w.As("dana", "approve", id).OK()
	ledger.WantCalls("post_entry", 0)
	Bookkeeper(w).Wait(id).OK()
	Want(t, "the arguments", ledger.WantCalls("post_entry", 1)[0].Arguments(), Entry)
}

func TestWriteIsRecordedBeforeItIsSentAndUncertainIfItsOwnerDies(t *testing.T) {
	w, ledger := Books{Rules: []string{AllowEverything}}.Open(t)
	ledger.OnCall("post_entry", harness.Hang)
	host := Bookkeeper(w)
	host.Begin("post_entry", Entry)
	id := CorrelationID(ledger.AwaitCalls("post_entry", 1)[0])
	w.WantEvents(id, "sending")
	w.As("dana", "resolve", id, "--not-happened").Exits(1) // its owner lives
	host.Kill()

	Bookkeeper(w).Call("post_entry", Entry).Refused("outcome_uncertain")
	w.WantState(id, "uncertain")
	ledger.WantCalls("post_entry", 1)
	w.CLI("audit", "verify").OK()
}

const (
	breakStore = `CREATE TRIGGER broken BEFORE INSERT ON records BEGIN SELECT RAISE(ABORT, 'disk full'); END`
	mendStore  = `DROP TRIGGER broken`
)

func TestNothingIsSentWhileTheStoreCannotBeWritten(t *testing.T) {
	w, ledger := Books{Rules: []string{`{name: pay, allow: ledger.send_payment}`}}.Open(t)
	w.NeedsSQLite()
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id).OK()

	w.SQL(breakStore)
	host.Wait(id).Refused("store_unavailable")
	for _, tool := range []string{"send_payment", "draft_entry", "press_key"} {
		host.Call(tool, `{}`).Refused("store_unavailable")
	}
	Want(t, "the number of calls sent", len(ledger.Requests("tools/call")), 0)

	w.SQL(mendStore)
	host.Wait(id).OK()
	host.Call("send_payment", `{}`).OK()
	ledger.WantCalls("post_entry", 1)
	ledger.WantCalls("send_payment", 1)
	w.CLI("audit", "verify").OK()
}

func TestClaimThatFailsHalfwaySendsNothing(t *testing.T) {
	w, ledger := Books{}.Open(t)
	w.NeedsSQLite()
	host := Bookkeeper(w)
	host.Tools()
	w.SQL(strings.Replace(breakStore, "ON records", "ON details", 1)) // they are written after the claim
	host.Call("draft_entry", `{}`).Refused("store_unavailable")
	ledger.WantCalls("draft_entry", 0)
}

func TestWriteWhoseOutcomeCannotBeStoredIsNotSentAgain(t *testing.T) {
	w, ledger := Books{}.Open(t)
	w.NeedsSQLite()
	slow, resume := harness.Paused(ledger.PostEntry)
	ledger.OnCall("post_entry", slow)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id).OK()
	write := host.Begin("post_entry", Entry)
	ledger.AwaitCalls("post_entry", 1)

	w.SQL(breakStore)
	resume()
	if write.Result().Call.Sent == any(false) {
		t.Errorf("the model is told that nothing was sent: %s", write.Result().Raw)
	}
	host.Kill()
	w.SQL(mendStore)
	Bookkeeper(w).Call("post_entry", Entry).Refused("outcome_uncertain")
	ledger.WantCalls("post_entry", 1)
}

func TestHundredWaitingCallsDoNotHoldUpARead(t *testing.T) {
	w, ledger := Books{Approval: "{wait: 1m}"}.Open(t)
	host := Bookkeeper(w)
	for amount := range 100 {
		host.Begin("post_entry", fmt.Sprintf(`{"amount":%d}`, amount))
	}
	harness.Eventually(t, "100 requests", func() bool { return len(w.Pending()) == 100 })
	host.Call("get_balance", `{}`).OK()
	harness.Lacks(t, host.Transcript(), "approval_pending") // the read overtook them all
	ledger.WantCalls("post_entry", 0)
}

func TestAbandonedRequestsExpireOnTheRecord(t *testing.T) {
	testenv.Slow(t)
	w, ledger := Books{Approval: "{wait: 0s, expires: 1s}"}.Open(t)
	host := Bookkeeper(w)
	for amount := range 100 {
		host.Call("post_entry", fmt.Sprintf(`{"amount":%d}`, amount)).Refused("approval_pending", "expired")
	}
	harness.Eventually(t, "100 records of expiry", func() bool {
		return len(RecordsOf(w, "expired")) == 100
	})
	Want(t, "the number of requests", len(w.Pending()), 0)
	ledger.WantCalls("post_entry", 0)
}
