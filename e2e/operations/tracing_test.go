package operations

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	otlp "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// awaitSpan decodes what a collector got with OpenTelemetry's own definitions.
func awaitSpan(t *testing.T, collector *harness.Receiver, traceID string, kind otlp.Span_SpanKind) (found *otlp.Span) {
	t.Helper()
	harness.Eventually(t, fmt.Sprint("a span of ", traceID, " that is ", kind), func() bool {
		for _, post := range collector.Posts("/v1/traces") {
			harness.Lacks(t, post.Body, "MARKER")
			Want(t, "the collector's header", post.Header.Get("X-Team"), "a b")
			var data otlp.TracesData // on the wire, the same as an export request
			if err := proto.Unmarshal([]byte(post.Body), &data); err != nil {
				t.Fatal(err)
			}
			for _, span := range data.ResourceSpans[0].ScopeSpans[0].Spans {
				if fmt.Sprintf("%x", span.TraceId) == traceID && span.Kind == kind {
					found = span
				}
			}
		}
		return found != nil
	})
	return found
}

func TestTracesFollowTheHostAndContinueToTheServer(t *testing.T) {
	w, ledger := Books{}.Open(t)
	collector := w.Receiver()
	w.Env = append(w.Env, "OTEL_EXPORTER_OTLP_ENDPOINT="+collector.URL, "OTEL_EXPORTER_OTLP_HEADERS=x-team=a%20b", "OTEL_BSP_SCHEDULE_DELAY=20", "OTEL_TRACES_SAMPLER=odd")
	gateway := w.Serve("--anonymous")
	harness.Contains(t, gateway.Stderr(), `level=WARN msg="tracing: unsupported sampler`)
	const inMeta, inHeader, parent = "4bf92f3577b34da6a3ce929d0e0e4736", "0af7651916cd43dd8448eb211c80319c", "00f067aa0ba902b7"

	// A held call is sent in the trace that it was made in.
	host := gateway.Connect("/mcp/ledger", "")
	host.Request("tools/call", `{"name":"post_entry","arguments":{"amount":1,"memo":"MARKER"},"_meta":{"traceparent":"00-`+inMeta+`-`+parent+`-01"}}`)
	id := w.AwaitPending()
	w.As("dana", "approve", id).OK()
	host.Wait(id).OK()
	served, sent := awaitSpan(t, collector, inMeta, otlp.Span_SPAN_KIND_SERVER), awaitSpan(t, collector, inMeta, otlp.Span_SPAN_KIND_CLIENT)
	Want(t, "the span and its parent", fmt.Sprintf("%s %x", served.Name, served.ParentSpanId), "tools/call post_entry "+parent)
	Want(t, "whether the send is its child", slices.Equal(sent.ParentSpanId, served.SpanId), true)
	Want(t, "the links to the request that collected it", len(sent.Links), 1)
	Want(t, "whether it ends after it starts", served.StartTimeUnixNano > 0 && served.EndTimeUnixNano >= served.StartTimeUnixNano, true)
	harness.Contains(t, served.String(), "mcp.method.name", "gen_ai.tool.name", "approval_pending", id)
	Want(t, "the server's traceparent", ledger.WantCalls("post_entry", 1)[0].Get("params", "_meta", "traceparent"), fmt.Sprintf(`"00-%s-%x-01"`, inMeta, sent.SpanId))

	gateway.Post("/mcp/ledger", "", http.Header{
		"Traceparent": {"00-" + inHeader + "-" + parent + "-01"}, "Mcp-Protocol-Version": {"2026-07-28"}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {"MARKER"},
	}, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"MARKER","_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}}}`)
	refused := awaitSpan(t, collector, inHeader, otlp.Span_SPAN_KIND_SERVER)
	Want(t, "the span of an unknown tool", fmt.Sprint(refused.Name, " ", refused.Status.GetCode()), "tools/call STATUS_CODE_ERROR")
}
