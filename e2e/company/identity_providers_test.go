package company

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

type claimSet = map[string]any

// A providerShape is a provider that is set up by its recipe, and answers as its documentation says.
type providerShape struct {
	heading    string
	client     string   // the agents'
	flags      []string // that the recipe gives to connect
	scope      string   // that a login must ask for
	listsPKCE  bool
	id, access func(person, gateway string) claimSet
	name       func(person string) string
}

const entraAPI = "00001111-aaaa-2222-bbbb-3333cccc4444"

func objectID(person string) string {
	return strings.Repeat(map[string]string{"dana": "d", "omar": "e", "kim": "f"}[person], 8) + "-0000-1111-2222-bbbbbbbbbbbb"
}

func workAddress(person string) string { return person + "@example.com" }

var providerShapes = []providerShape{
	{
		heading: "Microsoft Entra ID", client: "cli", scope: "api://" + entraAPI + "/use", name: objectID,
		flags: []string{"--redirect-uri", "http://localhost/callback", "--issuer", "ISSUER"},
		id: func(person, _ string) claimSet {
			if person == "busy" {
				return claimSet{
					"sub": "b", "oid": entraAPI, "_claim_names": claimSet{"groups": "src1"},
					"_claim_sources": claimSet{"src1": claimSet{"endpoint": "https://graph.invalid/getMemberObjects"}},
				}
			}
			// Everybody has set their email to Dana's.
			return claimSet{"sub": "at-inbox-" + person, "oid": objectID(person), "email": workAddress("dana"), "roles": []string{"finance"}}
		},
		access: func(person, _ string) claimSet {
			return claimSet{"aud": entraAPI, "azp": "cli", "sub": "at-api-" + person, "oid": objectID(person), "scp": "use"}
		},
	},
	{
		heading: "Okta", client: "cli", scope: "writehold", listsPKCE: true, name: workAddress,
		flags: []string{"--redirect-uri", "http://localhost/callback"},
		id: func(person, _ string) claimSet {
			return claimSet{"sub": "00u" + person, "login": workAddress(person), "groups": []string{"finance"}}
		},
		access: func(person, gateway string) claimSet {
			return claimSet{
				"aud": gateway, "cid": "cli", "uid": "00u" + person, "sub": workAddress(person),
				"login": workAddress(person), "scp": []string{"writehold"},
			}
		},
	},
	{
		heading: "Keycloak", client: "writehold-cli", scope: "writehold", listsPKCE: true, name: workAddress,
		id: func(person, _ string) claimSet {
			return claimSet{"typ": "ID", "sub": objectID(person), "email": workAddress(person), "email_verified": true, "groups": []string{"finance"}}
		},
		access: func(person, gateway string) claimSet {
			return claimSet{
				"typ": "Bearer", "aud": []string{gateway, "account"}, "azp": "writehold-cli", "sub": objectID(person),
				"scope": "email writehold", "email": workAddress(person), "email_verified": true,
			}
		},
	},
	{
		heading: "Amazon Cognito", client: "1example23456789cli", scope: "openid", flags: []string{"--issuer", "ISSUER"},
		name: func(person string) string { return person },
		id: func(person, _ string) claimSet {
			return claimSet{"token_use": "id", "sub": objectID(person), "cognito:username": person, "cognito:groups": []string{"finance"}}
		},
		access: func(person, _ string) claimSet {
			return claimSet{"token_use": "access", "client_id": "1example23456789cli", "sub": objectID(person), "username": person, "scope": "openid"}
		},
	},
}

// serve plays the provider at path. Whoever the query of its sign-in page names is signed in at once.
func (p providerShape) serve(t *testing.T, path string, gateway func() string) (issuer string) {
	mux := http.NewServeMux()
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	issuer = site.URL + path
	key := testenv.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	signer := testenv.Must(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil))
	sign := func(own, more claimSet) string {
		maps.Copy(own, more)
		own["iss"], own["exp"] = issuer, time.Now().Add(time.Hour).Unix()
		return testenv.Must(jwt.Signed(signer).Claims(own).Serialize())
	}
	answer := func(path string, body func(*http.Request) any) {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			json.NewEncoder(w).Encode(body(r))
		})
	}
	metadata := claimSet{
		"issuer": issuer, "authorization_endpoint": site.URL + "/authorize", "token_endpoint": site.URL + "/token",
		"jwks_uri": site.URL + "/keys", "id_token_signing_alg_values_supported": []string{"ES256"},
	}
	if p.listsPKCE {
		metadata["code_challenge_methods_supported"] = []string{"S256"}
	}
	answer(path+"/.well-known/openid-configuration", func(*http.Request) any { return metadata })
	answer("/keys", func(*http.Request) any { return jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: key.Public()}}} })
	var codes sync.Map
	answer("/authorize", func(r *http.Request) any {
		code := rand.Text()
		codes.Store(code, r.URL.Query())
		return r.FormValue("redirect_uri") + "?" + url.Values{"code": {code}, "state": {r.FormValue("state")}}.Encode()
	})
	answer("/token", func(r *http.Request) any {
		stored, _ := codes.Load(r.FormValue("code"))
		asked, _ := stored.(url.Values)
		person, client, scopes := asked.Get("person"), asked.Get("client_id"), " "+asked.Get("scope")+" "
		entra := strings.HasSuffix(path, "/v2.0")
		switch {
		case oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != asked.Get("code_challenge"):
			return claimSet{"error": "invalid_grant"}
		case entra && (asked.Has("resource") || r.Form.Has("resource")):
			return claimSet{"error": "invalid_target"}
		case entra && !strings.Contains(scopes, " profile "), client == p.client && !strings.Contains(scopes, " "+p.scope+" "):
			return claimSet{"error": "invalid_scope"}
		}
		return claimSet{
			"token_type": "Bearer", "access_token": sign(p.access(person, gateway()), nil),
			"id_token": sign(p.id(person, gateway()), claimSet{"aud": client, "nonce": asked.Get("nonce")}),
		}
	})
	return issuer
}

// browseAs makes a request as a browser at origin would, and returns the answer. A form makes it a POST.
func browseAs(t *testing.T, session, origin, path string, form url.Values) string {
	t.Helper()
	method := http.MethodGet
	if form != nil {
		method = http.MethodPost
	}
	r := testenv.Must(http.NewRequestWithContext(t.Context(), method, origin+path, strings.NewReader(form.Encode())))
	r.Header = http.Header{"Origin": {origin}, "Authorization": {"Bearer " + session}, "Content-Type": {"application/x-www-form-urlencoded"}}
	response := testenv.Must(http.DefaultClient.Do(r))
	defer response.Body.Close()
	body := testenv.Must(io.ReadAll(response.Body))
	text := string(body)
	json.Unmarshal(body, &text) // if it is one JSON string
	return text
}

func TestARecipeGivesAPersonOneNameAtTheInboxAndInTheirAgent(t *testing.T) {
	t.Parallel()
	manual := strings.ReplaceAll(string(testenv.Must(os.ReadFile("../../docs/reference/identity.md"))), "\r\n", "\n")
	for _, p := range providerShapes {
		t.Run(p.heading, func(t *testing.T) {
			t.Parallel()
			recipe := regexp.MustCompile("(?s)## " + p.heading + "\n.*?```yaml\n(.*?)```").FindStringSubmatch(manual)[1]
			hosted := regexp.MustCompile(`issuer: (https://[^/]+(\S+))`).FindStringSubmatch(recipe)
			var gateway atomic.Value
			issuer := p.serve(t, hosted[2], func() string {
				return gateway.Load().(string)
			})
			w := harness.New(t)
			ledger := w.Ledger("ledger")
			w.Env = append(w.Env, "SSO_SECRET=secret")
			recipe = regexp.MustCompile(`"ssh-ed25519 \S+"`).ReplaceAllLiteralString(recipe, `{{key "dana"}}`)
			w.TrustConfig(strings.ReplaceAll(recipe, hosted[1], issuer) + "approval: {wait: 0s}\n" +
				`servers: {ledger: { {{launch "ledger"}}, allow_unsandboxed: true, tools: {post_entry: act}}}`)
			origin := w.Serve().URL
			gateway.Store(origin)
			signIn := func(person string) string {
				var departure struct{ URL, Ticket string }
				json.Unmarshal([]byte(browseAs(t, "", origin, "/api/challenge", url.Values{})), &departure)
				_, answer, _ := strings.Cut(browseAs(t, "", departure.URL, "&person="+person, nil), "?")
				return browseAs(t, "", origin, "/api/sign-in", url.Values{"ticket": {departure.Ticket}, "answer": {answer}})
			}
			approve := func(person, id string) string {
				session := signIn(person)
				page := browseAs(t, session, origin, "/ui/calls/"+id, nil)
				shown := regexp.MustCompile(`name="call" value="([^"]+)"`).FindStringSubmatch(page)
				if shown == nil {
					t.Fatalf("%s signed in as %.300q and was shown %.300s", person, session, page)
				}
				return browseAs(t, session, origin, "/api/decide", url.Values{"call": {shown[1]}, "verdict": {"approve"}})
			}

			laptop := harness.New(t)
			connect := []string{"connect", origin + "/mcp/ledger", "--client-id", p.client}
			for _, flag := range p.flags {
				connect = append(connect, strings.Replace(flag, "ISSUER", issuer, 1))
			}
			login := laptop.Start(append(connect, "--login", "--no-browser")...)
			var page string
			harness.Eventually(t, "the sign-in page's address", func() bool {
				page = strings.TrimSpace(regexp.MustCompile(`http://\S+\n`).FindString(login.Stderr()))
				return page != ""
			})
			harness.Contains(t, browseAs(t, "", browseAs(t, "", page, "&person=omar", nil), "", nil), "logged in")
			if code := login.ExitCode(); code != 0 {
				t.Fatalf("the login ended with %d", code)
			}
			agent := laptop.Spawn(laptop.Argv(connect...)...).Speak(harness.Modern, "{}")
			id := agent.Call("post_entry", Entry).Held()
			harness.Contains(t, w.CLI("audit", "export").OK().Stdout, `"acting_for":"`+p.name("omar")+`"`)

			harness.Contains(t, approve("omar", id), "acts for them")
			w.WantState(id, "pending")
			approve("kim", id)
			agent.Call("post_entry", Entry).OK()
			ledger.WantCalls("post_entry", 1)
			if p.heading == "Microsoft Entra ID" {
				harness.Contains(t, signIn("busy"), "in too many", "assigned to the application")
			}
		})
	}
}
