package upstream

import (
	"context"
	"errors"
	"time"

	"github.com/writehold/writehold/internal/lib/backoff"
	"github.com/writehold/writehold/internal/mcp/upstream/sse"
)

// openStandalone opens the stream on which a legacy server speaks unasked, and keeps it open.
func (t *streamable) openStandalone(ctx context.Context) {
	c := t.conn
	settled := t.expectStandalone()
	var position sse.Position
	offered := false
	go KeepOpen(c.ctx, c.session.steadyAfter, func() bool {
		response, err := t.getStream(c.ctx, position.LastID, nil)
		if err == nil {
			c.epoch.Add(1) // nobody was listening until now
		}
		if !errors.Is(err, errLost) && !errors.Is(err, errUnreachable) {
			settled() // the server has answered, one way or the other
		}
		if errors.Is(err, errNoSSE) || deliveryOf(err) == Refused {
			position.LastID = "" // the server may have forgotten it
			return offered
		}
		if err != nil {
			return true
		}
		offered = true
		opened := time.Now()
		t.networkError(c.ctx, errLost, t.readEvents(response, &position, nil, nil))
		// A server that numbers its events keeps them for us, and one that always hangs up must not slow every call.
		if position.LastID == "" && time.Since(opened) > c.session.steadyAfter {
			settled = t.expectStandalone()
		}
		return backoff.Sleep(c.ctx, position.Retry)
	})
	ctx, cancel := context.WithTimeout(ctx, streamWait)
	defer cancel()
	t.awaitStandalone(ctx)
}

// expectStandalone makes awaitStandalone wait until settled is called, or the stream has taken too long.
func (t *streamable) expectStandalone() (settled func()) {
	opening, settled := context.WithTimeout(t.conn.ctx, t.conn.session.streamLimit)
	t.opening.Store(&opening)
	return settled
}

// awaitStandalone waits while the stream is being opened. Many servers ask a call's
// questions there, and drop those that they ask before it is open.
func (t *streamable) awaitStandalone(ctx context.Context) {
	opening := t.opening.Load()
	if opening == nil || (*opening).Err() != nil {
		return
	}
	select {
	case <-(*opening).Done():
	case <-ctx.Done():
	}
}
