package people

import (
	"fmt"
	"io"
	"net/http"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// These tests are about a call that a grant has answered while it waited, and that has not been sent yet.

func TestAGrantDoesNotSendWhatAPersonHasTakenBack(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	unwanted := host.Call("post_entry", Amount(1)).Held()
	GrantEntries(w, host)
	w.As("lena", "reject", unwanted, "--reason", "not this one").OK()

	repeat := host.Call("post_entry", Amount(1)).Held()
	w.CLI("show", repeat).OK().Says("Call " + unwanted + " had the same arguments, and was taken back.")
	host.Call("post_entry", Amount(2)).OK()
	wantAmounts(t, ledger, "2")
}

func TestACallIsNotSaidToRestOnAGrantThatHasEnded(t *testing.T) {
	const credit, ended = "allowed by a grant", "The grant that answered it has ended"
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	waiting, byHand := host.Call("post_entry", Amount(1)).Held(), host.Call("post_entry", Amount(2)).Held()
	id := GrantEntries(w, host)
	w.CLI("show", waiting).OK().Says(credit, "It goes back to waiting if no grant covers it then.")

	w.CLI("grant", "revoke", id).OK()
	harness.Lacks(t, w.CLI("show", waiting).OK().Says("Nothing has been sent. "+ended).Stdout, "when the agent comes back")
	host.Wait(waiting).Held()
	harness.Lacks(t, w.CLI("show", waiting).OK().Stdout, credit, ended)

	w.As("lena", "approve", byHand, "--send").OK().Says("Approved by lena, to be sent", "It was sent, and succeeded.")
	harness.Lacks(t, w.CLI("show", byHand).OK().Says("approved by lena").Stdout, credit)
	wantAmounts(t, ledger, "2")
}

func TestASecondSignerOfAnAnsweredCallIsToldOfTheFirstOnesSend(t *testing.T) {
	w, ledger := Books{Approval: "{wait: 0s, quorum: 2, approvers: [dana, lena]}"}.Open(t)
	host := Bookkeeper(w)
	id := host.Call("post_entry", Amount(1)).Held()
	w.As("lena", "grant", "sign", GrantEntries(w, host)).OK().Says("is live, and has answered 1 waiting call.")

	reading := w.Terminal("approve", id, "--key", w.Key("dana"))
	awaitQuestion(t, reading, "Approve this call?")
	w.As("lena", "approve", id, "--send").OK().
		Says("A grant sends nothing without the agent. It needs the approval of 2 of")
	reading.Answer("Approve this call", "y").Finish().Exits(1).Says("has just asked for this call to be sent")
	ledger.WantCalls("post_entry", 0)

	w.As("dana", "approve", id).OK().Says("Warning: As lena asked", "It was sent, and succeeded.")
	ledger.WantCalls("post_entry", 1)
}

func TestSlackFollowsACallThatAGrantHasAnswered(t *testing.T) {
	s := openWorkspace(t, "{wait: 0s}")
	host := s.connect()
	from, _ := s.hold(host, "pay", Entry)
	id, _ := s.hold(host, "pay", Amount(1))
	s.As("dana", "grant", from).OK()
	s.awaitRewrite("Allowed by a grant from dana", "Nothing has been sent yet")
	host.Wait(id).OK()
	s.awaitRewrite("Succeeded", "It was sent, and succeeded.")
}

func TestApproveWithAGrantExitsWith1IfTheCallEndsUnsent(t *testing.T) {
	w, ledger := Books{Approval: "{wait: 1m}"}.Open(t)
	open := BeginWatched(Bookkeeper(w), "post_draft", draftOne)
	id := w.AwaitPending()
	ledger.SetDraft("d1", changedDraft)
	w.As("dana", "approve", id, "--grant").Exits(1).Says("is live", "Nothing was sent:", "What changed after it was held")
	open.Result().Refused("stale_preview")
}

// amending gives the ledger a tool that edits the text of its draft.
func amending(b Books) Books {
	const preview = `{tool: get_draft, args: {id: '"d1"'}, before: preview.text, edits: args.edits}`
	prepare := b.Prepare
	b.Tool, b.Prepare = "amend: {class: act, preview: "+preview+"}", func(w *harness.World, ledger *harness.Ledger) {
		WithTool("amend", "")(w, ledger)
		setText(ledger, 5, "end")
		if prepare != nil {
			prepare(w, ledger)
		}
	}
	return b
}

func setText(ledger *harness.Ledger, total int, lastLine string) {
	ledger.SetDraft("d1", fmt.Sprintf(`{"total":%d,"text":"top\n1\n2\n3\n4\n%s\n"}`, total, lastLine))
}

func amendment(to string) string { return `{"edits":[{"oldText":"top","newText":"` + to + `"}]}` }

func TestAnAnsweredEditIsNotSentOnceItsPreviewLeavesTheGrantsBounds(t *testing.T) {
	w, ledger := amending(Books{}).Open(t)
	host := Bookkeeper(w)
	from := host.Call("amend", amendment("a")).Held()
	within, beyond := host.Call("amend", amendment("b")).Held(), host.Call("amend", amendment("c")).Held()
	w.As("dana", "grant", from, "--max", "preview.total=10").OK().Says("answered 2 waiting calls")

	setText(ledger, 10, "END")
	host.Wait(within).OK()
	setText(ledger, 9000, "END")
	host.Wait(beyond).Held()
	ledger.WantCalls("amend", 1)
}

func TestAnEditIsStaleIfTheExternalCheckSawAnotherText(t *testing.T) {
	b := Books{Top: `guardrails: {check: {url: "${env:CHECK}"}}`, Prepare: func(w *harness.World, _ *harness.Ledger) {
		check := w.Receiver()
		check.Answer(func(out http.ResponseWriter, _ *http.Request, _ harness.Post) {
			io.WriteString(out, `{"verdict":"allow"}`)
		})
		w.Env = append(w.Env, "CHECK="+check.URL)
	}}
	w, ledger := amending(b).Open(t)
	host := Bookkeeper(w)
	id := host.Call("amend", amendment("a")).Held()
	w.As("dana", "approve", id).OK()
	setText(ledger, 5, "END")
	host.Wait(id).Refused("stale_preview")
	ledger.WantCalls("amend", 0)
}
