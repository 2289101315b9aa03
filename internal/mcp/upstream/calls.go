package upstream

import (
	"context"
	"time"

	"github.com/writehold/writehold/internal/mcp/protocol"
)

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
	return sleep(ctx, d, wake)
}

// sleep waits for d, or for a signal on wake, which may be nil.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
	return ended(ctx)
}
