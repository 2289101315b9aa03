package people

import (
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// awaitQuestion returns once a command has shown what it asks about.
func awaitQuestion(t *testing.T, term *harness.Terminal, question string) {
	t.Helper()
	harness.Eventually(t, "the question", func() bool { return strings.Contains(term.Stderr(), question) })
}

func TestAFreezeOfOneAgentHoldsUpNoCallOfAnother(t *testing.T) {
	w, ledger := Books{Signed: true}.Open(t)
	frozen := Bookkeeper(w).Call("post_entry", Amount(1)).Held()
	free := w.Run("ledger", "--agent", "clerk").Call("post_entry", Amount(2)).Held()
	w.CLI("freeze", "--agent", "bookkeeper").OK()
	approveAll(w, []string{frozen, free}, "--send").OK().Says("1 is approved but cannot be sent now, 1 succeeded.")
	wantAmounts(t, ledger, "2")
}

func TestACallWhoseTokenEndsWhileItWaitsInLineIsNotSent(t *testing.T) {
	w, ledger := Books{Signed: true}.Open(t)
	token := AddAgent(w, "payer", "omar")
	host := w.Serve().Connect("/mcp/ledger", token)
	slow, resume := harness.Paused(harness.Text("posted"))
	ledger.OnCall("post_entry", slow)
	var ids []string
	for i := range 3 { // the last makes the one before it mark its place
		ids = append(ids, host.Call("post_entry", Amount(i+1)).Held())
	}
	approveAll(w, ids).OK()
	host.Begin("post_entry", Amount(1))
	ledger.AwaitCalls("post_entry", 1)
	second := host.Begin("post_entry", Amount(2))
	db := w.DB()
	harness.Eventually(t, "its place in the line", func() bool {
		var owner string
		return db.QueryRow(`SELECT owner FROM calls WHERE id = '`+ids[1]+`'`).Scan(&owner) == nil && owner != ""
	})

	w.EditPolicy("payer:", "retired:")
	w.As("dana", "apply").OK()
	resume()
	harness.Contains(t, second.Result().Refused("upstream_unavailable").Text, "token ended")
	wantAmounts(t, ledger, "1")
}
