package oauth

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"

	"github.com/writehold/writehold/internal/lib/escape"
)

func FuzzChallenge(f *testing.F) {
	f.Add(`Bearer error="insufficient_scope", scope="a b", resource_metadata="https://a.test/.well-known/x"`)
	f.Add(`Basic realm="a, \"b\"", bearer scope=a`)
	f.Fuzz(func(t *testing.T, header string) {
		read := func(header string) challenge {
			ch, _ := parseChallenge(http.Header{"Www-Authenticate": {header}})
			return ch
		}
		ch := read(header)
		again := read(`Bearer scope="` + strings.Join(ch.Scopes, " ") + `"`)
		if len(ch.Metadata) > maxURLLength || len(ch.Scopes) > maxScopes || !slices.Equal(again.Scopes, ch.Scopes) {
			t.Errorf("it is read as %+v, and its scopes are read back as %q", ch, again.Scopes)
		}
	})
}

// scripted stands in for the network, with an answer for each ending of a path.
type scripted map[string]string

func (s scripted) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	body, found := s[path.Base(r.URL.Path)]
	if !found {
		answer.WriteHeader(http.StatusNotFound)
	}
	answer.WriteString(body)
	return answer.Result(), nil
}

// Whatever a server and its issuer answer, a login opens only a plain https address, gives only a token that
// fits a header, and fails only with an error that is safe to print.
func FuzzLogin(f *testing.F) {
	f.Add(`{"resource":"https://a.test/","authorization_servers":["https://login.test"],"scopes_supported":["a"]}`,
		`{"issuer":"https://login.test","authorization_endpoint":"https://login.test/authorize?a=b",
			"token_endpoint":"https://login.test/token","registration_endpoint":"https://login.test/register",
			"code_challenge_methods_supported":["S256"],"scopes_supported":["offline_access"],
			"token_endpoint_auth_methods_supported":["client_secret_post"]}`,
		`{"client_id":"c","client_secret":"s","token_endpoint_auth_method":"client_secret_basic"}`,
		`{"access_token":"s3cr3t","refresh_token":"r","token_type":"Bearer","expires_in":"3600"}`)
	f.Add("<html>", "", `{"client_id":"c"}`, `{"error":"invalid_grant","error_description":"no"}`)
	f.Fuzz(func(t *testing.T, resource, issuer, client, tokens string) {
		c := New(Options{Server: "s", URL: "https://a.test/", Vault: new(memoryVault)})
		c.http.Transport = scripted{
			"oauth-protected-resource": resource, "oauth-authorization-server": issuer,
			"register": client, "token": tokens,
		}
		attempt, address, err := c.Begin(t.Context(), "http://127.0.0.1:1/back")
		if err == nil {
			if u, err := url.Parse(address); err != nil || u.Scheme != "https" || escape.Line(address) != address {
				t.Errorf("the browser is sent to %q", address)
			}
			answer := url.Values{"state": {attempt.State}, "code": {"code"}}
			err = c.Finish(t.Context(), attempt, answer, func() error { return nil })
		}
		if err != nil {
			if strings.ContainsFunc(err.Error(), escape.Hidden) {
				t.Errorf("the error is %q", err)
			}
			return
		}
		s := attempt.Session
		if s.Access == "" || !httpguts.ValidHeaderFieldValue(string(s.Access)) || s.RenewAt.After(s.Expiry) {
			t.Errorf("the token is %q, to be renewed at %v and to expire at %v", string(s.Access), s.RenewAt, s.Expiry)
		}
	})
}
