package lease

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/upstream"
)

// maxMargin is the most that is given up of a read credential's life, so that
// the last read made with it can finish.
const maxMargin = 5 * time.Minute

// A Session is a long-running connection to a server, with its read credential.
//
// The credential is replaced by the first request in the last third of its
// life, and not by a timer: only a request has its caller's token.
type Session struct {
	upstream  *upstream.Session
	source    *Source // nil if the server has no read credential
	requester call.Requester
	shared    bool
	current   atomic.Pointer[readCredential]

	turn      chan struct{} // held while renewing or closing; it guards closed
	closed    bool
	mu        sync.Mutex
	replaced  map[*Credential]*time.Timer // left to the reads under way until they expire
	releasing sync.WaitGroup
}

// A readCredential is a credential, and when to replace it.
type readCredential struct {
	*Credential
	renewAt time.Time // zero for never
}

func newReadCredential(cred *Credential, now time.Time) *readCredential {
	t := &readCredential{Credential: cred}
	if expiry := cred.Record.ExpiresAt; !expiry.IsZero() {
		t.renewAt = expiry.Add(-min(expiry.Sub(now)/3, maxMargin))
	}
	return t
}

func (t *readCredential) lastsPast(limit time.Time) bool {
	return !t.Pass.Refused() && !t.invalid.Load() && (limit.IsZero() || call.Now().Before(limit))
}

func (t *readCredential) fresh() bool  { return t != nil && t.lastsPast(t.renewAt) }
func (t *readCredential) usable() bool { return t != nil && t.lastsPast(t.Record.ExpiresAt) }

// Open returns a Session for one requester, or for a zero one that serves all.
// Source may be nil. Nothing is started or issued before Connect.
func Open(options upstream.Options, source *Source, requester call.Requester) *Session {
	return &Session{
		upstream: upstream.New(options), source: source, requester: requester, shared: options.Shared,
		turn: make(chan struct{}, 1), replaced: map[*Credential]*time.Timer{},
	}
}

// Connect is upstream's, with a credential that has life left in it. If none
// can be had, the error is a *call.Refusal.
func (s *Session) Connect(ctx context.Context) (*upstream.Conn, error) {
	if s.source == nil {
		return s.upstream.Connect(ctx)
	}
	if !s.current.Load().fresh() {
		if err := s.renew(ctx); err != nil {
			return nil, err
		}
	}
	return s.upstream.Connect(ctx)
}

// ReviewSecret has the next request replace a fixed secret that has been changed or removed.
func (s *Session) ReviewSecret() {
	if t := s.current.Load(); t != nil && s.source.settings.Secret != "" {
		if value, _ := config.Expand(s.source.settings.Secret); Secret(value) != t.token {
			t.invalid.Store(true)
		}
	}
}

func (s *Session) renew(ctx context.Context) error {
	if s.shared && s.source.settings.Exchange != nil {
		return call.Refuse(call.CodeCredentialUnavailable, "the read credential is now each caller's own, and this connection is shared; connect again")
	}
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	old := s.current.Load()
	if s.closed {
		return errors.New("the connection to the server was closed")
	}
	if old.fresh() {
		return nil
	}
	cred, err := s.source.Obtain(ctx, Need{Requester: s.requester})
	if err != nil && old.usable() {
		s.current.Store(newReadCredential(old.Credential, call.Now())) // try again when two thirds of the rest have gone
		return nil
	}
	if err != nil {
		return err
	}
	s.upstream.Present(cred.Pass)
	s.current.Store(newReadCredential(cred, call.Now()))
	if old != nil {
		s.retire(old)
	}
	return nil
}

func (s *Session) retire(old *readCredential) {
	var wait time.Duration
	if old.usable() {
		wait = time.Until(old.Record.ExpiresAt)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.releasing.Add(1)
	s.replaced[old.Credential] = time.AfterFunc(wait, func() {
		defer s.releasing.Done()
		old.Release()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.replaced, old.Credential)
	})
}

// Close stops the server, and then revokes what it had.
func (s *Session) Close() {
	s.upstream.Close()
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	s.closed = true
	s.mu.Lock()
	for _, timer := range s.replaced {
		if timer.Stop() {
			timer.Reset(0)
		}
	}
	s.mu.Unlock()
	if last := s.current.Load(); last != nil {
		last.Release()
	}
	s.releasing.Wait()
}
