package operations

import (
	"net/http"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestServeAdmitsOnlyAgentsWithATokenInForce(t *testing.T) {
	w, ledger := Books{Signed: true}.Open(t)
	token := AddAgent(w, "nightly", "lena")
	gateway := w.Serve()
	unapplied := strings.TrimSpace(w.CLI("agent", "add", "unapplied").OK().Stdout)
	before := len(ledger.Received())
	for _, wrong := range []string{"", "guess", token + "x", unapplied} {
		status, _ := gateway.Post("/mcp/ledger", wrong, nil, InitializeRequest)
		Want(t, "the status for a wrong token", status, http.StatusUnauthorized)
	}
	Want(t, "the number of messages to the server", len(ledger.Received()), before)

	host := gateway.Connect("/mcp/ledger", token)
	id := host.Call("post_entry", Entry).Held()
	w.As("lena", "approve", id).Exits(1) // the agent acts for her
	w.As("dana", "approve", id).OK()
	host.Wait(id).OK()
	harness.Lacks(t, ledger.WantCalls("post_entry", 1)[0].Raw, token)

	record := w.WantEvents(id, "pending", "decision", "approved", "sending", "succeeded")[0]
	Want(t, "the requester", record.Agent+" for "+record.ActingFor, "nightly for lena")
	harness.Lacks(t, w.ReadFile(w.Config)+w.Logs()+w.CLI("audit", "export").Stdout, token)
}

func TestAgentsUnderServeShareNoCallsOrSessions(t *testing.T) {
	w, ledger := Books{Signed: true, OverHTTP: true}.Open(t)
	firstToken, secondToken := AddAgent(w, "first", "omar"), AddAgent(w, "second", "omar")
	gateway := w.Serve()
	first, second := gateway.Connect("/mcp/ledger", firstToken), gateway.Connect("/mcp/ledger", secondToken)
	id := first.Call("post_entry", Entry).Held()
	w.As("dana", "approve", id).OK()

	second.Wait(id).Refused("unknown_call")
	second.Call("post_entry", Entry).Held()
	session := http.Header{"Mcp-Session-Id": {first.Greeting.Header.Get("Mcp-Session-Id")}}
	_, body := gateway.Post("/mcp/ledger", secondToken, session,
		`{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"writehold_wait","arguments":{"id":"`+id+`"}}}`)
	harness.Lacks(t, body, "posted")
	ledger.WantCalls("post_entry", 0)

	gateway.Connect("/mcp", firstToken).Wait(id).OK() // a new session, the same requester
	sent := ledger.WantCalls("post_entry", 1)[0]
	Want(t, "the Authorization header that the server got", sent.Header.Get("Authorization"), "")
}

func TestRemovedAgentLosesItsOpenSession(t *testing.T) {
	w, ledger := Books{Signed: true}.Open(t)
	without := w.ReadFile(w.Config)
	token := AddAgent(w, "nightly", "omar")
	gateway := w.Serve()
	session := http.Header{"Mcp-Session-Id": {gateway.Connect("/mcp/ledger", token).Greeting.Header.Get("Mcp-Session-Id")}}
	w.WriteFile(w.Config, without)
	w.As("dana", "apply").OK()
	harness.Eventually(t, "the token to be refused", func() bool {
		status, _ := gateway.Post("/mcp/ledger", token, session, `{"jsonrpc":"2.0","id":2,"method":"ping"}`)
		return status == http.StatusUnauthorized
	})
	status, _ := gateway.Post("/mcp/ledger", token, session, `{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"draft_entry"}}`)
	Want(t, "the status", status, http.StatusUnauthorized)
	ledger.WantCalls("draft_entry", 0)
}

func TestWebPageCannotUseAnAnonymousGateway(t *testing.T) {
	w, ledger := Books{}.Open(t)
	status, _ := w.Serve("--anonymous").Post("/mcp/ledger", "", http.Header{"Origin": {"https://example.com"}}, InitializeRequest)
	Want(t, "the status", status, http.StatusForbidden)
	Want(t, "what the server received", ledger.Transcript(), "")
}

func TestApproveWithSendOutlivesTheAgentsConnection(t *testing.T) {
	w, ledger := Books{Approval: "{wait: 1m}"}.Open(t)
	gateway := w.Serve("--anonymous")
	host := gateway.Connect("/mcp/ledger", "")
	BeginWatched(host, "post_entry", Entry)
	host.Close()

	id := w.AwaitPending()
	w.As("dana", "approve", id, "--send").OK()
	w.AwaitState(id, "succeeded")
	twin := gateway.Connect("/mcp/ledger", "").Call("post_entry", Entry).OK()
	Want(t, "the twin's id", twin.Call.ID, id)
	ledger.WantCalls("post_entry", 1)
}
