// Package oauth gets and keeps the access token for one HTTP server.
//
// The vault is the truth, and a Client only caches it. Every change is made
// under the vault's lock after reading it again, so however many processes
// share a login, a refresh token is spent once.
package oauth

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/writehold/writehold/internal/config"
)

const (
	// rereadAfter is how long another process's login or logout may go unseen.
	rereadAfter = time.Second
	// renewPause spaces out renewals that do not help.
	renewPause = 10 * time.Second
	// renewBurst is how many refusals in a row are answered with a new token.
	renewBurst = 5
)

// Options say which server a Client is for.
type Options struct {
	Server string       // its name in the policy, for messages
	URL    string       // its MCP endpoint
	Config config.OAuth // with references expanded; zero discovers everything
	Vault  Vault

	// Personal asks for Person's own login, and never the store's. An empty Person is nobody, who has none.
	Personal bool
	Person   string

	TLS          *tls.Config // nil trusts the system's certificate authorities
	LoginCommand string      // for messages; empty is `writehold login` with Server
}

// A Client holds the credentials for one server. It is safe for concurrent use.
type Client struct {
	server string
	url    string
	login  string
	config *config.OAuth
	vault  Vault
	entry  string  // the name of this server's state in the vault
	common *Client // for a person's login, the store's own to the same server; its token is never used
	guard  *guard
	http   *http.Client
	now    func() time.Time

	cache    atomic.Pointer[cached]
	turn     *semaphore.Weighted // held while reading or changing the state
	refusals *rate.Limiter
}

// cached is the answer that Token gives until it is time to look again.
type cached struct {
	token  secret
	err    error
	until  time.Time
	expiry time.Time // zero when it never expires
	since  time.Time // of its login
}

// New returns a Client. It does no I/O.
func New(o Options) *Client {
	g := newGuard(o.URL, o.Config.Issuer)
	g.direct.TLSClientConfig, g.checked.TLSClientConfig = o.TLS, o.TLS
	c := &Client{
		server:   o.Server,
		url:      o.URL,
		login:    cmp.Or(o.LoginCommand, "writehold login "+o.Server),
		config:   &o.Config,
		vault:    o.Vault,
		entry:    entryName(o),
		guard:    g,
		http:     g.client(),
		now:      time.Now,
		turn:     semaphore.NewWeighted(1),
		refusals: rate.NewLimiter(rate.Every(renewPause), renewBurst),
	}
	c.cache.Store(&cached{})
	if o.Personal {
		o.Personal = false
		c.common = New(o)
	}
	return c
}

// Format keeps the URL and the credentials out of anything printed.
func (c *Client) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "OAuth client of %s", c.server) }

// Token returns the access token to send, or "" when there is none. It renews
// a token that is about to expire.
func (c *Client) Token(ctx context.Context) (string, error) {
	last := c.cache.Load()
	if c.now().Before(last.until) {
		return string(last.token), last.err
	}
	if !c.turn.TryAcquire(1) {
		if last.token != "" && !reached(last.expiry, c.now()) {
			return string(last.token), nil // somebody is at work on the next token, and this one is still good
		}
		if err := c.turn.Acquire(ctx, 1); err != nil {
			return "", err
		}
	}
	defer c.turn.Release(1)
	last = c.cache.Load()
	if c.now().Before(last.until) {
		return string(last.token), last.err
	}

	s, err := c.load(ctx)
	if err != nil {
		return "", err
	}
	var renewErr error
	if c.due(s.Session) {
		renewErr = c.change(ctx, func(latest *state) error {
			s = latest
			if !c.due(s.Session) {
				return nil // another process was first
			}
			return c.renew(ctx, s)
		})
	}
	next := c.cacheOf(s.Session)
	if renewErr != nil && s.Session != nil {
		if next.token == "" {
			next.err = renewErr
		} else {
			next.until = earlier(next.expiry, c.now().Add(renewPause))
		}
	}
	if ctx.Err() == nil { // one caller's cancellation is no answer for the others
		c.cache.Store(next)
	}
	return string(next.token), next.err
}

// due reports whether s should be renewed now, and can be.
func (c *Client) due(s *session) bool {
	return s != nil && reached(s.RenewAt, c.now()) && (s.Refresh != "" || c.machine())
}

// machine reports whether the client acts for itself, with no person to log in.
func (c *Client) machine() bool { return c.config.Grant == "client_credentials" }

func (c *Client) cacheOf(s *session) *cached {
	now := c.now()
	if s == nil || reached(s.Expiry, now) {
		return &cached{until: now.Add(rereadAfter)}
	}
	return &cached{token: s.Access, expiry: s.Expiry, since: s.Since, until: earlier(s.Expiry, now.Add(rereadAfter))}
}

// reached reports whether a deadline has come. The zero deadline never does.
func reached(deadline, now time.Time) bool { return !deadline.IsZero() && !now.Before(deadline) }

// earlier returns t, or the deadline if that comes first.
func earlier(deadline, t time.Time) time.Time {
	if reached(deadline, t) {
		return deadline
	}
	return t
}
