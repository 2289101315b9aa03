package connect

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync/atomic"

	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/upstream/sse"
)

// unsent is the failure of a message that the gateway has certainly not acted on.
func unsent(why error) error { return fmt.Errorf("%w. Nothing was sent to the server", why) }

// lost is the failure of a message that it may have acted on.
func lost(why error) error {
	return fmt.Errorf("%w. The request may have been carried out, and was not sent again", why)
}

var (
	errNewToken    = errors.New("the gateway refused the token, and there is now a new one; try again")
	errSessionGone = errors.New("the gateway no longer knew the session, and a new one is opened; try again")
)

// carry posts m, and hands deliver each message that comes back. What was
// turned away at the door is tried once more, unless it could be a tool call.
func (r *relay) carry(ctx context.Context, m *message, deliver func([]byte)) error {
	err := r.post(ctx, m, deliver)
	repeatable := m.Method != "" && m.Method != "tools/call"
	if repeatable && (errors.Is(err, errNewToken) || errors.Is(err, errSessionGone)) {
		return r.post(ctx, m, deliver)
	}
	return err
}

func (r *relay) post(ctx context.Context, m *message, deliver func([]byte)) (err error) {
	var header http.Header
	if m.modern != "" {
		header = r.mirror(ctx, m)
	} else {
		header, err = r.sessionHeader(ctx)
	}
	if err != nil {
		return err
	}
	response, err := r.do(ctx, http.MethodPost, header, m.line)
	if err != nil {
		return err
	}
	return r.readAnswer(response, m, deliver)
}

// do makes one HTTP request. net/http repeats a POST only if none of it was written.
func (r *relay) do(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	token, err := r.Auth.Token(ctx)
	if err != nil {
		return nil, unsent(err)
	}
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	request, err := http.NewRequestWithContext(httptrace.WithClientTrace(ctx, trace), method, r.URL, bytes.NewReader(body))
	if err != nil {
		return nil, unsent(errors.New("the gateway's address is not a URL"))
	}
	maps.Copy(request.Header, header)
	request.Header.Set("Accept", "application/json, text/event-stream")
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}

	response, err := r.Transport.RoundTrip(request)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		err = fmt.Errorf("%w; name your company's authority with --ca FILE", err)
	}
	switch session := header.Get(protocol.HeaderSession); {
	case err != nil && !connected.Load():
		return nil, unsent(fmt.Errorf("the gateway cannot be reached: %w", err))
	case err != nil:
		return nil, lost(fmt.Errorf("the connection to the gateway broke: %w", err))
	case response.StatusCode == http.StatusUnauthorized, response.StatusCode == http.StatusForbidden && response.Header.Get("WWW-Authenticate") != "":
		refusal := refusalIn(response.StatusCode, readBody(response))
		retry, err := r.Auth.Challenged(ctx, token, response.StatusCode, response.Header)
		if retry {
			return nil, unsent(errNewToken)
		}
		return nil, unsent(fmt.Errorf("%w; %w", refusal, err))
	case response.StatusCode == http.StatusNotFound && session != "":
		response.Body.Close()
		r.session.forget(session)
		return nil, unsent(errSessionGone)
	}
	return response, nil
}

// readBody closes the response. It returns nil for a body that is cut short or over the limit.
func readBody(response *http.Response) []byte {
	defer response.Body.Close()
	body, err := wire.ReadAll(response.Body, -1)
	if err != nil {
		return nil
	}
	return body
}

func refusalIn(status int, body []byte) error {
	m, _ := wire.Parse(body)
	text := cmp.Or(wire.ObjectOf(m.Error).Text("message"), http.StatusText(status))
	return fmt.Errorf("the gateway answered HTTP %d: %.500s", status, escape.Line(text))
}

func isEventStream(response *http.Response) bool {
	return response.StatusCode == http.StatusOK && web.HasType(response.Header, "text/event-stream")
}

func (r *relay) readAnswer(response *http.Response, m *message, deliver func([]byte)) error {
	if isEventStream(response) {
		err := readEvents(response, func(text []byte) {
			r.noteAnswers(m, text)
			deliver(text)
		})
		if len(m.unanswered) > 0 {
			return lost(fmt.Errorf("the gateway's response broke off: %w", err))
		}
		return nil
	}
	body := readBody(response)
	switch status := response.StatusCode; {
	case r.noteAnswers(m, body): // the modern revision sends some errors under a status of 4xx
		deliver(body)
	case status >= 500:
		return lost(refusalIn(status, body))
	case status >= 300:
		return unsent(refusalIn(status, body))
	}
	return nil
}

// readEvents returns why the stream ended, and closes it.
func readEvents(response *http.Response, deliver func([]byte)) error {
	defer response.Body.Close()
	err := sse.Read(response.Body, new(sse.Position), wire.MaxMessage, func(event sse.Event) bool {
		fits := len(event.Data) <= wire.MaxMessage
		if fits && event.Name == "message" && len(event.Data) > 0 {
			deliver(event.Data)
		}
		return fits
	})
	return cmp.Or(err, error(new(wire.TooLargeError)))
}

// noteAnswers learns from what came back for m, and reports whether it answers a request in m.
func (r *relay) noteAnswers(m *message, text []byte) (answers bool) {
	for _, member := range wire.SplitBatch(text) {
		reply, err := wire.Parse(member)
		i := slices.IndexFunc(m.unanswered, func(id wire.Value) bool { return wire.SameID(id, reply.ID) })
		if err != nil || !reply.IsResponse() || i < 0 {
			continue
		}
		m.unanswered, answers = slices.Delete(m.unanswered, i, i+1), true
		if m.modern != "" {
			r.learnHeaderParams(m, reply)
		}
	}
	return answers
}

// maxPages bounds the search for a tool in the gateway's list.
const maxPages = 1000

func (r *relay) learnHeaderParams(request *message, reply wire.Message) {
	switch {
	case request.Method == "tools/call" && wire.ErrorCode(reply.Error) == protocol.CodeHeaderMismatch:
		r.headerParams.Delete(request.Params.Text("name")) // its schema has changed
	case request.Method == "tools/list":
		for _, definition := range reply.Result.Array("tools") {
			tool := wire.ObjectOf(definition)
			params, _ := protocol.HeaderParams(tool.Get("inputSchema")) // the gateway expects none of invalid marks
			r.headerParams.Store(tool.Text("name"), params)
		}
	}
}

// mirror returns the headers in which a modern request repeats its body.
func (r *relay) mirror(ctx context.Context, m *message) http.Header {
	var marks []protocol.HeaderParam
	if m.Method == "tools/call" {
		marks = r.findHeaderParams(ctx, m.Params.Text("name"), m.Params.Object("_meta"))
	}
	header := http.Header{}
	protocol.Mirror(m.modern, m.Message, marks, header.Set)
	return header
}

// findHeaderParams lists the tools itself if the host calls one that it has not listed through this relay.
// If that fails the call goes without them, and the gateway says what is wrong.
func (r *relay) findHeaderParams(ctx context.Context, tool string, hosts wire.Object) []protocol.HeaderParam {
	if params, known := r.headerParams.Load(tool); known {
		return params.([]protocol.HeaderParam)
	}
	var own wire.Object
	for _, key := range []string{protocol.MetaVersion, protocol.MetaCapabilities, protocol.MetaClientInfo} {
		if value := hosts.Get(key); value != nil {
			own = own.With(key, value)
		}
	}
	request := wire.Message{ID: wire.Int(0), Method: "tools/list", Params: wire.Single("_meta", own.Value())}
	for range maxPages {
		var cursor wire.Value
		list := &message{request, request.Append(nil), hosts.Text(protocol.MetaVersion), []wire.Value{request.ID}}
		err := r.carry(ctx, list, func(text []byte) {
			if reply, _ := wire.Parse(text); reply.IsResponse() {
				cursor = reply.Result.Get("nextCursor")
			}
		})
		if params, known := r.headerParams.Load(tool); known {
			return params.([]protocol.HeaderParam)
		}
		if err != nil || cursor.Kind() != '"' {
			break
		}
		request.Params = request.Params.With("cursor", cursor)
	}
	return nil
}
