package tracing

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/writehold/writehold/internal/lib/web"
)

// An exporter posts OTLP over HTTP. OpenTelemetry's own would bring all of gRPC into the binary.
type exporter struct {
	url     string
	header  http.Header
	client  *http.Client
	warn    func(string)
	failing bool
}

// ExportSpans drops a batch that cannot be sent, and warns once for each outage.
func (e *exporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	if len(spans) == 0 {
		return nil
	}
	err := e.post(ctx, encodeRequest(spans))
	if err != nil && !e.failing {
		e.warn("traces cannot be sent, and are dropped until they can: " + err.Error())
	}
	e.failing = err != nil
	return nil
}

func (e *exporter) post(ctx context.Context, body []byte) error {
	response, err := web.Do(ctx, e.client, http.MethodPost, e.url, e.header, body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	io.CopyN(io.Discard, response.Body, 1<<16) // so that the connection is used again
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the collector answered HTTP %d", response.StatusCode)
	}
	return nil
}

func (e *exporter) Shutdown(context.Context) error { return nil }

// A message is protobuf. The numbers below are those of opentelemetry/proto/trace/v1/trace.proto.
type message []byte

func (m message) bytes(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

// text must be UTF-8, or a collector refuses the whole batch.
func (m message) text(field protowire.Number, value string) message {
	return m.bytes(field, []byte(strings.ToValidUTF8(value, "\uFFFD")))
}

func (m message) number(field protowire.Number, value int) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value))
}

func (m message) time(field protowire.Number, value time.Time) message {
	return protowire.AppendFixed64(protowire.AppendTag(m, field, protowire.Fixed64Type), uint64(value.UnixNano()))
}

// attributes are all text here.
func (m message) attributes(field protowire.Number, attrs []attribute.KeyValue) message {
	for _, a := range attrs {
		m = m.bytes(field, message{}.text(1, string(a.Key)).bytes(2, message{}.text(1, a.Value.AsString())))
	}
	return m
}

// identity is how both a span and a link begin.
func identity(of trace.SpanContext) message {
	traceID, spanID := of.TraceID(), of.SpanID()
	return message{}.bytes(1, traceID[:]).bytes(2, spanID[:])
}

func encodeRequest(spans []sdk.ReadOnlySpan) message {
	scopeSpans := message{}.bytes(1, message{}.text(1, scopeName))
	for _, span := range spans {
		scopeSpans = scopeSpans.bytes(2, encodeSpan(span))
	}
	resourceSpans := message{}.bytes(1, message{}.attributes(1, spans[0].Resource().Attributes())).bytes(2, scopeSpans)
	return message{}.bytes(1, resourceSpans)
}

func encodeSpan(span sdk.ReadOnlySpan) message {
	m := identity(span.SpanContext())
	if parent := span.Parent().SpanID(); parent.IsValid() {
		m = m.bytes(4, parent[:])
	}
	m = m.text(5, span.Name()).number(6, int(span.SpanKind())).time(7, span.StartTime()).time(8, span.EndTime()).attributes(9, span.Attributes())
	for _, link := range span.Links() {
		m = m.bytes(13, identity(link.SpanContext))
	}
	if span.Status().Code == codes.Error {
		const statusError = 2
		m = m.bytes(15, message{}.number(3, statusError))
	}
	return m
}
