package lease

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/upstream"
)

// maxMargin is the most that is given up of a read credential's life, so that
// the last read made with it can finish.
const maxMargin = 5 * time.Minute

// A Session is a long-running connection to a server, with its read credential.
type Session struct {
	*Renewed
	upstream *upstream.Session
}

// Renewed is a read credential that serves many calls.
//
// It is replaced by the first request in the last third of its
// life, and not by a timer: only a request has its caller's token.
type Renewed struct {
	source    *Source // nil if the server has no read credential
	requester call.Requester
	shared    bool
	present   func(*Credential) // is given each new one before any request is
	current   atomic.Pointer[readCredential]

	turn      *semaphore.Weighted // held while renewing or closing
	open      context.Context     // ends when the session is closed
	end       context.CancelFunc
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
	s := &Session{upstream: upstream.New(options)}
	s.Renewed = Renew(source, requester, func(cred *Credential) { s.upstream.Present(cred.Pass) })
	s.shared = options.Shared
	return s
}

// Renew returns a read credential that is issued when it is first needed. Source may be nil.
func Renew(source *Source, requester call.Requester, present func(*Credential)) *Renewed {
	s := &Renewed{source: source, requester: requester, present: present, turn: semaphore.NewWeighted(1)}
	s.open, s.end = context.WithCancel(context.Background())
	return s
}

// Current returns a credential with life left in it, or nil if there is no source. The caller does not release it.
func (s *Renewed) Current(ctx context.Context) (*Credential, error) {
	if s.source == nil {
		return nil, nil
	}
	if !s.current.Load().fresh() {
		if err := s.renew(ctx); err != nil {
			return nil, err
		}
	}
	return s.current.Load().Credential, nil
}

// Connect is upstream's, with a credential that has life left in it. If none
// can be had, the error is a *call.Refusal.
func (s *Session) Connect(ctx context.Context) (*upstream.Conn, error) {
	if _, err := s.Current(ctx); err != nil {
		return nil, err
	}
	return s.upstream.Connect(ctx)
}

// Restart is upstream's.
func (s *Session) Restart() { s.upstream.Restart() }

// ReviewSecret has the next request replace a fixed secret that has been changed or removed.
func (s *Renewed) ReviewSecret() {
	if t := s.current.Load(); t != nil && s.source.settings.Secret != "" {
		if value, _ := config.Expand(s.source.settings.Secret); Secret(value) != t.Lease.Fields[Token] {
			t.invalid.Store(true)
		}
	}
}

func (s *Renewed) renew(ctx context.Context) error {
	if s.shared && s.source.settings.Exchange != nil {
		return call.Refuse(call.CodeCredentialUnavailable, "the read credential is now each caller's own, and this connection is shared; connect again")
	}
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.turn.Release(1)
	old := s.current.Load()
	if s.open.Err() != nil {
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
	s.present(cred)
	s.current.Store(newReadCredential(cred, call.Now()))
	if old != nil {
		s.releasing.Go(func() { s.retire(old) })
	}
	return nil
}

// retire leaves a replaced credential to the reads under way, until it expires or the session is closed.
func (s *Renewed) retire(old *readCredential) {
	if old.usable() {
		select {
		case <-time.After(time.Until(old.Record.ExpiresAt)):
		case <-s.open.Done():
		}
	}
	old.Release()
}

// Close stops the server, and then revokes what it had.
func (s *Session) Close() {
	s.upstream.Close()
	s.Renewed.Close()
}

// Close revokes the credential.
func (s *Renewed) Close() {
	s.turn.Acquire(context.Background(), 1) // only a context's end can fail it
	defer s.turn.Release(1)
	s.end()
	if last := s.current.Load(); last != nil {
		last.Release()
	}
	s.releasing.Wait()
}
