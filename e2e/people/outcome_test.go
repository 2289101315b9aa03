package people

import (
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

const (
	draftOne     = `{"draft_id":"d1"}`
	changedDraft = `{"total":9000,"payee":"Northwind"}`
	outdated     = "What it would change has changed since it was held"
	noGateway    = "No running gateway has this server"
	forever      = "--wait=1h" // a command that waited for nothing would outlast the test
)

func TestApproveFollowsTheCallToItsEnd(t *testing.T) {
	w, ledger := Books{Approval: "{wait: 1m}"}.Open(t)
	host := Bookkeeper(w)
	begin := func(tool, arguments string) (harness.Open, string) {
		return BeginWatched(host, tool, arguments), w.AwaitPending()
	}

	open, id := begin("post_entry", Entry)
	w.As("dana", "approve", id).OK().Says("Approved by dana.\nIt was sent, and succeeded.")
	ledger.WantCalls("post_entry", 1)
	open.Result().OK()

	t.Log("A preview that has changed ends the call, and the approver is shown how it changed.")
	open, id = begin("post_draft", draftOne)
	ledger.SetDraft("d1", changedDraft)
	const unsent = "Nothing was sent: what it would change is no longer what the approvers were shown."
	told := w.As("dana", "approve", id).Exits(1).Says(unsent).Stdout
	_, drift, _ := strings.Cut(told, "What changed after it was held")
	harness.Contains(t, drift, "total", "900", "9000")
	w.CLI("show", id).OK().Says(unsent, "approved by dana", "What changed after it was held")
	open.Result().Refused("stale_preview")
	ledger.WantCalls("post_draft", 0)

	t.Log("A failure comes with the server's words, which stay off the record and cannot act on the terminal.")
	ledger.OnCall("send_payment", harness.ToolError("the account is\nclosed\x1b[2J"))
	open, id = begin("send_payment", "{}")
	failed := w.As("dana", "approve", id).OK().
		Says("It was sent, and failed.", "The server said: the account is closed")
	harness.Lacks(t, failed.Text(), "\x1b")
	harness.Lacks(t, w.CLI("audit", "export").OK().Stdout, "account is", `"total":9000`)
	open.Result()

	t.Log("A slow server is waited for only so long.")
	slow, resume := harness.Paused(harness.Text("pressed"))
	ledger.OnCall("press_key", slow)
	open, id = begin("press_key", "{}")
	told = w.As("dana", "approve", id, "--wait", "100ms").OK().Says("To see how it ends").Stdout
	harness.Lacks(t, told, "succeeded")
	resume()
	open.Result().OK()
}

func TestApproveSaysWhyNothingIsSentAndDoesNotWaitForIt(t *testing.T) {
	w, ledger := Books{Signed: true}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id, forever).OK().Says("Nothing has been sent yet", "when the agent comes back", "--send")

	w.CLI("freeze").OK()
	w.CLI("pending").OK().Says("Every agent's writes are frozen.")
	w.As("dana", "approve", id, "--send", forever).OK().
		Says("Warning: This agent's writes to this server are frozen", "Nothing has been sent. This agent's writes")
	host.Kill()
	w.As("dana", "unfreeze").OK()
	w.As("dana", "approve", id, "--send", forever).OK().Says("Warning: "+noGateway, "Nothing has been sent. "+noGateway)
	ledger.WantCalls("post_entry", 0)

	Bookkeeper(w).Tools()
	w.AwaitState(id, "succeeded")
	w.CLI("show", id).OK().Says("approved by dana; asked by dana to be sent without the agent")
	ledger.WantCalls("post_entry", 1)
}

func TestAGatewayForAnotherServerAndADeadAgentSendNothing(t *testing.T) {
	other := func(w *harness.World, _ *harness.Ledger) { StandIn(w, "notes", "read_note") }
	const notes = "\n  notes:\n    {{launch \"notes\"}}"
	w, ledger := Books{Approval: "{wait: 1m}", Prepare: other, Tool: notes}.Open(t)
	host := Bookkeeper(w)
	BeginWatched(host, "post_entry", Entry)
	id := w.AwaitPending()
	host.Kill()
	w.CLI("show", id).OK().Says("is not waiting now")

	w.Run("notes").Tools()
	w.As("dana", "approve", id, forever).OK().Says("Nothing has been sent. " + noGateway)
	w.As("dana", "approve", id, "--send", forever).OK().Says("Nothing has been sent. " + noGateway)
	ledger.WantCalls("post_entry", 0)
}

func TestApproveWarnsOfAChangedPreviewBeforeItAsks(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_draft", draftOne).Held()
	ask := func() *harness.Terminal { return w.Terminal("approve", id, "--key", w.Key("dana")) }

	ledger.SetDraft("d1", changedDraft)
	ask().Answer("Warning: "+outdated+`.*\s+Approve this call`, "n").Finish().Exits(1)
	w.WantState(id, "pending")

	ledger.SetDraft("d1", `{"total":900,"payee":"Northwind"}`)
	harness.Lacks(t, ask().Answer("Approve this call", "y").Finish().OK().Stdout, outdated)
	host.Wait(id).OK()
	ledger.WantCalls("post_draft", 1)
}

func TestARemoteApproverIsWarnedAndFollowsTheCall(t *testing.T) {
	w, ledger := Books{Signed: true}.Open(t)
	token := AddAgent(w, "payer", "omar")
	gateway := w.Serve()
	host := gateway.Connect("/mcp/ledger", token)
	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id, "--send", "--gateway", gateway.URL).OK().
		Says("Approved by dana, to be sent without the agent.", "It was sent, and succeeded.")
	ledger.WantCalls("post_entry", 1)

	id = host.Call("post_draft", draftOne).Held()
	ledger.SetDraft("d1", changedDraft)
	w.Terminal("approve", id, "--send", "--gateway", gateway.URL, "--key", w.Key("dana")).
		Answer("Warning: "+outdated, "y").Finish().Exits(1).Says("Nothing was sent:", "What changed after it was held")
	ledger.WantCalls("post_draft", 0)
}

func TestEachDeedHasItsOwnWords(t *testing.T) {
	w, ledger := Books{Approval: "{wait: 0s, quorum: 2, approvers: [dana, lena]}"}.Open(t)
	host := Bookkeeper(w)
	wantDeeds := func(id, deeds string) {
		t.Helper()
		w.CLI("show", id).OK().Says(" " + deeds + "\n")
		trace := w.CLI("trace", id).OK().Stdout
		harness.Contains(t, trace, deeds[strings.LastIndex(deeds, ";")+1:])
		harness.Lacks(t, trace, "signed by")
	}
	approved := func(tool, arguments string) string {
		id := host.Call(tool, arguments).Held()
		w.As("dana", "approve", id).OK().
			Says("Nothing has been sent. It needs the approval of 2 of dana, lena; dana approved.")
		w.As("lena", "approve", id).OK()
		return id
	}

	id := host.Call("post_entry", `{"amount":1}`).Held()
	w.As("dana", "reject", id, "--reason", "no").OK().Says("Rejected by dana.\nNothing was sent.")
	wantDeeds(id, "rejected by dana")

	id = host.Call("post_entry", `{"amount":2}`).Held()
	w.As("omar", "reject", id, "--reason", "my mistake").OK().Says("Withdrawn by omar.")
	wantDeeds(id, "withdrawn by omar")
	harness.Lacks(t, w.CLI("trace", id).Stdout, "rejected")

	id = approved("post_entry", `{"amount":3}`)
	w.As("lena", "reject", id, "--reason", "too late").OK().Says("Withdrawn by lena.")
	wantDeeds(id, "approved by dana and lena; withdrawn by lena")

	t.Log("A payment that is resolved keeps its approvers.")
	ledger.OnCall("send_payment", harness.Drop)
	id = approved("send_payment", "{}")
	host.Wait(id).Refused("outcome_uncertain")
	w.As("dana", "resolve", id, "--happened").OK().Says("Resolved as having happened by dana.")
	wantDeeds(id, "approved by dana and lena; resolved as having happened by dana")

	id = host.Call("press_key", "{}").Held()
	w.As("dana", "approve", id, "--grant").OK()
	w.As("lena", "approve", id, "--grant").OK()
	host.Wait(id).OK()
	wantDeeds(host.Call("press_key", "{}").OK().Call.ID, "allowed by a grant from dana and lena")
}

func TestASecondSignerIsToldOfTheFirstOnesSend(t *testing.T) {
	const warning = "As lena asked, it is sent as soon as it has its approvals"
	s := openWorkspace(t, "{wait: 0s, quorum: 2}")
	id, before := s.hold(s.connect(), "pay", Entry)

	t.Log("Lena asks while dana is reading, in a terminal and in Slack.")
	reading := s.Terminal("approve", id, "--key", s.Key("dana"))
	awaitQuestion(t, reading, "this call?")
	s.As("lena", "approve", id, "--send").OK()
	reading.Answer("Approve this call", "y").Finish().Exits(1).Says("has just asked for this call to be sent")
	s.told("T01", "U1", "approve", button(before, "approve"), "has just asked for this call to be sent")
	s.Terminal("approve", id, "--key", s.Key("dana")).Answer("Warning: "+warning, "n").Finish().Exits(1)
	s.ledger.WantCalls("pay", 0)

	after := s.slack.Await("/chat.update", 1).Form("blocks")
	harness.Contains(t, after, "Approved by lena, to be sent without the agent.", warning)
	s.slack.Press("T01", "U1", "approve", button(after, "approve"))
	s.awaitRewrite("Succeeded", "approved by dana", "It was sent, and succeeded.")
	s.ledger.WantCalls("pay", 1)
}

func TestSlackSaysThatAFrozenApprovalSentNothing(t *testing.T) {
	s := openWorkspace(t, "{wait: 0s}")
	_, blocks := s.hold(s.connect(), "pay", Entry)
	s.CLI("freeze").OK()
	s.slack.Press("T01", "U1", "approve", button(blocks, "approve"))
	s.awaitRewrite("Approved by dana.", "Nothing has been sent.", "frozen")
	s.ledger.WantCalls("pay", 0)
}

func TestADryRunDoesNotReadAsAChange(t *testing.T) {
	const retotal = `retotal*: {class: act, preview: {tool: get_draft, args: {id: '"d1"'}}}`
	w, _ := Books{Tool: retotal, Prepare: func(_ *harness.World, ledger *harness.Ledger) {
		const schema = `{"type":"object","properties":{"total":{"type":"number"},"dryRun":{"type":"boolean"}}}`
		ledger.AddTool(`{"name":"retotal","inputSchema":`+schema+`}`, harness.Text("done"))
		ledger.AddPlainTool("retotal_now", harness.Text("done"))
	}}.Open(t)
	host := Bookkeeper(w)
	approve := func(tool, arguments string) string {
		return w.As("dana", "approve", host.Call(tool, arguments).Held(), "--send").OK().Stdout
	}

	told := approve("retotal", `{"total":5,"dryRun":true}`)
	harness.Contains(t, told, "It asks for a dry run", "Dry run. A real run: Changes total")
	harness.Contains(t, told, "should have changed nothing")
	harness.Lacks(t, told, "The change:")

	t.Log("A flag that the tool does not have makes no call look harmless.")
	told = approve("retotal", `{"total":5,"dryRun":false}`) + approve("retotal_now", `{"total":5,"dryRun":true}`)
	Want(t, "changes", strings.Count(told, "It was sent, and succeeded. The change: Changes total."), 2)
	harness.Lacks(t, strings.ToLower(told), "dry run")
}

func TestTerminalInboxWarnsAndTellsWhatBecameOfACall(t *testing.T) {
	w, ledger := Books{Signed: true}.Open(t)
	host := Bookkeeper(w)
	host.Call("post_draft", draftOne).Held()
	ledger.SetDraft("d1", changedDraft)
	s := inboxScreen(t, w, "--key", w.Key("dana"))
	s.shows(outdated)
	s.begin("s", "send it even if").then("y", "Nothing was sent: what it would change")
	ledger.WantCalls("post_draft", 0)

	w.CLI("freeze").OK()
	s.shows("Every agent's writes are frozen.")
}
