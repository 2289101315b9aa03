// Package bearer says who sent a request to `serve`. It verifies the tokens of
// the policy's issuers, as an OAuth resource server.
package bearer

import (
	"context"
	"fmt"

	"github.com/writehold/writehold/internal/call"
)

// A Caller is who sent one request. It lives in that request's context and nowhere else.
type Caller struct {
	call.Requester
	Groups []string // the person's, as the token gives them; sorted
	Run    string   // empty unless the token names a job or session

	Pipeline call.Pipeline // zero unless it is a CI job

	// Recheck reports whether the same request would still be let in. Nil means always.
	Recheck func() bool

	issuer string // its URL; empty for an agent with a token of its own
	token  string
}

// Subject returns the verified token and its issuer's URL, for a token
// exchange. Both are empty if no issuer vouched for the caller.
func (c *Caller) Subject() (token, issuer string) {
	if c == nil {
		return "", ""
	}
	return c.token, c.issuer
}

// Revoked reports whether the caller's token has expired or been withdrawn since the request came.
func (c *Caller) Revoked() bool { return c != nil && c.Recheck != nil && !c.Recheck() }

// Format keeps the token out of anything printed.
func (c Caller) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "%s, for %s", c.Agent, c.For) }

type contextKey struct{}

// With returns the context of a request that c sent.
func With(ctx context.Context, c *Caller) context.Context {
	return context.WithValue(ctx, contextKey{}, c)
}

// From returns a request's caller. It is nil on stdio, and for writehold's own work.
func From(ctx context.Context) *Caller {
	c, _ := ctx.Value(contextKey{}).(*Caller)
	return c
}
