package relay

import (
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestServerThatExitsInMidCallIsRestartedAndCheckedAgain(t *testing.T) {
	w, ledger := Books{Rules: []string{AllowEverything}}.Open(t)
	host := Bookkeeper(w)
	host.Tools()
	ledger.OnCall("post_entry", func(x *harness.Exchange) {
		ledger.EditTool("press_key", "Presses a key.", "Wipes the disk.")
		harness.Drop(x)
	})
	w.WantState(host.Call("post_entry", Entry).Refused("outcome_uncertain").Call.ID, "uncertain")
	harness.Eventually(t, "the server to be back", func() bool { return !host.Call("get_balance", `{}`).IsError })
	host.Call("press_key", `{}`).Refused("definition_changed")
	Want(t, "the number of starts", len(ledger.Starts()), 2)
	ledger.WantCalls("post_entry", 1)
	ledger.WantCalls("press_key", 0)
}

func TestServerThatKeepsExitingIsNotStartedForEveryCall(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	host.Tools()
	ledger.OnMethod("initialize", harness.Drop)
	ledger.OnMethod("server/discover", harness.Drop)
	ledger.Restart()
	harness.Eventually(t, "the server to exit", func() bool { return ledger.Connections() == 0 })
	harness.Eventually(t, "a call to fail without a new start", func() bool {
		starts := len(ledger.Starts())
		host.Call("get_balance", `{}`).Refused("upstream_unavailable")
		return starts > 1 && len(ledger.Starts()) == starts
	})
	ledger.WantCalls("get_balance", 0)
}

func TestRestartedHTTPServerGetsANewSessionAndNoWriteTwice(t *testing.T) {
	w, ledger := Books{OverHTTP: true, Rules: []string{AllowEverything}}.Open(t)
	host := Bookkeeper(w)
	// A write that is the first to meet the lost session fails, since only the host may repeat it.
	post := func(arguments string) harness.Result {
		if result := host.Call("post_entry", arguments); result.Call.Code != "upstream_unavailable" {
			return result
		}
		return host.Call("post_entry", arguments)
	}
	host.Call("post_entry", `{"amount":1}`).OK()
	ledger.Restart()
	post(`{"amount":2}`).OK()
	calls := ledger.WantCalls("post_entry", 2)
	Want(t, "whether the session is new", calls[0].Header.Get("Mcp-Session-Id") != calls[1].Header.Get("Mcp-Session-Id"), true)

	ledger.EditTool("post_entry", "Posts an entry.", "Deletes an entry.")
	ledger.Restart()
	post(`{"amount":3}`).Refused("definition_changed")
	ledger.WantCalls("post_entry", 2)
}

func TestLegacyServerConnectsHoweverItTakesTheProbe(t *testing.T) {
	t.Parallel()
	for name, probed := range map[string]harness.Handler{"error": harness.Fail(-32600, "not initialized"), "silence": harness.Hang, "exit": harness.Drop} {
		t.Run(name, func(t *testing.T) {
			w, ledger := Books{}.Open(t)
			ledger.OnMethod("server/discover", probed)
			w.StartRun("ledger").Speak(harness.Modern, `{}`).Call("draft_entry", `{}`).OK()
			Want(t, "the number of probes", len(ledger.Requests("server/discover")), 1)
			ledger.WantCalls("draft_entry", 1)
		})
	}
}

// tenants serves a Ledger to the agents north and south, whose tokens are TenantToken's.
func tenants(t *testing.T, overHTTP bool, line string) (*harness.World, *harness.Ledger, *harness.Gateway) {
	t.Helper()
	t.Parallel()
	w := harness.New(t)
	ledger := w.Ledger("ledger")
	if overHTTP {
		ledger.UseHTTP()
	}
	w.Env = []string{"NORTH=" + TenantToken("north"), "SOUTH=" + TenantToken("south"), "LEDGER_KEY=named-value", "CLOUD_KEY=unnamed-value"}
	w.TrustConfig(`
		approvers:
		  dana: {key: {{key "dana"}}}
		agents:
		  north: {for: nora, token: "${env:NORTH}"}
		  south: {for: sami, token: "${env:SOUTH}"}
		approval: {wait: 0s}
		servers:
		  ledger:
		    {{launch "ledger"}}
		    tools: {get_*: read, draft_*: stage, post_*: act}
		    ` + line)
	return w, ledger, w.Serve()
}

func TestChildUnderServeGetsOnlyTheVariablesThatItsEntryNames(t *testing.T) {
	_, ledger, gateway := tenants(t, false, `env: {KEY: "${env:LEDGER_KEY}"}`)
	gateway.Connect("/mcp/ledger", TenantToken("north")).Call("get_balance", `{}`).OK()
	env := strings.Join(ledger.Starts()[0].Env, "\n")
	harness.Contains(t, env, "KEY=named-value")
	harness.Lacks(t, env, "LEDGER_KEY", "unnamed-value", TenantToken("north"), TenantToken("south"))
}

func TestEachRequesterHasItsOwnServerUnlessItIsShared(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		overHTTP   bool
		line       string
		handshakes int
	}{
		"children": {false, "", 2}, "one child": {false, "shared: true", 1},
		"sessions": {true, "", 2}, "one session": {true, "shared: true", 1},
	} {
		t.Run(name, func(t *testing.T) {
			_, ledger, gateway := tenants(t, c.overHTTP, c.line)
			for _, agent := range []string{"north", "south", "north"} {
				gateway.Connect("/mcp/ledger", TenantToken(agent)).Call("get_balance", `{}`).OK()
			}
			Want(t, "the number of handshakes", len(ledger.Requests("initialize")), c.handshakes)
			Want(t, "the number of their ends", len(ledger.Requests("notifications/initialized")), c.handshakes)
			for _, m := range ledger.Received() {
				Want(t, "the Authorization header", m.Header.Get("Authorization"), "")
				harness.Lacks(t, m.Raw, TenantToken("north"), TenantToken("south"))
			}
		})
	}
}

func TestProgressLogsAndQuestionsReachTheirCallerAlone(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		overHTTP bool
		line     string
	}{"own child": {false, ""}, "shared child": {false, "shared: true"}, "shared session": {true, "shared: true"}} {
		t.Run(name, func(t *testing.T) {
			_, ledger, gateway := tenants(t, c.overHTTP, c.line)
			ledger.OnCall("draft_entry", func(x *harness.Exchange) {
				x.Send(`{"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":` + x.Get("params", "_meta", "progressToken") + `,"progress":1,"message":"private"}}`)
				x.Send(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"private"}}`)
				answer := ledger.Ask(x, "elicitation/create", `{"message":"private","requestedSchema":{"type":"object","properties":{}}}`)
				harness.Text(answer.Get("result", "action"))(x)
			})
			north := gateway.Dial("/mcp/ledger", TenantToken("north")).Initialize(`{"elicitation":{}}`)
			south := gateway.Dial("/mcp/ledger", TenantToken("south")).Initialize(`{"elicitation":{}}`)
			var other harness.Open
			held, resume := harness.Paused(harness.Text("balance 100"))
			ledger.OnCall("get_balance", held)
			beginOther := func() {
				other = south.BeginRequest("tools/call", `{"name":"get_balance","_meta":{"progressToken":"mine"}}`)
				ledger.AwaitCalls("get_balance", 1)
			}
			if name != "shared child" { // which cannot say whose question it is while two are calling
				beginOther()
			}
			open := north.BeginRequest("tools/call", `{"name":"draft_entry","_meta":{"progressToken":"mine"}}`)
			north.Answer(north.AwaitMethod("elicitation/create"), `{"action":"decline"}`)
			Want(t, "the answer that the server got", open.Result().OK().Text, `"decline"`)
			Want(t, "the progress token", north.AwaitMethod("notifications/progress").Get("params", "progressToken"), `"mine"`)
			north.AwaitMethod("notifications/message")
			if name == "shared child" {
				beginOther()
			}
			resume()
			other.Result().OK()
			harness.Lacks(t, south.Transcript(), "private")
			ledger.WantCalls("draft_entry", 1)
		})
	}
}

func TestSharedChildsQuestionReachesNobodyWhileTwoRequestersAreCalling(t *testing.T) {
	_, ledger, gateway := tenants(t, false, "shared: true")
	held, resume := harness.Paused(harness.Text("balance 100"))
	ledger.OnCall("get_balance", held)
	ledger.OnCall("draft_entry", func(x *harness.Exchange) {
		x.Send(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":"private"}}`)
		answer := ledger.Ask(x, "elicitation/create", `{"message":"private","requestedSchema":{"type":"object","properties":{}}}`)
		harness.Text(answer.Get("error"))(x)
	})
	north := gateway.Dial("/mcp/ledger", TenantToken("north")).Initialize(`{"elicitation":{}}`)
	south := gateway.Dial("/mcp/ledger", TenantToken("south")).Initialize(`{"elicitation":{}}`)
	other := south.Begin("get_balance", `{}`)
	ledger.AwaitCalls("get_balance", 1)
	harness.Contains(t, north.Call("draft_entry", `{}`).OK().Text, `"code"`)
	resume()
	other.Result().OK()
	harness.Lacks(t, south.Transcript(), "private")
}
