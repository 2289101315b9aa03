package people

import (
	"net/http/httptest"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// financeBooks is a ledger whose calls are for dana and lena to see, and not for omar.
var financeBooks = Books{
	Signed: true,
	Server: "approval: {approvers: [finance]}",
	Rules:  []string{"{name: keys, allow: '*.press_key'}"},
}

// asIntern connects an agent that acts for none of the approvers.
func asIntern(w *harness.World, launch ...string) *harness.Host {
	return w.Run(append([]string{"ledger", "--agent", "intern"}, launch...)...)
}

func renameLedger(w *harness.World) harness.Output {
	w.EditPolicy("  ledger:", "  books:")
	return w.As("dana", "apply").OK()
}

func TestCallsOfARenamedServerKeepTheirAudience(t *testing.T) {
	w, ledger := financeBooks.Open(t)
	host := asIntern(w)
	pending, approved := host.Call("post_entry", Entry).Held(), host.Call("post_entry", `{"amount":1}`).Held()
	w.As("dana", "approve", approved).OK()
	rejected := host.Call("post_entry", `{"amount":2}`).Held()
	w.As("dana", "reject", rejected, "--reason", "No.").OK()
	allowed := host.Call("press_key", `{"key":"a"}`).OK().Call.ID
	ledger.OnCall("press_key", harness.Drop)
	uncertain := host.Call("press_key", `{"key":"b"}`).Refused("outcome_uncertain").Call.ID

	renameLedger(w)
	w.WantState(pending, "invalidated")
	w.WantState(approved, "invalidated")

	gateway := newCompany(w, httptest.NewServer).balancer.URL
	remotely := func(person string, args ...string) harness.Output {
		return w.CLI(append(args, "--gateway", gateway, "--key", w.Key(person))...)
	}
	for _, id := range []string{pending, approved, rejected, allowed, uncertain} {
		remotely("omar", "show", id).Exits(1).Says("that you may see")
		remotely("lena", "show", id).OK()
	}
	harness.Lacks(t, remotely("omar", "pending", "--json").OK().Stdout, uncertain)
	remotely("lena", "pending", "--json").OK().Says(uncertain)

	w.As("omar", "approve", pending).Exits(1)
	w.As("omar", "resolve", uncertain, "--not-happened").Exits(1).Says("who may: dana, lena")
	w.As("lena", "resolve", uncertain, "--happened").OK()
	host.Wait(approved).Refused("policy_changed")
	ledger.WantCalls("post_entry", 0)
}

func TestGrantOfARenamedServerIsNotRenewed(t *testing.T) {
	w, _ := financeBooks.Open(t)
	id := GrantEntries(w, asIntern(w))
	renameLedger(w).Says("no longer in the policy")
	w.As("omar", "grant", "renew", id).Exits(1).Says("no longer in the policy")
}

func TestTrustedServerStillTakesNewCallsOnceItsEntryIsGone(t *testing.T) {
	w, ledger := financeBooks.Open(t)
	renameLedger(w).Says("ledger leaves the policy but stays trusted", "writehold trust ledger --revoke")
	host := asIntern(w, append([]string{"--"}, ledger.Command...)...)
	id := host.Call("post_entry", Entry).Held()

	w.EditPolicy("wait: 0s", "wait: 0s, expires: 2h")
	harness.Lacks(t, w.As("dana", "apply").OK().Stdout, "stays trusted")
	w.As("omar", "approve", id).OK()
	host.Wait(id).OK()

	w.As("dana", "trust", "ledger", "--revoke").OK()
	host.Call("post_entry", `{"amount":1}`).Refused("server_untrusted")
	ledger.WantCalls("post_entry", 1)
}

func TestChangeStagedOnARenamedServerIsNotSubmitted(t *testing.T) {
	books := financeBooks
	books.Tool, books.Prepare = "wire: {class: act, stage: true}", WithTool("wire", "")
	w, ledger := books.Open(t)
	host := asIntern(w, append([]string{"--"}, ledger.Command...)...)
	staged := host.Call("stage_wire", `{}`).OK().Call.ID
	renameLedger(w)
	host.Call("writehold_submit", `{"id":"`+staged+`"}`).Refused("policy_changed")
	ledger.WantCalls("wire", 0)
}
