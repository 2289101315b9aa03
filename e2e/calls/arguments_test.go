package calls

import (
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestBadArgumentsAreRefusedAndRecorded(t *testing.T) {
	t.Parallel()
	for name, arguments := range map[string]string{
		"wrong type":           `{"amount":"500"}`,
		"missing property":     `{"memo":"rent"}`,
		"not an object":        `[500]`,
		"duplicate key":        `{"amount":1,"amount":5000}`,
		"escaped duplicate":    `{"amount":1,"\u0061mount":5000}`,
		"nested duplicate":     `{"amount":1,"lines":[{"a":1,"a":2}]}`,
		"another letter case":  `{"amount":1,"Amount":5000}`,
		"invalid UTF-8":        "{\"amount\":1,\"memo\":\"\xff\"}",
		"nested over 200 deep": `{"amount":1,"deep":` + strings.Repeat("[", 250) + strings.Repeat("]", 250) + `}`,
	} {
		t.Run(name, func(t *testing.T) {
			w, ledger := Books{Rules: []string{AllowEverything}}.Open(t)
			host := Bookkeeper(w)
			id := host.Call("post_entry", arguments).Refused("invalid_arguments").Call.ID
			ledger.WantCalls("post_entry", 0)
			host.Call("post_entry", Entry).OK()
			host.Close()
			Want(t, "the recorded code", w.WantEvents(id, "denied")[0].Code, "invalid_arguments")
		})
	}
}

func TestFreeFormKeysMayDifferOnlyByCase(t *testing.T) {
	w, ledger := Books{}.Open(t)
	const arguments = `{"env":{"http_proxy":"a","HTTP_PROXY":"b"}}`
	Bookkeeper(w).Call("draft_entry", arguments).OK()
	Want(t, "the arguments", ledger.WantCalls("draft_entry", 1)[0].Arguments(), arguments)
}

func TestAbsentArgumentsAreAnEmptyObject(t *testing.T) {
	w, ledger := Books{}.Open(t)
	host := Bookkeeper(w)
	for _, tool := range []string{"get_balance", "draft_entry"} {
		host.BeginRequest("tools/call", `{"name":"`+tool+`"}`).Result().OK()
		Want(t, "the arguments of "+tool, ledger.WantCalls(tool, 1)[0].Arguments(), `{}`)
	}
}

func TestStoredBytesAreWhatIsSent(t *testing.T) {
	OnEachTransport(t, Books{}, func(t *testing.T, w *harness.World, ledger *harness.Ledger) {
		const stored = `{"sort":{"z":1,"a":-1}, "amount":1.50,"memo":"<caf\u00e9 & \/>"}`
		const retried = `{"amount":1.50,"memo":"<café & />","sort":{"z":1,"a":-1}}`
		host := Bookkeeper(w)
		call := func(arguments, note string) harness.Result {
			return host.BeginRequest("tools/call", `{"name":"post_entry","arguments":`+arguments+`,"_meta":{"example.com/note":"`+note+`"}}`).Result()
		}
		w.As("dana", "approve", call(stored, "first").Held()).OK()
		call(retried, "retry").OK()

		sent := ledger.WantCalls("post_entry", 1)[0]
		Want(t, "the arguments", sent.Arguments(), stored)
		Want(t, "the note", sent.Get("params", "_meta", "example.com/note"), `"first"`)
	})
}

func TestBigIntegersKeepTheirDigits(t *testing.T) {
	const odd, even = `{"id":9007199254740993}`, `{"id":9007199254740992}`
	w, ledger := Books{}.Open(t)
	echo := func(x *harness.Exchange) { harness.Structured(x.Arguments())(x) }
	ledger.OnCall("get_balance", echo)
	ledger.OnCall("send_payment", echo)
	host := Bookkeeper(w)
	Want(t, "the read's result", host.Call("get_balance", odd).Get("result", "structuredContent"), odd)

	id := host.Call("send_payment", odd).Held()
	w.CLI("show", id).OK().Says("9007199254740993")
	w.CLI("show", id, "--json").OK().Says("9007199254740993")
	w.As("dana", "approve", id).OK()
	if host.Call("send_payment", even).Held() == id {
		t.Error("two different integers count as twins")
	}
	Want(t, "the write's result", host.Wait(id).Get("result", "structuredContent"), odd)
	Want(t, "the arguments", ledger.WantCalls("send_payment", 1)[0].Arguments(), odd)
}
