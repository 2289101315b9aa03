package sso

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/writehold/writehold/internal/auth/claims"
	"github.com/writehold/writehold/internal/config"
)

const clockSkew = time.Minute

// read returns nil if the claims of an ID token or of UserInfo cannot be read.
func read(source interface{ Claims(any) error }) claims.Set {
	var payload json.RawMessage
	if source.Claims(&payload) != nil {
		return nil
	}
	return claims.Parse(payload)
}

// claimsOf makes the checks of an ID token that go-oidc leaves to its caller.
func claimsOf(token *oidc.IDToken, settings *config.SSO, a Attempt) (claims.Set, error) {
	c := read(token)
	checkedAt, _ := c.Time("auth_time")
	switch {
	case c == nil:
		return nil, errors.New("the ID token's claims cannot be read")
	case !equal(token.Nonce, a.Nonce):
		return nil, errors.New("the ID token belongs to another sign-in; try again")
	case (c["azp"] != nil || len(token.Audience) > 1) && c.Text("azp") != settings.ClientID:
		return nil, errors.New("the ID token was issued to another client")
	case settings.MaxAge > 0 && !c.Has("auth_time"):
		return nil, errors.New("sso.max_age needs the claim auth_time; an admin can have the issuer send it")
	case settings.MaxAge > 0 && time.Since(checkedAt) > time.Duration(settings.MaxAge)+clockSkew:
		return nil, errors.New("the issuer does not say that it checked who you are within sso.max_age")
	}
	return c, nil
}

// lacksAny is true of the ID tokens of issuers, such as Okta, that keep claims for their UserInfo endpoint.
func lacksAny(c claims.Set, settings *config.SSO) bool {
	if config.ProviderOf(settings.Issuer) == config.Entra {
		return false // its UserInfo has no more than its ID tokens
	}
	for name := range settings.Require {
		if !c.Has(name) {
			return true
		}
	}
	person, groups := settings.Claims()
	return !c.Has(person) || person == config.EmailClaim && !c.Has(claims.EmailVerified) ||
		settings.UsesGroups() && !c.Has(groups)
}

// complete adds what the UserInfo endpoint says and the ID token does not.
func complete(ctx context.Context, c claims.Set, provider *oidc.Provider, tokens *oauth2.Token, subject string) error {
	var more claims.Set
	if info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens)); err == nil && info.Subject == subject {
		more = read(info)
	}
	if more == nil {
		return errors.New("the ID token lacks claims, and the issuer's UserInfo endpoint did not supply them")
	}
	if !c.Has(config.EmailClaim) {
		delete(c, claims.EmailVerified)
	} else if c.Text(config.EmailClaim) != more.Text(config.EmailClaim) {
		delete(more, claims.EmailVerified) // it speaks of another address
	}
	for name, value := range more {
		if !c.Has(name) {
			c[name] = value
		}
	}
	return nil
}

func loginOf(c claims.Set, settings *config.SSO, subject string) (config.Login, error) {
	if name := c.Unmet(settings.Require); name != "" {
		return config.Login{}, fmt.Errorf("this account's %s is not in sso.require; use your work account", name)
	}
	personClaim, groupsClaim := settings.Claims()
	identity, err := c.Person(settings.Issuer, personClaim)
	if err != nil {
		return config.Login{}, err
	}
	groups, err := c.Groups(groupsClaim)
	if err != nil && settings.UsesGroups() {
		return config.Login{}, err
	}
	groups = settings.Named(groups)
	return config.Login{Issuer: settings.Issuer, Subject: subject, Identity: identity, Groups: groups}, nil
}
