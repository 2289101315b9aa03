package lease_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/secret/lease"
)

func providerOf(t *testing.T, c config.Credential) lease.Provider {
	t.Helper()
	p, _, err := lease.New(c, "books", nil)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func issued(t *testing.T, p lease.Provider, need lease.Need) *lease.Lease {
	t.Helper()
	l, err := p.Issue(t.Context(), need)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func notIssued(t *testing.T, p lease.Provider, need lease.Need, says string) string {
	t.Helper()
	_, err := p.Issue(t.Context(), need)
	harness.Contains(t, fmt.Sprint(err), says)
	return fmt.Sprint(err)
}

func forCall(arguments string) lease.Need {
	return lease.Need{Call: &call.Call{ID: "c1", Tool: "post"}, Arguments: wire.Value(arguments)}
}

func TestLeaseDoesNotPrintItsSecrets(t *testing.T) {
	t.Setenv("PLANTED", "planted")
	l := issued(t, providerOf(t, config.Credential{Secret: "${env:PLANTED}"}), lease.Need{})
	l.Handle = l.Fields[lease.Token]
	encoded, err := json.Marshal([]any{l.Fields, l.Handle})
	if err != nil || l.Handle != "planted" || strings.Contains(fmt.Sprintf("%v %+v %#v %s", l, l, l, encoded), "planted") {
		t.Errorf("the lease is %s", encoded)
	}
}

func TestVaultMakesARoleAndDropsIt(t *testing.T) {
	db, vault := harness.Postgres(t), harness.Vault(t)
	vault.Manage(db, map[string]string{"writer": ""})
	// The policy that docs/reference/credentials.md gives.
	vault.Do("PUT", "sys/policy/writehold", `{"policy":`+harness.Quote(`
		path "database/creds/writer" { capabilities = ["read"] }
		path "sys/leases/revoke/database/creds/writer/*" { capabilities = ["update"] }`)+`}`)
	token := harness.Get(vault.Do("POST", "auth/token/create", `{"policies":["writehold"]}`), "auth", "client_token")
	t.Setenv("VAULT_TOKEN", strings.Trim(token, `"`))
	at := func(path string) lease.Provider {
		return providerOf(t, config.Credential{Vault: &config.Vault{Address: vault.URL, Token: "${env:VAULT_TOKEN}", Path: path}})
	}
	roles := func() []string { return db.SQL(`SELECT rolname FROM pg_roles WHERE rolname LIKE 'v-%'`) }

	l := issued(t, at("database/creds/writer"), forCall(`{}`))
	if !slices.Equal(roles(), []string{string(l.Fields["username"])}) || l.Fields["password"] == "" || time.Until(l.ExpiresAt) < time.Minute {
		t.Fatalf("the roles are %v, and the lease is %+v", roles(), l)
	}
	for range 2 {
		if err := at("database/creds/writer").Revoke(t.Context(), l.Handle); err != nil || len(roles()) > 0 {
			t.Fatalf("%v, and the roles are %v", err, roles())
		}
	}
	notIssued(t, at("database/creds/other"), lease.Need{}, "HTTP 403")

	t.Setenv("VAULT_TOKEN", vault.Token)
	vault.Do("POST", "secret/data/books", `{"data":{"token":"kept"}}`)
	if l := issued(t, at("secret/data/books"), lease.Need{}); l.Fields[lease.Token] != "kept" || l.Handle != "" || !l.ExpiresAt.IsZero() {
		t.Errorf("a key-value secret is %+v", l)
	}
}

func TestIssuerIsAskedOnceAndNeverQuoted(t *testing.T) {
	t.Setenv("VAULT_TOKEN", "planted")
	for says, answer := range map[string]http.HandlerFunc{
		"HTTP 500": func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "planted", 500) },
		"HTTP 307": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/planted", http.StatusTemporaryRedirect)
		},
		"not the JSON":         func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, "planted") },
		"could not be reached": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		var asked atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { asked.Add(1); answer(w, r) }))
		p := providerOf(t, config.Credential{Vault: &config.Vault{Address: server.URL, Token: "${env:VAULT_TOKEN}", Path: "x"}})
		harness.Lacks(t, notIssued(t, p, lease.Need{}, says), "planted")
		server.Close()
		if asked.Load() != 1 {
			t.Errorf("%s: it was asked %d times", says, asked.Load())
		}
	}
}

func TestGitHubTokenReachesTheCallsRepositoryAlone(t *testing.T) {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	t.Setenv("APP_KEY", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})))
	asApp := func(next http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			var claims jwt.Claims
			token, err := jwt.ParseSigned(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), []jose.SignatureAlgorithm{jose.RS256})
			if err != nil || token.Claims(&key.PublicKey, &claims) != nil || claims.Validate(jwt.Expected{Issuer: "Iv1"}) != nil || time.Until(claims.Expiry.Time()) > 10*time.Minute {
				t.Errorf("the app's assertion is not valid: %+v", claims)
			}
			next(w, r)
		}
	}
	requests := make(chan string, 10)
	var live atomic.Bool
	mux := http.NewServeMux()
	mux.Handle("GET /repos/ours/books/installation", asApp(func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, `{"id":7}`) }))
	mux.Handle("GET /repos/theirs/books/installation", asApp(func(w http.ResponseWriter, _ *http.Request) { io.WriteString(w, `{"id":8}`) }))
	mux.Handle("POST /app/installations/7/access_tokens", asApp(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- string(body)
		live.Store(true)
		w.WriteHeader(http.StatusCreated)
		io.WriteString(w, `{"token":"ghs_one","expires_at":"2099-01-01T00:00:00Z"}`)
	}))
	mux.HandleFunc("DELETE /installation/token", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer ghs_one" || !live.Swap(false) {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	var reads atomic.Int32
	mux.HandleFunc("GET /installation/repositories", func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(map[int32]int{1: 401, 2: 403, 3: 200, 4: 401, 5: 401, 6: 401}[reads.Add(1)])
	})
	github := httptest.NewServer(mux)
	defer github.Close()
	p := providerOf(t, config.Credential{GitHubApp: &config.GitHubApp{
		App: "Iv1", PrivateKey: "${env:APP_KEY}", Installation: "7", APIURL: github.URL, Permissions: map[string]string{"issues": "write"},
	}})

	l := issued(t, p, forCall(`{"owner":"ours","repo":"books"}`))
	harness.Contains(t, <-requests, `"repositories":["books"]`, `"permissions":{"issues":"write"}`)
	if err := l.Ready(t.Context()); err != nil || reads.Load() != 3 {
		t.Errorf("a token that works at the third read was ready after %d: %v", reads.Load(), err)
	}
	brief, giveUp := context.WithCancel(t.Context())
	go func() {
		defer giveUp()
		for reads.Load() < 5 && brief.Err() == nil {
			time.Sleep(time.Millisecond)
		}
	}()
	if err := l.Ready(brief); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("a token that never worked: %v", err)
	}
	giveUp()
	for _, want := range []error{nil, lease.ErrUnknown} {
		if err := p.Revoke(t.Context(), l.Handle); err != want || live.Load() || l.Fields[lease.Token] != "ghs_one" {
			t.Fatalf("%v; live: %v", err, live.Load())
		}
	}
	for arguments, says := range map[string]string{
		`{"owner":"theirs","repo":"books"}`: "not in installation 7", `{"owner":"ours","repo":"other"}`: "not in installation 7",
		`{"owner":"ours"}`: "do not name one repository", `{"owner":"ours","repo":".."}`: "do not name", `{"owner":"x/../ours","repo":"books"}`: "do not name",
	} {
		notIssued(t, p, forCall(arguments), says)
	}
	if len(requests) > 0 {
		t.Errorf("a token was made for %s", <-requests)
	}
}

func TestCommandIssuesAndRevokes(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the commands are shell scripts")
	}
	orders := filepath.Join(t.TempDir(), "orders")
	script := func(text string) lease.Provider {
		return providerOf(t, config.Credential{Command: []string{"sh", "-c", text, orders}})
	}
	if l := issued(t, script(`printf 'plain\r\n'`), lease.Need{}); l.Fields[lease.Token] != "plain" || l.Handle != "" {
		t.Errorf("a plain token is %+v", l)
	}
	p := script(`cat >>"$0"; echo '{"id":"k1","fields":{"user":"u"},"expires_at":"2099-01-01T00:00:00Z","handle":"h1"}'`)
	l := issued(t, p, forCall(`{"amount":"private"}`))
	if err := p.Revoke(t.Context(), l.Handle); err != nil || l.ID != "k1" || l.Fields["user"] != "u" || l.ExpiresAt.Year() != 2099 {
		t.Errorf("%v; the lease is %+v", err, l)
	}
	read, _ := os.ReadFile(orders)
	harness.Contains(t, string(read), `{"action":"issue","server":"books","call":{"call_id":"c1"`, `{"action":"revoke","server":"books","handle":"h1"}`)
	harness.Lacks(t, string(read), "private")

	for text, says := range map[string]string{
		`echo planted; echo planted >&2; exit 3`: "exit status 3", `echo planted; echo more`: "one line", `true`: "one line",
		`echo '{"token":"planted"}'`: "fields", `yes planted`: "failed",
	} {
		harness.Lacks(t, notIssued(t, script(text), lease.Need{}, says), "planted")
	}
}
