package relay

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestMessageOverTheLimitFailsAlone(t *testing.T) {
	large := strings.Repeat("x", 32<<20)
	request := `{"jsonrpc":"2.0","id":"large","method":"tools/call","params":{"name":"draft_entry","arguments":{"memo":"` + large + `"}}}`
	OnEachTransport(t, Books{}, func(t *testing.T, w *harness.World, ledger *harness.Ledger) {
		host := Bookkeeper(w)
		host.Send(request)
		harness.Contains(t, host.Await("an error", func(m harness.Message) bool { return m.Get("error") != "" }).Raw, "32 MiB")
		ledger.OnCall("get_draft", harness.Reply(`{"content":[{"type":"text","text":"`+large+`"}]}`))
		harness.Contains(t, host.Begin("get_draft", `{"id":"d1"}`).Response().Raw, "32 MiB")
		host.Call("draft_entry", `{}`).OK()
		ledger.WantCalls("draft_entry", 1)
		ledger.WantCalls("get_draft", 1)
	})
	t.Run("serve", func(t *testing.T) {
		w, ledger := Books{}.Open(t)
		gateway := w.Serve("--anonymous")
		status, body := gateway.Post("/mcp/ledger", "", http.Header{"Expect": {"100-continue"}}, request)
		Want(t, "the status", status, http.StatusRequestEntityTooLarge)
		harness.Contains(t, body, "32 MiB")
		gateway.Connect("/mcp/ledger", "").Call("draft_entry", `{}`).OK()
		ledger.WantCalls("draft_entry", 1)
	})
}

func TestNestingOverTheLimitFailsAlone(t *testing.T) {
	w, ledger := Books{}.Open(t)
	nested := func(depth int) string { return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) }
	host := Bookkeeper(w)
	for _, depth := range []int{201, 5000} {
		harness.Contains(t, host.Begin("draft_entry", nested(depth)).Response().Raw, "200")
	}
	host.Call("draft_entry", nested(200)).OK()
	Want(t, "the arguments", ledger.WantCalls("draft_entry", 1)[0].Arguments(), nested(200))
}

func TestPendingCallsOverTheLimitFailAlone(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	var held string
	for batch := range 20 {
		var open []harness.Open
		for i := range 50 {
			open = append(open, host.Begin("post_entry", fmt.Sprintf(`{"amount":%d}`, 1000+50*batch+i)))
		}
		for _, call := range open {
			held = call.Result().Held()
		}
	}
	harness.Contains(t, strings.ReplaceAll(host.Call("post_entry", Entry).Refused("limit_exceeded").Text, ",", ""), "1000")
	host.Call("get_balance", `{}`).OK()
	w.Run("ledger", "--agent", "clerk").Call("post_entry", Entry).Held()
	w.As("dana", "reject", held, "--reason", "too many").OK()
	host.Call("post_entry", Entry).Held()
	ledger.WantCalls("post_entry", 0)
}

func TestServerWithTooManyToolsIsRefusedUntilItHasFewer(t *testing.T) {
	w, ledger := Books{}.Open(t)
	tools := make([]string, 10_001)
	for i := range tools {
		tools[i] = fmt.Sprintf(`{"name":"get_%d","inputSchema":{"type":"object"}}`, i)
	}
	ledger.OnMethod("tools/list", harness.Reply(`{"tools":[`+strings.Join(tools, ",")+`]}`))
	host := Bookkeeper(w)
	harness.Contains(t, strings.ReplaceAll(host.Call("get_1", `{}`).Refused("upstream_unavailable", "limit_exceeded").Text, ",", ""), "10000")
	ledger.OnMethod("tools/list", ledger.ListTools)
	host.Call("get_balance", `{}`).OK()
	ledger.WantCalls("get_1", 0)
}

func TestRuleOverItsCostLimitFailsAlone(t *testing.T) {
	w, ledger := Books{Rules: []string{
		`{name: costly, deny: ledger.draft_entry, when: args.memo.contains(args.word)}`,
	}}.Open(t)
	host := Bookkeeper(w)
	long := `{"memo":"` + strings.Repeat("a", 50_000) + `","word":"` + strings.Repeat("b", 50_000) + `"}`
	harness.Contains(t, host.Call("draft_entry", long).Refused("policy_denied").Text, "costly")
	host.Call("draft_entry", `{"memo":"a","word":"b"}`).OK()
	ledger.WantCalls("draft_entry", 1)
}

func TestValidationOverItsCostLimitFailsAlone(t *testing.T) {
	w, ledger := Books{}.Open(t)
	ledger.AddTool(`{"name":"draft_tree","inputSchema":{"type":"object","properties":{
		"word":{"type":"string","pattern":"^(?=a)(a+)+$"},"tree":{"$ref":"#/$defs/t"}},
		"$defs":{"t":{"allOf":[{"items":{"$ref":"#/$defs/t"}},{"items":{"$ref":"#/$defs/t"}}]}}}}`, harness.Text("drafted"))
	host := Bookkeeper(w)
	for _, costly := range []string{`{"word":"` + strings.Repeat("a", 60) + `!"}`, `{"tree":` + strings.Repeat("[", 60) + strings.Repeat("]", 60) + `}`} {
		host.Call("draft_tree", costly).Refused("invalid_arguments", "limit_exceeded")
	}
	host.Call("draft_tree", `{"word":"aa","tree":[[]]}`).OK()
	ledger.WantCalls("draft_tree", 1)
}

func TestServeChecksHostAndOrigin(t *testing.T) {
	w, ledger := Books{}.Open(t)
	gateway := w.Serve("--anonymous", "--allow-host", "gateway.example", "--allow-origin", "https://app.example")
	status := func(method, path, host, origin string) int {
		request, err := http.NewRequestWithContext(t.Context(), method, gateway.URL+path, strings.NewReader(InitializeRequest))
		if err != nil {
			t.Fatal(err)
		}
		request.Host, request.Header = host, http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
		if origin != "" {
			request.Header.Set("Origin", origin)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		return response.StatusCode
	}
	for _, wrong := range [][2]string{
		{"other.example", ""}, {"localhost.other.example", ""}, {"other.example", "http://other.example"},
		{"localhost", "null"}, {"localhost", "http://localhost.other.example"}, {"gateway.example", "http://app.example"},
	} {
		for _, method := range []string{http.MethodPost, http.MethodGet, http.MethodDelete} {
			for _, path := range []string{"/mcp", "/mcp/ledger"} {
				Want(t, fmt.Sprint("the status of ", method, " ", path, " from ", wrong), status(method, path, wrong[0], wrong[1]), http.StatusForbidden)
			}
		}
	}
	Want(t, "what the server received", ledger.Transcript(), "")
	for _, right := range [][2]string{{"localhost", "http://localhost:3000"}, {"gateway.example:8443", ""}, {"gateway.example", "https://app.example"}} {
		Want(t, fmt.Sprint("the status from ", right), status(http.MethodPost, "/mcp/ledger", right[0], right[1]), http.StatusOK)
	}
}
