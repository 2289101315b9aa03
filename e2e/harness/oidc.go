package harness

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/oauth2"
)

// The clients of an OIDC provider. Those that sign people in may be sent back
// to any port of 127.0.0.1, at /callback or one of OIDCOptions.RedirectPaths.
const (
	InboxClient    = "inbox"    // confidential: authorization code
	CLIClient      = "cli"      // public: authorization code with PKCE
	WorkloadClient = "workload" // confidential: client credentials
	ExchangeClient = "gateway"  // confidential: token exchange, introspection and revocation
	ClientSecret   = "the-secret-of-every-confidential-client"
)

// A Person has an account. Their name is its subject, and NAME@example.com its verified email.
type Person struct {
	Groups []string       `json:"groups,omitempty"`
	Scopes []string       `json:"scopes,omitempty"` // what an exchanged token of theirs may have
	Claims map[string]any `json:"claims,omitempty"` // added to the others, or in place of them
}

// OIDCOptions are what a provider knows.
type OIDCOptions struct {
	People        map[string]Person
	Scopes        []string // of its resources, besides "writehold"
	RedirectPaths []string
	InboxURL      string // an https origin that InboxClient is sent back to, in place of 127.0.0.1
}

// A Provider is a running oidc-provider, from npm.
type Provider struct {
	*Process
	Issuer string // http://127.0.0.1:PORT
}

var issuerLine = regexp.MustCompile(`issuer (http://\S+) `)

// OIDC starts a provider on a free loopback port.
func OIDC(t testing.TB, options OIDCOptions) *Provider {
	t.Helper()
	redirects := []string{"http://127.0.0.1/callback"}
	for _, path := range options.RedirectPaths {
		redirects = append(redirects, "http://127.0.0.1"+path)
	}
	type client = map[string]any
	code, none := []string{"authorization_code", "refresh_token"}, []string{}
	// Only a native client's port may vary (RFC 8252).
	inboxType, inboxRedirects := "native", redirects
	if options.InboxURL != "" {
		inboxType, inboxRedirects = "web", []string{options.InboxURL + "/callback"}
	}
	settings, err := json.Marshal(map[string]any{
		"people": options.People,
		"scopes": slices.Concat([]string{"writehold"}, options.Scopes),
		"clients": []client{
			{
				"client_id": InboxClient, "client_secret": ClientSecret, "application_type": inboxType,
				"grant_types": code, "redirect_uris": inboxRedirects,
			},
			{"client_id": CLIClient, "token_endpoint_auth_method": "none", "application_type": "native", "grant_types": code, "redirect_uris": redirects},
			{"client_id": WorkloadClient, "client_secret": ClientSecret, "grant_types": []string{"client_credentials"}, "response_types": none},
			{"client_id": ExchangeClient, "client_secret": ClientSecret, "grant_types": []string{"urn:ietf:params:oauth:grant-type:token-exchange"}, "response_types": none},
		},
	})
	check(t, err)
	w := &World{T: t, Dir: t.TempDir(), Home: t.TempDir()}
	cmd := w.command(append(Node(t, "oidc.js"), string(settings)))
	_, err = cmd.StdinPipe() // it ends with the tests, however they end
	check(t, err)
	p := &Provider{Process: w.start(cmd)}
	Eventually(t, "the provider to listen", func() bool {
		if match := issuerLine.FindStringSubmatch(p.Stderr()); match != nil {
			p.Issuer = match[1]
		}
		return p.Issuer != ""
	})
	return p
}

// SignIn does what a person would do in a fresh browser at an authorization URL.
// It returns the address that they are sent back to, without visiting it.
func (p *Provider) SignIn(person, address string) string {
	p.t.Helper()
	jar, err := cookiejar.New(nil)
	check(p.t, err)
	browser := &http.Client{Jar: jar, Timeout: Patience, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	for strings.HasPrefix(address, p.Issuer+"/") {
		if strings.HasPrefix(address, p.Issuer+"/interaction/") {
			address += "?login=" + url.QueryEscape(person)
		}
		response, err := browser.Get(address)
		check(p.t, err)
		page, _ := io.ReadAll(response.Body)
		response.Body.Close()
		next, err := response.Location()
		if err != nil {
			p.t.Fatalf("signing in ended with %s:\n%.4000s", response.Status, page)
		}
		address = next.String()
	}
	return address
}

// Tokens signs a person in with CLIClient, and returns a JWT access token for
// resource and an ID token.
func (p *Provider) Tokens(person, resource string, scopes ...string) (access, id string) {
	p.t.Helper()
	client := oauth2.Config{
		ClientID: CLIClient, RedirectURL: "http://127.0.0.1/callback", Scopes: slices.Concat([]string{"openid", "email"}, scopes),
		Endpoint: oauth2.Endpoint{AuthURL: p.Issuer + "/auth", TokenURL: p.Issuer + "/token", AuthStyle: oauth2.AuthStyleInParams},
	}
	verifier, target := oauth2.GenerateVerifier(), oauth2.SetAuthURLParam("resource", resource)
	back, err := url.Parse(p.SignIn(person, client.AuthCodeURL("state", oauth2.S256ChallengeOption(verifier), target)))
	check(p.t, err)
	if !back.Query().Has("code") {
		p.t.Fatalf("%s was refused: %s", person, back.RawQuery)
	}
	token, err := client.Exchange(p.t.Context(), back.Query().Get("code"), oauth2.VerifierOption(verifier), target)
	check(p.t, err)
	id, _ = token.Extra("id_token").(string)
	return token.AccessToken, id
}

// WorkloadToken returns WorkloadClient's own JWT access token for resource.
func (p *Provider) WorkloadToken(resource string, scopes ...string) string {
	p.t.Helper()
	answer, err := p.post("/token", WorkloadClient, url.Values{"grant_type": {"client_credentials"}, "resource": {resource}, "scope": {strings.Join(scopes, " ")}})
	check(p.t, err)
	if Get(answer, "access_token") == "" {
		p.t.Fatalf("no token came: %s", answer)
	}
	return unquote(Get(answer, "access_token"))
}

// Introspect returns the JSON of RFC 7662 for an exchanged token. Any goroutine may call it.
func (p *Provider) Introspect(token string) (string, error) {
	return p.post("/token/introspection", ExchangeClient, url.Values{"token": {token}})
}

func (p *Provider) post(path, client string, form url.Values) (string, error) {
	request, err := http.NewRequestWithContext(p.t.Context(), http.MethodPost, p.Issuer+path, strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.SetBasicAuth(client, ClientSecret)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	return string(answer), err
}
