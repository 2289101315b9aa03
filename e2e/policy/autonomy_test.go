package policy

import (
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestAutonomyBoundsWhatRulesAllow(t *testing.T) {
	w, ledger := Books{Top: "autonomy: read_only", Rules: []string{AllowEverything}, Prepare: WithTool("unclassed", "")}.Open(t)
	w.EditPolicy("agents:", "agents:\n  drafter: {autonomy: stage_only}\n  free: {autonomy: bounded}")

	unlisted, drafter := w.Run("ledger", "--agent", "stranger"), w.Run("ledger", "--agent", "drafter")
	unlisted.Call("get_balance", `{}`).OK()
	unlisted.Call("draft_entry", `{}`).Refused("autonomy_exceeded")
	drafter.Call("draft_entry", `{}`).OK()
	drafter.Call("post_entry", Entry).Refused("autonomy_exceeded")
	drafter.Call("unclassed", `{}`).Refused("autonomy_exceeded")
	listed := drafter.Tools()
	Want(t, "whether a stage is listed", listed["draft_entry"] != "", true)
	Want(t, "the listed act", listed["post_entry"], "")

	w.Run("ledger", "--agent", "free").Call("post_entry", Entry).OK()
	ledger.WantCalls("post_entry", 1)
}

func TestSupervisedAgentAsksForEveryActAndTakesNoGrant(t *testing.T) {
	w, _ := Books{Top: "autonomy: supervised", Rules: []string{AllowEverything}}.Open(t)
	host := Bookkeeper(w)
	host.Call("draft_entry", `{}`).OK()
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "grant", id).Exits(1).Says("supervised")
	w.As("dana", "approve", id).OK()
	host.Wait(id).OK()
}

func TestFreezeStopsAllowedGrantedAndApprovedActsUntilAnAdminSigns(t *testing.T) {
	w, ledger := Books{Signed: true, Rules: []string{`{name: keys, allow: ledger.press_key}`}}.Open(t)
	host := Bookkeeper(w)
	GrantEntries(w, host)
	approved := host.Call("send_payment", `{}`).Held()
	w.As("dana", "approve", approved).OK()

	w.CLI("freeze", "--reason", "odd payments").OK()
	harness.Lacks(t, host.Call("press_key", `{}`).Refused("frozen").Text, "odd payments", "unfreeze")
	refused := host.Call("post_entry", Amount(1)).Refused("frozen").Call.ID
	w.CLI("show", refused).OK().Says("Denied by", "a freeze")
	host.Wait(approved).Refused("frozen")
	w.WantState(approved, "approved")
	Want(t, "the number of calls sent", len(ledger.Requests("tools/call")), 0)
	host.Call("get_balance", `{}`).OK()
	host.Call("draft_entry", `{}`).OK()
	w.CLI("status").OK().Says("Frozen", "odd payments")

	w.CLI("unfreeze", "--yes").Exits(1)
	w.As("mallory", "unfreeze").Exits(1)
	host.Call("press_key", `{}`).Refused("frozen")
	w.As("dana", "unfreeze").OK().Says("1 approved call is still unsent", "writehold approve --send "+approved)
	host.Wait(approved).OK()
	host.Call("post_entry", Amount(1)).OK()
	Want(t, "the number of records of it", len(RecordsOf(w, "frozen"))+len(RecordsOf(w, "unfrozen")), 2)
	w.CLI("audit", "verify").OK()
}

func TestFreezeOfOneAgentSparesOthersAndOutlivesItsRow(t *testing.T) {
	w, ledger := Books{Rules: []string{AllowEverything}}.Open(t)
	host := Bookkeeper(w)
	w.CLI("freeze", "--server", "ledgr").Exits(1).Says("nothing was frozen", "ledger")
	w.CLI("freeze", "--agent", "bookkeeper", "--server", "ledger").OK()
	host.Call("press_key", `{}`).Refused("frozen")
	w.Run("ledger", "--agent", "other").Call("press_key", `{}`).OK()

	w.SQL(`DELETE FROM statements WHERE sealed IN (SELECT sealed FROM statements ORDER BY epoch DESC LIMIT 2)`)
	host.Call("press_key", `{}`).Refused("frozen")
	w.CLI("status").Exits(1).Says("was removed")
	ledger.WantCalls("press_key", 1)
}

func TestFreezeStopsAMethodThatIsWaitingForItsServer(t *testing.T) {
	w, ledger := Books{Server: `methods: ["ledger/close"]`}.Open(t)
	ledger.OnMethod("ledger/close", harness.Reply(`{}`))
	host := Bookkeeper(w)
	host.Call("get_balance", `{}`).OK()
	greetings := len(ledger.Requests("initialize"))
	greet, resume := harness.Paused(harness.Reply(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"ledger","version":"1"}}`))
	ledger.OnMethod("initialize", greet)
	ledger.Restart()
	harness.Eventually(t, "the server is gone", func() bool { return ledger.Connections() == 0 })

	// Reads start it again, since a write could still meet the dying program and end as uncertain.
	harness.Eventually(t, "the server is starting", func() bool {
		host.Begin("get_balance", `{}`)
		return len(ledger.Requests("initialize")) > greetings
	})
	request := host.BeginRequest("ledger/close", `{}`)
	w.CLI("freeze").OK()
	resume()
	harness.Contains(t, request.Response().Raw, "frozen")
	Want(t, "the number sent", len(ledger.Requests("ledger/close")), 0)
}

func TestReplayTakesNoKeyForACallThatAFreezeRefused(t *testing.T) {
	w, _ := payingOnce("", AllowEverything).Open(t)
	host := Bookkeeper(w)
	host.Call("get_balance", `{}`).OK()
	w.CLI("freeze").OK()
	pay(host, "a").Refused("frozen")
	w.As("dana", "unfreeze").OK()
	harness.Lacks(t, w.CLI("policy", "explain", pay(host, "b").OK().Call.ID).OK().Stdout, "duplicate")
}
