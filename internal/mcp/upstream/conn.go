package upstream

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/mcp/protocol"
)

// A Conn is one process or one HTTP session. It is safe for concurrent use.
type Conn struct {
	session    *Session
	transport  transport
	pass       *Pass // the Session's, when this was opened
	ctx        context.Context
	end        context.CancelCauseFunc
	gone       chan struct{} // closed once the transport has been
	retired    atomic.Bool   // no new call may start
	greeting   atomic.Pointer[protocol.Greeting]
	epoch      atomic.Uint64
	lastID     atomic.Uint64
	lateWeight atomic.Int64 // the weight of the exchanges that wait for a late answer
	gaveUp     atomic.Bool  // on a write, which the server may still be working at
	gotRoots   atomic.Bool  // from a host
	logLevel   atomic.Value // a string, as last set on a legacy server

	mu        sync.Mutex
	calls     map[uint64]*call
	pending   map[uint64]*exchange
	questions map[string]*question          // the server's requests, by its ids
	listens   map[string]context.CancelFunc // a modern server's subscriptions, by URI
	watchdog  *time.Timer                   // nil while it has nothing to watch
}

// A transport carries messages, and hands what arrives to Conn.receive.
type transport interface {
	// carry sends x once and, if x is a request, waits for its answer. It writes
	// nothing of x after it returns. The error is an *Error.
	carry(ctx context.Context, x *exchange) (protocol.Reply, error)
	// needsVerify reports whether the server may have restarted unnoticed.
	needsVerify() bool
	// verify finds out whether it has, and retires the Conn if its session is over.
	verify() error
	close()
}

// open starts a process or prepares an HTTP client. It sends no message.
func (s *Session) open(ctx context.Context) (*Conn, error) {
	c := &Conn{
		session: s, pass: s.pass.Load(), gone: make(chan struct{}),
		calls: map[uint64]*call{}, pending: map[uint64]*exchange{},
		questions: map[string]*question{}, listens: map[string]context.CancelFunc{},
	}
	c.ctx, c.end = context.WithCancelCause(s.ctx)
	var err error
	switch {
	case s.options.URL == "":
		err = c.openStdio()
	case s.options.SSE || s.hints.sse:
		err = c.openSSE(ctx)
	default:
		t := new(streamable)
		c.transport = t
		err = t.configure(c)
	}
	if err != nil {
		c.end(err)
		return nil, err
	}
	s.running.Go(c.closeAtEnd)
	return c, nil
}

func (c *Conn) closeAtEnd() {
	<-c.ctx.Done()
	c.mu.Lock()
	for _, k := range c.calls {
		k.cancel(c.cause())
	}
	if c.watchdog != nil {
		c.watchdog.Stop()
	}
	c.mu.Unlock()
	c.transport.close()
	close(c.gone)
}

// Greeting returns what the server said of itself. The caller must not change it.
func (c *Conn) Greeting() *protocol.Greeting { return c.greeting.Load() }

// Epoch grows whenever the server's tools may have changed.
func (c *Conn) Epoch() uint64 { return c.epoch.Load() }

func (c *Conn) modern() bool {
	greeting := c.Greeting()
	return greeting != nil && greeting.IsModern()
}

func (c *Conn) usable() bool { return !c.retired.Load() && c.ctx.Err() == nil }

// cause says why c is not usable.
func (c *Conn) cause() error { return cmp.Or(ended(c.ctx), error(errLost)) }

// retire ends c once its calls have ended: each may yet get its answer.
func (c *Conn) retire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired.Store(true)
	if len(c.calls) == 0 {
		c.end(errLost)
	}
}

// ended returns why ctx has ended, or nil. A cause that the caller gave its own
// context is not repeated: it could hold anything.
func ended(ctx context.Context) error {
	if ctx.Err() == nil {
		return nil
	}
	cause := context.Cause(ctx)
	if _, ours := errors.AsType[reason](cause); ours {
		return cause
	}
	return errCancelled.because(ctx.Err())
}

// A call is one logical request in flight. It may take several exchanges.
type call struct {
	id      uint64            // also its progress token
	request *protocol.Request // nil for writehold's own requests, about which a server asks nothing
	pass    *Pass             // for its exchanges alone; nil for most
	cancel  context.CancelCauseFunc

	// Guarded by Conn.mu.
	silentSince time.Time // when the timeout last began to run
	paused      int       // how many waits for something other than the server have stopped the timeout
	task        *task     // nil unless the server runs the call as a task
}

// caller is nil if there is no host behind k, which may itself be nil.
func (k *call) caller() protocol.Caller {
	if k == nil || k.request == nil {
		return nil
	}
	return k.request.Caller
}

// pass returns the pass of the call that x belongs to, if it has one.
func (x *exchange) pass() *Pass {
	if x.call == nil {
		return nil
	}
	return x.call.pass
}

// begin registers a call. The context that it returns also ends with the Conn,
// and when the server has been silent for too long.
func (c *Conn) begin(ctx context.Context, request *protocol.Request, pass *Pass) (context.Context, *call, error) {
	k := &call{id: c.lastID.Add(1), request: request, pass: pass, silentSince: time.Now()}
	ctx, k.cancel = context.WithCancelCause(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.usable() {
		k.cancel(nil)
		return nil, nil, failed(false, c.cause())
	}
	c.calls[k.id] = k
	if timeout := c.session.options.Timeout; timeout > 0 && c.watchdog == nil {
		c.watchdog = time.AfterFunc(timeout, c.endSilentCalls)
	}
	return ctx, k, nil
}

func (c *Conn) finish(k *call) {
	k.cancel(nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.calls, k.id)
	if len(c.calls) == 0 && c.retired.Load() {
		c.end(errLost)
	}
}

// endSilentCalls runs on one timer for the whole Conn, to spare each call its own.
func (c *Conn) endSilentCalls() {
	timeout := c.session.options.Timeout
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.calls) == 0 {
		c.watchdog = nil
		return
	}
	next := timeout
	for _, k := range c.calls {
		if left := timeout - time.Since(k.silentSince); k.paused == 0 && left <= 0 {
			k.cancel(errSilent)
		} else if k.paused == 0 {
			next = min(next, left)
		}
	}
	c.watchdog.Reset(next)
}

// pause holds the calls' clocks, and resume starts them afresh.
func (c *Conn) pause(calls ...*call) (resume func()) {
	adjust := func(by int) {
		c.mu.Lock()
		defer c.mu.Unlock()
		for _, k := range calls {
			k.paused, k.silentSince = k.paused+by, time.Now()
		}
	}
	adjust(1)
	return func() { adjust(-1) }
}

// idle waits on k's behalf, with its clock held, for d or for a signal on wake.
func (c *Conn) idle(ctx context.Context, k *call, d time.Duration, wake <-chan struct{}) error {
	defer c.pause(k)()
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
	return ended(ctx)
}
