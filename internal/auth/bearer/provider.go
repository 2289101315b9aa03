package bearer

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/auth/claims"
	"github.com/writehold/writehold/internal/config"
)

// This file holds how the access tokens of real issuers depart from RFC 9068.

// openIDScopes belong to no API, so Entra neither qualifies them nor puts them in an API's tokens.
var openIDScopes = []string{"openid", "profile", "email", "offline_access"}

// scopesToAsk returns what a host must ask an issuer for. At Entra a scope also says which API the token
// is for, and without profile a token need not name its person.
func scopesToAsk(issuer *config.Issuer, kind config.IssuerKind) []string {
	if !config.IsEntraV2(issuer.URL) || len(issuer.Audience) == 0 {
		return issuer.Scopes
	}
	var ofAPI, others []string
	for _, scope := range issuer.Scopes {
		switch {
		case slices.Contains(openIDScopes, scope):
			others = append(others, scope)
		case strings.Contains(scope, "/"):
			ofAPI = append(ofAPI, scope)
		default:
			ofAPI = append(ofAPI, issuer.Audience[0]+"/"+scope)
		}
	}
	if ofAPI == nil {
		ofAPI = []string{issuer.Audience[0] + "/.default"}
	}
	if kind.SignsIn() {
		others = append(others, "openid", "profile")
	}
	slices.Sort(others)
	return append(ofAPI, slices.Compact(others)...)
}

// hasScope reports whether a token was granted a scope that the policy names.
func hasScope(c claims.Set, issuer *config.Issuer, scope string) bool {
	granted := scopesOf(c)
	if config.ProviderOf(issuer.URL) != config.Entra {
		return slices.Contains(granted, scope)
	}
	name := scope[strings.LastIndex(scope, "/")+1:] // the API is in aud
	return slices.Contains(granted, name) || name == ".default" || slices.Contains(openIDScopes, scope)
}

// isFor reports whether a token is made out to a server's endpoint.
func (r Resource) isFor(c claims.Set, issuer *config.Issuer, server string) bool {
	audiences := c.Texts("aud")
	ours := slices.ContainsFunc(audiences, func(audience string) bool { return r.takes(audience, server) })
	if len(issuer.Audience) == 0 {
		return ours
	}
	// Cognito's have an audience only if the host asked for a resource. Otherwise the client stands for it.
	if config.ProviderOf(issuer.URL) == config.Cognito && (audiences == nil || ours) {
		audiences = append(audiences, c.Text("client_id"))
	}
	return slices.ContainsFunc(audiences, func(one string) bool { return slices.Contains(issuer.Audience, one) })
}

// checkHolder keeps an application's own token from naming a person, and a person from passing for a
// workload, whose calls they could approve. Only some issuers mark which of the two a token is.
func checkHolder(c claims.Set, issuer *config.Issuer, profile config.Profile) *Refusal {
	var ofApplication bool
	switch config.ProviderOf(issuer.URL) {
	case config.Entra:
		ofApplication = c.Text("idtyp") == "app" || !c.Has("scp") && c.Has("oid") && c.Text("oid") == c.Text("sub")
	case config.Okta:
		ofApplication = !c.Has("uid")
	case config.Cognito:
		ofApplication = !c.Has("username") && c.Text("token_use") == "access"
	default:
		return nil
	}
	var refusal *Refusal
	switch {
	case ofApplication && profile.Kind.SignsIn():
		refusal = Invalid("the token is an application's own; an admin can list its issuer with kind: workload")
	case !ofApplication && profile.Person == "":
		refusal = Invalid("the token is a person's; an admin can list its issuer with kind: people")
	default:
		return nil
	}
	refusal.otherHolder = true
	return refusal
}

// unlisted says why no issuer of the policy has that address.
func unlisted(file *config.File, named string) *Refusal {
	tenant := config.EntraTenant(named)
	ofTenant := func(i config.Issuer) bool { return config.EntraTenant(i.URL) == tenant }
	if tenant != "" && slices.ContainsFunc(file.Issuers, ofTenant) {
		return Invalid("the token is of the other version than the policy's issuer; an admin can set " +
			"requestedAccessTokenVersion to 2 in the API's manifest at Entra, and use the issuer that ends in /v2.0")
	}
	return Invalid("the token's issuer is not in the policy")
}
