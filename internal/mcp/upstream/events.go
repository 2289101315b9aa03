package upstream

import (
	"bytes"
	"context"
	"net/http"

	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/upstream/httpconn"
	"github.com/writehold/writehold/internal/mcp/upstream/sse"
)

func isEventStream(response *httpconn.Response) bool {
	return web.HasType(response.Header, "text/event-stream")
}

// getStream opens an event stream, after lastID unless that is "".
func (r *remote) getStream(ctx context.Context, lastID string, pass *Pass) (*httpconn.Response, error) {
	f := r.newRequest(http.MethodGet, "text/event-stream")
	f.mayRedirect, f.pass = r.conn.Greeting() == nil && lastID == "", pass
	if lastID != "" {
		f.add("Last-Event-Id", lastID)
	}
	response, err := r.do(ctx, f)
	switch {
	case err != nil:
		return nil, err
	case response.Status/100 != 2:
		err = r.errorForStatus(response.Status)
	case !isEventStream(response):
		err = errNoSSE
	default:
		return response, nil
	}
	response.Close()
	return nil, err
}

// readEvents hands on a stream's messages until x, which may be nil, is completed
// or the stream ends, and closes it. onEndpoint, if set, gets "endpoint" events.
func (r *remote) readEvents(response *httpconn.Response, position *sse.Position, x *exchange, onEndpoint func(string)) error {
	defer response.Close()
	if x.completed() {
		return nil
	}
	metered := &meter{Reader: response, conn: r.conn, x: x}
	return sse.Read(metered, position, wire.MaxMessage, func(event sse.Event) bool {
		metered.size = 0
		switch {
		case event.Name == "endpoint" && onEndpoint != nil:
			onEndpoint(string(bytes.TrimSpace(event.Data)))
		case event.Name != "message":
		case len(event.Data) > wire.MaxMessage:
			tooLarge := wire.TooLarge(event.Data, event.Data)
			r.conn.discard(tooLarge.Partial, errTooLarge.because(tooLarge), x)
		default:
			r.conn.receive(event.Data, x)
		}
		return !x.completed()
	})
}

// httpSSE is the transport of 2024-11-05. The session is one long GET, which
// names the address for messages and carries all that the server says.
type httpSSE struct{ remote }

func (c *Conn) openSSE(ctx context.Context) error {
	t := new(httpSSE)
	c.transport = t
	if err := t.configure(c); err != nil {
		return err
	}
	named := &exchange{done: make(chan outcome, 1)}
	go t.read(named)
	_, err := named.wait(ctx)
	if err != nil {
		t.close()
	}
	return err
}

// read completes named, which is never sent, once the server has named its address or has failed to.
func (t *httpSSE) read(named *exchange) {
	response, err := t.getStream(t.conn.ctx, "", nil)
	if err != nil {
		named.fail(err)
		return
	}
	addressed := false
	err = t.readEvents(response, new(sse.Position), nil, func(reference string) {
		if !addressed && !t.moveTo(reference) {
			named.fail(errForeignSSE)
		}
		addressed = true
		named.complete(protocol.Empty, nil)
	})
	named.fail(errNoSSE)
	t.conn.end(errLost.because(err))
}

func (t *httpSSE) carry(ctx context.Context, x *exchange) (protocol.Reply, error) {
	f, release := t.newPost(x)
	response, err := t.do(ctx, f)
	release()
	if err == nil {
		response.Close()
		if response.Status/100 != 2 {
			err = t.errorForStatus(response.Status)
		}
	}
	if err != nil && !x.completed() || !x.message.IsRequest() {
		return protocol.Reply{}, err
	}
	reply, err := x.wait(ctx)
	return reply, failed(true, err)
}

func (t *httpSSE) close() { t.pool.Close() }
