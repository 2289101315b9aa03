package record

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestARestoredStoreSpendsNothingTwice(t *testing.T) {
	w, ledger := Books{Signed: true, Rules: []string{"{name: pay, allow: ledger.send_payment}"}}.Open(t)
	host := Bookkeeper(w)
	approved := host.Call("post_draft", `{"draft_id":"d1"}`).Held()
	w.As("dana", "approve", approved).OK()
	GrantEntries(w, host)
	handler, resume := harness.Paused(harness.Text("paid"))
	ledger.OnCall("send_payment", handler)
	payment := host.Begin("send_payment", `{}`)
	ledger.AwaitCalls("send_payment", 1)

	file := filepath.Join(w.Dir, "backup")
	w.CLI("backup", file).OK().Says("verified", "key")
	w.CLI("backup", file).Exits(1).Says("never overwritten")
	resume()
	paid := payment.Result().OK().Call.ID
	host.Wait(approved).OK()
	host.Close()
	w.CLI("restore", file).Exits(1).Says("never overwritten")

	// It moves to PostgreSQL on the way.
	w.Flags = append(w.Flags, "--state-key", filepath.Join(w.State, "key"))
	w.State, w.Postgres = filepath.Join(w.Home, "restored"), nil
	w.OnPostgres()
	w.CLI("restore", file).OK().Says("frozen", "1 grant", "once_per")
	w.WantState(paid, "uncertain")
	host = Bookkeeper(w)
	harness.Contains(t, host.Wait(approved).Refused("restored").Text, "may have been sent")
	host.Call("post_entry", Amount(1)).Refused("frozen")
	w.As("dana", "unfreeze").OK()
	w.As("dana", "approve", approved).Exits(1)
	twin := host.Call("post_draft", `{"draft_id":"d1"}`).Held()
	w.CLI("show", twin).OK().Says("an earlier call with the same arguments")
	// A twin that came to nothing does not settle whether the first ran.
	w.As("dana", "approve", twin).OK()
	w.As("dana", "reject", twin, "--reason", "let me look first").OK()
	w.CLI("show", host.Call("post_draft", `{"draft_id":"d1"}`).Held()).OK().Says("an earlier call with the same arguments")
	// A restore is often into another folder, which makes another instance.
	w.Dir = filepath.Join(w.Dir, "moved")
	if err := os.Mkdir(w.Dir, 0o700); err != nil {
		t.Fatal(err)
	}
	w.CLI("show", Bookkeeper(w).Call("post_draft", `{"draft_id":"d1"}`).Held()).OK().Says("an earlier call with the same arguments", "moved")
	w.SQL(setBackToApproved, approved)
	host.Wait(approved).Refused("duplicate")
	host.Call("post_entry", Entry).Held()
	host.Call("send_payment", `{}`).Refused("outcome_uncertain")
	ledger.WantCalls("post_draft", 1)
	ledger.WantCalls("send_payment", 1)
	ledger.WantCalls("post_entry", 0)
	Want(t, "the records of the restore", len(RecordsOf(w, "restored")), 1)
}
