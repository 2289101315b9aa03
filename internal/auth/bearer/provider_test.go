package bearer

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/config"
)

const (
	tenant   = "aaaabbbb-0000-cccc-1111-dddd2222eeee"
	api      = "00001111-aaaa-2222-bbbb-3333cccc4444"
	entra    = "https://login.microsoftonline.com/" + tenant + "/v2.0"
	entraV1  = "https://sts.windows.net/" + tenant + "/"
	okta     = "https://example.okta.com/oauth2/default"
	google   = "https://accounts.google.com"
	keycloak = "https://login.example/realms/corp"
	cognito  = "https://cognito-idp.eu-west-1.amazonaws.com/eu-west-1_Ab12Cd34E"
)

// documented are access tokens as each provider's documentation describes them.
var documented = map[string]set{
	entra: {
		"ver": "2.0", "aud": api, "azp": "cli", "tid": tenant, "oid": "dana-oid", "sub": "pairwise", "scp": "use",
		"preferred_username": "dana@example.com", "groups": []string{"g"},
	},
	entraV1: {"ver": "1.0", "aud": "api://" + api, "appid": "cli", "oid": "dana-oid", "sub": "pairwise", "scp": "use"},
	okta:    {"ver": 1, "aud": gateway, "cid": "cli", "uid": "00u1", "sub": "dana@example.com", "scp": []string{"openid", "use"}},
	google:  {"aud": gateway, "azp": "1120", "sub": "1120", "email": "job@acme.iam.gserviceaccount.com", "email_verified": true},
	keycloak: {
		"typ": "Bearer", "aud": []string{gateway, "account"}, "azp": "cli", "sub": "f81d", "scope": "email use",
		"email": "dana@example.com", "email_verified": true,
	},
	cognito: {
		"aud": nil, "token_use": "access", "client_id": "cli", "sub": "f81d", "username": "dana", "scope": "openid use",
		"cognito:groups": []string{"finance"},
	},
}

func TestProvidersTokens(t *testing.T) {
	s := newIssuers(t)
	jobs := func(claim, value string) config.Issuer {
		return config.Issuer{Name: "jobs", Kind: config.Workload, Require: map[string][]string{claim: {value}}}
	}
	entraApp := set{"scp": nil, "sub": "app", "oid": "app", "roles": []string{"Jobs"}, "groups": nil, "preferred_username": nil}
	overage := set{"groups": nil, "_claim_names": set{"groups": "src1"}}
	guest := "https://sts.windows.net/" + api + "/"
	for _, c := range []struct {
		name, issuer, listed string // listed is the policy's issuer, if it is another
		person, groups       string // as under sso
		workload             config.Issuer
		changes              set
		want                 string
	}{
		{name: "Entra", issuer: entra, want: "corp:cli, for dana-oid [g]"},
		{name: "Entra, another scope", issuer: entra, changes: set{"scp": "read"}, want: "403 *api://" + api + "/use*"},
		{name: "Entra, another API", issuer: entra, changes: set{"aud": "graph"}, want: "401 *audience*"},
		{name: "Entra, an ID token", issuer: entra, changes: set{"scp": nil}, want: "401 *not an access token"},
		{name: "Entra, email", issuer: entra, person: "email", changes: set{"email": "dana@example.com", "email_verified": true}, want: "401 *xms_edov*"},
		{name: "Entra, verified domain", issuer: entra, person: "email", changes: set{"email": "dana@example.com", "xms_edov": true}, want: "*for dana@example.com*"},
		{name: "Entra, a member's upn", issuer: entra, person: "upn", changes: set{"upn": "dana@example.com", "idp": entraV1}, want: "*for dana@example.com*"},
		{name: "Entra, a guest's upn", issuer: entra, person: "upn", changes: set{"upn": "dana@example.com", "idp": guest}, want: "401 *guest*oid"},
		{name: "Entra, overage", issuer: entra, changes: overage, want: "401 *too many*groups_claim: roles"},
		{name: "Entra, overage of groups sent as roles", issuer: entra, groups: "roles", changes: overage, want: "401 *too many*"},
		{name: "Entra, roles beside too many groups", issuer: entra, groups: "roles", changes: set{"hasgroups": true, "roles": []string{"r"}}, want: "* [r]"},
		{name: "Entra, version 1", issuer: entraV1, want: "corp:cli, for dana-oid []"},
		{name: "Entra, version 1 unlisted", issuer: entraV1, listed: entra, want: "401 *requestedAccessTokenVersion*"},
		{name: "Entra, an application", issuer: entra, changes: entraApp, want: "401 *kind: workload"},
		{name: "Entra, a workload", issuer: entra, workload: jobs("roles", "Jobs"), changes: entraApp, want: "jobs:app, for jobs:app []"},
		{name: "Entra, another workload", issuer: entra, workload: jobs("roles", "Other"), changes: entraApp, want: "401 *roles is not one*"},
		{name: "Entra, a person with its role", issuer: entra, workload: jobs("roles", "Jobs"), changes: set{"roles": "Jobs"}, want: "corp:cli, for dana-oid*"},
		{name: "Okta", issuer: okta, want: "401 *no person*person_claim"},
		{name: "Okta, by the ID token's sub", issuer: okta, person: "sub", want: "corp:cli, for 00u1 []"},
		{name: "Okta, an application", issuer: okta, person: "sub", changes: set{"uid": nil, "sub": "cli"}, want: "401 *kind: workload"},
		{name: "Google, a service account", issuer: google, workload: jobs("sub", "1120"), want: "jobs:1120, for jobs:1120 []"},
		{name: "Google, a stranger's", issuer: google, workload: jobs("sub", "7"), want: "401 *"},
		{name: "Keycloak, with a nonce", issuer: keycloak, changes: set{"nonce": "n"}, want: "corp:cli, for dana@example.com []"},
		{name: "Keycloak, no audience mapper", issuer: keycloak, changes: set{"aud": "account"}, want: "401 *audience*"},
		{name: "Cognito", issuer: cognito, person: "cognito:username", want: "corp:cli, for dana [finance]"},
		{name: "Cognito, bound to us", issuer: cognito, person: "sub", changes: set{"aud": gateway + "/mcp"}, want: "corp:cli, for f81d*"},
		{name: "Cognito, bound to another", issuer: cognito, person: "sub", changes: set{"aud": partner}, want: "401 *audience*"},
		{name: "Cognito, another client", issuer: cognito, person: "sub", changes: set{"client_id": "shop"}, want: "401 *audience*"},
		{name: "Cognito, an ID token", issuer: cognito, person: "sub", changes: set{"token_use": "id", "aud": "cli"}, want: "401 *not an access token"},
		{name: "Cognito, an application", issuer: cognito, person: "sub", changes: set{"username": nil}, want: "401 *kind: workload"},
	} {
		people := config.Issuer{Name: "corp", URL: cmp.Or(c.listed, c.issuer), Scopes: []string{"use"}}
		people.Audience = map[string][]string{entra: {api}, entraV1: {"api://" + api}, cognito: {"cli"}}[people.URL]
		if people.URL == entra {
			people.Scopes = []string{"api://" + api + "/use"}
		}
		file := &config.File{SSO: &config.SSO{Issuer: people.URL, PersonClaim: c.person, GroupsClaim: c.groups}, Issuers: []config.Issuer{people}}
		if c.workload.Name != "" {
			c.workload.URL, c.workload.Audience = people.URL, people.Audience
			file.Issuers = append(file.Issuers, c.workload)
		}
		if s.keys[c.issuer] == nil {
			s.addKey(c.issuer)
		}
		token := maps.Clone(documented[c.issuer])
		maps.Copy(token, c.changes)
		if got := s.outcome(file, s.token(c.issuer, token)); !config.Match(c.want, got) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestHostsAreToldWhatToAskEntraFor(t *testing.T) {
	for listed, want := range map[string]string{
		"api://writehold/use": "[api://writehold/use openid profile]",
		"use offline_access":  "[" + api + "/use offline_access openid profile]",
		"":                    "[" + api + "/.default openid profile]",
	} {
		file := &config.File{Issuers: []config.Issuer{{URL: entra, Audience: []string{api}, Scopes: strings.Fields(listed)}}}
		if got := fmt.Sprint(Resource(gateway).Describe(file, "").Scopes); got != want {
			t.Errorf("for %q they ask for %s", listed, got)
		}
	}
}
