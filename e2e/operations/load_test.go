package operations

import (
	"net/http"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestARequesterThatHasUsedItsMemoryStopsNobodyAndLosesNoOutcome(t *testing.T) {
	text := strings.Repeat("x", 1<<20)
	costly := `{"text":"` + strings.Repeat("{", 1<<17) + `"}` // is charged as that many objects
	slow, resume := harness.Paused(harness.Text("done"))
	w, ledger := Books{Signed: true, OverHTTP: true, Prepare: func(_ *harness.World, l *harness.Ledger) {
		l.AddPlainTool("get_slowly", slow)
		l.AddPlainTool("get_report", harness.Text(text))
		l.AddPlainTool("draft_report", harness.Text(text+text))
	}}.Open(t)
	hogToken, otherToken := AddAgent(w, "hog", "omar"), AddAgent(w, "other", "omar")
	w.CLI("serve", "--memory", "lots").Exits(2).Says("--memory takes a size")
	gateway := w.Serve("--memory", "128MiB")
	hog, other := gateway.Connect("/mcp/ledger", hogToken), gateway.Connect("/mcp/ledger", otherToken)
	first := hog.Begin("get_slowly", costly)
	ledger.AwaitCalls("get_slowly", 1)

	second := hog.Begin("get_slowly", costly)
	Want(t, "the length of another agent's answer", len(other.Call("get_report", `{}`).OK().Text), len(text))
	Want(t, "the length of a write's answer", len(hog.Call("draft_report", `{}`).OK().Text), 2*len(text))
	status, body := gateway.Post("/v1/intents", hogToken, nil, costly)
	Want(t, "the status of an intent", status, http.StatusServiceUnavailable)
	harness.Contains(t, body, "writehold (overloaded)")
	harness.Contains(t, second.Response().Raw, "Nothing was sent", `{"code":"overloaded","sent":false,"retry":true}`)
	ledger.WantCalls("get_slowly", 1)

	resume()
	first.Result().OK()
	hog.Call("get_slowly", costly).OK()
}

func TestAServerThatWasLeftBehindMakesWayAndOneInUseDoesNot(t *testing.T) {
	w, ledger := Books{Signed: true, Prepare: func(_ *harness.World, l *harness.Ledger) {
		l.AddPlainTool("get_state", harness.Text("kept"))
	}}.Open(t)
	firstToken, secondToken := AddAgent(w, "first", "omar"), AddAgent(w, "second", "omar")
	gateway := w.Serve("--max-servers", "1")
	first := gateway.Connect("/mcp/ledger", firstToken)
	first.Call("get_state", `{}`).OK()
	starts := len(ledger.Starts())

	second, merged := gateway.Connect("/mcp/ledger", secondToken), gateway.Connect("/mcp", secondToken)
	harness.Contains(t, second.Begin("get_state", `{}`).Response().Raw, `"code":"overloaded"`, "--max-servers")
	harness.Contains(t, merged.Begin("ledger__get_state", `{}`).Response().Raw, `"code":"overloaded"`)
	first.Call("get_state", `{}`).OK()
	Want(t, "the number of starts", len(ledger.Starts()), starts)

	end, _ := http.NewRequestWithContext(t.Context(), http.MethodDelete, gateway.URL+"/mcp/ledger", nil)
	end.Header.Set("Authorization", "Bearer "+firstToken)
	end.Header.Set("Mcp-Session-Id", first.Greeting.Header.Get("Mcp-Session-Id"))
	response, err := http.DefaultClient.Do(end)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	harness.Eventually(t, "the second to get a server", func() bool {
		return strings.Contains(second.Begin("get_state", `{}`).Response().Raw, "kept")
	})
	Want(t, "the number of starts", len(ledger.Starts()), starts+1)
}
