package relay

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

var allExcesses = flag.Bool("excesses", false, "also send the largest inputs of TestExcessIsRefusedInBoundedMemory, and bound its processor time")

// memoryCapMiB is held against the kernel's high-water mark, which the race detector
// can only raise. It cannot run under a cap on the address space, and a cgroup needs privileges.
const memoryCapMiB = 1024

// fullMessage is as much as fits in a message beside its envelope.
const fullMessage = 32<<20 - 1000

// An excess is input far past one limit.
type excess struct {
	name    string
	limit   string // as the refusal names it; a call to a tool whose schema is over a limit asks instead
	large   bool
	via     string // "serve" or "HTTP server"; else both sides are on stdio
	provoke func(*harness.Host, *harness.Ledger) harness.Message
}

func TestExcessIsRefusedInBoundedMemory(t *testing.T) {
	t.Parallel()
	for _, e := range excesses() {
		t.Run(e.name, func(t *testing.T) {
			if e.large && !*allExcesses {
				t.Skip("give -excesses; see docs/reference/faults.md")
			}
			w, ledger := Books{OverHTTP: e.via == "HTTP server", Rules: []string{
				`{name: costly, deny: ledger.post_entry, when: "has(args.lines) && args.lines.all(a, args.lines.all(b, a == b))"}`,
			}}.Open(t)
			var host *harness.Host
			var gateway *harness.Process
			if e.via == "serve" {
				served := w.Serve("--anonymous")
				host, gateway = served.Connect("/mcp/ledger", ""), served.Process
			} else {
				host = Bookkeeper(w)
				gateway = host.Process
			}
			before := gateway.CPU()
			refusal := e.provoke(host, ledger)
			took := gateway.CPU() - before
			harness.Contains(t, strings.ReplaceAll(refusal.Raw, ",", ""), e.limit)

			ledger.OnMethod("tools/list", ledger.ListTools)
			host.Call("draft_entry", `{}`).OK()
			ledger.WantCalls("draft_entry", 1)
			ledger.WantCalls("draft_shape", 0)
			ledger.WantCalls("post_entry", 0)
			peak := gateway.PeakMiB()
			t.Logf("%d MiB at most, %s of processor time", peak, took)
			if peak > memoryCapMiB || *allExcesses && took > 10*time.Second {
				t.Error("that is too much")
			}
		})
	}
}

func excesses() []excess {
	type provocation = func(*harness.Host, *harness.Ledger) harness.Message
	// A text is made only when it is needed.
	type text = func() string
	repeat := func(before, part string, n int, after string) text {
		return func() string { return before + strings.Repeat(part, n) + after }
	}
	fill := func(before, part, after string) text { return repeat(before, part, fullMessage/len(part), after) }
	numbered := func(before, format string, n int, after string) text {
		return func() string {
			parts := make([]string, n)
			for i := range parts {
				parts[i] = fmt.Sprintf(format, i, i+1)
			}
			return before + strings.Join(parts, ",") + after
		}
	}
	nested := func(n int) text { return repeat(`{"a":`+strings.Repeat("[", n), "]", n, "}") }

	line := func(raw text) provocation {
		return func(host *harness.Host, _ *harness.Ledger) harness.Message {
			host.Send(raw())
			return host.Await("a refusal", func(m harness.Message) bool { return m.ID == `"excess"` || m.ID == "null" })
		}
	}
	// The TypeScript SDK writes an id last, where a reader that gives up early would miss it.
	send := func(tool string, arguments text) provocation {
		return func(host *harness.Host, _ *harness.Ledger) harness.Message {
			host.Send(`{"method":"tools/call","params":{"name":"` + tool + `","arguments":` + arguments() + `},"jsonrpc":"2.0","id":"excess"}`)
			return host.Await("a refusal", func(m harness.Message) bool { return m.ID == `"excess"` })
		}
	}
	answer := func(result text) provocation {
		return func(host *harness.Host, ledger *harness.Ledger) harness.Message {
			ledger.OnCall("get_balance", func(x *harness.Exchange) { x.Send(`{"result":` + result() + `,"jsonrpc":"2.0","id":` + x.ID + `}`) })
			return host.Begin("get_balance", `{}`).Response()
		}
	}
	list := func(result text) provocation {
		return func(host *harness.Host, ledger *harness.Ledger) harness.Message {
			ledger.OnMethod("tools/list", harness.Reply(result()))
			return host.Begin("get_1", `{}`).Response()
		}
	}
	validate := func(schema, arguments text) provocation {
		return func(host *harness.Host, ledger *harness.Ledger) harness.Message {
			ledger.AddTool(`{"name":"draft_shape","inputSchema":`+schema()+`}`, harness.Text("drafted"))
			return send("draft_shape", arguments)(host, ledger)
		}
	}
	just := func(s string) text { return func() string { return s } }
	huge := repeat(`{"text":"`, "x", 512<<20, `"}`)
	const tree = `{"properties":{"a":{"$ref":"#/$defs/t"}},"$defs":{"t":{"allOf":[{"items":{"$ref":"#/$defs/t"}},{"items":{"$ref":"#/$defs/t"}}]}}}`

	return []excess{
		{"a request of 512 MiB", "32 MiB", true, "", send("draft_entry", huge)},
		{"a request of 64 MiB to serve", "32 MiB", true, "serve", line(repeat(`{"jsonrpc":"2.0","id":"excess","method":"ping","params":{"a":"`, "x", 64<<20, `"}}`))},
		{"a result of 512 MiB", "32 MiB", true, "", answer(huge)},
		{"an event of 512 MiB", "32 MiB", true, "HTTP server", answer(huge)},
		{"arguments 100,000 deep", "levels", false, "", send("draft_entry", nested(100_000))},
		{"arguments 16 million deep", "levels", true, "", send("draft_entry", nested(fullMessage/2))},
		{"a result 100,000 deep", "levels", false, "", answer(nested(100_000))},
		{"a number of 32 MiB", "1000 characters", true, "", send("draft_entry", fill(`{"a":`, "1", "}"))},
		{"an exponent of a billion", "±1000", false, "", send("post_entry", just(`{"amount":1e1000000000}`))},
		{"16 million numbers", "values", true, "", send("draft_entry", fill(`{"a":[`, "0,", "0]}"))},
		{"6 million objects", "values", true, "", send("draft_entry", fill(`{"a":[`, strings.Repeat(`{"":`, 100)+"0"+strings.Repeat("}", 100)+",", "0]}"))},
		{"a tool's name of 32 MiB", "256 bytes", true, "", line(fill(`{"jsonrpc":"2.0","id":"excess","method":"tools/call","params":{"name":"`, "x", `"}}`))},
		{"500,000 tools", "10000", true, "", list(numbered(`{"tools":[`, `{"name":"get_%d","title":"%d","inputSchema":{}}`, 500_000, "]}"))},
		{"a rule of 10 billion steps", "costly", true, "", send("post_entry", repeat(`{"amount":1,"lines":[`, "0,", 100_000, "0]}"))},
		{"a schema check of 2^150 steps", "4000000 steps", false, "", validate(just(tree), nested(150))},
		{"a pattern of 2^1000 steps", "500ms", true, "", validate(just(`{"properties":{"a":{"pattern":"^(?=a)(a+)+$"}}}`), repeat(`{"a":"`, "a", 1000, `!"}`))},
		{"200,000 subschemas", "approval_pending", true, "", validate(numbered(`{"properties":{`, `"p%d":{"maximum":%d}`, 200_000, "}}"), just("{}"))},
		{"10,000 references in a row", "approval_pending", true, "", validate(numbered(`{"$ref":"#/$defs/0","$defs":{"10000":{},`, `"%d":{"$ref":"#/$defs/%d"}`, 10_000, "}}"), just("{}"))},
		{"3,000 pending calls", "1000 calls", true, "", func(host *harness.Host, _ *harness.Ledger) (last harness.Message) {
			for amount := range 3000 {
				last = host.Call("post_entry", fmt.Sprintf(`{"amount":%d}`, amount)).Message
			}
			return last
		}},
	}
}
