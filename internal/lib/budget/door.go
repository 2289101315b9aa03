package budget

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A client makes progress by sending or reading this much.
	readStep, writeStep = 16 << 10, 256 << 10
	// maxDeclared is the most that a Content-Length reserves, and that is read of a refused body.
	maxDeclared = 32 << 20
	// What a parsed value and a parsed object cost, in bytes of text that cost the same.
	perValue, perObject = 8, 64
	// lingering is how long a client has to send the rest of a body that nobody wants.
	lingering = 5 * time.Second
)

// Guard gives each of a server's requests a Ticket, and watches its connections. Call it last before Serve.
func (b *Budget) Guard(server *http.Server) {
	next, connContext := server.Handler, server.ConnContext
	server.ConnState = b.noteState
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		if connContext != nil {
			ctx = connContext(ctx, conn)
		}
		return context.WithValue(ctx, connectionKey{}, b.accept(conn))
	}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t := b.begin(w, r)
		defer t.end()
		r = r.WithContext(context.WithValue(r.Context(), ticketKey{}, t))
		if r.Body != http.NoBody {
			r.Body = (*body)(t)
		}
		next.ServeHTTP((*writer)(t), r)
	})
}

// A client is the other end of a request.
type client struct {
	conn     *connection
	ctx      context.Context
	ownsConn bool // no other request shares the connection
	w        http.ResponseWriter
	body     io.ReadCloser

	// Whoever reads the body owns these.
	declared, read int
	parsed         int // what its values will cost, in bytes of text
	refused        bool

	unfinished atomic.Bool // there is more of the body
	uncharged  atomic.Bool
	// Each is 0, or 1 more than the ticks for which the client has kept us waiting.
	reading, writing atomic.Int32
	inRead           atomic.Bool
	mayPause         atomic.Bool
	goneTicks        int // the Budget's lock guards this

	mu    sync.Mutex
	ended bool // w must not be touched any more
}

func (b *Budget) begin(w http.ResponseWriter, r *http.Request) *Ticket {
	t := &Ticket{budget: b, users: 1}
	c := &t.client
	c.conn, c.ctx, c.ownsConn = r.Context().Value(connectionKey{}).(*connection), r.Context(), r.ProtoMajor == 1
	c.w, c.body, c.declared = w, r.Body, int(min(r.ContentLength, maxDeclared))
	c.unfinished.Store(r.ContentLength != 0)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.joinLocked(t, requester{})
	b.open[t] = struct{}{}
	c.conn.requests++
	return t
}

func (t *Ticket) end() {
	b, c := t.budget, &t.client
	if c.unfinished.Load() {
		// The server would wait without end for the rest, which it reads before it answers.
		_ = http.NewResponseController(c.w).SetReadDeadline(time.Now().Add(lingering)) // else sweep ends it
		if c.refused {
			io.CopyN(io.Discard, c.body, maxDeclared) // a client that is cut off as it sends may miss the answer
		}
	}
	c.mu.Lock()
	c.ended = true
	c.mu.Unlock()
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.open, t)
	c.conn.requests--
	c.conn.quietSince = b.ticks
	t.countLocked(-1, 0)
}

// cut makes the reads and writes of a client fail.
func (c *client) cut() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.ended {
		control, past := http.NewResponseController(c.w), time.Unix(1, 0)
		_ = errors.Join(control.SetReadDeadline(past), control.SetWriteDeadline(past)) // it may have gone already
	}
}

// Uncharged says that the rest of the body will not be kept in memory.
func (t *Ticket) Uncharged() {
	if t != nil {
		t.client.uncharged.Store(true)
	}
}

// MayPause lets the client rest for as long as it likes, unless others need its memory.
// It is for streams that only pass through, such as a download into a pager.
func (t *Ticket) MayPause() {
	if t != nil {
		t.client.mayPause.Store(true)
	}
}

// A body is a request's, which is charged for once it proves to be large. A Read may fail with ErrMemory.
type body Ticket

func (r *body) Read(p []byte) (int, error) {
	c := &r.client
	c.reading.CompareAndSwap(0, 1)
	c.inRead.Store(true)
	n, err := c.body.Read(p)
	c.inRead.Store(false)
	if err != nil {
		c.unfinished.Store(false)
	}
	if err != nil || (c.read+n)/readStep > c.read/readStep {
		c.reading.Store(0)
	}
	if err != nil || (c.read+n)/writeStep > c.read/writeStep {
		Yield(max(c.declared, c.read))
	}
	c.read += n
	if c.read <= Small || c.uncharged.Load() {
		return n, err
	}
	c.parsed += perValue*bytes.Count(p[:n], []byte(",")) + perObject*bytes.Count(p[:n], []byte("{"))
	size, needed := max(c.declared, c.read), need{patience: patience}
	whole := err == io.EOF || c.read == c.declared
	if whole {
		needed.underWay = c.read-n > Small && c.parsed <= size // it holds at least half of what it needs
		size += c.parsed
	}
	if full := (*Ticket)(r).take(c.ctx, size, needed); full != nil {
		c.refused = true
		return 0, full
	}
	if whole { // the slot in which a slow body began has ended
		(*Ticket)(r).awaitSlot(c.ctx, size)
	}
	return n, err
}

func (r *body) Close() error { return r.client.body.Close() }

// A writer is a request's ResponseWriter, which notes when its client does not read.
type writer Ticket

func (w *writer) Header() http.Header         { return w.client.w.Header() }
func (w *writer) WriteHeader(status int)      { w.client.w.WriteHeader(status) }
func (w *writer) Unwrap() http.ResponseWriter { return w.client.w }

func (w *writer) Write(p []byte) (written int, err error) {
	c := &w.client
	if len(p) > writeStep {
		(*Ticket)(w).owe(2 * int64(len(p)))
	}
	defer c.writing.Store(0)
	for {
		c.writing.Store(1)
		n, err := c.w.Write(p[written:min(len(p), written+writeStep)])
		written += n
		if err != nil || written == len(p) {
			return written, err
		}
		Yield(len(p))
	}
}

// FlushError is what http.ResponseController flushes with.
func (w *writer) FlushError() error {
	w.client.writing.Store(1)
	defer w.client.writing.Store(0)
	return http.NewResponseController(w.client.w).Flush()
}
