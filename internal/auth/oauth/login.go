package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/oauth2"

	"github.com/writehold/writehold/internal/config"
)

const (
	loginTimeout = 10 * time.Minute
	// offlineAccess is the scope for which an OpenID issuer gives a refresh token.
	offlineAccess = "offline_access"
)

// Login has a person authorize writehold, and keeps the tokens. It gives open
// the address to visit and waits for the browser to come back. With the
// client_credentials grant it fetches a token and never calls open.
func (c *Client) Login(ctx context.Context, open func(authorizationURL string) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, loginTimeout, errors.New("no answer came from the browser in 10 minutes; log in again"))
	defer cancel()

	if c.machine() {
		probed := c.probe(ctx)
		return c.update(ctx, func(s *state) error {
			s.Demanded.add(probed)
			return c.grantToClient(ctx, s)
		})
	}
	back, err := listenForBrowser(c.config)
	if err != nil {
		return err
	}
	defer back.close()
	attempt, address, err := c.Begin(ctx, back.url.String())
	if err != nil {
		return err
	}
	return awaitBrowser(ctx, back, attempt.State, func() error { return open(address) }, func(answer url.Values) error {
		return c.Finish(ctx, attempt, answer, func() error { return nil })
	})
}

// An Attempt is a login that waits for a person in their browser. Its JSON holds secrets.
type Attempt struct {
	State    string   `json:"state"` // which the issuer's answer repeats
	Verifier secret   `json:"verifier"`
	Redirect string   `json:"redirect"`
	Session  *session `json:"session"` // as yet without tokens

	Entry       string `json:"entry"`
	BoundTo     string `json:"bound_to,omitempty"`
	Metadata    string `json:"metadata,omitempty"`
	NamesIssuer bool   `json:"names_issuer,omitempty"` // the issuer has promised to, in its answer
}

// Begin returns the address at which a person authorizes writehold, from where they are sent to redirect.
// It keeps nothing, so any process may Finish.
func (c *Client) Begin(ctx context.Context, redirect string) (_ *Attempt, address string, err error) {
	s, err := c.load(ctx)
	if err == nil && c.common != nil {
		s.BoundTo, err = c.common.boundTo(ctx)
	}
	if err != nil {
		return nil, "", err
	}
	s.Demanded.add(c.probe(ctx))
	a, err := c.discover(ctx, s.Demanded.Metadata)
	if err != nil {
		return nil, "", err
	}
	if err := c.checkAuthorizes(a); err != nil {
		return nil, "", err
	}
	scopes := c.scopesFor(s, a)
	// Alone, offline_access would displace the issuer's default scopes.
	if len(c.config.Scopes) == 0 && len(scopes) > 0 && slices.Contains(a.ScopesSupported, offlineAccess) {
		scopes = union(scopes, []string{offlineAccess})
	}
	client, configured, err := c.configuredIdentity(s, a)
	if err == nil && !configured {
		client, err = c.register(ctx, a, redirect, scopes)
	}
	if err != nil {
		return nil, "", err
	}

	nonce, verifier := rand.Text(), oauth2.GenerateVerifier()
	request := oauth2.Config{ClientID: client.ID, RedirectURL: redirect, Scopes: scopes, Endpoint: oauth2.Endpoint{AuthURL: a.AuthorizationEndpoint}}
	options := append(a.authorizeOptions(), oauth2.S256ChallengeOption(verifier))
	if slices.Contains(scopes, offlineAccess) && config.ProviderOf(a.Issuer) == "" {
		options = append(options, oauth2.ApprovalForce) // without prompt=consent, OpenID Connect ignores that scope
	}
	address = request.AuthCodeURL(nonce, options...)
	return &Attempt{
		State: nonce, Verifier: secret(verifier), Redirect: redirect, Session: newSession(a, client, scopes),
		Entry: c.entry, BoundTo: s.BoundTo, Metadata: s.Demanded.Metadata,
		NamesIssuer: a.AuthorizationResponseIssParameterSupported,
	}, address, nil
}

// Finish takes the query that the issuer sent the browser back with, and keeps the tokens.
// It calls granted once the issuer has given them, and keeps them only if that succeeds.
func (c *Client) Finish(ctx context.Context, attempt *Attempt, answer url.Values, granted func() error) error {
	if attempt.Entry != c.entry {
		return fmt.Errorf("the settings of %s have changed since this login began; try again", c.server)
	}
	code, err := attempt.codeIn(answer)
	if err != nil {
		return fmt.Errorf("log in to %s: %w", c.server, err)
	}
	next := attempt.Session
	err = c.grant(ctx, next, url.Values{
		"grant_type": {"authorization_code"}, "code": {code},
		"code_verifier": {string(attempt.Verifier)}, "redirect_uri": {attempt.Redirect},
	})
	if err == nil && c.common != nil {
		err = c.common.update(ctx, func(s *state) error {
			s.BoundTo, s.People = cmp.Or(s.BoundTo, attempt.BoundTo), true
			return nil
		})
	}
	if err == nil {
		err = granted()
	}
	if err != nil {
		return err
	}
	next.Since = c.now()
	return c.update(ctx, func(latest *state) error {
		latest.BoundTo, latest.Session = attempt.BoundTo, next
		latest.Demanded = challenge{Metadata: attempt.Metadata, Scopes: without(latest.Demanded.Scopes, next.Scopes)}
		return nil
	})
}

// checkAuthorizes refuses an issuer to which a browser cannot safely be sent.
func (c *Client) checkAuthorizes(a *authority) error {
	if err := c.checkPKCE(a); err != nil {
		return err
	}
	// The address goes to a terminal and to the program that opens the browser.
	u, err := url.Parse(a.AuthorizationEndpoint)
	if err != nil || u.User != nil || strings.ContainsFunc(a.AuthorizationEndpoint, func(r rune) bool { return r <= ' ' || r > '~' || r == '#' || r == '"' }) {
		err = errors.New("it is not a plain URL")
	} else {
		err = c.guard.check(u)
	}
	if err != nil {
		return fmt.Errorf("the issuer of %s has the authorization endpoint %s: %w", c.server, quote(a.AuthorizationEndpoint), err)
	}
	return nil
}

// codeIn returns the code in an authorization response. By RFC 9207 nothing in
// an answer from another issuer is used, not even its error.
func (a *Attempt) codeIn(answer url.Values) (string, error) {
	switch issuers := answer["iss"]; {
	case subtle.ConstantTimeCompare([]byte(answer.Get("state")), []byte(a.State)) != 1:
		return "", errors.New("the browser's answer belongs to another login")
	case len(issuers) == 0 && a.NamesIssuer:
		return "", errors.New("the browser's answer does not name its issuer, though the issuer says that it will")
	case len(issuers) > 0 && !slices.Equal(issuers, []string{a.Session.Issuer}):
		return "", fmt.Errorf("the browser's answer is not from the issuer %s", quote(a.Session.Issuer))
	case answer.Has("error"):
		return "", fmt.Errorf("the issuer refused: %s", quote(strings.TrimSpace(answer.Get("error")+" "+answer.Get("error_description"))))
	case answer.Get("code") == "":
		return "", errors.New("the browser's answer holds no code")
	}
	return answer.Get("code"), nil
}

// awaitBrowser calls open, and then finish with the first redirect that carries
// nonce as its state. Any other request is turned away and ends nothing.
func awaitBrowser(ctx context.Context, back *loopback, nonce string, open func() error, finish func(url.Values) error) error {
	var answered atomic.Bool
	outcome := make(chan error, 1)
	callback := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		answer := r.URL.Query()
		ours := r.Method == http.MethodGet && r.Host == back.url.Host && r.URL.Path == cmp.Or(back.url.Path, "/") &&
			subtle.ConstantTimeCompare([]byte(answer.Get("state")), []byte(nonce)) == 1
		if !ours || answered.Swap(true) {
			http.Error(w, "This is not the login that writehold is waiting for.", http.StatusBadRequest)
			return
		}
		err := finish(answer)
		if err != nil {
			http.Error(w, "The login failed. The terminal says why.", http.StatusBadRequest)
		} else {
			fmt.Fprintln(w, "writehold is logged in. You can close this tab.")
		}
		outcome <- err
	}
	server := &http.Server{Handler: http.HandlerFunc(callback), ReadHeaderTimeout: requestTimeout, MaxHeaderBytes: maxHeaderBytes}
	for _, listener := range back.listeners {
		go server.Serve(listener)
	}
	defer func() {
		// Let the page reach the browser, but do not wait for its spare connections.
		grace, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		server.Shutdown(grace)
		server.Close()
	}()

	if err := open(); err != nil && !answered.Load() {
		return err
	}
	select {
	case err := <-outcome:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
