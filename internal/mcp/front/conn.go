package front

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// maxInFlight is the most requests that one conn may have unanswered.
const maxInFlight = 4096

// A conn is the requests whose ids mean something together: those of a stdio
// host or of an HTTP session. All of an Endpoint's modern HTTP requests share
// one too, for its limit; they are never looked up by id.
type conn struct {
	Endpoint
	core  *core
	runID string
	id    string
	// stream is set where one stream carries everything: stdio and HTTP+SSE.
	stream outlet
	// passOn is set where other replicas have requests of the same session.
	passOn func(wire.Message)
	// end is set for an HTTP session, and ends it.
	end func()
	// absentFrom is when an HTTP session's host counts as absent, in Unix seconds. It is 0 while the host is there.
	absentFrom atomic.Int64

	legacy atomic.Pointer[legacySession] // nil until initialize

	mu       sync.Mutex
	inFlight map[*exchange]struct{}
	closed   bool
}

func (c *core) newConn(endpoint Endpoint, runID string) *conn {
	return &conn{Endpoint: endpoint, core: c, runID: runID, id: rand.Text(), inFlight: map[*exchange]struct{}{}}
}

func (c *conn) open(client *protocol.Client, host protocol.Caller) Session {
	return c.core.backend.Open(Peer{Endpoint: c.Endpoint, RunID: c.runID, Client: client, Host: host, Presence: c})
}

func (c *conn) AbsentSince() (since time.Time, absent bool) {
	from := c.absentFrom.Load()
	return time.Unix(from, 0), from != 0 && from <= time.Now().Unix()
}

func (c *conn) End() { go c.end() }

func (c *conn) inFlightCount() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.inFlight)
}

func isBatch(frame []byte) bool { return wire.Value(frame).Kind() == '[' }

// receiveFrame serves a message or a batch without waiting for the Backend.
func (c *conn) receiveFrame(ctx context.Context, frame []byte, out outlet) {
	if isBatch(frame) {
		c.receiveBatch(ctx, frame, out)
		return
	}
	m, err := wire.Parse(frame)
	if x := c.receive(ctx, m, err, out); x != nil {
		x.start()
	}
}

// receive is the one way in for every message. It takes what wire.Parse
// returned, and gives back the exchange to run if the message needs a reply.
func (c *conn) receive(ctx context.Context, m wire.Message, fault error, out outlet) *exchange {
	switch {
	case fault != nil:
		return c.receiveFault(m, fault, out)
	case m.IsRequest():
		x := c.newExchange(m, out)
		c.accept(ctx, x)
		return x
	case !c.handleNonRequest(m, budget.From(ctx)) && c.passOn != nil:
		c.passOn(m)
	}
	return nil
}

// handleNonRequest acts on a notification or an answer. It returns false if other replicas may need it too.
func (c *conn) handleNonRequest(m wire.Message, ticket *budget.Ticket) bool {
	s := c.legacy.Load()
	switch {
	case !m.IsNotification():
		return s != nil && s.answered(m.ID, protocol.Reply{Result: m.Result, Error: m.Error})
	case checkNotification(m) != nil:
	case m.Method == "notifications/cancelled":
		id := m.Params.Get("requestId")
		return c.abandon(func(x *exchange) bool { return wire.SameID(x.id, id) })
	case s != nil:
		s.notified(m, ticket)
		return m.Method != "notifications/initialized" && m.Method != protocol.RootsChanged
	}
	return true
}

// receiveFault fails whichever side's request an unreadable message belongs to.
func (c *conn) receiveFault(partial wire.Message, fault error, out outlet) *exchange {
	failure := protocol.Unreadable(fault)
	if s := c.legacy.Load(); s != nil && partial.Method == "" && s.answered(partial.ID, failure) {
		return nil
	}
	return &exchange{conn: c, out: out, id: partial.ID, reply: failure}
}

// checkNotification keeps a request that lacks its id from reaching a server,
// which might run it.
func checkNotification(m wire.Message) error {
	if !strings.HasPrefix(m.Method, "notifications/") {
		return errors.New("a request needs an id; nothing was done")
	}
	return checkParams(m.Params)
}

// newExchange reads a request. A refused one has its reply already.
func (c *conn) newExchange(m wire.Message, out outlet) *exchange {
	x := &exchange{conn: c, out: out, id: m.ID, hostID: c.id}
	x.reply = x.read(m)
	return x
}

// accept counts x as in flight, unless it is or must be refused. It gets the
// values of ctx, such as who sent it, and outlives it.
func (c *conn) accept(ctx context.Context, x *exchange) {
	if x.refused() {
		return
	}
	x.ticket = budget.From(ctx)
	if err := x.ticket.Admit(); err != nil {
		x.reply, x.status = protocol.Overloaded(budget.Explain(err)), http.StatusOK
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	x.reply = c.admitLocked(x)
	if x.refused() {
		return
	}
	x.ticket.Keep()
	x.ctx, x.cancel = context.WithCancel(context.WithoutCancel(ctx))
	c.inFlight[x] = struct{}{}
	c.core.running.Add(1)
}

func (c *conn) admitLocked(x *exchange) (refusal protocol.Reply) {
	switch method, session := x.request.Method, c.legacy.Load(); {
	case c.closed:
		return protocol.Failure(wire.CodeInvalidRequest, "this connection has ended; connect again")
	case len(c.inFlight) >= maxInFlight:
		return protocol.Failure(wire.CodeInvalidRequest, fmt.Sprintf("over the limit of %d unanswered requests; nothing was sent", maxInFlight))
	case x.modern || method == "ping":
	case method == "initialize" && session != nil:
		return protocol.Failure(wire.CodeInvalidRequest, "this session is already initialized")
	case method == "initialize":
		x.session = newLegacySession(c, x.request.Params)
		x.session.ticket = x.ticket
		x.ticket.KeepMemory()
		c.legacy.Store(x.session)
	case session == nil:
		return protocol.Failure(wire.CodeInvalidParams, "send initialize first, or put "+protocol.MetaVersion+" in _meta")
	default:
		x.session = session
	}
	return protocol.Reply{}
}

// abandon cancels the matching requests, unless their replies are being written.
func (c *conn) abandon(match func(*exchange) bool) (found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for x := range c.inFlight {
		if match(x) {
			x.abandoned.Store(true)
			x.cancel()
			found = true
		}
	}
	return found
}

// close is for a host that has gone.
func (c *conn) close() {
	c.mu.Lock()
	wasClosed, session := c.closed, c.legacy.Load()
	c.closed = true
	c.mu.Unlock()
	c.abandon(func(*exchange) bool { return true })
	if session != nil && !wasClosed {
		session.hangUp()
		session.backend.Close()
		session.ticket.ReleaseMemory()
	}
}
