package kubernetes

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/wire"
)

// This file puts a request into a call's arguments, and makes it of them again.

// maxBody is the API server's own limit.
const maxBody = 3 << 20

// A body is a request's, in its JSON form as far as it has one.
type body struct {
	raw    []byte
	value  any
	unread error // why value may not be all of it
	asJSON bool  // value is sent in place of raw, so the server cannot read something else into it
}

func readBody(r *egress.Request, verb string) (b body, refusal *call.Refusal) {
	if r.Body == nil || r.Body.Size() == 0 {
		return b, nil
	}
	if r.Body.Size() > maxBody {
		return b, call.Refuse(call.CodeInvalidArguments,
			"its body is over the limit of 3 MiB for Kubernetes; make it smaller")
	}
	b.raw = make([]byte, r.Body.Size())
	if _, err := io.ReadFull(io.NewSectionReader(r.Body, 0, r.Body.Size()), b.raw); err != nil {
		return b, call.Refuse(call.CodeInvalidArguments, "its body could not be read; send it again")
	}
	media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	switch {
	case media == "application/vnd.kubernetes.protobuf":
		object, err := fromProtobuf(b.raw)
		if object != nil {
			b.value = object
		}
		b.unread = err
		if strings.HasSuffix(strings.TrimSuffix(r.URL.Path, "/"), "/status") {
			b.unread = errors.New("a status in protobuf is not shown")
		}
		return b, nil
	case media == "application/yaml", media == applyPatch:
		b.value, b.unread = wire.Decode(b.raw)
		if b.unread != nil {
			b.value, b.unread = fromYAML(b.raw)
		}
	case media == "", strings.HasSuffix(media, "json"):
		b.value, b.unread = wire.Decode(b.raw)
		if b.unread != nil {
			b.value, b.unread = nil, errors.New("it is not strict JSON")
		}
	default:
		b.unread = errors.New("it is not JSON, YAML or protobuf")
	}
	b.asJSON = b.unread == nil && b.value != nil && verb != "proxy" && verb != unknown
	if verb == "patch" && b.asJSON {
		replaceRestart(b.value, isRecent, timeOfSending)
	}
	return b, nil
}

func (b body) keepIn(args map[string]any) {
	if b.value != nil {
		args["body"] = b.value
	}
	if b.unread != nil {
		args["unread"] = b.unread.Error()
	}
	if len(b.raw) > 0 && !b.asJSON {
		args["encoded"] = base64.StdEncoding.EncodeToString(b.raw)
	}
}

// timeOfSending stands for the time in the patch of `kubectl rollout restart`.
// With the time itself, the command would never repeat the call that was approved.
const timeOfSending = "(the time of sending)"

func isRecent(text string) bool {
	when, err := time.Parse(time.RFC3339, text)
	return err == nil && time.Since(when).Abs() < time.Minute
}

func replaceRestart(patch any, matches func(string) bool, with string) {
	const name = "kubectl.kubernetes.io/restartedAt"
	annotations, _ := wire.At(patch, "spec", "template", "metadata", "annotations").(map[string]any)
	if text, _ := annotations[name].(string); matches(text) {
		annotations[name] = with
	}
}

// handshake are the headers that open a stream. They are no part of a call, since kubectl
// tries WebSocket and then SPDY, and those two requests must be one call.
var handshake = []string{
	"Connection", "Upgrade", "X-Stream-Protocol-Version",
	"Sec-Websocket-Key", "Sec-Websocket-Version", "Sec-Websocket-Protocol", "Sec-Websocket-Extensions",
}

// keepRequest notes the method, and those headers that mean something and stay the same when a command is repeated.
func keepRequest(args map[string]any, verb string, r *egress.Request) {
	streams := verb == "exec" || verb == "attach" || verb == "port-forward"
	headers := map[string]any{}
	for name, values := range r.Header {
		switch {
		case strings.HasPrefix(name, "Impersonate-"), name == "User-Agent":
		case streams, slices.Contains(handshake, name), strings.HasPrefix(name, "Kubectl-"), name == "Content-Length":
			continue
		case name != "Accept" && name != "Content-Type" && verb != "proxy" && verb != unknown:
			continue
		}
		headers[name] = anyList(values)
	}
	kept := map[string]any{"headers": headers}
	if !streams {
		kept["method"] = r.Method
	}
	args["request"] = kept
}

// build returns the request that a call's arguments describe, with the handshake of the one that collects it.
func build(args map[string]any, collecting *egress.Request) (*egress.Request, error) {
	r, err := storedRequest(args, time.Now().Format(time.RFC3339))
	if err != nil {
		return nil, err
	}
	if r.Method == "" { // a stream's
		r.Method = http.MethodPost
		if collecting.Method == http.MethodGet {
			r.Method = http.MethodGet
		}
	}
	if collecting.Header.Get("Upgrade") == "" {
		return r, nil
	}
	for _, name := range handshake {
		for _, value := range collecting.Header.Values(name) {
			for word := range strings.SplitSeq(value, ",") {
				// A browser's way to send a token, which the agent may not.
				word = strings.TrimSpace(word)
				if !strings.HasPrefix(word, "base64url.bearer.") {
					r.Header.Add(name, word)
				}
			}
		}
	}
	if offered := r.Header.Values("Sec-Websocket-Protocol"); offered != nil { // the server reads one line of them
		r.Header.Set("Sec-Websocket-Protocol", strings.Join(offered, ", "))
	}
	r.Header.Set("Connection", "Upgrade")
	return r, nil
}

func storedRequest(args map[string]any, now string) (*egress.Request, error) {
	r := &egress.Request{Header: http.Header(valuesOf(wire.At(args, "request", "headers")))}
	r.Method, _ = wire.At(args, "request", "method").(string)
	r.Host, _ = args["host"].(string)
	path, _ := args["path"].(string)
	var err error
	r.URL, err = url.ParseRequestURI(path)
	if err != nil {
		return nil, errors.New("the call's path cannot be read")
	}
	r.URL.RawQuery = valuesOf(args["query"]).Encode()

	if encoded, kept := args["encoded"].(string); kept {
		raw, err := base64.StdEncoding.DecodeString(encoded)
		r.Body = bytes.NewReader(raw)
		return r, err
	}
	if args["body"] != nil {
		value := clone(args["body"])
		replaceRestart(value, func(text string) bool { return text == timeOfSending }, now)
		r.Body = bytes.NewReader(encode(value))
	}
	return r, nil
}

// valuesOf reads an argument in which each name has a text, or a list of them.
func valuesOf(argument any) url.Values {
	values := url.Values{}
	byName, _ := argument.(map[string]any)
	for name, value := range byName {
		list, isList := value.([]any)
		if !isList {
			list = []any{value}
		}
		for _, item := range list {
			text, _ := item.(string)
			values.Add(name, text)
		}
	}
	return values
}

func clone(value any) any {
	copied, _ := wire.Decode(encode(value)) // it was decoded before
	return copied
}

// encode keeps the spelling of numbers: to the server, 1e2 is no integer.
func encode(value any) wire.Value {
	text, _ := json.Marshal(value) // it is made of decoded JSON
	return text
}
