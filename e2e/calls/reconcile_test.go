package calls

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

const reconciling = `
	approval: {wait: 0s}
	servers:
	  ledger:
	    {{launch "ledger"}}
	    tools:
	      get_*: read
	      post_draft:
	        class: act
	        reconcile: {tool: get_draft, args: {id: args.draft_id}, when: 'result.status == "posted"'}
	      send_payment:
	        class: act
	        call_id: reference
	        once_per: args.invoice
	        reconcile: {tool: get_draft, args: {id: args.invoice}, when: result.paid_by == call_id}
	      post_entry: act
	      press_key: act
	rules:
	  - {name: all, allow: ledger.*}`

// settledBy waits for a call to have happened, and checks what the record says of that.
func settledBy(t *testing.T, w *harness.World, id, settler string) {
	t.Helper()
	var shown harness.Output
	harness.Eventually(t, "call "+id+" to be settled", func() bool {
		shown = w.CLI("show", id, "--json").OK()
		return strings.Contains(shown.Stdout, `"settled_by"`)
	})
	shown.Says(`"state": "happened"`, fmt.Sprintf(`"settled_by": %q`, settler))
}

func TestProbeSettlesOnlyWhatItCanProve(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := harness.New(t)
	ledger := w.Ledger("ledger")
	w.Signed(People + strings.Replace(reconciling, "post_entry: act", `post_entry: {class: act, reconcile: {tool: get_draft, args: {id: '"queue"'}, when: '!(call_id in result.waiting)'}}`, 1))
	host := w.Run("ledger")
	var writes atomic.Bool
	ledger.OnCall("post_draft", func(x *harness.Exchange) {
		if writes.Load() {
			ledger.SetDraft(harness.TextAt(x.Arguments(), "draft_id"), `{"status":"posted"}`)
		}
		x.Fail(-32603, "lost")
	})
	awaitFinding := func(id, finding string) harness.Output {
		var shown harness.Output
		harness.Eventually(t, finding, func() bool { shown = w.CLI("show", id).OK(); return strings.Contains(shown.Stdout, finding) })
		return shown.Says(id + "  uncertain")
	}

	// It was posted before the call, so seeing it posted proves nothing.
	ledger.SetDraft("old", `{"status":"posted","note":"for approvers only"}`)
	old := host.Call("post_draft", `{"draft_id":"old"}`).Refused("outcome_uncertain").Call.ID
	awaitFinding(old, "may have done so before").Says("for approvers only")
	w.As("dana", "resolve", old, "--not-happened").OK()
	w.CLI("show", old, "--json").OK().Says(`"settled_by": "person"`)

	// A condition that is true of any id says nothing of this call.
	ledger.SetDraft("queue", `{"waiting":[]}`)
	ledger.OnCall("post_entry", func(x *harness.Exchange) { x.Fail(-32603, "lost") })
	awaitFinding(host.Call("post_entry", `{"amount":1}`).Refused("outcome_uncertain").Call.ID, "a call that was never made")

	// The write lands after the first probe, and a later one finds it.
	ledger.SetDraft("slow", `{"status":"draft"}`)
	slow := host.Call("post_draft", `{"draft_id":"slow"}`).Refused("outcome_uncertain").Call.ID
	awaitFinding(slow, "does not show the write")
	ledger.SetDraft("slow", `{"status":"posted"}`)
	settledBy(t, w, slow, "probe")
	harness.Contains(t, host.Call("post_draft", `{"draft_id":"slow"}`).Text, "did take effect, as a later read showed")

	// A held call gets its baseline when it is released.
	w.EditPolicy("class: act", "class: act\n        always_ask: true")
	w.As("dana", "apply").OK()
	host = w.Run("ledger")
	writes.Store(true)
	ledger.SetDraft("held", `{"status":"draft"}`)
	held := host.Call("post_draft", `{"draft_id":"held"}`).Held()
	w.As("dana", "approve", held).OK()
	host.Wait(held)
	settledBy(t, w, held, "probe")

	ledger.WantCalls("post_draft", 3)
	record := w.CLI("audit", "export").OK().Stdout
	harness.Contains(t, record, `"probe_of":"`+slow+`"`)
	harness.Lacks(t, record+host.Transcript()+w.Logs(), "for approvers only")
}

func TestAnotherProcessProbesAfterACrash(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	ledger := w.Ledger("ledger")
	w.Signed(People + reconciling)
	ledger.OnCall("send_payment", harness.Hang)
	first := w.Run("ledger")
	first.Begin("send_payment", `{"invoice":"7"}`)
	reference := harness.Get(ledger.AwaitCalls("send_payment", 1)[0].Arguments(), "reference")
	ledger.WantCalls("get_draft", 0) // a condition on the call's id needs no baseline
	ledger.SetDraft("7", `{"paid_by":`+reference+`}`)
	first.Kill()

	host, _ := w.Run("ledger"), w.Run("ledger")
	settledBy(t, w, strings.Trim(reference, `"`), "probe")
	host.Call("send_payment", `{"invoice":"7","again":true}`).Refused("duplicate")
	ledger.WantCalls("send_payment", 1)
	ledger.WantCalls("get_draft", 1)
}

func TestLateAnswer(t *testing.T) {
	t.Parallel()
	for _, transport := range []string{"stdio", "http"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			ledger := w.Ledger("ledger")
			if transport == "http" {
				ledger.UseHTTP()
			}
			w.Signed(People + reconciling)
			host := w.Run("ledger")
			giveUpOn := func(tool string, n int, answer harness.Handler) (id string, resume func()) {
				resumed := make(chan struct{})
				ledger.OnCall(tool, func(x *harness.Exchange) {
					select { // this server ignores cancellations
					case <-resumed:
						answer(x)
					case <-t.Context().Done():
					}
				})
				open := host.Begin(tool, fmt.Sprintf(`{"amount":%d}`, n))
				id = CorrelationID(ledger.AwaitCalls(tool, n)[n-1])
				open.Cancel()
				w.AwaitState(id, "uncertain")
				return id, func() { close(resumed) }
			}

			id, resume := giveUpOn("post_entry", 1, harness.Text("entry 41"))
			resume()
			settledBy(t, w, id, "late_answer")
			harness.Contains(t, host.Call("post_entry", `{"amount":1}`).OK().Text, "entry 41")

			id, resume = giveUpOn("post_entry", 2, harness.ToolError("stopped halfway"))
			resume()
			harness.Eventually(t, "the late error", func() bool { return strings.Contains(w.CLI("show", id).OK().Stdout, "stopped halfway") })
			w.WantEvents(id, "sending", "uncertain", "answered_late")

			id, resume = giveUpOn("press_key", 1, harness.Text("pressed"))
			w.As("dana", "resolve", id, "--not-happened").OK()
			resume()
			harness.Eventually(t, "the warning", func() bool { return strings.Contains(host.Stderr(), "has now answered that it succeeded") })
			w.WantState(id, "not_happened")
			ledger.WantCalls("post_entry", 2)
		})
	}
}
