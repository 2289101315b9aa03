package calls

import (
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// toldOf returns a member of what writehold says in a JSON-RPC error.
func toldOf(response harness.Message, member string) string {
	return strings.Trim(response.Get("error", "data", harness.MetaKey, member), `"`)
}

func TestMethodWhoseServerDiesIsUncertainAndNotSentAgain(t *testing.T) {
	w, ledger := Books{Server: `methods: ["acme/*"]`}.Open(t)
	ledger.OnMethod("acme/close", harness.Drop)
	host := Bookkeeper(w)
	const may, june = `{"month":"may"}`, `{"month":"june"}`

	first := host.Request("acme/close", may)
	id := toldOf(first, "id")
	Want(t, "the state", toldOf(first, "state"), "uncertain")
	Want(t, "retry", toldOf(first, "retry"), "false")
	harness.Lacks(t, first.Raw, "Try again")

	ledger.OnMethod("acme/close", harness.Reply(`{"closed":true}`))
	Want(t, "the repeat's code", toldOf(host.Request("acme/close", may), "code"), "outcome_uncertain")
	var held harness.Message
	harness.Eventually(t, "the server to start again", func() bool {
		held = host.Request("acme/close", june)
		return toldOf(held, "code") != "upstream_unavailable"
	})
	Want(t, "the code of another call of the method", toldOf(held, "code"), "approval_pending")
	Want(t, "the number sent", len(ledger.Requests("acme/close")), 1)

	// People see both, and answer for them as for any other call.
	w.CLI("pending").OK().Says("ledger.acme/close")
	w.CLI("show", id).OK().Says("may")
	w.As("dana", "approve", toldOf(held, "id")).OK()
	Want(t, "the approved call's result", host.Request("acme/close", june).Get("result"), `{"closed":true}`)
	w.As("dana", "resolve", id, "--happened").OK()
	for range 2 { // a host may try again after any error
		harness.Contains(t, host.Request("acme/close", may).Get("error", "message"), "did take effect")
	}
	sent := ledger.Requests("acme/close")
	Want(t, "the number sent", len(sent), 2)
	Want(t, "the params that were approved", sent[1].Get("params"), june)
	w.CLI("audit", "verify").OK()
}

func TestMethodThatAnsweredIsSentEachTime(t *testing.T) {
	w, ledger := Books{Server: `methods: ["acme/*"]`}.Open(t)
	ledger.OnMethod("acme/status", harness.Reply(`{"up":true}`))
	host := Bookkeeper(w)
	const params = `{"_meta":{"kept":1},"verbose":true}`
	for range 3 {
		Want(t, "the result", host.Request("acme/status", params).Get("result"), `{"up":true}`)
	}
	sent := ledger.Requests("acme/status")
	Want(t, "the number sent", len(sent), 3)
	Want(t, "the params", sent[2].Get("params"), params)
}
