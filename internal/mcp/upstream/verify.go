package upstream

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/upstream/httpconn"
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
	case errors.Is(err, errHandshake), mayMeanLostSession(int(status)):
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
		reply, err := c.ownRequest(ctx, nil, nil, "ping", nil) // any other JSON-RPC error is an answer too
		if r.saysSessionLost(reply.Error) {
			return errHandshake
		}
		return err
	}
	now, err := c.discover(ctx)
	if err == nil && !sameGreeting(now, c.Greeting()) {
		return errHandshake
	}
	return err
}

// MCP has a server answer 404 for a session that it does not know. Real ones also use 400, 401, 409, 410, 5xx and 200.

// mayMeanLostSession is true of a status that does mean so for a ping, which can have nothing else wrong with it.
func mayMeanLostSession(status int) bool {
	switch status {
	case http.StatusBadRequest, http.StatusNotFound, http.StatusConflict, http.StatusGone:
		return true
	}
	return false
}

var lostSessionWords = lazyregexp.Compile(`(?i)(unknown|invalid|no valid|no such|stale|expired) (mcp[ -])?session|` +
	`session([ _-]?id)?[ _](is |has |was |been )*(not[ _]found|expired|unknown|invalid|terminated)`)

// saysSessionLost reports whether an error's text speaks of a session that the server does not know.
func (r *remote) saysSessionLost(text []byte) bool {
	return r.session.Load() != nil && lostSessionWords().Match(text[:min(len(text), maxRefusalRead)])
}

const maxRefusalRead = 1 << 10

// turnsAwaySession reports whether a 401 is for the session and not for the credential, and closes the response if so.
func (r *remote) turnsAwaySession(response *httpconn.Response) bool {
	if response.Status != http.StatusUnauthorized || response.Header.Get("WWW-Authenticate") != "" ||
		r.session.Load() == nil || isEventStream(response) {
		return false
	}
	body, _ := io.ReadAll(io.LimitReader(response, maxRefusalRead)) // nothing else reads the body of a 401
	if !r.saysSessionLost(body) {
		return false
	}
	response.Close()
	return true
}

// sessionLost has the next request open a new session, and returns the error of the one that was turned away.
func (r *remote) sessionLost(status int) error {
	r.conn.retire()
	return &Error{Refused, fmt.Errorf("%w because its session had expired", statusError(status))}
}

func sameGreeting(a, b *protocol.Greeting) bool {
	canonical := func(g *protocol.Greeting) []byte {
		capabilities, _ := wire.Decode(g.Capabilities.Value())
		return wire.AppendCanonical(nil, capabilities)
	}
	return a.Instructions == b.Instructions && bytes.Equal(canonical(a), canonical(b))
}
