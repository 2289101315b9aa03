package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// renewEarly is how long before its expiry a token is renewed, at most.
	renewEarly = time.Minute
	// maxLifetime keeps an absurd expires_in from overflowing.
	maxLifetime = 10 * 365 * 24 * time.Hour
)

// A refusal is a token endpoint's error. Its description is left out, because
// issuers repeat the rejected credential there.
type refusal struct {
	status int
	code   string
}

func (r *refusal) Error() string {
	text := fmt.Sprintf("the issuer answered HTTP %d %s", r.status, quote(r.code))
	if r.code == "invalid_client" {
		text += "; check the client's id and secret or key"
	}
	return text
}

func newSession(a *authority, client identity, scopes []string) *session {
	return &session{
		Issuer:             a.Issuer,
		TokenEndpoint:      a.TokenEndpoint,
		RevocationEndpoint: a.RevocationEndpoint,
		Resource:           a.resource,
		Client:             client,
		Scopes:             scopes,
	}
}

// grant asks the session's issuer for tokens and puts them in the session.
func (c *Client) grant(ctx context.Context, s *session, form url.Values) error {
	s.nameResource(form)
	asked := c.now().Round(0) // wall time, which goes on while a laptop sleeps
	status, body, err := c.post(ctx, s, s.TokenEndpoint, form)
	var answer struct {
		Access    secret      `json:"access_token"`
		Refresh   secret      `json:"refresh_token"`
		Type      string      `json:"token_type"`
		ExpiresIn json.Number `json:"expires_in"` // some issuers quote it
		Error     string      `json:"error"`
	}
	malformed := json.Unmarshal(body, &answer) != nil
	switch {
	case err != nil:
	case status != http.StatusOK || answer.Error != "":
		err = &refusal{status, answer.Error}
	case malformed || answer.Access == "" || strings.ContainsFunc(string(answer.Access), func(r rune) bool { return r < ' ' || r > '~' }):
		err = errors.New("the issuer's answer holds no usable access token")
	case answer.Type != "" && !strings.EqualFold(answer.Type, "bearer"):
		err = fmt.Errorf("the issuer granted a token of type %s, and only Bearer is supported", quote(answer.Type))
	}
	if err != nil {
		return fmt.Errorf("get a token for %s: %w", c.server, err)
	}
	s.Access, s.Expiry, s.RenewAt = answer.Access, time.Time{}, time.Time{}
	s.Refresh = cmp.Or(answer.Refresh, s.Refresh) // without a new one, the one that we have stays good
	if seconds, _ := answer.ExpiresIn.Float64(); seconds > 0 {
		lifetime := time.Duration(min(seconds, maxLifetime.Seconds()) * float64(time.Second))
		s.Expiry = asked.Add(lifetime)
		s.RenewAt = s.Expiry.Add(-min(renewEarly, lifetime/2))
	}
	return nil
}

// renew replaces the session's token. It drops a session that the issuer has
// ended, and keeps one whose issuer merely failed to answer.
func (c *Client) renew(ctx context.Context, s *state) error {
	if c.machine() {
		return c.grantToClient(ctx, s)
	}
	// The issuer may take back the refresh token as it answers. So first see
	// that the next one can be kept, and then wait for it whatever the caller does.
	if err := c.save(ctx, s); err != nil {
		return err
	}
	err := c.grant(context.WithoutCancel(ctx), s.Session, url.Values{
		"grant_type":    {"refresh_token"},
		"refresh_token": {string(s.Session.Refresh)},
	})
	// A configured client's secret can be put right; a registered one's cannot.
	if r, ok := errors.AsType[*refusal](err); ok && (r.code == "invalid_grant" || r.code == "invalid_client" && c.config.ClientID == "") {
		s.Demanded.Scopes = union(without(s.Session.Scopes, []string{offlineAccess}), s.Demanded.Scopes)
		s.Session = nil
		return c.needsLogin("needs a new login, since its issuer has ended the last")
	}
	return err
}

// grantToClient starts a session with the client's own credentials.
func (c *Client) grantToClient(ctx context.Context, s *state) error {
	a, err := c.discover(ctx, s.Demanded.Metadata)
	if err != nil {
		return err
	}
	client, ok, err := c.configuredIdentity(s, a)
	if err != nil {
		return err
	}
	if !ok || c.config.ClientSecret == "" && c.config.PrivateKey == "" {
		return fmt.Errorf("the client_credentials grant for %s needs oauth.client_id with oauth.client_secret or oauth.private_key", c.server)
	}
	// The secret alone obtains tokens, so the server must not choose where it goes.
	if c.config.ClientSecret != "" && c.config.Issuer == "" {
		return fmt.Errorf("%s names the issuer %s; if that is where its client secret is from, put it in oauth.issuer", c.server, quote(a.Issuer))
	}
	next := newSession(a, client, c.scopesFor(s, a))
	form := url.Values{"grant_type": {"client_credentials"}}
	if len(next.Scopes) > 0 {
		form.Set("scope", strings.Join(next.Scopes, " "))
	}
	if err := c.grant(ctx, next, form); err != nil {
		// One scope that cannot be had must not spoil every later request.
		if r, ok := errors.AsType[*refusal](err); ok && r.code == "invalid_scope" {
			s.Demanded.Scopes = nil
		}
		return err
	}
	s.Session = next
	return nil
}

// Logout forgets the tokens, and asks their issuer to revoke them if it can.
func (c *Client) Logout(ctx context.Context) error {
	revoke, err := c.Forget(ctx)
	if err == nil && revoke != nil {
		err = revoke(ctx)
	}
	return err
}

// Forget is the first half of Logout. Revoke is the second, and is nil if there is nothing that can be revoked.
func (c *Client) Forget(ctx context.Context) (revoke func(context.Context) error, err error) {
	var ended *session
	err = c.update(ctx, func(s *state) error {
		ended = s.Session
		*s = state{BoundTo: s.BoundTo, People: s.People}
		return nil
	})
	if err != nil || ended == nil || ended.RevocationEndpoint == "" {
		return nil, err
	}
	return func(ctx context.Context) error { return c.revoke(ctx, ended) }, nil
}

func (c *Client) revoke(ctx context.Context, ended *session) error {
	form := url.Values{"token": {string(ended.Access)}, "token_type_hint": {"access_token"}}
	if ended.Refresh != "" { // by RFC 7009 its access tokens should go with it
		form = url.Values{"token": {string(ended.Refresh)}, "token_type_hint": {"refresh_token"}}
	}
	status, _, err := c.post(ctx, ended, ended.RevocationEndpoint, form)
	if err == nil && status/100 != 2 {
		err = fmt.Errorf("HTTP %d", status)
	}
	if err != nil {
		return fmt.Errorf("the login to %s is forgotten, but its issuer did not revoke it (%w); revoke it there", c.server, err)
	}
	return nil
}
