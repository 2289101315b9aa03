package record

import (
	"maps"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestReportGivesEightHeldCallsEightOutcomes(t *testing.T) {
	w, ledger := Books{Signed: true}.Open(t)
	ledger.OnCall("send_payment", harness.ToolError("no funds"))
	host := Bookkeeper(w)
	host.Call("get_balance", `{}`).OK()
	hold := func(tool, arguments string, answers ...[]string) string {
		id := host.Call(tool, arguments).Held()
		for _, answer := range answers {
			w.As(answer[0], append([]string{answer[1], id}, answer[2:]...)...).OK()
		}
		return id
	}
	approve, reject := []string{"dana", "approve"}, []string{"lena", "reject", "--reason", "no"}
	host.Wait(hold("post_entry", Amount(1), approve)).OK()
	w.AwaitState(hold("post_entry", Amount(2), approve, []string{"dana", "approve", "--send"}), "succeeded")
	Want(t, "isError", host.Wait(hold("send_payment", Amount(3), approve)).IsError, true)
	hold("post_entry", Amount(4), approve, reject)
	hold("post_entry", Amount(5), []string{"omar", "reject", "--reason", "mine"})
	stale := hold("post_draft", Draft, approve)
	ledger.SetDraft("d1", `{"total":901,"payee":"Northwind"}`)
	host.Wait(stale).Refused("stale_preview")
	hold("post_entry", Amount(7))
	hold("post_entry", Amount(8), reject)
	host.Close()
	ledger.WantCalls("post_entry", 2)
	ledger.WantCalls("send_payment", 1)

	var report struct{ Totals, Held map[string]int }
	w.CLI("audit", "report", "--json").JSON(&report)
	maps.DeleteFunc(report.Held, func(_ string, n int) bool { return n == 0 })
	want := map[string]int{
		"calls": 8, "asked": 8,
		"approved": 3, "withdrawn": 2, "lapsed": 1, "waiting": 1, "rejected": 1,
		"sent": 3, "succeeded": 2, "failed": 1, "unsent": 4, "open": 1,
	}
	if !maps.Equal(report.Held, want) {
		t.Errorf("the held calls are %v, want %v", report.Held, want)
	}
	Want(t, "the calls, with the agent's one read and no preview", report.Totals["calls"], 9)
	w.CLI("audit", "report").OK().Says(
		"3 sent, of which 2 succeeded and 1 failed; 0 uncertain, 4 not sent, 1 still open",
		"| dana | ledger.post_entry | 3 |  |  | 1 |  |", // three approvals, and one request to send
		"| lena | ledger.post_entry |  | 1 | 1 |  |  |", // a rejection, and a withdrawal
		"| omar | ledger.post_entry |  |  | 1 |  |  |",
		"| ledger.get_draft | read |  |  |  |  |  |  | ",
	)
}
