package config

import (
	"fmt"
	"strings"
	"testing"
)

const (
	tenantID = "aaaabbbb-0000-cccc-1111-dddd2222eeee"
	entraV2  = "https://login.microsoftonline.com/" + tenantID + "/v2.0"
	entraV1  = "https://sts.windows.net/" + tenantID + "/"
)

func TestProvidersAreRecognised(t *testing.T) {
	for issuer, want := range map[string]IdentityProvider{
		entraV2: Entra, entraV1: Entra,
		"https://login.partner.microsoftonline.cn/" + tenantID + "/v2.0":  Entra,
		"https://example.okta.com":                                        Okta,
		"https://login.example.com/oauth2/aus1a2b3c4d5e6f7g8h9":           Okta,
		"https://accounts.google.com":                                     Google,
		"https://login.example.com/auth/realms/corp":                      Keycloak,
		"https://cognito-idp.us-gov-west-1.amazonaws.com/us-gov-west-1_A": Cognito,
		"https://example.b2clogin.com/" + tenantID + "/v2.0/":             "",
		"https://accounts.google.com.example.com":                         "",
		"https://login.example.com/oauth2/austria":                        "",
	} {
		if got := ProviderOf(issuer); got != want {
			t.Errorf("%s is taken for %q, not %q", issuer, got, want)
		}
	}
}

func TestProviderMistakesNameTheKeyToSet(t *testing.T) {
	const google, keycloak = "https://accounts.google.com", "https://login.example/realms/corp"
	sso := func(issuer, more string) string {
		return "sso: {client_id: inbox, issuer: '" + issuer + "', " + more + "}\n"
	}
	entry := func(issuer, more string) string { return "{name: a, issuer: '" + issuer + "', " + more + "}" }
	issuer := func(issuer, more string) string { return "issuers: " + entry(issuer, more) + "\n" }
	exchange := func(at, more string) string {
		return issuer(at, "audience: "+tenantID) + "servers: {s: {url: 'https://s.example', credentials: {write: " +
			"{exchange: {client_id: c, client_secret: '${env:S}', issuer: '" + at + "', " + more + "}}}}}"
	}
	dana := "approvers: {dana: {key: " + keyA + ", oidc: dana@example.com}}"
	for _, c := range [][2]string{
		{sso("https://login.microsoftonline.com/common/v2.0", ""), "Directory (tenant) ID"},
		{sso("https://login.microsoftonline.com/example.onmicrosoft.com/v2.0", ""), "Directory (tenant) ID"},
		{sso(strings.Replace(entraV2, tenantID, personalAccounts, 1), ""), "Directory (tenant) ID"},
		{issuer("https://login.microsoftonline.com/organizations/v2.0", "audience: "+tenantID), "Directory (tenant) ID"},
		{issuer(entraV2, "audience: 'api://writehold'"), "set audience:"},
		{sso(entraV2, "person_claim: sub") + issuer(entraV2, "audience: "+tenantID), "set person_claim: oid"},
		{sso(entraV2, "approvers: finance") + dana, "with their oid"},
		{issuer(entraV2, "audience: "+tenantID) + dana, "with their oid"},
		{sso(entraV2, "approvers: finance") + "agents: {a: {for: omar@example.com}}", "write their oid"},
		{sso(entraV2, "approvers: finance, person_claim: upn") + dana, "<nil>"},
		{"issuers: [" + entry(entraV2, "audience: "+tenantID) + ", {name: old, issuer: '" + entraV1 + "'}]", "<nil>"},
		{sso("https://example.okta.com", "approvers: finance, person_claim: sub") + dana, "with their sub"},
		{sso(google, ""), "require: {hd:"},
		{sso(google, "require: {hd: '*'}"), "require: {hd:"},
		{sso(google, "require: {hd: example.com}, auditors: audit"), "sends no groups"},
		{issuer(google, ""), "writehold agent add"},
		{issuer(google, "kind: workload, require: {email: 'deploy-*'}"), "stranger's service account"},
		{exchange(keycloak, "resource: 'https://s.example'"), "add audience:"},
		{exchange(keycloak, "audience: s"), "<nil>"},
		{exchange(entraV2, "audience: s"), "write scopes:"},
		{exchange(entraV2, "scopes: 'api://s/write'"), "<nil>"},
	} {
		if _, err := Parse("p.yaml", []byte(c[0])); !strings.Contains(fmt.Sprint(err), c[1]) {
			t.Errorf("%s\ngot %v, want %s", c[0], err, c[1])
		}
	}
}
