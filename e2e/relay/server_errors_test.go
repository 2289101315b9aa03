package relay

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestExitOfAServerIsReportedOnce(t *testing.T) {
	w, ledger := Books{}.Open(t)
	ledger.OnCall("draft_entry", harness.Drop)
	text := Bookkeeper(w).Call("draft_entry", `{}`).Refused("outcome_uncertain").Text
	Want(t, "the mentions of the exit in "+text, strings.Count(text, "the server exited"), 1)
}

func TestWriteThatMeetsAnExpiredSessionIsToldSo(t *testing.T) {
	w, ledger := Books{OverHTTP: true, Rules: []string{AllowEverything}}.Open(t)
	ledger.OnCall("post_entry", harness.Status(http.StatusNotFound))
	text := Bookkeeper(w).Call("post_entry", Entry).Refused("upstream_unavailable").Text
	harness.Contains(t, text, "its session had expired. The server turned the call away.")
	Want(t, "the mentions of the status in "+text, strings.Count(text, "HTTP 404"), 1)
	ledger.WantCalls("post_entry", 1)
}

func TestToolWithAnInvalidHeaderMarkIsHiddenWithOneWarning(t *testing.T) {
	w, ledger := Books{OverHTTP: true}.Open(t)
	ledger.Speak(harness.Modern, ServerCapabilities)
	ledger.AddTool(`{"name":"get_region","inputSchema":{"type":"object","properties":{"r":{"type":"string","x-mcp-header":"a b"}}}}`, harness.Text("x"))
	host := w.StartRun("ledger").Speak(harness.Modern, `{}`)
	for range 2 {
		Want(t, "the tool's definition", host.Tools()["get_region"], "")
	}
	host.Close()
	const warning = `ledger offers tools with an invalid x-mcp-header, so they stay hidden: "get_region"`
	Want(t, "the number of warnings in "+host.Stderr(), strings.Count(host.Stderr(), warning), 1)
}

func TestNotificationOutsideMCPIsRecordedAndObeysAFreeze(t *testing.T) {
	w, ledger := Books{Server: `methods: ["notifications/acme/*"]`}.Open(t)
	host := Bookkeeper(w)
	states := func() (states []string) {
		for _, r := range w.RecordsWhere(func(r harness.Record) bool { return strings.Contains(r.Line, "notifications/acme/flush") }) {
			harness.Lacks(t, r.Line, "payroll")
			states = append(states, r.Agent+" "+r.State)
		}
		return states
	}
	const flush = `{"jsonrpc":"2.0","method":"notifications/acme/flush","params":{"queue":"payroll"}}`
	host.Send(`{"jsonrpc":"2.0","method":"notifications/unlisted"}`)
	host.Send(flush)
	harness.Eventually(t, "the outcome", func() bool { return len(states()) == 2 })
	w.CLI("freeze", "--reason", "odd payments").OK()
	host.Call("post_entry", Entry).Refused("frozen")
	host.Send(flush)
	harness.Eventually(t, "the refusal", func() bool { return len(states()) == 3 })
	Want(t, "the records", fmt.Sprint(states()), "[bookkeeper sending bookkeeper succeeded bookkeeper denied]")
	Want(t, "how many the server got", strings.Count(ledger.Transcript(), "notifications/acme/flush"), 1)
	harness.Lacks(t, ledger.Transcript(), "unlisted")
	w.CLI("audit", "verify").OK()
}
