package calls

import (
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

// awaitExpiry returns once approval.expires has passed.
func awaitExpiry(w *harness.World, host *harness.Host) {
	w.AwaitState(host.Call("send_payment", Entry).Held(), "expired")
}

func TestSigningAgainPastTheDeadlineLeavesTheApprovalStanding(t *testing.T) {
	testenv.Slow(t)
	w, ledger := Books{Approval: "{wait: 0s, expires: 5s}"}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id).OK()
	awaitExpiry(w, host)

	w.As("dana", "approve", id, "--send").Exits(1).Says("approval stands")
	host.Wait(id).OK()
	ledger.WantCalls("post_entry", 1)
}

func TestLateTwinThatNeverLearnedWhatHappenedAsks(t *testing.T) {
	testenv.Slow(t)
	w, ledger := Books{Approval: "{wait: 0s, expires: 2s}", Rules: []string{`{name: post, allow: ledger.post_entry}`}, OverHTTP: true}.Open(t)
	host := Bookkeeper(w)
	w.As("dana", "resolve", loseReply(host, ledger), "--happened").OK()
	awaitExpiry(w, host)

	host.Call("post_entry", Entry).Held()
	ledger.WantCalls("post_entry", 1)
}

func TestCallHeldAsAReadIsNotSentAsAWrite(t *testing.T) {
	w, ledger := Books{Tool: "wipe: read", Prepare: WithTool("wipe", ""), Rules: []string{`{name: careful, ask: ledger.wipe}`}, Signed: true}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("wipe", `{}`).Held()
	w.As("dana", "approve", id).OK()
	w.EditPolicy("wipe: read", "wipe: act")
	w.As("dana", "apply").OK()

	host.Wait(id).Refused("policy_changed")
	ledger.WantCalls("wipe", 0)
}

func TestUnattendedSendOutlastsAnotherOnItsServer(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	first, second := host.Call("post_entry", Entry).Held(), host.Call("send_payment", Entry).Held()
	host.Close()
	harness.Eventually(t, "the host's server to stop", func() bool { return ledger.Connections() == 0 })
	w.Serve("--anonymous")
	post, finishPost := harness.Paused(ledger.PostEntry)
	pay, finishPayment := harness.Paused(harness.Text("paid"))
	ledger.OnCall("post_entry", post)
	ledger.OnCall("send_payment", pay)

	w.As("dana", "approve", first, "--send", "--wait=0").OK()
	ledger.AwaitCalls("post_entry", 1)
	w.As("dana", "approve", second, "--send", "--wait=0").OK()
	ledger.AwaitCalls("send_payment", 1)
	finishPost()
	w.AwaitState(first, "succeeded")
	w.WantState(second, "sending")
	finishPayment()
	w.AwaitState(second, "succeeded")
	harness.Eventually(t, "the server to stop", func() bool { return ledger.Connections() == 0 })
}
