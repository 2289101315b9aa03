// Package tracing makes OpenTelemetry spans for MCP requests, by the MCP semantic conventions.
//
// A span holds no payload, no error text, and no name that a model or host made up.
package tracing

import (
	"context"
	"net/http"
	"slices"
	"strconv"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

const (
	scopeName = "writehold"
	toolsCall = "tools/call"
)

var knownMethods = []string{
	toolsCall, "tools/list", "resources/read", "resources/list", "resources/templates/list", "resources/subscribe", "resources/unsubscribe",
	"prompts/get", "prompts/list", "completion/complete", "logging/setLevel", "ping",
}

// FollowHeader has the spans of each HTTP request follow its traceparent header.
func (t *Tracer) FollowHeader(next http.Handler) http.Handler {
	if t == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))))
	})
}

// Serve runs serve within a server span. The request's _meta then names that
// span, and is stored with a held call, which so stays in its trace whoever sends it.
func (t *Tracer) Serve(ctx context.Context, r *protocol.Request, serve func(context.Context, *protocol.Request) protocol.Reply) protocol.Reply {
	if t == nil {
		return serve(ctx, r)
	}
	ctx, span, r := start(ctx, t.tracer, trace.SpanKindServer, r)
	defer span.End()
	reply := serve(ctx, r)
	var code string
	if r.Method == toolsCall { // in any other result, a server could have written it
		ours := reply.Result.Object("_meta").Object(t.metaKey)
		code = ours.Text("code")
		for _, name := range []string{"id", "state", "code"} {
			if text := ours.Text(name); text != "" {
				span.SetAttributes(attribute.String("writehold.call."+name, text))
			}
		}
	}
	if code != string(call.CodeApprovalPending) {
		markFailure(span, reply)
	}
	return reply
}

// Describe names the span of ctx after a tool that has been found to be a pinned one.
func Describe(ctx context.Context, c *call.Call) {
	if span := trace.SpanFromContext(ctx); span.IsRecording() && c.PreviewOf == "" {
		nameTool(span, c.Tool)
		span.SetAttributes(attribute.String("writehold.server", c.Server), attribute.String("writehold.call.class", string(c.Class)))
	}
}

// Active reports whether ctx is within Serve.
func Active(ctx context.Context) bool {
	within := trace.SpanContextFromContext(ctx)
	return within.IsValid() && !within.IsRemote()
}

// Send runs send within a client span, which the request's _meta names. Ctx must be Active.
func Send(ctx context.Context, r *protocol.Request, send func(*protocol.Request) (protocol.Reply, error)) (protocol.Reply, error) {
	_, span, r := start(ctx, trace.SpanFromContext(ctx).TracerProvider().Tracer(scopeName), trace.SpanKindClient, r)
	defer span.End()
	if r.Method == toolsCall {
		nameTool(span, r.Params.Text("name")) // it has passed the gate
	}
	reply, err := send(r)
	if err != nil {
		fail(span, "_OTHER")
	} else {
		markFailure(span, reply)
	}
	return reply, err
}

// start takes the parent from the request's _meta, or else from ctx. With both, it links to that of ctx.
func start(ctx context.Context, tracer trace.Tracer, kind trace.SpanKind, r *protocol.Request) (context.Context, trace.Span, *protocol.Request) {
	method := "_OTHER"
	if slices.Contains(knownMethods, r.Method) {
		method = r.Method
	}
	attrs := []attribute.KeyValue{attribute.String("mcp.method.name", method)}
	if method == toolsCall {
		attrs = append(attrs, attribute.String("gen_ai.operation.name", "execute_tool"))
	}
	if c := r.Client; kind == trace.SpanKindServer && c != nil &&
		(c.Version == protocol.Modern || protocol.IsLegacy(c.Version)) {
		attrs = append(attrs, attribute.String("mcp.protocol.version", c.Version))
	}
	options := []trace.SpanStartOption{trace.WithSpanKind(kind), trace.WithAttributes(attrs...)}

	meta, ambient := r.Params.Object("_meta"), trace.SpanContextFromContext(ctx)
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{"traceparent": meta.Text("traceparent"), "tracestate": meta.Text("tracestate")})
	if ambient.IsValid() && ambient.SpanID() != trace.SpanContextFromContext(ctx).SpanID() {
		options = append(options, trace.WithLinks(trace.Link{SpanContext: ambient}))
	}
	ctx, span := tracer.Start(ctx, method, options...)

	ours := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, ours)
	for name, value := range ours {
		meta = meta.With(name, wire.String(value))
	}
	traced := *r
	traced.Params = r.Params.With("_meta", meta.Value())
	return ctx, span, &traced
}

func nameTool(span trace.Span, tool string) {
	span.SetName(toolsCall + " " + tool)
	span.SetAttributes(attribute.String("gen_ai.tool.name", tool))
}

func markFailure(span trace.Span, reply protocol.Reply) {
	if reply.Error != nil {
		code := strconv.Itoa(wire.ErrorCode(reply.Error))
		span.SetAttributes(attribute.String("rpc.response.status_code", code))
		fail(span, code)
	} else if reply.Result.True("isError") {
		fail(span, "tool_error")
	}
}

func fail(span trace.Span, errorType string) {
	span.SetAttributes(attribute.String("error.type", errorType))
	span.SetStatus(codes.Error, "")
}
