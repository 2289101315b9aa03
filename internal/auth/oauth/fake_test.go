package oauth

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/writehold/writehold/internal/config"
)

// memoryVault stands for the store that several processes share.
type memoryVault struct {
	lock    sync.Mutex
	entries sync.Map
	putErr  error
}

func (v *memoryVault) Get(_ context.Context, name string) ([]byte, error) {
	value, _ := v.entries.Load(name)
	data, _ := value.([]byte)
	return data, nil
}

func (v *memoryVault) Put(ctx context.Context, name string, value []byte) error {
	if v.putErr == nil && ctx.Err() == nil {
		v.entries.Store(name, value)
		return nil
	}
	return fmt.Errorf("not written: %v, %v", v.putErr, ctx.Err())
}

func (v *memoryVault) Lock(context.Context, string) (func(), error) {
	v.lock.Lock()
	return v.lock.Unlock, nil
}

// An issuer checks PKCE, and rotates refresh tokens so that each works once.
type issuer struct {
	*httptest.Server
	mu           sync.Mutex
	metadataPath string
	metadata     map[string]any
	answer       func(url.Values)                              // edits the authorization response
	intercept    func(http.ResponseWriter, *http.Request) bool // true when it has answered a token request

	authorized url.Values
	registered []map[string]any
	grants     []*http.Request
	revoked    string
	refresh    string
}

func newIssuer(t *testing.T) *issuer {
	i := &issuer{metadataPath: "/.well-known/oauth-authorization-server"}
	i.Server = httptest.NewServer(i)
	t.Cleanup(i.Close)
	i.metadata = map[string]any{
		"issuer":                           i.URL,
		"authorization_endpoint":           i.URL + "/authorize",
		"token_endpoint":                   i.URL + "/token",
		"registration_endpoint":            i.URL + "/register",
		"revocation_endpoint":              i.URL + "/revoke",
		"code_challenge_methods_supported": []string{"S256"},
	}
	return i
}

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	switch r.URL.Path {
	case i.metadataPath:
		json.NewEncoder(w).Encode(i.metadata)
	case "/register":
		var client map[string]any
		json.NewDecoder(r.Body).Decode(&client)
		i.registered = append(i.registered, maps.Clone(client))
		client["client_id"] = "registered-at-" + i.URL
		if client["token_endpoint_auth_method"] != authNone {
			client["client_secret"] = "SECRET-registered"
		}
		json.NewEncoder(w).Encode(client)
	case "/authorize":
		i.authorized = r.URL.Query()
		answer := url.Values{"code": {"the-code"}, "state": {i.authorized.Get("state")}}
		if i.answer != nil {
			i.answer(answer)
		}
		http.Redirect(w, r, i.authorized.Get("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
	case "/token":
		i.token(w, r)
	case "/revoke":
		i.revoked = r.PostFormValue("token")
	default:
		http.NotFound(w, r)
	}
}

func (i *issuer) token(w http.ResponseWriter, r *http.Request) {
	r.ParseForm()
	i.grants = append(i.grants, r)
	if i.intercept != nil && i.intercept(w, r) {
		return
	}
	valid := true
	switch r.Form.Get("grant_type") {
	case "authorization_code":
		valid = r.Form.Get("code") == "the-code" && r.Form.Get("redirect_uri") == i.authorized.Get("redirect_uri") &&
			oauth2.S256ChallengeFromVerifier(r.Form.Get("code_verifier")) == i.authorized.Get("code_challenge")
	case "refresh_token":
		valid = r.Form.Get("refresh_token") == i.refresh
	}
	if !valid {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error":"invalid_grant","error_description":%q}`, r.Form.Encode())
		return
	}
	i.refresh = "SECRET-" + rand.Text()
	fmt.Fprintf(w, `{"access_token":%q,"refresh_token":%q,"token_type":"bearer","expires_in":"3600"}`, access(len(i.grants)), i.refresh)
}

// access is the token that an issuer gives for its nth request.
func access(n int) string { return fmt.Sprint("SECRET-access-", n) }

// A world is a protected server, its issuer, a vault and a clock.
type world struct {
	*testing.T
	issuer       *issuer
	server       *httptest.Server
	metadataPath string
	metadata     map[string]any
	challenge    string
	vault        memoryVault
	now          time.Time
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, issuer: newIssuer(t), now: time.Now(), challenge: "Bearer", metadataPath: "/.well-known/oauth-protected-resource/mcp"}
	w.server = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case w.metadataPath:
			json.NewEncoder(out).Encode(w.metadata)
		case "/mcp":
			out.Header().Set("WWW-Authenticate", w.challenge)
			out.WriteHeader(http.StatusUnauthorized)
		default:
			http.NotFound(out, r)
		}
	}))
	t.Cleanup(w.server.Close)
	w.metadata = map[string]any{"resource": w.server.URL + "/mcp", "authorization_servers": []string{w.issuer.URL}}
	return w
}

// process returns a Client as another process would have it.
func (w *world) process(c config.OAuth) *Client {
	client := New(Options{Server: "crm", URL: w.server.URL + "/mcp", Config: c, Vault: &w.vault})
	client.now = func() time.Time { return w.now }
	return client
}

func (w *world) pass(d time.Duration) { w.now = w.now.Add(d) }

func browse(address string) error {
	response, err := http.Get(address)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func (w *world) login(c *Client) *Client {
	w.Helper()
	if err := c.Login(w.Context(), browse); err != nil {
		w.Fatal(err)
	}
	return c
}

func (w *world) wantToken(c *Client, want string) {
	w.Helper()
	if got, err := c.Token(w.Context()); got != want || err != nil {
		w.Errorf("Token = %q, %v; want %q", got, err, want)
	}
}

// refuse tells c that its token was refused, and returns why it will not retry.
func (w *world) refuse(c *Client, status int, challenge string) error {
	w.Helper()
	token, _ := c.Token(w.Context())
	retry, err := c.Challenged(w.Context(), token, status, http.Header{"Www-Authenticate": {challenge}})
	if retry != (err == nil) {
		w.Errorf("Challenged = %v, %v", retry, err)
	}
	return err
}

// wantError wants no error for "", and never one that holds a credential.
func wantError(t testing.TB, err error, want string) {
	t.Helper()
	if text := fmt.Sprint(err); (err == nil) != (want == "") || !strings.Contains(text, want) || strings.Contains(text, "SECRET") {
		t.Errorf("error = %v, want %q", err, want)
	}
}

func wantEqual(t testing.TB, what string, got, want any) {
	t.Helper()
	if got != want {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
