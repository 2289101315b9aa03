package upstream

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/lib/backoff"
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
type streamable struct {
	remote
	opening atomic.Pointer[context.Context] // lasts while the standalone stream is being opened
}

func (t *streamable) carry(ctx context.Context, x *exchange) (protocol.Reply, error) {
	f, release := t.newPost(x)
	f.mayRedirect = t.conn.Greeting() == nil
	if x.late != nil {
		f.Writing = x.writing
	}
	if x.modern {
		marks, _ := protocol.HeaderParams(x.schema)
		protocol.Mirror(protocol.Modern, x.message, marks, f.add)
	}
	response, err := t.do(ctx, f)
	release()
	if err != nil {
		return protocol.Reply{}, err
	}
	if response.Status/100 != 2 {
		defer response.Close()
		return t.readRefusal(response, x)
	}
	if !x.message.IsRequest() {
		response.Close()
		return protocol.Empty, nil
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
	if t.saysSessionLost(reply.Error) {
		t.suspect.Store(true) // or it is a session of the tool's own, which a ping will tell
	}
	return reply, failed(true, err)
}

var modernCodes = []int{protocol.CodeHeaderMismatch, protocol.CodeMissingCapability, protocol.CodeUnsupportedVersion}

// readRefusal looks for a JSON-RPC answer behind an error status.
func (t *streamable) readRefusal(response *httpconn.Response, x *exchange) (protocol.Reply, error) {
	status := response.Status
	var body []byte
	var message wire.Message
	if !isEventStream(response) {
		body, _ = t.readBody(response, x)
		message, _ = wire.Parse(t.conn.session.options.Held.HideInJSON(body))
	}
	code := wire.ErrorCode(message.Error)
	answered := message.Error != nil && x.message.IsRequest() &&
		(t.conn.awaiting(message.ID) == x || message.ID == nil && slices.Contains(modernCodes, code))
	switch lost := t.saysSessionLost(body); {
	case status == http.StatusNotFound && t.session.Load() != nil && !(answered && code == wire.CodeMethodNotFound),
		lost && (mayMeanLostSession(status) || x.message.Method == "ping"):
		return protocol.Reply{}, t.sessionLost(status)
	case status/100 == 3, status == http.StatusUnauthorized:
	case status >= 500 && x.message.Method == "tools/call": // whatever it says, it may have done half
	case answered && (mayMeanLostSession(status) || lost) && !x.modern && code != wire.CodeMethodNotFound:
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

func (t *streamable) readBody(response *httpconn.Response, x *exchange) ([]byte, error) {
	size := response.ContentLength
	if size <= wire.MaxMessage {
		if err := t.conn.room(x, int(size), true); err != nil {
			return nil, err
		}
	}
	return wire.ReadAll(&meter{Reader: response, conn: t.conn, x: x, sized: size >= 0}, size)
}

func (t *streamable) readJSON(ctx context.Context, response *httpconn.Response, x *exchange) error {
	body, err := t.readBody(response, x)
	response.Close()
	if errors.Is(err, errNoRoom) {
		return err
	}
	if _, tooLarge := errors.AsType[*wire.TooLargeError](err); tooLarge {
		return errTooLarge.because(err)
	}
	if err == nil {
		t.conn.receive(body, x)
	}
	return t.networkError(ctx, errLost, err)
}

// readStream reads a request's event stream until its answer. If a legacy server
// has numbered the events, a broken stream is resumed, which sends nothing again.
func (t *streamable) readStream(ctx context.Context, response *httpconn.Response, x *exchange) error {
	var position sse.Position
	err := t.readEvents(response, &position, x, nil)
	if errors.Is(err, errNoRoom) {
		return err
	}
	for failures := 0; err != nil && !x.modern && position.LastID != "" && failures < maxFailedResumes; {
		if !backoff.Sleep(ctx, cmp.Or(position.Retry, defaultRetry)) {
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
	return t.networkError(ctx, errLost, err)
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
