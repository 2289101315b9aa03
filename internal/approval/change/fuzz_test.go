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
	"github.com/writehold/writehold/internal/testenv"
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

// Whatever a server or a site answers, the change that is drawn from it hides no character.
func FuzzPreviews(f *testing.F) {
	src := testenv.Must(config.Parse("p.yaml", []byte(`servers: {s: {tools: {r: read,
  write: {class: act, preview: {tool: r, after: args.text}}, edit: {class: act, preview: {tool: r, edits: args.edits}},
  update: {class: act, preview: {tool: r, ignore: [meta.etag]}}}}}`)))
	rules := testenv.Must(policy.Check(src))
	f.Add(`"one\r\ntwo\n\u202ethree"`, `{"text":"one\nTWO\n","edits":[{"oldText":"two","newText":"2"}]}`)
	f.Add(`{"title":"a","tags":["x",{"y":1}],"meta":{"etag":"e"}}`, `{"title":"b","text":{"tags":[]}}`)
	f.Add(`[{"id":1,"total":"9.50"},{"id":2,"note":null}]`, `{}`)
	f.Add(`{"before":{"spec":{"on":"no"}},"after":{"spec":{"replicas":3}},"why_not":"x","deleted":null}`,
		`{"query":{}}`)
	f.Add(`{"table":"t","count":2,"columns":["a"],"before":[[1]],"after":[["1"]],"expressions":{"b":"now()"}}`, `{}`)
	f.Add(`{"facts":[{"name":"Title","value":"Fix"}],"texts":[{"name":"Comment","value":"ok"}],"notes":["n"],`+
		`"diffs":[{"path":"a","summary":"s","patch":"@@ -1,2 +1,2 @@\n-a\n+b\n c\n\\ No newline"}]}`,
		`{"input":{"a":1}}`)
	f.Fuzz(func(t *testing.T, state, arguments string) {
		answer, err := preview.Parse(wire.Value(state))
		args, argsErr := wire.DecodeObject([]byte(arguments))
		if err != nil || argsErr != nil {
			return
		}
		draw := func(tool *policy.Tool, p preview.Preview) {
			text := Text(Head(Of(tool, wire.Value(arguments), p), 50), 80)
			if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && r != '\t' && escape.Hidden(r) }) {
				t.Errorf("the change hides something: %q", text)
			}
		}
		for _, name := range []string{"write", "edit", "update"} {
			tool := rules.Tool("s", name)
			if p, err := preview.Of(tool, args, preview.Answer{Preview: answer}); err == nil {
				draw(tool, p)
			}
		}
		for _, kind := range []string{preview.KindKubernetes, preview.KindRows, preview.KindSubject} {
			draw(rules.Tool("s", "r"), preview.Builtin(policy.BuiltinPreview{Kind: kind}, answer.Raw))
		}
	})
}
