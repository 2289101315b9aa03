// Package front speaks MCP to hosts: every revision, on stdio, Streamable HTTP
// and HTTP+SSE. Revisions end here. A Backend sees each request once, in the
// form of package protocol, and gives it one Reply.
//
// A transport hands each message to a conn, which makes an exchange of every
// JSON-RPC request. An exchange that needs the Backend starts a flight: the
// logical request, which may outlive it as an input_required round or a task.
package front

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// A Backend is what hosts reach through front.
type Backend interface {
	// Serves reports whether there is an endpoint for the named server.
	Serves(server string) bool
	// Open must be cheap and must not block: a modern host gets a Session for
	// each request.
	Open(Peer) Session
}

// An Endpoint is one requester's way to a server. Whatever front keeps between
// requests belongs to one Endpoint and is invisible from every other.
type Endpoint struct {
	Server    string // "" for all servers, merged
	Requester call.Requester
}

// A Peer is a host at an Endpoint.
type Peer struct {
	Endpoint
	RunID  string // "" on HTTP
	Client *protocol.Client
	// Host takes what is sent outside any request. It is nil for a modern
	// request other than subscriptions/listen.
	Host protocol.Caller
	// Presence tells whether the host is still there.
	Presence Presence
}

// A Presence lets a Backend that is short of room end the sessions that hosts have left behind.
type Presence interface {
	// AbsentSince reports whether the host of an HTTP session has hung up, or has long been silent with no stream open.
	AbsentSince() (since time.Time, absent bool)
	// End ends the session of a host that is absent. It does not block.
	End()
}

// A Session is a Backend as one Peer sees it. It is safe for concurrent use.
type Session interface {
	// Greeting never fails: a host always connects, and reads what is wrong in
	// the instructions. It may be of either era.
	Greeting(ctx context.Context) *protocol.Greeting
	// LegacyOnly reports whether a host that probes should fall back to initialize.
	LegacyOnly(ctx context.Context) bool
	// Info returns the serverInfo for a result that lacks one. It does not block.
	Info() wire.Value
	// InputSchema returns a tool's pinned schema, or nil.
	InputSchema(ctx context.Context, tool string) wire.Value
	Serve(ctx context.Context, r *protocol.Request) protocol.Reply
	Notify(ctx context.Context, method string, params wire.Object)
	// Close does not wait for requests that are still being served.
	Close()
}

// A core is what all connections of one listener share.
type core struct {
	backend Backend
	parked  parking
	running atomic.Int64   // exchanges being served, with the flights they started
	ending  chan struct{}  // closed when the listener begins to shut down
	jobs    chan *exchange // for the idle workers
	idle    atomic.Int32
}

func newCore(backend Backend) *core {
	c := &core{backend: backend, ending: make(chan struct{}), jobs: make(chan *exchange)}
	c.parked.flights = map[Endpoint]map[string]*parkedFlight{}
	return c
}

// cancelGrace is how long cancelled requests get to record their outcome.
const cancelGrace = 5 * time.Second

// shutDown ends the parked requests, and waits for the Backend to return from all.
func (c *core) shutDown() {
	c.parked.close()
	waitUntil(context.Background(), cancelGrace, func() bool { return c.running.Load() == 0 })
	c.parked.failReceipts()
}

// waitUntil polls, so that shutting down costs the path of a call nothing.
func waitUntil(ctx context.Context, limit time.Duration, done func() bool) {
	for deadline := time.Now().Add(limit); !done() && ctx.Err() == nil && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
}

const maxIdleWorkers = 128

// start runs x on a worker. Workers are reused, since growing a new goroutine's
// stack to the depth of a call costs more than the rest of front.
func (c *core) start(x *exchange) {
	select {
	case c.jobs <- x:
	default:
		go c.work(x)
	}
}

func (c *core) work(x *exchange) {
	for x != nil {
		x.run()
		x = nil
		if c.idle.Add(1) <= maxIdleWorkers {
			select {
			case x = <-c.jobs:
			case <-c.ending:
			}
		}
		c.idle.Add(-1)
	}
}
