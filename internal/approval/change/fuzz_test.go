package change

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/schema"
	"github.com/writehold/writehold/internal/policy"
)

// FuzzEveryoneSeesOneValue takes arguments the way of a held call: from a frame,
// past the schema and the rules, through their stored form, to an approver and
// to a Go server, whose parser ignores the case of keys.
func FuzzEveryoneSeesOneValue(f *testing.F) {
	src, err := config.Parse("p.yaml", []byte(`servers: {s: {tools: {r: read,
  w: {class: act, preview: {tool: r, args: {amount: args.amount, task: args.task}}}}}}`))
	if err != nil {
		f.Fatal(err)
	}
	rules, err := policy.Check(src)
	if err != nil {
		f.Fatal(err)
	}
	tool := rules.Tool("s", "w")
	declared, err := schema.Compile(wire.Value(`{"properties":{"amount":{"type":"number"},"task":{}},"required":["amount","task"]}`))
	if err != nil {
		f.Fatal(err)
	}
	f.Add(`{"amount":9007199254740993,"task":"pay \u202e<b>"}`)
	f.Add("{\"\\u0061mount\":\r\n-1.50e2,\"task\":{\"z\":[null,true,1e-1000],\"a\":\"\u2028\"}}")
	f.Add(`{"amount":1,"task":"a","tas\u212a":"b"}`)
	f.Add(`{"amount":1,"task":"a","Amount":2}`)
	f.Fuzz(func(t *testing.T, arguments string) {
		m, err := wire.Parse([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"arguments":` + arguments + `}}`))
		if err != nil {
			return
		}
		args, err := wire.DecodeObject(m.Params.Get("arguments"))
		if err != nil || declared.CheckArguments(args, nil) != nil {
			return
		}
		judged, err := tool.PreviewArguments(args) // the values as CEL has them
		if err != nil {
			t.Fatal(err)
		}
		stored, err := call.DecodePayload(call.Payload{Params: m.Params}.Encode())
		if err != nil || !bytes.Equal(stored.Arguments(), m.Params.Get("arguments")) {
			t.Fatalf("%s is stored as %s (%v)", arguments, stored.Arguments(), err)
		}
		m.Params = stored.Params
		type known struct{ Amount, Task any }
		var request struct{ Params json.RawMessage }
		read(t, m.Append(nil), &request)
		var params map[string]json.RawMessage
		read(t, request.Params, &params)

		var byServer, byPolicy, byApprover known
		read(t, params["arguments"], &byServer)
		read(t, judged, &byPolicy)
		read(t, []byte(escape.Block(string(wire.AsSent(stored.Arguments())))), &byApprover)
		if !reflect.DeepEqual(byServer, byPolicy) || !reflect.DeepEqual(byServer, byApprover) {
			t.Errorf("the server reads %#v, the policy %#v, the approver %#v", byServer, byPolicy, byApprover)
		}

		fields := Of(tool, stored.Arguments(), preview.Preview{Missing: true})
		amount := string(byServer.Amount.(json.Number))
		if !slices.ContainsFunc(fields.Fields, func(f Field) bool { return f.Path == "amount" && f.After == amount }) &&
			!slices.Contains(fields.Arguments, Argument{"amount", amount}) {
			t.Errorf("the amount is %s, and the change shows %+v", amount, fields)
		}
		if text := Text(fields, 80); strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && escape.Hidden(r) }) {
			t.Errorf("the change hides something: %q", text)
		}
	})
}

func read(t *testing.T, text []byte, into any) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
}
