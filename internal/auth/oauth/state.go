package oauth

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"time"
)

// A Vault keeps secrets where every writehold process finds them.
type Vault interface {
	// Get returns nil when there is no such entry.
	Get(ctx context.Context, name string) ([]byte, error)
	// Put deletes the entry when value is nil.
	Put(ctx context.Context, name string, value []byte) error
	// Lock excludes every other holder of the name, in any process.
	Lock(ctx context.Context, name string) (unlock func(), err error)
}

// A secret prints as "[redacted]". Only JSON, for the vault, shows its value.
type secret string

func (secret) Format(f fmt.State, _ rune) { io.WriteString(f, "[redacted]") }
func (secret) LogValue() slog.Value       { return slog.StringValue("[redacted]") }

// state is a server's entry in the vault.
type state struct {
	// BoundTo is the issuer that the configured client was first shown to.
	// It outlives a logout.
	BoundTo string `json:"bound_to,omitempty"`
	// Demanded is what the server's refusals have asked for.
	Demanded challenge `json:"demanded,omitzero"`
	Session  *session  `json:"session,omitempty"`
	// People says that somebody has had a login of their own to this server.
	People bool `json:"people,omitempty"`
}

// A session is a token with all that is needed to renew it. Its endpoints are
// those of the issuer that granted it, whatever the server says later.
type session struct {
	Issuer             string   `json:"issuer"`
	TokenEndpoint      string   `json:"token_endpoint"`
	RevocationEndpoint string   `json:"revocation_endpoint,omitempty"`
	Resource           string   `json:"resource"`
	Client             identity `json:"client"`
	Scopes             []string `json:"scopes,omitempty"` // as requested

	Since time.Time `json:"since,omitzero"` // when a person logged in

	Access  secret    `json:"access"`
	Refresh secret    `json:"refresh,omitempty"`
	Expiry  time.Time `json:"expiry,omitzero"` // zero when the issuer named none
	RenewAt time.Time `json:"renew_at,omitzero"`
}

// entryName ties a token to one URL, client and person, so that an edited policy
// cannot send it somewhere else. It is a digest because a URL may hold a secret.
func entryName(o Options) string {
	parts := []string{o.Server, o.URL, o.Config.Grant, o.Config.ClientID, o.Config.ClientMetadataURL, o.Config.Issuer}
	if o.Personal {
		parts = append(parts, o.Person)
	}
	return fmt.Sprintf("oauth-%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", parts)))
}

func (c *Client) load(ctx context.Context) (*state, error) {
	var s state
	data, err := c.vault.Get(ctx, c.entry)
	if err == nil && data != nil {
		err = json.Unmarshal(data, &s)
	}
	if err != nil {
		return nil, fmt.Errorf("read the login to %s: %w", c.server, err)
	}
	return &s, nil
}

func (c *Client) save(ctx context.Context, s *state) error {
	data := s.encode()
	if string(data) == "{}" {
		data = nil
	}
	// What an issuer has granted is kept even if the caller has gone.
	if err := c.vault.Put(context.WithoutCancel(ctx), c.entry, data); err != nil {
		return fmt.Errorf("keep the login to %s: %w", c.server, err)
	}
	return nil
}

func (s *state) encode() []byte {
	data, _ := json.Marshal(s) // strings, and times that grant has bounded
	return data
}

// change runs edit on the latest state, under the vault's lock, and keeps what
// it changed even when it fails. The caller has the turn.
func (c *Client) change(ctx context.Context, edit func(*state) error) error {
	unlock, err := c.vault.Lock(ctx, c.entry)
	if err != nil {
		return fmt.Errorf("lock the login to %s: %w", c.server, err)
	}
	defer unlock()
	s, err := c.load(ctx)
	if err != nil {
		return err
	}
	before := s.encode()
	editErr := edit(s)
	if !bytes.Equal(before, s.encode()) {
		if err := c.save(ctx, s); err != nil {
			return err
		}
	}
	c.cache.Store(c.cacheOf(s.Session))
	return editErr
}

// update takes the turn and makes a change.
func (c *Client) update(ctx context.Context, edit func(*state) error) error {
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.turn.Release(1)
	return c.change(ctx, edit)
}
