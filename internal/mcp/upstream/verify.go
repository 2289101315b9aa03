package upstream

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

const (
	// After this long a session may have expired, or an idle connection be about
	// to. A probe finds that out, where a write would be left uncertain.
	quietAfter = time.Second
	probeLimit = 3 * time.Second
)

func (r *remote) needsVerify() bool {
	r.pool.Connected() // sets suspect if the server has dropped an idle connection
	return r.suspect.Load() || time.Since(time.Unix(0, r.answeredAt.Load())) > quietAfter
}

// verify fails only if the server cannot be reached at all. That is no reason to
// give up its session, which may hold state and may outlast the outage.
func (r *remote) verify() error {
	c := r.conn
	ctx, cancel := context.WithTimeout(c.ctx, probeLimit)
	defer cancel()
	unbroken := r.pool.Connected() && !r.suspect.Load()
	err := r.probe(ctx)
	if errors.Is(err, errLost) { // the idle connection closed as the probe left
		unbroken, err = false, r.probe(ctx)
	}
	status, _ := errors.AsType[statusError](err)
	switch {
	case errors.Is(err, errUnreachable):
		return err
	case errors.Is(err, errHandshake), status == http.StatusBadRequest, status == http.StatusNotFound, status == http.StatusGone:
		c.retire()
		return nil
	}
	// A session that is still known, or a connection that is still open, shows
	// that the same server is answering.
	if err != nil || !unbroken && r.session.Load() == nil {
		c.epoch.Add(1)
	}
	r.answeredAt.Store(time.Now().UnixNano())
	r.suspect.Store(false)
	return nil
}

// probe returns errHandshake if the server is no longer the one that was greeted.
func (r *remote) probe(ctx context.Context) error {
	c := r.conn
	if !c.modern() {
		_, err := c.ownRequest(ctx, nil, nil, "ping", nil) // a JSON-RPC error is an answer too
		return err
	}
	now, err := c.discover(ctx)
	if err == nil && !sameGreeting(now, c.Greeting()) {
		return errHandshake
	}
	return err
}

func sameGreeting(a, b *protocol.Greeting) bool {
	canonical := func(g *protocol.Greeting) []byte {
		capabilities, _ := wire.Decode(g.Capabilities.Value())
		return wire.AppendCanonical(nil, capabilities)
	}
	return a.Instructions == b.Instructions && bytes.Equal(canonical(a), canonical(b))
}
