package sso

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/writehold/writehold/internal/config"
)

// claims are what the issuer says of a person.
type claims map[string]any

const (
	verifiedClaim = "email_verified"
	clockSkew     = time.Minute
)

// claimsOf makes the checks of an ID token that go-oidc leaves to its caller.
func claimsOf(token *oidc.IDToken, settings *config.SSO, a Attempt) (c claims, err error) {
	if err := token.Claims(&c); err != nil {
		return nil, errors.New("the ID token's claims cannot be read")
	}
	party, named := c["azp"]
	checkedAt, _ := c["auth_time"].(float64)
	switch {
	case !equal(token.Nonce, a.Nonce):
		return nil, errors.New("the ID token belongs to another sign-in; try again")
	case (named || len(token.Audience) > 1) && party != settings.ClientID:
		return nil, errors.New("the ID token was issued to another client")
	case settings.MaxAge > 0 && time.Since(time.Unix(int64(checkedAt), 0)) > time.Duration(settings.MaxAge)+clockSkew:
		return nil, errors.New("the issuer does not say that it checked who you are within sso.max_age")
	}
	return c, nil
}

// lacksAny is true of the ID tokens of issuers that keep claims for their UserInfo endpoint.
func (c claims) lacksAny(settings *config.SSO) bool {
	person, groups := settings.Claims()
	usesGroups := len(settings.Approvers)+len(settings.Auditors)+len(settings.Admins) > 0
	return c.get(person) == nil || person == config.EmailClaim && c[verifiedClaim] == nil || usesGroups && c.get(groups) == nil
}

// complete adds what the UserInfo endpoint says and the ID token does not.
func (c claims) complete(ctx context.Context, provider *oidc.Provider, tokens *oauth2.Token, subject string) error {
	var more claims
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil || info.Subject != subject || info.Claims(&more) != nil {
		return errors.New("the ID token lacks claims, and the issuer's UserInfo endpoint did not supply them")
	}
	if own := c[config.EmailClaim]; own == nil {
		delete(c, verifiedClaim)
	} else if address, _ := more[config.EmailClaim].(string); own != address {
		delete(more, verifiedClaim) // it speaks of another address
	}
	for name, value := range more {
		if c[name] == nil {
			c[name] = value
		}
	}
	return nil
}

func (c claims) login(settings *config.SSO, subject string) (config.Login, error) {
	person, groups := settings.Claims()
	identity, _ := c.get(person).(string)
	if identity == "" {
		return config.Login{}, fmt.Errorf("the issuer sent no %s claim; an admin can set sso.scopes or sso.person_claim", person)
	}
	// Some issuers spell it as text.
	if verified := c[verifiedClaim]; person == config.EmailClaim && verified != true && verified != "true" {
		return config.Login{}, errors.New("the issuer has not verified this account's email address, so it names nobody")
	}
	return config.Login{Issuer: settings.Issuer, Subject: subject, Identity: identity, Groups: settings.Named(c.texts(groups))}, nil
}

// get finds a claim by its name, or by a path such as realm_access.roles, as it is found in an agent's token.
func (c claims) get(name string) any {
	if value, ok := c[name]; ok {
		return value
	}
	for i := len(name) - 1; i > 0; i-- {
		if outer, ok := c[name[:i]].(map[string]any); ok && name[i] == '.' {
			return claims(outer).get(name[i+1:])
		}
	}
	return nil
}

// texts reads a claim that is a list of strings, or one string.
func (c claims) texts(name string) (texts []string) {
	items, isList := c.get(name).([]any)
	if !isList {
		items = []any{c.get(name)}
	}
	for _, item := range items {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}
