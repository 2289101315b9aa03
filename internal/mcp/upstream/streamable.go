package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/upstream/httpconn"
	"github.com/writehold/writehold/internal/mcp/upstream/sse"
)

const (
	defaultRetry      = 250 * time.Millisecond
	maxFailedResumes  = 3 // in a row
	sessionCloseLimit = time.Second
)

// streamable is the Streamable HTTP transport, of either era.
type streamable struct{ remote }

func (c *Conn) openStreamable() error {
	t := new(streamable)
	c.transport = t
	return t.configure(c)
}

func (t *streamable) carry(ctx context.Context, x *exchange) (protocol.Reply, error) {
	f := t.newPost(x)
	f.mayRedirect = t.conn.Greeting() == nil
	if x.late != nil {
		f.Writing = x.writing
	}
	if x.modern {
		mirror(f, x)
	}
	response, err := t.do(ctx, f)
	if err != nil {
		return protocol.Reply{}, err
	}
	if response.Status/100 != 2 {
		defer response.Close()
		return t.readRefusal(response, x)
	}
	if !x.message.IsRequest() {
		response.Close()
		return emptyReply, nil
	}
	if session := response.Header.Get(protocol.HeaderSession); session != "" && x.message.Method == "initialize" {
		t.session.Store(&session)
	}
	if isEventStream(response) {
		err = t.readStream(ctx, response, x)
	} else {
		err = t.readJSON(ctx, response, x)
	}
	x.fail(cmp.Or(err, error(errNoReply))) // unless it has its answer
	reply, err := x.wait(ctx)
	if err != nil {
		return reply, failed(true, err)
	}
	return reply, nil
}

// mirror adds the headers that a modern request repeats from its body.
func mirror(f *httpRequest, x *exchange) {
	method, params := x.message.Method, x.message.Params
	f.add(protocol.HeaderVersion, protocol.Modern)
	f.add(protocol.HeaderMethod, method)
	if name, ok := protocol.RoutingName(method, params); ok {
		f.add(protocol.HeaderName, protocol.EncodeHeader(name))
	}
	if marks, _ := protocol.HeaderParams(x.schema); len(marks) > 0 {
		arguments := params.Object("arguments")
		for _, mark := range marks {
			if text, ok := mark.Text(arguments); ok {
				f.add(mark.Header, protocol.EncodeHeader(text))
			}
		}
	}
}

var modernCodes = []int{protocol.CodeHeaderMismatch, protocol.CodeMissingCapability, protocol.CodeUnsupportedVersion}

// readRefusal looks for a JSON-RPC answer behind an error status.
func (t *streamable) readRefusal(response *httpconn.Response, x *exchange) (protocol.Reply, error) {
	status := response.Status
	var message wire.Message
	if !isEventStream(response) {
		body, _ := readBody(response)
		message, _ = wire.Parse(t.conn.session.options.Held.HideInJSON(body))
	}
	code := wire.ErrorCode(message.Error)
	answered := message.Error != nil && x.message.IsRequest() &&
		(t.conn.awaiting(message.ID) == x || message.ID == nil && slices.Contains(modernCodes, code))
	switch {
	case status == http.StatusNotFound && t.session.Load() != nil && !(answered && code == wire.CodeMethodNotFound):
		t.conn.retire()
		return protocol.Reply{}, &Error{Refused, fmt.Errorf("%w because its session had expired", statusError(status))}
	case status/100 == 3, status == http.StatusUnauthorized:
	case status >= 500 && x.message.Method == "tools/call": // whatever it says, it may have done half
	case answered && status == http.StatusBadRequest && !x.modern && code != wire.CodeMethodNotFound:
		// Some servers answer so for a session that they do not know. A ping, which
		// can have nothing else wrong with it, tells.
		t.suspect.Store(true)
		if x.message.Method != "ping" {
			return protocol.Reply{Error: message.Error}, nil
		}
	case answered:
		return protocol.Reply{Error: message.Error}, nil
	}
	return protocol.Reply{}, t.errorForStatus(status)
}

func (t *streamable) readJSON(ctx context.Context, response *httpconn.Response, x *exchange) error {
	body, err := readBody(response)
	response.Close()
	switch {
	case errors.Is(err, errTooLarge):
		return err
	case err != nil:
		return t.networkError(ctx, errLost, err)
	}
	t.conn.receive(body, x)
	return nil
}

func readBody(response *httpconn.Response) (body []byte, err error) {
	size := response.ContentLength
	if size < 0 {
		body, err = io.ReadAll(io.LimitReader(response, wire.MaxMessage+1))
		size = int64(len(body))
	} else if size <= wire.MaxMessage {
		body = make([]byte, size)
		_, err = io.ReadFull(response, body)
	}
	if size > wire.MaxMessage {
		return nil, errTooLarge.because(new(wire.TooLargeError))
	}
	return body, err
}

// readStream reads a request's event stream until its answer. If a legacy server
// has numbered the events, a broken stream is resumed, which sends nothing again.
func (t *streamable) readStream(ctx context.Context, response *httpconn.Response, x *exchange) error {
	var position sse.Position
	err := t.readEvents(response, &position, x, nil)
	for failures := 0; err != nil && !x.modern && position.LastID != "" && failures < maxFailedResumes; {
		if sleep(ctx, cmp.Or(position.Retry, defaultRetry)) != nil {
			break
		}
		response, err = t.getStream(ctx, position.LastID, x.pass())
		failures++
		if err == nil {
			failures = 0
			err = t.readEvents(response, &position, x, nil)
		} else if deliveryOf(err) == Refused {
			break
		}
	}
	if err != nil {
		return t.networkError(ctx, errLost, err)
	}
	return nil
}

// openStandalone opens the stream on which a legacy server speaks unasked.
func (t *streamable) openStandalone(ctx context.Context) {
	c := t.conn
	wait, opened := context.WithTimeout(ctx, streamWait)
	defer opened()
	var position sse.Position
	offered := false
	go keepOpen(c.ctx, func() bool {
		response, err := t.getStream(c.ctx, position.LastID, nil)
		if err == nil {
			c.epoch.Add(1) // nobody was listening until now
		}
		opened()
		if err == nil {
			offered = true
			t.networkError(c.ctx, errLost, t.readEvents(response, &position, nil, nil))
			return sleep(c.ctx, position.Retry) == nil
		}
		if errors.Is(err, errNoSSE) || deliveryOf(err) == Refused {
			position.LastID = "" // the server may have forgotten it
			return offered
		}
		return true
	})
	<-wait.Done()
}

func (t *streamable) close() {
	defer t.pool.Close()
	if t.session.Load() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), sessionCloseLimit)
	defer cancel()
	request := t.newRequest(http.MethodDelete, "application/json, text/event-stream")
	if response, _, err := t.doOnce(ctx, request, t.conn.session.pass.Load()); err == nil {
		response.Close()
	}
}
