package bearer

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/config"
)

const (
	gateway = "https://gateway.example"
	corp    = "https://login.example"
	partner = "https://partner.example"
	actions = "https://token.actions.githubusercontent.com"
	gitlab  = "https://gitlab.com"
	cluster = "https://cluster.example"
)

var policy = &config.File{
	Approvers: map[string]config.Approver{
		"dana":             {OIDC: []string{"dana@example.com", "ci:583231"}},
		"lena@example.com": {OIDC: []string{"lena.b@example.com"}},
	},
	Agents: map[string]config.Agent{"k8s:system:serviceaccount:books:closer": {For: "dana"}},
	Issuers: []config.Issuer{
		{Name: "corp", URL: corp, Scopes: []string{"writehold"}},
		{Name: "partner", URL: partner, Kind: config.Guests, GroupsClaim: "realm_access.roles", Audience: []string{"api://writehold"}},
		{Name: "ci", URL: actions, Require: map[string][]string{"repository_owner_id": {"7"}, "ref": {"refs/heads/main", "refs/tags/*"}}},
		{Name: "lab", URL: gitlab, Require: map[string][]string{"project_path": {"acme/*"}}},
		{Name: "k8s", URL: cluster, Kind: config.Workload, Require: map[string][]string{"kubernetes.io.namespace": {"books", "both"}}},
		{Name: "k8s2", URL: cluster, Kind: config.Workload, Require: map[string][]string{"kubernetes.io.namespace": {"both"}}},
	},
}

type set = map[string]any

// issuers stands for all the policy's issuers, each with keys of its own.
type issuers struct {
	Verifier
	t testing.TB

	mu       sync.Mutex
	keys     map[string][]jose.JSONWebKey // the last one signs
	down     bool
	fetches  int
	warnings int
}

func newIssuers(t testing.TB) *issuers {
	s := &issuers{t: t, keys: map[string][]jose.JSONWebKey{}}
	s.Resource, s.Warn = gateway, func(string) { s.warnings++ }
	s.Fetch = func(_ context.Context, issuer, _ string) ([]byte, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.fetches++
		if s.down {
			return nil, errors.New("down")
		}
		published := []any{set{"kty": "unknown"}, set{"kty": "oct", "k": "c2VjcmV0"}}
		for _, key := range s.keys[issuer] {
			published = append(published, key.Public())
		}
		return json.Marshal(set{"keys": published})
	}
	for _, issuer := range policy.Issuers {
		s.addKey(issuer.URL)
	}
	return s
}

func (s *issuers) change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
}

func (s *issuers) addKey(issuer string) {
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	s.change(func() {
		s.keys[issuer] = append(s.keys[issuer], jose.JSONWebKey{Key: key, KeyID: fmt.Sprint(len(s.keys[issuer])), Algorithm: "ES256"})
	})
}

func (s *issuers) key(issuer string) jose.JSONWebKey { return s.keys[issuer][len(s.keys[issuer])-1] }

func (s *issuers) sign(key jose.JSONWebKey, headerType, payload string) string {
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.SignatureAlgorithm(key.Algorithm), Key: key}, new(jose.SignerOptions).WithType(jose.ContentType(headerType)))
	if err != nil {
		s.t.Fatal(err)
	}
	signature, _ := signer.Sign([]byte(payload))
	token, _ := signature.CompactSerialize()
	return token
}

// payload returns good claims of an issuer, changed as given. Nil removes one.
func payload(issuer string, changes set) string {
	c := set{"iss": issuer, "aud": gateway + "/mcp", "exp": time.Now().Add(24 * time.Hour).Unix()}
	maps.Copy(c, map[string]set{
		corp:    {"client_id": "cli", "scope": "openid writehold", "email": "Dana@example.com", "email_verified": true, "groups": []string{"b", "a"}},
		partner: {"aud": "api://writehold", "azp": "cli", "scp": []string{"x"}, "email": "dana@example.com", "email_verified": true, "realm_access": set{"roles": "a"}},
		actions: {"repository": "acme/app", "repository_owner_id": "7", "ref": "refs/tags/v1", "actor": "dana-gh", "actor_id": "583231", "run_id": "1"},
		gitlab:  {"project_path": "acme/team/app", "user_login": "dana", "user_id": "42", "job_id": 12},
		cluster: {"sub": "system:serviceaccount:books:closer", "kubernetes.io": set{"namespace": "books"}},
	}[issuer])
	maps.Copy(c, changes)
	maps.DeleteFunc(c, func(_ string, value any) bool { return value == nil })
	text, _ := json.Marshal(c)
	return string(text)
}

func (s *issuers) token(issuer string, changes set) string {
	return s.sign(s.key(issuer), "JWT", payload(issuer, changes))
}

// outcome says what is made of a token at the endpoint of the server "ledger".
func (s *issuers) outcome(file *config.File, token string) string {
	caller, refusal := s.Verify(context.Background(), file, token, "ledger")
	if refusal != nil {
		return fmt.Sprint(refusal.Status, " ", refusal.Reason)
	}
	return fmt.Sprint(caller, " ", caller.Groups)
}

func (s *issuers) want(token, want string) {
	s.t.Helper()
	if got := s.outcome(policy, token); !config.Match(want, got) {
		s.t.Errorf("got %q, want %q", got, want)
	}
}

const dana = "corp:cli, for dana [a b]"

func TestWhoATokenIs(t *testing.T) {
	s := newIssuers(t)
	s.want(s.token(corp, nil), dana)
	s.want(s.token(corp, set{"aud": []string{"other", "HTTPS://Gateway.example/mcp/ledger/"}, "nbf": time.Now().Add(30 * time.Second).Unix()}), dana)
	s.want(s.token(corp, set{"email": "Omar@example.com", "groups": []string{"partner:a"}}), "corp:cli, for omar@example.com []")
	s.want(s.token(partner, nil), "partner:cli, for partner:dana@example.com [partner:a]")
	s.want(s.token(actions, nil), "ci:acme/app, for dana []")
	s.want(s.token(gitlab, nil), "lab:acme/team/app, for lab:42 []")
	s.want(s.token(actions, set{"actor": "renamed"}), "ci:acme/app, for dana []")
	s.want(s.token(actions, set{"actor_id": "9"}), "ci:acme/app, for ci:9 []")
	s.want(s.token(cluster, nil), "k8s:system:serviceaccount:books:closer, for dana []")
	s.want(s.token(cluster, set{"sub": "x"}), "k8s:x, for k8s:x []")
}

func TestRefusedTokens(t *testing.T) {
	s := newIssuers(t)
	for _, audience := range []any{nil, "cli", gateway + "/mcp/crm", gateway + ".evil.example/mcp", gateway + ":8443"} {
		s.want(s.token(corp, set{"aud": audience}), "401 *audience*")
	}
	s.want(s.token(partner, set{"aud": gateway}), "401 *audience*")
	s.want(s.token(corp, set{"iss": corp + "/"}), "401 *issuer is not in the policy")
	s.want(s.sign(s.key(partner), "JWT", payload(corp, nil)), "401 *not signed with a key of its issuer")
	for _, expiry := range []any{nil, time.Now().Unix() - 1, "9999999999", 1e300} {
		s.want(s.token(corp, set{"exp": expiry}), "401 *expired*")
	}
	s.want(s.token(corp, set{"nbf": time.Now().Add(time.Hour).Unix()}), "401 *not valid yet")
	s.want(s.token(corp, set{"scope": "openid writehold2"}), "403 *writehold")

	s.want(s.sign(jose.JSONWebKey{Key: []byte(strings.Repeat("secret", 6)), Algorithm: "HS256"}, "JWT", payload(corp, nil)), "401 *asymmetric*")
	encode := base64.RawURLEncoding.EncodeToString
	s.want(encode([]byte(`{"alg":"none"}`))+"."+encode([]byte(payload(corp, nil)))+".", "401 *asymmetric*")
	s.want(s.sign(s.key(corp), "JWT", `{"email":"x",`+payload(corp, nil)[1:]), "401 *")
	s.want(s.token(corp, set{"pad": strings.Repeat("x", maxToken)}), "401 *limit*")

	for _, idToken := range []set{{"scope": nil}, {"nonce": "n"}, {"at_hash": "h"}, {"typ": "ID"}, {"typ": "Refresh"}, {"token_use": "id"}} {
		s.want(s.token(corp, idToken), "401 *not an access token")
	}
	s.want(s.sign(s.key(corp), "logout+jwt", payload(corp, nil)), "401 *not an access token")
	s.want(s.token(corp, set{"cnf": set{"jkt": "x"}}), "401 *bound to a key*")

	s.want(s.token(corp, set{"client_id": "a\nb"}), "401 *no agent*")
	s.want(s.token(corp, set{"email": nil}), "401 *no person*")
	s.want(s.token(corp, set{"email_verified": nil}), "401 *not verified*person_claim")
	s.want(s.token(corp, set{"email": "lena@example.com"}), "401 *somebody else*")
	s.want(s.token(corp, set{"email": "ci:583231"}), "401 *somebody else*")
	s.want(s.token(corp, set{"groups": nil, "_claim_names": set{"groups": "src1"}}), "401 *left the groups out*")

	s.want(s.token(actions, set{"repository_owner_id": "77"}), "401 *repository_owner_id*")
	s.want(s.token(actions, set{"ref": nil}), "401 *ref *")
	s.want(s.token(gitlab, set{"project_path": "acme-stranger/app"}), "401 *project_path*")
	s.want(s.token(cluster, set{"kubernetes.io": set{"namespace": "both"}}), "401 *fits two*")
}

func TestARunBelongsToItsRequester(t *testing.T) {
	s := newIssuers(t)
	run := func(changes set) string {
		caller, _ := s.Verify(t.Context(), policy, s.token(actions, changes), "")
		return caller.Run
	}
	first := run(nil)
	if first == "" || run(set{"jti": "later"}) != first || run(set{"run_id": "2"}) == first || run(set{"repository": "acme/other"}) == first || run(set{"run_id": nil}) != "" {
		t.Error("a run is one job of one requester")
	}
}

func TestARememberedTokenEndsWithItsLifePolicyAndEndpoint(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newIssuers(t)
		token := s.token(corp, set{"exp": time.Now().Add(time.Minute).Unix(), "aud": gateway + "/mcp/ledger"})
		s.want(token, dana)
		if _, refusal := s.Verify(t.Context(), new(config.File), token, "ledger"); refusal == nil {
			t.Error("it passed under a policy without its issuer")
		}
		if _, refusal := s.Verify(t.Context(), policy, token, ""); refusal == nil {
			t.Error("one server's token passed for all")
		}
		time.Sleep(time.Minute)
		s.want(token, "401 *expired*")

		for n := range maxRemembered + 10 {
			s.remember(cacheKey{server: fmt.Sprint(n)}, new(verified))
		}
		if len(s.remembered) != maxRemembered {
			t.Errorf("%d tokens are remembered", len(s.remembered))
		}
	})
}

func TestKeyRotationAndOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newIssuers(t)
		old := s.token(corp, nil)
		s.want(old, dana)
		s.addKey(corp)
		fresh := s.token(corp, nil)
		for range 20 {
			s.want(fresh, "401 *not signed*")
		}
		time.Sleep(fetchPause)
		var together sync.WaitGroup
		for range 5 {
			together.Go(func() { s.want(fresh, dana) })
		}
		together.Wait()
		if s.fetches != 2 {
			t.Errorf("the keys were fetched %d times", s.fetches)
		}

		s.want(old, dana)
		s.change(func() { s.keys[corp] = s.keys[corp][1:] })
		time.Sleep(keysFresh)
		s.want(old, "401 *not signed*")

		s.change(func() { s.down = true })
		time.Sleep(keysKept - time.Second)
		s.want(fresh, dana)
		time.Sleep(time.Minute)
		s.want(fresh, "503 *")
		s.change(func() { s.down = false })
		time.Sleep(fetchPause)
		s.want(fresh, dana)
		if s.warnings != 1 {
			t.Errorf("one outage gave %d warnings", s.warnings)
		}
	})
}

func BenchmarkVerify(b *testing.B) {
	s := newIssuers(b)
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	s.keys[corp] = []jose.JSONWebKey{{Key: key, Algorithm: "RS256"}}
	token := s.token(corp, nil)
	for name, forget := range map[string]bool{"first": true, "remembered": false} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if forget {
					clear(s.remembered)
				}
				if _, refusal := s.Verify(b.Context(), policy, token, ""); refusal != nil {
					b.Fatal(refusal.Reason)
				}
			}
		})
	}
}
