package egress

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/request"
)

// attemptHeaders change each time that a command is repeated, or a client tries again. One that ends in - is a prefix.
var attemptHeaders = []string{
	"date", "idempotency-key", "x-idempotency-key", "sec-websocket-key", "kubectl-session", "npm-session",
	"amz-sdk-", "x-amz-date", "x-amzn-trace-id", "x-goog-api-client", "x-ms-date", "x-ms-client-request-id",
	"traceparent", "tracestate", "baggage", "b3", "x-b3-", "sentry-trace", "uber-trace-id", "x-datadog-",
	"x-cloud-trace-context", "x-request-id", "request-id", "x-correlation-id", "x-stainless-retry-count",
}

func changesWithAttempt(name string) bool {
	return slices.ContainsFunc(attemptHeaders, func(known string) bool {
		return name == known || known[len(known)-1] == '-' && strings.HasPrefix(name, known)
	})
}

// name makes a call of the exchange's request, and returns what the gate stores of it.
func (x *exchange) name(ctx context.Context) (wire.Object, *call.Refusal) {
	r := x.request
	query, flaws := formFields(r.URL.RawQuery), r.doubts()
	var body shownBody
	if r.Body != nil {
		body = showBody(r)
	}
	if body.overrides {
		flaws = append(flaws, overridesMethod)
	}
	if refusal := x.askProtocols(ctx, flaws); refusal != nil {
		return nil, refusal
	}
	if x.protocol == nil {
		flaws = append(flaws, plainFlaws(r, query, body)...)
		x.named.Tool = plainTool(r, flaws)
	}

	args := make(map[string]any, 8+len(x.named.Args))
	for name, value := range x.named.Args {
		if !slices.Contains(reserved, name) {
			args[name] = value
		}
	}
	args[request.Method], args[request.Host], args[request.Path] = r.Method, r.Host, r.URL.EscapedPath()
	args[request.Query] = map[string]any(query)
	if x.scheme == "http" {
		args[request.Scheme] = x.scheme
	}
	if upgrade := r.Header.Get("Upgrade"); upgrade != "" {
		args[request.UpgradeTo] = upgrade
	}
	if flaws != nil {
		args[request.Flaws] = flaws
	}
	params := wire.Object{{Name: "name", Value: wire.String(x.named.Tool)}}
	if x.named.Build != nil {
		params = params.With(request.Built, wire.Bool(true))
		delete(args, request.Method)
		if args[request.UpgradeTo] != nil { // a client that falls back from one kind to another makes a twin
			args[request.UpgradeTo] = true
		}
	} else if err := describe(r, body, args); err != nil {
		return nil, call.Refuse(call.CodeStoreUnavailable, "the request's body could not be read back").Because(err)
	} else if content, ok := r.Body.(inline); ok {
		params = params.With(request.StoredBody, wire.String(base64.StdEncoding.EncodeToString(content)))
	}
	arguments, err := encodeArguments(args)
	if err != nil {
		return nil, call.Refuse(call.CodeInvalidArguments, "the request cannot be shown").Because(err)
	}
	return params.With("arguments", arguments), nil
}

// askProtocols lets what the site speaks name the request. One that is in doubt is refused, since
// as plain HTTP it might be a push or a merge that no rule about those meets, and that has no preview.
func (x *exchange) askProtocols(ctx context.Context, doubts []string) *call.Refusal {
	if doubts != nil && x.route.protocols != nil {
		refusal := call.Refuse(call.CodeInvalidArguments, "the site might take the request for another")
		return refusal.Because(errors.New("it " + doubts[0] + ". Send it without that"))
	}
	for _, protocol := range x.route.protocols {
		named, refusal := protocol.Name(ctx, access{exchange: x}, x.request)
		if refusal != nil {
			return refusal
		}
		if named == nil {
			continue
		}
		x.named = *named
		if named.Tool != "" {
			x.protocol = protocol
		}
		break
	}
	return nil
}

// reserved are the arguments that say what leaves, which no protocol can set.
var reserved = []string{
	request.Method, request.Scheme, request.Host, request.Path, request.Query, request.Headers,
	request.UpgradeTo, request.Flaws, request.Wire,
}

// encodeArguments puts what a person wants to see first, and how it is spelled last.
func encodeArguments(args map[string]any) (wire.Value, error) {
	first := []string{request.Flaws, request.Method, request.Scheme, request.Host, request.Path, request.Query}
	last := []string{request.Body, request.Headers, request.Wire}
	var own []string
	for name := range args {
		if !slices.Contains(first, name) && !slices.Contains(last, name) {
			own = append(own, name)
		}
	}
	slices.Sort(own)
	text := append(make([]byte, 0, 512), '{')
	for _, name := range slices.Concat(first, own, last) {
		value, has := args[name]
		if !has {
			continue
		}
		text = append(wire.AppendString(text, name), ':')
		var err error
		text, err = appendValue(text, value)
		if err != nil {
			return nil, err
		}
		text = append(text, ',')
	}
	text[len(text)-1] = '}'
	return text, nil
}

func appendValue(text []byte, value any) ([]byte, error) {
	switch value := value.(type) {
	case string:
		return wire.AppendString(text, value), nil
	case wire.Object:
		return value.Append(text), nil
	case map[string]any:
		if len(value) == 0 {
			return append(text, "{}"...), nil
		}
	}
	// The standard encoder writes a json.Number digit for digit.
	out := bytes.NewBuffer(text)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// plainFlaws are those of a request that no protocol has understood.
func plainFlaws(r *Request, query fields, body shownBody) (flaws []string) {
	if hasEncodedSlash(r.URL.EscapedPath()) {
		flaws = append(flaws, "has %2F in its path, which some servers take for a slash")
	}
	if !request.OnlyLooks(r.Method) && query.repeats() {
		flaws = append(flaws, "has a query that repeats a field")
	}
	if body.flaw != "" {
		flaws = append(flaws, body.flaw)
	}
	return flaws
}

func plainTool(r *Request, flaws []string) string {
	switch {
	case flaws != nil:
		return request.Unreadable
	case r.Header["Upgrade"] != nil:
		return request.Upgrade
	}
	return r.Method
}

// describe adds the arguments from which restore makes the very same request again.
func describe(r *Request, body shownBody, args map[string]any) error {
	var steady, changing, exact wire.Object
	for name, values := range r.Header {
		header := wire.Member{Name: strings.ToLower(name), Value: textOrList(values)}
		mediaType, _, _ := strings.Cut(r.Header.Get(name), ";")
		switch {
		case changesWithAttempt(header.Name):
			changing = append(changing, header)
		case name == "Content-Type" && mediaType == "multipart/form-data" && len(values) == 1: // its boundary is random
			changing = append(changing, header)
			steady = append(steady, wire.Member{Name: header.Name, Value: wire.String(mediaType)})
		default:
			steady = append(steady, header)
		}
	}
	byName := func(a, b wire.Member) int { return strings.Compare(a.Name, b.Name) }
	slices.SortFunc(steady, byName)
	slices.SortFunc(changing, byName)
	if changing != nil {
		exact = exact.With(request.Headers, changing.Value())
	}
	if r.URL.RawQuery != "" {
		exact = exact.With(request.Query, wire.String(r.URL.RawQuery))
	}
	if r.Body != nil {
		digest, size, err := digestOf(open(r.Body))
		if err != nil {
			return err
		}
		exact = exact.With("sha256", wire.String(digest))
		if body.value == nil {
			body.value = opaque(digest, size)
		}
		if _, given := args[request.Body]; !given {
			args[request.Body] = body.value
		}
	}
	args[request.Headers] = steady
	if exact != nil {
		args[request.Wire] = exact
	}
	return nil
}

func textOrList(values []string) wire.Value {
	if len(values) == 1 {
		return wire.String(values[0])
	}
	list := make([]wire.Value, len(values))
	for i, value := range values {
		list[i] = wire.String(value)
	}
	return wire.Array(list...)
}

// restore returns the request that a stored call's arguments describe. A body that
// was too large to be stored is that of its twin, which may be nil, if it has the same digest.
func restore(params wire.Object, twin *Request) (*Request, error) {
	args := params.Object("arguments")
	exact := args.Object(request.Wire)
	r := &Request{Method: args.Text(request.Method), Host: args.Text(request.Host), Header: http.Header{}}
	r.URL = &url.URL{RawPath: args.Text(request.Path), RawQuery: exact.Text(request.Query)}
	r.URL.Path, _ = url.PathUnescape(r.URL.RawPath)
	for _, header := range slices.Concat(args.Object(request.Headers), exact.Object(request.Headers)) {
		r.Header.Del(header.Name)
		values, err := wire.ParseArray(header.Value)
		if err != nil {
			values = []wire.Value{header.Value}
		}
		for _, value := range values {
			text, _ := wire.Unquote(value)
			r.Header.Add(header.Name, text)
		}
	}
	if exact.Get("sha256") == nil {
		return r, nil
	}
	content, err := base64.StdEncoding.DecodeString(params.Text(request.StoredBody))
	if err == nil && len(content) > 0 {
		r.Body = inline(content)
	} else if twin != nil {
		r.Body = twin.Body
	}
	digest, _, err := digestOf(open(r.Body))
	if err == nil && digest != exact.Text("sha256") {
		err = errors.New("its bytes have another digest")
	}
	return r, err
}
