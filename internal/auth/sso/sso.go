// Package sso signs people in with OpenID Connect: the authorization code flow
// with PKCE. It says who somebody is, and leaves their roles to the policy.
package sso

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/web"
)

// An Attempt is the secrets of one sign-in, which the browser that began it must bring back.
type Attempt struct {
	State    string `json:"state"`
	Nonce    string `json:"nonce"`
	Verifier string `json:"verifier"`
}

// NewAttempt returns fresh secrets.
func NewAttempt() Attempt { return Attempt{rand.Text(), rand.Text(), oauth2.GenerateVerifier()} }

// A Client talks to whichever issuer the policy names at the time.
type Client struct {
	redirect string
	http     *http.Client
	known    atomic.Pointer[discovery]
}

type discovery struct {
	issuer   string
	provider *oidc.Provider
	at       time.Time
}

const discoveryLife = time.Hour

// NewClient returns a client whose people are sent back to redirect.
func NewClient(redirect string) *Client {
	return &Client{redirect: redirect, http: &http.Client{Transport: confidential{}, Timeout: 10 * time.Second, CheckRedirect: web.NoRedirect}}
}

// confidential refuses an endpoint that the network could read or answer for.
type confidential struct{}

func (confidential) RoundTrip(r *http.Request) (*http.Response, error) {
	if !config.Confidential(r.URL) {
		return nil, errors.New("the issuer names an endpoint that is not https")
	}
	return http.DefaultTransport.RoundTrip(r)
}

func (c *Client) discover(ctx context.Context, settings *config.SSO) (*oidc.Provider, *oauth2.Config, error) {
	d := c.known.Load()
	if d == nil || d.issuer != settings.Issuer || time.Since(d.at) > discoveryLife {
		provider, err := oidc.NewProvider(oidc.ClientContext(ctx, c.http), settings.Issuer)
		if err != nil {
			return nil, nil, fmt.Errorf("the issuer cannot be reached, or is not what sso.issuer says: %.300s", err)
		}
		// The page goes wherever this says, so it must not be a script.
		if u, err := config.WebURL(provider.Endpoint().AuthURL); err != nil || !config.Confidential(u) {
			return nil, nil, errors.New("the issuer's sign-in page is not at an https address")
		}
		d = &discovery{settings.Issuer, provider, time.Now()}
		c.known.Store(d)
	}
	client := &oauth2.Config{ClientID: settings.ClientID, Endpoint: d.provider.Endpoint(), RedirectURL: c.redirect}
	scopes := append([]string{oidc.ScopeOpenID, "email"}, settings.Scopes...)
	if config.ProviderOf(settings.Issuer) == config.Entra {
		scopes = append(scopes, "profile") // for oid
	}
	client.Scopes = slices.Compact(slices.Sorted(slices.Values(scopes)))
	if settings.ClientSecret == "" {
		client.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	return d.provider, client, nil
}

// AuthURL returns the issuer's page at which an attempt begins. With askWho, the issuer
// is told to ask who this is even if it has a session, so that the account can change.
func (c *Client) AuthURL(ctx context.Context, settings *config.SSO, a Attempt, askWho bool) (string, error) {
	_, client, err := c.discover(ctx, settings)
	if err != nil {
		return "", err
	}
	options := []oauth2.AuthCodeOption{oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier)}
	if askWho {
		prompt := "login"
		if config.ProviderOf(settings.Issuer) == config.Google {
			prompt = "select_account" // it does not offer login
		}
		options = append(options, oauth2.SetAuthURLParam("prompt", prompt))
	}
	if settings.MaxAge > 0 {
		options = append(options, oauth2.SetAuthURLParam("max_age", strconv.Itoa(int(time.Duration(settings.MaxAge).Seconds()))))
	}
	return client.AuthCodeURL(a.State, options...), nil
}

// Finish returns who signed in, given the query that the issuer sent the browser back with.
func (c *Client) Finish(ctx context.Context, settings *config.SSO, a Attempt, answer url.Values) (config.Login, error) {
	switch {
	case !equal(answer.Get("state"), a.State), answer.Has("iss") && answer.Get("iss") != settings.Issuer:
		return config.Login{}, errors.New("that answer belongs to another sign-in; try again")
	case answer.Has("error"):
		return config.Login{}, fmt.Errorf("the issuer refused the sign-in: %.60q", answer.Get("error"))
	}
	provider, client, err := c.discover(ctx, settings)
	if err != nil {
		return config.Login{}, err
	}
	client.ClientSecret, err = config.Expand(settings.ClientSecret)
	if err != nil {
		return config.Login{}, errors.New("the gateway cannot read what sso.client_secret refers to")
	}
	ctx = oidc.ClientContext(ctx, c.http)
	tokens, err := client.Exchange(ctx, answer.Get("code"), oauth2.VerifierOption(a.Verifier))
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return config.Login{}, fmt.Errorf("the issuer refused the code (%.60q); try again, or have an admin check sso.client_id and client_secret", refused.ErrorCode)
	} else if err != nil {
		return config.Login{}, errors.New("the issuer did not answer with tokens; try again")
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := provider.Verifier(&oidc.Config{ClientID: settings.ClientID}).Verify(ctx, raw)
	if err != nil {
		return config.Login{}, fmt.Errorf("the issuer's ID token is not valid: %.200s", err)
	}
	said, err := claimsOf(token, settings, a)
	if err == nil && lacksAny(said, settings) && provider.UserInfoEndpoint() != "" {
		err = complete(ctx, said, provider, tokens, token.Subject)
	}
	if err != nil {
		return config.Login{}, err
	}
	return loginOf(said, settings, token.Subject)
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
