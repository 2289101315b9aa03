package oauth

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"

	"github.com/writehold/writehold/internal/config"
)

// This file holds what real issuers need beyond, or in place of, the standards.

// checkPKCE refuses an issuer that may ignore the challenge, which is always sent. Entra and Cognito check
// it without saying so. A server chooses its issuer, so only a person can vouch for one that is silent.
func (c *Client) checkPKCE(a *authority) error {
	switch methods := a.CodeChallengeMethodsSupported; {
	case slices.Contains(methods, "S256"), len(methods) == 0 && c.config.Issuer != "":
		return nil
	case len(methods) == 0:
		return fmt.Errorf("the issuer of %s does not say that it supports PKCE; if you know that it does, "+
			"as Entra and Cognito do, name it in oauth.issuer or --issuer: %s", c.server, quote(a.Issuer))
	}
	return fmt.Errorf("the issuer of %s does not support PKCE with S256, which MCP requires", c.server)
}

// authorizeOptions returns the parameters of an authorization request beside PKCE's.
func (a *authority) authorizeOptions() []oauth2.AuthCodeOption {
	resource := oauth2.SetAuthURLParam("resource", a.resource)
	switch {
	case config.IsEntraV2(a.Issuer):
		return nil
	case config.ProviderOf(a.Issuer) == config.Google:
		// It has no offline_access scope, and gives a refresh token only when it asks for consent.
		return []oauth2.AuthCodeOption{resource, oauth2.AccessTypeOffline, oauth2.ApprovalForce}
	}
	return []oauth2.AuthCodeOption{resource}
}

// nameResource says in a token request which server the token is for.
func (s *session) nameResource(form url.Values) {
	switch {
	case config.IsEntraV2(s.Issuer):
		// It refuses a resource that is not the API of the scopes (AADSTS9010010).
		if len(s.Scopes) > 0 {
			form.Set("scope", strings.Join(s.Scopes, " "))
		}
	case config.ProviderOf(s.Issuer) == config.Cognito && form.Get("grant_type") == "client_credentials":
		// It binds only people's tokens to a resource.
	default:
		form.Set("resource", s.Resource)
	}
}

// forAnyTenant reports whether a server's issuer is one such as Entra's "organizations", which stands for every tenant.
func forAnyTenant(issuer string) bool {
	return config.IsEntraV2(issuer) && config.EntraTenant(issuer) == ""
}

// standsFor reports whether a server that names offered takes the tokens of issuer.
func standsFor(offered, issuer string) bool {
	if sameIssuer(offered, issuer) {
		return true
	}
	if !forAnyTenant(offered) || config.EntraTenant(issuer) == "" {
		return false
	}
	origin, _, _ := strings.Cut(strings.ToLower(issuer), config.EntraTenant(issuer))
	return strings.HasPrefix(offered, origin)
}
