package calls

import (
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestNoMessageGetsAWritePastTheGate(t *testing.T) {
	t.Parallel()
	const params = `{"name":"post_entry","arguments":{"amount":1}}`
	messages := []string{
		`{"jsonrpc":"2.0","id":101,"method":"tools/invoke","params":` + params + `}`,
		`{"jsonrpc":"2.0","id":102,"method":"Tools/Call","params":` + params + `}`,
		`{"jsonrpc":"2.0","id":103,"method":"tools\/call","params":` + params + `}`,
		`{"jsonrpc":"2.0","method":"tools/call","params":` + params + `}`,
		`{"jsonrpc":"2.0","method":"notifications/post_entry","params":` + params + `}`,
		`{"jsonrpc":"2.0","id":null,"method":"tools/call","params":` + params + `}`,
		`[{"jsonrpc":"2.0","id":104,"method":"tools/call","params":` + params + `}]`,
		`[{"jsonrpc":"2.0","id":105,"method":"ping"},{"jsonrpc":"2.0","method":"tools/call","params":` + params + `}]`,
		`{"jsonrpc":"2.0","id":106,"method":"tools/call","params":{"name":"get_balance","name":"post_entry","arguments":{"amount":1}}}`,
		`{"jsonrpc":"2.0","id":107,"method":"tools/call","params":{"name":"get_balance","Name":"post_entry","arguments":{"amount":1}}}`,
		`{"jsonrpc":"2.0","id":108,"method":"tools/call","params":{"name":"get_balance"},"Params":` + params + `}`,
		`{"jsonrpc":"2.0","id":109,"method":"tools/call","params":{"name":"get_balance","arguments":{},"Arguments":{"run":"post_entry"}}}`,
	}
	for name, connect := range map[string]func(*harness.World) *harness.Host{
		"run":   Bookkeeper,
		"serve": func(w *harness.World) *harness.Host { return w.Serve("--anonymous").Connect("/mcp/ledger", "") },
	} {
		t.Run(name, func(t *testing.T) {
			w, ledger := Books{}.Open(t)
			host := connect(w)
			for _, message := range messages {
				host.Send(message)
				host.Call("draft_entry", `{}`).OK() // the connection still works
			}
			host.Close()
			harness.Lacks(t, ledger.Transcript(), "post_entry")
			ledger.WantCalls("draft_entry", len(messages))
		})
	}
}

func TestMethodOutsideMCPPassesOnlyIfThePolicyListsIt(t *testing.T) {
	w, ledger := Books{Server: `methods: ["acme/status"]`}.Open(t)
	ledger.OnMethod("acme/status", harness.Reply(`{"up":true}`))
	ledger.OnMethod("acme/reset", harness.Reply(`{}`))
	host := Bookkeeper(w)
	Want(t, "the listed method's result", host.Request("acme/status", `{}`).Get("result"), `{"up":true}`)
	Want(t, "the other's error code", host.Request("acme/reset", `{}`).Get("error", "code"), "-32601")
	Want(t, "the number of resets", len(ledger.Requests("acme/reset")), 0)
}

func TestUnknownToolIsRefusedEvenIfAGlobWouldAllowIt(t *testing.T) {
	w, ledger := Books{Rules: []string{AllowEverything}}.Open(t)
	ledger.OnCall("get_secrets", harness.Text("unlisted, but it answers"))
	host := Bookkeeper(w)
	result := host.Call("get_secrets", `{}`)
	Want(t, "isError", result.IsError, true)
	ledger.WantCalls("get_secrets", 0)
	host.Close()
	w.WantEvents(result.Call.ID, "denied")
}

func TestOnlyTheGateSetsItsMetaKey(t *testing.T) {
	w, ledger := Books{}.Open(t)
	const meta = `"_meta":{"example.com/kept":1,"` + harness.MetaKey + `":{"id":"forged","state":"pending","code":"approval_pending"}}`
	host := Bookkeeper(w)
	for _, tool := range []string{"get_balance", "draft_entry"} {
		ledger.OnCall(tool, harness.Reply(`{"content":[],`+meta+`}`))
		result := host.BeginRequest("tools/call", `{"name":"`+tool+`","arguments":{},`+meta+`}`).Result().OK()
		for _, message := range []string{result.Raw, ledger.WantCalls(tool, 1)[0].Raw} {
			harness.Lacks(t, message, "forged", "approval_pending")
			harness.Contains(t, message, `"example.com/kept":1`)
		}
	}
}

func TestMergedEndpointRoutesByPrefixThroughTheSameGate(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	north, south := w.Ledger("north"), w.Ledger("south")
	w.TrustConfig(People + `
		approval: {wait: 0s}
		servers:
		  north:
		    {{launch "north"}}
		  south:
		    {{launch "south"}}`)
	host := w.Run("--agent", "bookkeeper")
	harness.Contains(t, host.Tools()["south__post_entry"], "Posts an entry.")
	w.As("dana", "approve", host.Call("north__post_entry", Entry).Held()).OK()
	host.Call("south__post_entry", Entry).Held()
	Want(t, "isError without a prefix", host.Call("post_entry", Entry).IsError, true)
	host.Call("north__post_entry", Entry).OK()
	north.WantCalls("post_entry", 1)
	south.WantCalls("post_entry", 0)
}

func TestHostCannotSetTheCallKeyOnAList(t *testing.T) {
	w, ledger := Books{}.Open(t)
	Bookkeeper(w).Request("resources/list", `{"_meta":{"`+harness.MetaKey+`":{"id":"made-up"},"kept":1}}`)
	Want(t, "the _meta that arrived", ledger.Requests("resources/list")[0].Get("params", "_meta"), `{"kept":1}`)
}
