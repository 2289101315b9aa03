package config

import (
	"slices"
	"strings"
)

// checkTenant refuses an address at Entra whose tokens name another issuer, or that lets in strangers.
func (c *checker) checkTenant(path []string, issuer string) {
	if ProviderOf(issuer) == Entra && EntraTenant(issuer) == "" {
		c.fail(below(path, "issuer"), "this is not one organisation's issuer at Entra",
			"write https://login.microsoftonline.com/TENANT/v2.0 with your Directory (tenant) ID")
	}
}

// requiresExactly reports whether one of the claims must have one of a list of values, with no glob.
func requiresExactly(require map[string][]string, claims ...string) bool {
	glob := func(value string) bool { return strings.ContainsAny(value, "*?") }
	return slices.ContainsFunc(claims, func(claim string) bool {
		return len(require[claim]) > 0 && !slices.ContainsFunc(require[claim], glob)
	})
}

// checkSSOProvider refuses what cannot work, or is not safe, at the inbox's issuer.
func (c *checker) checkSSOProvider() {
	s := c.SSO
	c.checkTenant(at("sso"), s.Issuer)
	person, _ := s.Claims()
	c.checkSteadyName(at("sso"), s.Issuer, person)
	if ProviderOf(s.Issuer) != Google {
		return
	}
	if !requiresExactly(s.Require, "hd", "email", "sub") {
		c.fail(at("sso"), "anybody can have a Google account",
			"add require: {hd: example.com} with your Workspace domain")
	}
	if s.UsesGroups() && s.GroupsClaim == "" {
		c.fail(at("sso"), "Google sends no groups, so these roles would be nobody's",
			"list each person under the top-level approvers: with oidc:, and remove the groups here")
	}
}

// checkSteadyName warns of a claim that can differ between two sign-ins of one person.
func (c *checker) checkSteadyName(path []string, issuer, claim string) {
	if ProviderOf(issuer) == Entra && (claim == "preferred_username" || claim == "unique_name") {
		c.warn(below(path, "person_claim"), "whoever can sign in to Entra with a second address has a second "+claim,
			"use oid or upn")
	}
}

// checkIssuerProvider does the same for an issuer of agents' tokens.
func (c *checker) checkIssuerProvider(path []string, i *Issuer, profile Profile) {
	c.checkTenant(path, i.URL)
	if i.PersonClaim != "" {
		c.checkSteadyName(path, i.URL, i.PersonClaim)
	}
	switch provider := ProviderOf(i.URL); {
	case IsEntraV2(i.URL) && !slices.ContainsFunc(i.Audience, uuid().MatchString):
		c.fail(path, "Entra makes its tokens out to an API's client id, and never to an address",
			"set audience: to the Application (client) ID of the gateway's API, in lower case")
	case provider == Entra && profile.Kind == People && profile.Person == "sub" && c.SSO != nil:
		c.fail(path, "Entra gives a person another sub in each application, so they could approve their own calls",
			"set person_claim: oid, here and under sso")
	case provider == Google && profile.Kind.SignsIn():
		c.fail(path, "the access tokens that Google gives to people can be read only by Google",
			"give their agents tokens with `writehold agent add`; for service accounts, write kind: workload")
	case provider == Google && !requiresExactly(i.Require, "sub", "email"):
		c.fail(path, "a stranger's service account could sign in",
			"add require: with the whole sub or email of each of yours")
	}
}

// checkExchangeTarget makes sure that the issuer is told, in its own way, which server the new token is for.
func (c *checker) checkExchangeTarget(path []string, e *Exchange) {
	const unlimited = "the new token would not be limited to this server"
	switch provider := ProviderOf(e.Issuer); {
	case provider == Entra && !IsEntraV2(e.Issuer):
		c.fail(below(path, "issuer"), "tokens are exchanged only at Entra's current endpoint",
			"use the issuer that ends in /v2.0")
	case provider == Entra:
		namesAPI := func(scope string) bool { return strings.Contains(scope, "/") }
		if e.Resource != "" || e.Audience != "" || !slices.ContainsFunc(e.Scopes, namesAPI) {
			c.fail(path, "Entra knows the server only by its scopes",
				"write scopes: [api://SERVER/SCOPE], without resource: or audience:")
		}
	case provider == Keycloak && e.Audience == "":
		c.fail(path, "Keycloak does not go by resource, so "+unlimited,
			"add audience: with the server's client id there")
	case e.Resource == "" && e.Audience == "":
		c.fail(path, unlimited, "add resource: or audience:")
	}
}
