// Package upstream speaks MCP to servers: every revision, on stdio, Streamable
// HTTP and HTTP+SSE. Revisions end here; what leaves is in package protocol's form.
//
// A Session keeps one server connected. A Conn is one process or one HTTP
// session of it, and never becomes another, so what was checked on a Conn holds
// for what is then sent on it. No tool call is ever sent twice, and every failure
// says whether the request can have reached the server.
package upstream

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/writehold/writehold/internal/lib/backoff"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/sandbox"
	"github.com/writehold/writehold/internal/secret/credential"
)

// An Endpoint is a command to run or, if URL is set, an address to call.
type Endpoint struct {
	Command []string
	Env     []string // the child's whole environment
	Dir     string
	Sandbox *sandbox.Spec // nil for none

	URL    string
	SSE    bool // the server is known to use HTTP+SSE
	Header http.Header
	Auth   Authorizer // nil for none

	// Held is removed from all that the server sends, and learns the tokens of Auth. It may be nil.
	Held *credential.Held
}

// An Authorizer supplies bearer tokens for one server.
type Authorizer interface {
	// Token returns the token to send, or "" to send none.
	Token(ctx context.Context) (string, error)
	// Challenged is told of a 401 or 403 in answer to token. It reports whether
	// another attempt may succeed; its error says what the person should do.
	Challenged(ctx context.Context, token string, status int, header http.Header) (retry bool, err error)
}

// Options describe a Session.
type Options struct {
	Endpoint
	// Client is the host that the server should see. Nil is writehold itself.
	Client *protocol.Client
	// Host gets what the server sends outside any request. It may be nil.
	Host protocol.Caller
	// MayAnswer is protocol.Request.MayAnswer for a question that the server asks outside any request.
	MayAnswer func() error
	// Roots, if set, are what the server is told in place of the host's. A server may open whatever they name.
	Roots []string
	// Shared is set when the calls come from hosts that must not see each other's messages.
	Shared bool
	// Timeout bounds a server's silence on a call, and its start. Zero is no bound, and a minute for the start.
	Timeout time.Duration
	// Stderr gets a child's standard error. Nil discards it.
	Stderr io.Writer
	// OnToolsChanged, if set, runs on a goroutine of its own after the server has
	// said that its tools changed and the Conn's Epoch has grown.
	OnToolsChanged func()
}

const (
	maxRestartGap = 15 * time.Second
	maxRedialGap  = time.Second
	maxAwaitedGap = 2 * time.Second // Connect fails at once rather than wait longer for its turn
)

// A Session keeps one server connected. It is safe for concurrent use.
type Session struct {
	options      Options
	startLimit   time.Duration // for one start, with all its fallbacks
	discoverWait time.Duration // for an answer to server/discover
	streamLimit  time.Duration // for the standalone stream to open, before calls go without it
	steadyAfter  time.Duration // a connection or stream that lasted this long did not fail at its start
	ctx          context.Context
	cancel       context.CancelCauseFunc
	running      sync.WaitGroup
	live         atomic.Pointer[Conn]
	pass         atomic.Pointer[Pass]
	token        heldToken
	settings     hostSettings
	changes      atomic.Int64 // tool changes that OnToolsChanged has yet to hear of

	attempts singleflight.Group // to make or verify a connection

	// The attempt in progress holds this lock throughout.
	mu        sync.Mutex
	hints     startHints
	failures  int
	lastStart time.Time
	lastErr   error
}

// New returns a Session. Nothing is started before Connect.
func New(options Options) *Session {
	options.Client = cmp.Or(options.Client, &protocol.Client{Version: protocol.Modern, Info: ownInfo()})
	s := &Session{
		options:      options,
		startLimit:   max(cmp.Or(options.Timeout, time.Minute), 5*time.Second),
		discoverWait: 2 * time.Second,
		streamLimit:  5 * time.Second,
		steadyAfter:  10 * time.Second,
	}
	if options.Endpoint.URL != "" {
		// On HTTP a legacy server answers the probe with an error, so silence nearly always means that it is slow.
		s.discoverWait = min(s.startLimit/2, 10*time.Second)
	}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	return s
}

// Connect returns the live connection, and makes one if there is none.
// Concurrent callers share one attempt, which outlasts any one's ctx. The error
// is an *Error that is NotSent.
func (s *Session) Connect(ctx context.Context) (*Conn, error) {
	if c := s.live.Load(); c != nil && c.usable() && !c.transport.needsVerify() {
		return c, nil
	}
	if s.ctx.Err() != nil {
		return nil, failed(false, errClosed)
	}
	select {
	case <-ctx.Done():
		return nil, failed(false, errCancelled.because(ctx.Err()))
	case attempt := <-s.attempts.DoChan("", func() (any, error) { return s.establish() }):
		if attempt.Err != nil {
			return nil, failed(false, attempt.Err)
		}
		return attempt.Val.(*Conn), nil
	}
}

// Close ends the calls in flight, and returns once the server's processes or
// its HTTP session have ended.
func (s *Session) Close() {
	s.cancel(errClosed)
	s.mu.Lock() // an attempt that begins after this one has ended starts nothing: see backOff
	defer s.mu.Unlock()
	s.running.Wait()
	s.token.hold(nil, "")
}

// Restart has later requests go on a new connection. The present one ends when its calls have.
func (s *Session) Restart() {
	if c := s.live.Load(); c != nil {
		c.retire()
	}
}

func (s *Session) establish() (*Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.live.Load(); c != nil {
		var err error
		if c.usable() && c.transport.needsVerify() {
			err = c.transport.verify()
		}
		if c.usable() {
			return c, err
		}
		s.dropEnded(c)
	}
	if err := s.backOff(); err != nil {
		return nil, err
	}
	c, err := s.start()
	s.lastStart, s.lastErr = time.Now(), err
	s.failures++ // until the connection proves steady
	if err != nil {
		s.hints = startHints{}
		return nil, err
	}
	s.live.Store(c)
	return c, nil
}

// dropEnded forgets a connection that has ended.
func (s *Session) dropEnded(c *Conn) {
	s.live.Store(nil)
	renewed := c.pass != s.pass.Load()
	// Its successor may need the same port or lock file, but must not wait for a long read.
	if s.options.URL == "" && (!renewed || c.ctx.Err() != nil) {
		<-c.gone
	}
	s.lastErr = c.cause()
	if renewed || time.Since(s.lastStart) > s.steadyAfter {
		s.failures = 0
	}
}

// backOff spaces out the starts of a server that keeps failing. It fails after Close.
func (s *Session) backOff() error {
	limit := maxRestartGap
	if s.options.URL != "" {
		limit = maxRedialGap
	}
	wait := backOffDelay(s.failures-1, limit) - time.Since(s.lastStart)
	if wait > maxAwaitedGap {
		return fmt.Errorf("%w\nIt will be started again on a request in %s or later", s.lastErr, wait.Round(time.Second))
	}
	backoff.Sleep(s.ctx, wait)
	return ended(s.ctx)
}

// backOffDelay is nothing before the first failure, and doubles with each one.
func backOffDelay(failures int, limit time.Duration) time.Duration {
	if failures <= 0 {
		return 0
	}
	return backoff.Doubled(50*time.Millisecond, failures, limit)
}

// announceTools runs OnToolsChanged off the reader's goroutine, since it may list
// the tools, and runs it once for all the changes that arrive meanwhile.
func (s *Session) announceTools() {
	if s.options.OnToolsChanged == nil || s.changes.Add(1) > 1 {
		return
	}
	go func() {
		for heard := s.changes.Load(); heard > 0; heard = s.changes.Add(-heard) {
			s.options.OnToolsChanged()
		}
	}()
}
