package config

import (
	"net/url"
	"strings"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// An IdentityProvider is a product whose tokens or endpoints depart from the standards. Empty is any other.
type IdentityProvider string

const (
	Entra    IdentityProvider = "Entra"
	Okta     IdentityProvider = "Okta"
	Google   IdentityProvider = "Google"
	Keycloak IdentityProvider = "Keycloak"
	Cognito  IdentityProvider = "Cognito"
)

const uuidPattern = `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`

// issuerForms go mostly by the path, since national clouds and custom domains have hosts of their own.
var issuerForms = []struct {
	provider IdentityProvider
	form     lazyregexp.Regexp
}{
	{Entra, lazyregexp.Compile(`^(login\.microsoftonline\.(com|us)|sts\.windows\.net)/`)},
	{Entra, lazyregexp.Compile(`^[^/]+/(` + uuidPattern + `|common|organizations|consumers)/v2\.0$`)},
	{Okta, lazyregexp.Compile(`^[^/]+(\.okta(preview|-emea|-gov)?\.com(/|$)|/oauth2/(default|aus\w{17})$)`)},
	{Google, lazyregexp.Compile(`^accounts\.google\.com/?$`)},
	{Keycloak, lazyregexp.Compile(`/realms/[^/]+/?$`)},
	{Cognito, lazyregexp.Compile(`^[^/]+/[a-z]{2}(-[a-z]+)+-\d_[0-9a-z]+$`)},
}

// ProviderOf recognises an issuer by its address.
func ProviderOf(issuer string) IdentityProvider {
	u, err := url.Parse(strings.ToLower(issuer))
	if err != nil {
		return ""
	}
	for _, known := range issuerForms {
		if known.form().MatchString(u.Hostname() + u.Path) {
			return known.provider
		}
	}
	return ""
}

// IsEntraV2 reports whether an issuer is Entra's current endpoint, where a scope names its API and no
// resource parameter does.
func IsEntraV2(issuer string) bool {
	return ProviderOf(issuer) == Entra && strings.HasSuffix(strings.TrimSuffix(issuer, "/"), "/v2.0")
}

// personalAccounts is the tenant of everybody who has a Microsoft account of their own.
const personalAccounts = "9188040d-6c67-4c5b-b112-36a304b66dad"

var uuid = lazyregexp.Compile(`^` + uuidPattern + `$`)

// EntraTenant returns the id of the one organisation whose issuer this is, in either version. It is empty
// for an address that stands for many, such as that of "common", and for other providers.
func EntraTenant(issuer string) string {
	u, err := url.Parse(strings.ToLower(issuer))
	if err != nil || ProviderOf(issuer) != Entra {
		return ""
	}
	tenant, _, _ := strings.Cut(strings.TrimPrefix(u.Path, "/"), "/")
	if !uuid().MatchString(tenant) || tenant == personalAccounts {
		return ""
	}
	return tenant
}

// sameDirectory reports whether two issuers speak for the same accounts, as both versions of a tenant's do.
func sameDirectory(a, b string) bool {
	return a == b || EntraTenant(a) != "" && EntraTenant(a) == EntraTenant(b)
}

// defaultClaims returns the claims that name a person and their groups where the policy is silent.
func (p IdentityProvider) defaultClaims() (person, groups string) {
	switch p {
	case Entra:
		return "oid", "groups" // it does not verify email, and its sub differs from one application to the next
	case Cognito:
		return EmailClaim, "cognito:groups"
	}
	return EmailClaim, "groups"
}

// inAccessToken returns the claim of an access token that holds what a claim of an ID token does.
func (p IdentityProvider) inAccessToken(claim string) string {
	switch {
	case p == Okta && claim == "sub":
		return "uid" // there, sub is the login
	case p == Cognito && claim == "cognito:username":
		return "username"
	}
	return claim
}

// canHold reports whether an access token's claim could have that value. A person who is listed by
// anything else would not be known again.
func (p IdentityProvider) canHold(claim, identity string) bool {
	switch {
	case claim == EmailClaim, p == Entra && claim == "upn":
		return strings.Contains(identity, "@")
	case p == Entra && claim == "oid":
		return uuid().MatchString(strings.ToLower(identity))
	case p == Okta && claim == "uid", p != Okta && p != "" && claim == "sub":
		return !strings.Contains(identity, "@")
	}
	return true
}
