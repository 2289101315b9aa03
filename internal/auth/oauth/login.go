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

	probed := c.probe(ctx)
	if c.machine() {
		return c.update(ctx, func(s *state) error {
			s.Demanded.add(probed)
			return c.grantToClient(ctx, s)
		})
	}
	// The vault is not locked while a person is busy in the browser.
	s, err := c.load(ctx)
	if err != nil {
		return err
	}
	s.Demanded.add(probed)
	a, err := c.discover(ctx, s.Demanded.Metadata)
	if err != nil {
		return err
	}
	if err := c.checkAuthorizes(a); err != nil {
		return err
	}
	scopes := c.scopesFor(s, a)
	// Alone, offline_access would displace the issuer's default scopes.
	if len(c.config.Scopes) == 0 && len(scopes) > 0 && slices.Contains(a.ScopesSupported, offlineAccess) {
		scopes = union(scopes, []string{offlineAccess})
	}

	back, err := listenForBrowser(c.config)
	if err != nil {
		return err
	}
	defer back.close()
	redirect := back.url.String()
	client, configured, err := c.configuredIdentity(s, a)
	if err == nil && !configured {
		client, err = c.register(ctx, a, redirect, scopes)
	}
	if err != nil {
		return err
	}

	nonce, verifier := rand.Text(), oauth2.GenerateVerifier()
	request := oauth2.Config{ClientID: client.ID, RedirectURL: redirect, Scopes: scopes, Endpoint: oauth2.Endpoint{AuthURL: a.AuthorizationEndpoint}}
	address := request.AuthCodeURL(nonce, append(a.authorizeOptions(), oauth2.S256ChallengeOption(verifier))...)

	return awaitBrowser(ctx, back, nonce, func() error { return open(address) }, func(answer url.Values) error {
		code, err := a.codeIn(answer)
		if err != nil {
			return fmt.Errorf("log in to %s: %w", c.server, err)
		}
		next := newSession(a, client, scopes)
		form := url.Values{"grant_type": {"authorization_code"}, "code": {code}, "code_verifier": {verifier}, "redirect_uri": {redirect}}
		if err := c.grant(ctx, next, form); err != nil {
			return err
		}
		return c.update(ctx, func(latest *state) error {
			latest.BoundTo, latest.Session = s.BoundTo, next
			latest.Demanded = challenge{Metadata: s.Demanded.Metadata, Scopes: without(latest.Demanded.Scopes, scopes)}
			return nil
		})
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
func (a *authority) codeIn(answer url.Values) (string, error) {
	switch issuers := answer["iss"]; {
	case len(issuers) == 0 && a.AuthorizationResponseIssParameterSupported:
		return "", errors.New("the browser's answer does not name its issuer, though the issuer says that it will")
	case len(issuers) > 0 && !slices.Equal(issuers, []string{a.Issuer}):
		return "", fmt.Errorf("the browser's answer is not from the issuer %s", quote(a.Issuer))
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
