package calls

import (
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestSchemasOfRealServers(t *testing.T) {
	const input = `,"inputSchema":{"type":"object","additionalProperties":false,"required":["scale"],"properties":{
		"n":{"type":"number"},"q":{"type":"string"},"scale":{"type":"string","default":"css"},
		"note":{"type":"string","anyOf":[{"type":"string"},{"type":"null"}]},"filter":{"$ref":"#/$defs/Filter"}}}}`
	w, ledger := Books{
		Rules: []string{
			AllowEverything,
			`{name: small, deny: ledger.get_watched, when: "has(args.n) && args.n == 12"}`,
			`{name: risky, ask: "*.*", when: "size(risks) > 0"}`,
			`{name: always, ask: ledger.get_asked}`,
			`{name: gentle, deny: ledger.put_forced, when: "has(args.force) && args.force"}`,
		},
		Tool: "put_*: act",
		Prepare: func(_ *harness.World, ledger *harness.Ledger) {
			for _, tool := range []string{"get_items", "get_watched", "get_asked", "put_item"} {
				ledger.AddTool(`{"name":"`+tool+`"`+input, harness.Text("done"))
			}
			ledger.AddTool(`{"name":"put_forced","inputSchema":{"required":["force","path","scale"],
				"properties":{"force":{"default":true},"path":{"default":"/"},"scale":{"default":"css"}}}}`,
				harness.Text("done"))
		},
	}.Open(t)
	host := Bookkeeper(w)

	for i, missing := range []string{`{"n":"12"}`, `{"n":null}`, `{"wait_for_previous":true}`, `{"q":"ab\ud83d"}`} {
		host.Call("get_items", missing).OK()
		Want(t, "the arguments", ledger.WantCalls("get_items", i+1)[i].Arguments(), missing)
		for _, tool := range []string{"get_watched", "get_asked", "put_item"} {
			host.Call(tool, missing).Refused("invalid_arguments")
			ledger.WantCalls(tool, 0)
		}
	}
	host.Call("get_items", `{"path":"notes"}`).Refused("invalid_arguments") // the rule on risks looks at that
	host.Call("put_item", `{"note":null}`).OK()

	// The server would fill in what the rules have not seen.
	harness.Contains(t, host.Call("put_forced", `{"path":""}`).Refused("invalid_arguments").Text, "force")
	harness.Contains(t, host.Call("put_forced", `{"force":false}`).Refused("invalid_arguments").Text, "path")
	host.Call("put_forced", `{"force":false,"path":""}`).OK()
	ledger.WantCalls("put_forced", 1)

	host.Call("get_items", `{"filter":{}}`).OK()
	host.Call("get_watched", `{"filter":{}}`).Held()
	held := host.Call("put_item", `{"filter":{}}`)
	harness.Lacks(t, held.Text, "Correct")
	ledger.WantCalls("put_item", 1)
	w.CLI("show", held.Held()).OK().Says("could not be checked")
	w.As("dana", "approve", held.Held()).OK()
	host.Wait(held.Held()).OK()
	ledger.WantCalls("put_item", 2)
	ledger.WantCalls("get_watched", 0)
	host.Close()

	fits := map[string]int{}
	for _, record := range w.Records() {
		if record.Event == "read" {
			fits[harness.TextAt(record.Line, "schema")]++
		}
	}
	Want(t, "the reads that missed", fits["missed"], 4)
	Want(t, "the reads that could not be checked", fits["unusable"], 1)
	w.CLI("doctor").Says("faulty input schema for put_item", "#/$defs/Filter")
}

func TestHalfAnEmojiIsDelivered(t *testing.T) {
	const half = `"ab\ud83d"`
	const result = `{"content":[{"type":"text","text":` + half + `}],"structuredContent":{"text":` + half + `}}`
	const resource = `{"contents":[{"uri":"file:///a","text":` + half + `}]}`
	w, ledger := Books{Rules: []string{AllowEverything}, Prepare: func(_ *harness.World, ledger *harness.Ledger) {
		ledger.AddTool(`{"name":"get_cut","description":`+half+`,"inputSchema":{"type":"object"},
			"outputSchema":{"type":"object","properties":{"text":{"type":"string"}}}}`, func(x *harness.Exchange) {
			x.Send(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":` + half + `}}`)
			x.Reply(result)
		})
		ledger.AddTool(`{"name":"get_loose","inputSchema":{},"outputSchema":{"$ref":"#/$defs/gone"}}`, harness.Reply(result))
		ledger.OnMethod("resources/read", harness.Reply(resource))
		ledger.OnCall("get_draft", harness.Reply(result))
		ledger.OnCall("post_draft", harness.Reply(result))
		ledger.OnCall("get_balance", func(x *harness.Exchange) {
			x.Send(`{"jsonrpc":"2.0","id":` + x.ID + `,"error":{"code":-32000,"message":` + half + `}}`)
		})
	}}.Open(t)
	host := Bookkeeper(w)

	Want(t, "the description", harness.Get(host.Tools()["get_cut"], "description"), `"ab\ufffd"`)
	Want(t, "the result", host.Call("get_cut", `{}`).Get("result"), result)
	Want(t, "the log line", host.AwaitMethod("notifications/message").Get("params", "data"), half)
	Want(t, "the result under a faulty schema", host.Call("get_loose", `{}`).Get("result"), result)
	Want(t, "the error", host.Begin("get_balance", `{}`).Response().Get("error", "message"), half)
	Want(t, "the resource", host.Request("resources/read", `{"uri":"file:///a"}`).Get("result"), resource)
	previewed := host.Call("post_draft", `{"draft_id":"d1"}`).OK() // it would ask if its preview had failed
	Want(t, "a write's result", previewed.Get("result", "structuredContent", "text"), half)
	harness.Contains(t, host.Call("post_entry", `{"amount":1,"memo":`+half+`}`).Refused("invalid_arguments").Text, "half")
	ledger.WantCalls("post_entry", 0)
}
