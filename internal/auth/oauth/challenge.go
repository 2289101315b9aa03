package oauth

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
)

// Bounds on what a server can make us remember.
const (
	maxScopes      = 200
	maxScopeLength = 256
	maxURLLength   = 2048
)

// A challenge is what a server asks for in WWW-Authenticate.
type challenge struct {
	Metadata string   `json:"metadata,omitempty"` // the URL of its RFC 9728 document
	Scopes   []string `json:"scopes,omitempty"`
}

// parseChallenge reads the Bearer challenge. A malformed one counts as absent,
// which leaves discovery to the well-known addresses.
func parseChallenge(header http.Header) (ch challenge, lacksScope bool) {
	all, _ := oauthex.ParseWWWAuthenticate(header.Values("WWW-Authenticate"))
	for _, one := range all {
		if one.Scheme != "bearer" {
			continue
		}
		if address := one.Params["resource_metadata"]; len(address) <= maxURLLength {
			ch.Metadata = address
		}
		ch.Scopes = union(strings.Fields(one.Params["scope"]))
		return ch, one.Params["error"] == "insufficient_scope"
	}
	return ch, false
}

func (ch *challenge) add(later challenge) {
	ch.Metadata = cmp.Or(later.Metadata, ch.Metadata)
	ch.Scopes = union(ch.Scopes, later.Scopes)
}

// union returns each well-formed scope (RFC 6749, section 3.3) once, in order.
func union(lists ...[]string) []string {
	illegal := func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\\' }
	var scopes []string
	for _, scope := range slices.Concat(lists...) {
		wellFormed := scope != "" && len(scope) <= maxScopeLength && !strings.ContainsFunc(scope, illegal)
		if wellFormed && len(scopes) < maxScopes && !slices.Contains(scopes, scope) {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}

// without returns the scopes that are not among those held.
func without(scopes, held []string) []string {
	return slices.DeleteFunc(slices.Clone(scopes), func(s string) bool { return slices.Contains(held, s) })
}

// scopesFor chooses what to ask an issuer for: exactly what the policy lists;
// else what the server demanded, on top of what the last token was asked for;
// else all that the server offers.
func (c *Client) scopesFor(s *state, a *authority) []string {
	if len(c.config.Scopes) > 0 {
		return c.config.Scopes
	}
	var earlier []string
	if s.Session != nil && s.Session.Issuer == a.Issuer {
		earlier = without(s.Session.Scopes, []string{offlineAccess})
	}
	if scopes := union(earlier, s.Demanded.Scopes); len(scopes) > 0 {
		return scopes
	}
	return union(a.resourceScopes)
}

// Challenged handles a 401 or 403 answer to a request that carried token,
// which may be "". Either Token now has another one and the request is worth
// sending again, or the error says what a person should do.
func (c *Client) Challenged(ctx context.Context, token string, status int, header http.Header) (retry bool, err error) {
	ch, lacksScope := parseChallenge(header)
	if status != http.StatusUnauthorized && !lacksScope {
		return false, fmt.Errorf("%s refused access (HTTP %d); check what the account may do there", c.server, status)
	}
	err = c.update(ctx, func(s *state) error {
		s.Demanded.add(ch)
		if held := c.cacheOf(s.Session).token; held != "" && held != secret(token) {
			return nil // replaced since the request left
		}
		if lacksScope && token != "" {
			return c.stepUp(ctx, s, ch.Scopes)
		}
		return c.replace(ctx, s)
	})
	return err == nil, err
}

// replace gets a token in place of one that the server does not accept.
func (c *Client) replace(ctx context.Context, s *state) error {
	if !c.machine() && (s.Session == nil || s.Session.Refresh == "") {
		return c.needsLogin("needs a login")
	}
	if !c.refusals.AllowN(c.now(), 1) {
		return c.needsLogin("still refuses access after several tries for a new token")
	}
	if c.machine() {
		return c.grantToClient(ctx, s)
	}
	// If discovery fails, the issuer that we know may still answer.
	if a, err := c.discover(ctx, s.Demanded.Metadata); err == nil && a.Issuer != s.Session.Issuer {
		return c.needsLogin("has moved to another issuer")
	}
	return c.renew(ctx, s)
}

// stepUp answers a demand for more scopes.
func (c *Client) stepUp(ctx context.Context, s *state, demanded []string) error {
	if s.Session == nil {
		return c.replace(ctx, s)
	}
	unlisted, missing := without(demanded, c.config.Scopes), without(demanded, s.Session.Scopes)
	switch {
	case len(c.config.Scopes) > 0 && len(unlisted) > 0:
		return c.needsLogin("needs the scopes " + quote(strings.Join(unlisted, " ")) +
			", which must be added to its oauth.scopes")
	case len(missing) == 0:
		return c.needsLogin("finds the token's scopes too narrow, though all that it names were requested; check what the account may be granted")
	case c.machine():
		return c.replace(ctx, s)
	}
	return c.needsLogin("needs the further scopes " + quote(strings.Join(missing, " ")))
}

// A LoginError says that only a new login can help.
type LoginError struct {
	Server  string
	Why     string // follows the server's name
	command string // empty for a person's login, since only their gateway knows how they make one
}

func (e *LoginError) Error() string {
	if e.command == "" {
		return e.Server + " " + e.Why
	}
	return fmt.Sprintf("%s %s: run `%s`", e.Server, e.Why, e.command)
}

func (c *Client) needsLogin(why string) error {
	if c.common != nil {
		return &LoginError{Server: c.server, Why: why}
	}
	return &LoginError{c.server, why, c.login}
}
