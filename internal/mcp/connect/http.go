package connect

import (
	"bytes"
	"cmp"
	"context"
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
