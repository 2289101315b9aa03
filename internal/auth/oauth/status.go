package oauth

import (
	"context"
	"time"
)

// Personal reports whether c has a person's own login, and not the store's.
func (c *Client) Personal() bool { return c.common != nil }

// Entry names the login. Clients with the same name have the same tokens.
func (c *Client) Entry() string { return c.entry }

// Since returns when the login that Token last gave was made. It is zero if there was none.
func (c *Client) Since() time.Time { return c.cache.Load().since }

// Reread makes the next Token look in the vault.
func (c *Client) Reread() {
	last := c.cache.Load()
	c.cache.CompareAndSwap(last, &cached{token: last.token, expiry: last.expiry, since: last.since})
}

// Connected reports whether there is a login that can still give a token, and when it was made. It asks no issuer.
func (c *Client) Connected(ctx context.Context) (connected bool, since time.Time, err error) {
	s, err := c.load(ctx)
	if err != nil || s.Session == nil {
		return false, since, err
	}
	return s.Session.Refresh != "" || !reached(s.Session.Expiry, c.now()), s.Session.Since, nil
}

// Usage says which logins to a server there are, whoever's c is.
type Usage struct {
	Store  bool // the store has its own
	People bool // somebody has had one of their own
}

// Usage looks in the vault.
func (c *Client) Usage(ctx context.Context) (Usage, error) {
	if c.common != nil {
		return c.common.Usage(ctx)
	}
	s, err := c.load(ctx)
	if err != nil {
		return Usage{}, err
	}
	return Usage{Store: s.Session != nil, People: s.People}, nil
}

// boundTo holds for everybody's logins, or each new person would be a chance to name another issuer.
func (c *Client) boundTo(ctx context.Context) (string, error) {
	s, err := c.load(ctx)
	if err != nil {
		return "", err
	}
	return s.BoundTo, nil
}
