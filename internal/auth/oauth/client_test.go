package oauth

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/writehold/writehold/internal/config"
)

const almostAnHour = time.Hour - renewEarly/2

var machine = config.OAuth{Grant: "client_credentials", ClientID: "mine", ClientSecret: "SECRET-mine"}

// machine is those settings with the world's issuer.
func (w *world) machine() config.OAuth {
	settings := machine
	settings.Issuer = w.issuer.URL
	return settings
}

func TestOtherProcessesSeeLoginAndLogout(t *testing.T) {
	w := newWorld(t)
	gateway := w.process(config.OAuth{})
	wantError(t, w.refuse(gateway, 401, "Bearer"), "run `writehold login crm`")
	terminal := w.login(w.process(config.OAuth{}))
	w.pass(rereadAfter)
	w.wantToken(gateway, access(1))
	w.wantToken(New(Options{Server: "crm", URL: w.server.URL + "/other", Vault: &w.vault}), "")

	wantError(t, terminal.Logout(t.Context()), "")
	wantEqual(t, "revoked", w.issuer.revoked, w.issuer.refresh)
	w.pass(rereadAfter)
	w.wantToken(gateway, "")
}

func TestRacingProcessesRefreshOnce(t *testing.T) {
	w := newWorld(t)
	processes := []*Client{w.login(w.process(config.OAuth{})), w.process(config.OAuth{}), w.process(config.OAuth{})}
	race := func(f func(*Client)) {
		var wg sync.WaitGroup
		for i := range 30 {
			wg.Go(func() { f(processes[i%len(processes)]) })
		}
		wg.Wait()
	}
	w.pass(2 * time.Hour)
	race(func(c *Client) { w.wantToken(c, access(2)) })
	race(func(c *Client) {
		_, err := c.Challenged(t.Context(), access(2), 401, nil)
		wantError(t, err, "")
		w.wantToken(c, access(3))
	})
	wantEqual(t, "token requests", len(w.issuer.grants), 3)
	wantEqual(t, "resource", w.issuer.grants[2].Form.Get("resource"), w.metadata["resource"])
}

func TestRefreshTokenSurvives(t *testing.T) {
	t.Run("an outage", func(t *testing.T) {
		w := newWorld(t)
		client := w.login(w.process(config.OAuth{}))
		w.issuer.intercept = func(out http.ResponseWriter, _ *http.Request) bool { out.WriteHeader(503); return true }
		w.pass(almostAnHour)
		w.wantToken(client, access(1))
		w.pass(rereadAfter)
		w.wantToken(client, access(1))
		w.pass(renewEarly)
		_, err := client.Token(t.Context())
		wantError(t, err, "HTTP 503")
		w.issuer.intercept = nil
		w.pass(rereadAfter)
		w.wantToken(client, access(4))
	})
	t.Run("a caller that leaves", func(t *testing.T) {
		w := newWorld(t)
		client := w.login(w.process(config.OAuth{}))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		w.issuer.intercept = func(http.ResponseWriter, *http.Request) bool { cancel(); return false }
		w.pass(almostAnHour)
		client.Token(ctx)
		w.wantToken(w.process(config.OAuth{}), access(2))
	})
	t.Run("a full disk", func(t *testing.T) {
		w := newWorld(t)
		client := w.login(w.process(config.OAuth{}))
		w.vault.putErr = errors.New("disk full")
		w.pass(2 * time.Hour)
		_, err := client.Token(t.Context())
		wantError(t, err, "disk full")
		w.vault.putErr = nil
		w.pass(rereadAfter)
		w.wantToken(client, access(2))
	})
}

func TestEndedLogin(t *testing.T) {
	w := newWorld(t)
	client := w.login(w.process(config.OAuth{}))
	w.issuer.refresh = "revoked"
	wantError(t, w.refuse(client, 401, "Bearer"), "run `writehold login crm`")
	w.wantToken(client, "")
}

func TestRefusalsDoNotLoop(t *testing.T) {
	w := newWorld(t)
	client := w.process(w.machine())
	for range renewBurst {
		wantError(t, w.refuse(client, 401, "Bearer"), "")
	}
	wantError(t, w.refuse(client, 401, "Bearer"), "still refuses")
	wantEqual(t, "token requests", len(w.issuer.grants), renewBurst)
}

func TestCredentialsStayWithTheirIssuer(t *testing.T) {
	move := func(w *world) *issuer {
		next := newIssuer(w.T)
		w.metadata["authorization_servers"] = []string{next.URL}
		return next
	}
	t.Run("registered", func(t *testing.T) {
		w := newWorld(t)
		client := w.login(w.process(config.OAuth{}))
		next := move(w)
		wantError(t, w.refuse(client, 401, "Bearer"), "another issuer")
		wantEqual(t, "token requests", len(next.grants), 0)
		w.login(client)
		wantEqual(t, "client", next.authorized.Get("client_id"), "registered-at-"+next.URL)
	})
	t.Run("configured", func(t *testing.T) {
		w, policy := newWorld(t), machine
		policy.Grant = ""
		client := w.login(w.process(policy))
		next := move(w)
		wantError(t, client.Logout(t.Context()), "")
		wantError(t, client.Login(t.Context(), browse), "belongs to")
		policy.Issuer = w.issuer.URL
		wantError(t, w.process(policy).Login(t.Context(), browse), "but oauth.issuer is")
		wantEqual(t, "token requests", len(next.grants), 0)
		policy.Issuer = next.URL
		w.login(w.process(policy))
	})
	t.Run("without a person", func(t *testing.T) {
		w := newWorld(t)
		next := move(w)
		wantError(t, w.refuse(w.process(machine), 401, "Bearer"), "put it in oauth.issuer")
		wantError(t, w.refuse(w.process(w.machine()), 401, "Bearer"), "but oauth.issuer is")
		wantEqual(t, "token requests", len(next.grants), 0)
	})
	t.Run("redirected", func(t *testing.T) {
		w, other := newWorld(t), newIssuer(t)
		w.issuer.intercept = func(out http.ResponseWriter, r *http.Request) bool {
			http.Redirect(out, r, other.URL+"/token", http.StatusTemporaryRedirect)
			return true
		}
		wantError(t, w.refuse(w.process(w.machine()), 401, "Bearer"), "HTTP 307")
		wantEqual(t, "token requests", len(other.grants), 0)
	})
}

func TestClientCredentials(t *testing.T) {
	w := newWorld(t)
	client := w.process(w.machine())
	wantError(t, w.refuse(client, 401, `Bearer scope="read"`), "")
	w.wantToken(client, access(1))
	const demand = `Bearer error="insufficient_scope", scope="write"`
	wantError(t, w.refuse(client, 403, demand), "")
	w.pass(almostAnHour)
	w.wantToken(client, access(3))
	last := w.issuer.grants[2]
	id, password, _ := last.BasicAuth()
	wantEqual(t, "request", fmt.Sprintln(last.Form.Get("grant_type"), last.Form.Get("scope"), id, password), "client_credentials read write mine SECRET-mine\n")

	w = newWorld(t)
	narrow := w.machine()
	narrow.Scopes = []string{"read"}
	wantError(t, w.refuse(w.login(w.process(narrow)), 403, demand), "added to its oauth.scopes")
	wantEqual(t, "token requests", len(w.issuer.grants), 1)
}

func TestPrivateKeyJWT(t *testing.T) {
	rsaKey, _ := rsa.GenerateKey(rand.Reader, 2048)
	ecKey, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	_, edKey, _ := ed25519.GenerateKey(rand.Reader)
	for algorithm, key := range map[jose.SignatureAlgorithm]crypto.Signer{jose.RS256: rsaKey, jose.ES256: ecKey, jose.EdDSA: edKey} {
		der, _ := x509.MarshalPKCS8PrivateKey(key)
		saved := "\ufeff" + strings.ReplaceAll(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})), "\n", "\r\n")
		w := newWorld(t)
		w.login(w.process(config.OAuth{Grant: machine.Grant, ClientID: "mine", PrivateKey: saved}))
		assertion, err := jwt.ParseSigned(w.issuer.grants[0].Form.Get("client_assertion"), []jose.SignatureAlgorithm{algorithm})
		if err != nil {
			t.Fatal(err)
		}
		var claims jwt.Claims
		wantError(t, assertion.Claims(key.Public(), &claims), "")
		wantError(t, claims.Validate(jwt.Expected{Issuer: "mine", Subject: "mine", AnyAudience: jwt.Audience{w.issuer.URL}, Time: w.now}), "")
	}
	client := newWorld(t).process(config.OAuth{Grant: machine.Grant, ClientID: "mine", PrivateKey: "SECRET"})
	wantError(t, client.Login(t.Context(), nil), "oauth.private_key: it must be")
}

func TestUnusableTokenAnswers(t *testing.T) {
	for answer, want := range map[string]string{
		`SECRET`:                      "no usable access token",
		`{"access_token":"SECRET\n"}`: "no usable access token",
		`{"access_token":"SECRET","token_type":"DPoP"}`:           "only Bearer",
		`{"error":"invalid_client","error_description":"SECRET"}`: "check the client's id",
		`{"access_token":"SECRET","expires_in":1e300}`:            "",
	} {
		w := newWorld(t)
		w.issuer.intercept = func(out http.ResponseWriter, _ *http.Request) bool { fmt.Fprint(out, answer); return true }
		wantError(t, w.refuse(w.process(w.machine()), 401, "Bearer"), want)
	}
}

func TestNothingPrintsACredential(t *testing.T) {
	w := newWorld(t)
	client := w.login(w.process(w.machine()))
	s, _ := client.load(t.Context())
	var out strings.Builder
	fmt.Fprintf(&out, "%[1]v %#[1]v %+[2]v %#[2]v %[3]s %[3]q", client, *s.Session, s.Session.Access)
	slog.New(slog.NewJSONHandler(&out, nil)).Info("", "token", s.Session.Access, "client", client)

	w.server.Close()
	fmt.Fprint(&out, New(Options{URL: w.server.URL + "/SECRET?key=SECRET", Vault: &w.vault}).Login(t.Context(), browse))
	fmt.Fprint(&out, New(Options{URL: "://SECRET", Vault: &w.vault}).Login(t.Context(), browse))
	if strings.Contains(out.String(), "SECRET") {
		t.Error(out.String())
	}
}
