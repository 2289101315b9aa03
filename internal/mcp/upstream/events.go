package upstream

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/upstream/httpconn"
	"github.com/writehold/writehold/internal/mcp/upstream/sse"
)

func isEventStream(response *httpconn.Response) bool {
	mediaType, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(mediaType), "text/event-stream")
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
	events := sse.NewReader(response, position, wire.MaxMessage)
	defer events.Release()
	for x == nil || !x.completed() {
		event, err := events.Next()
		switch {
		case err != nil:
			return err
		case event.Name == "endpoint" && onEndpoint != nil:
			onEndpoint(string(bytes.TrimSpace(event.Data)))
		case event.Name != "message":
		case len(event.Data) > wire.MaxMessage:
			tooLarge := identify(event.Data)
			r.conn.discard(tooLarge.Partial, errTooLarge.because(tooLarge), x)
		default:
			r.conn.receive(event.Data, x)
		}
	}
	return nil
}

// identify finds the id and method of a message that is over the limit, as is
// done for a line on stdio.
func identify(data []byte) *wire.TooLargeError {
	_, err := wire.NewLineReader(bytes.NewReader(bytes.ReplaceAll(data, []byte("\n"), []byte(" ")))).Next()
	if tooLarge, ok := errors.AsType[*wire.TooLargeError](err); ok {
		return tooLarge
	}
	return new(wire.TooLargeError)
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
	named := make(chan error, 1)
	go t.read(named)
	var err error
	select {
	case err = <-named:
	case <-ctx.Done():
		err = ended(ctx)
	}
	if err != nil {
		t.close()
	}
	return err
}

// read sends on named once: nil when the server has named its address.
func (t *httpSSE) read(named chan<- error) {
	c := t.conn
	response, err := t.getStream(c.ctx, "", nil)
	if err != nil {
		named <- err
		return
	}
	addressed := false
	err = t.readEvents(response, new(sse.Position), nil, func(reference string) {
		if addressed {
			return
		}
		addressed = true
		if t.moveTo(reference) {
			named <- nil
		} else {
			named <- errForeignSSE
		}
	})
	if !addressed {
		named <- errNoSSE
	}
	c.end(errLost.because(err))
}

func (t *httpSSE) carry(ctx context.Context, x *exchange) (protocol.Reply, error) {
	response, err := t.do(ctx, t.newPost(x))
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
	if err != nil {
		return reply, failed(true, err)
	}
	return reply, nil
}

func (t *httpSSE) close() { t.pool.Close() }
