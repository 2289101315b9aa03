package oauth

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/config"
)

func TestDiscovery(t *testing.T) {
	tenant := func(metadataPath string) func(*world) {
		return func(w *world) {
			w.issuer.metadataPath = metadataPath
			w.issuer.metadata["issuer"] = w.issuer.URL + "/tenant"
			w.metadata["authorization_servers"] = []string{w.issuer.URL + "/tenant"}
		}
	}
	for name, arrange := range map[string]func(*world){
		"at the path": func(*world) {},
		"at the root": func(w *world) {
			w.metadataPath, w.metadata["resource"] = "/.well-known/oauth-protected-resource", w.server.URL
		},
		"in the challenge": func(w *world) {
			w.metadataPath, w.challenge = "/custom", `Basic realm="x", Bearer resource_metadata="`+w.server.URL+`/custom"`
		},
		"malformed challenge":     func(w *world) { w.challenge = `Bearer scope="` },
		"final slash":             func(w *world) { w.metadata["authorization_servers"] = []string{w.issuer.URL + "/"} },
		"OpenID":                  func(w *world) { w.issuer.metadataPath = "/.well-known/openid-configuration" },
		"tenant":                  tenant("/.well-known/oauth-authorization-server/tenant"),
		"OpenID tenant, inserted": tenant("/.well-known/openid-configuration/tenant"),
		"OpenID tenant, appended": tenant("/tenant/.well-known/openid-configuration"),
		"2025-03-26 metadata":     func(w *world) { w.server, w.metadata["resource"] = w.issuer.Server, w.issuer.URL+"/mcp" },
		"2025-03-26 endpoints": func(w *world) {
			w.server, w.metadata["resource"], w.issuer.metadataPath = w.issuer.Server, w.issuer.URL+"/mcp", ""
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			arrange(w)
			w.wantToken(w.login(w.process(config.OAuth{})), access(1))
			wantEqual(t, "resource authorized", w.issuer.authorized.Get("resource"), w.metadata["resource"])
			wantEqual(t, "resource granted", w.issuer.grants[0].Form.Get("resource"), w.metadata["resource"])
			wantEqual(t, "application_type", w.issuer.registered[0]["application_type"], "native")
		})
	}
}

func TestLoginRefusals(t *testing.T) {
	answer := func(pairs ...string) func(url.Values) {
		return func(v url.Values) {
			for i := 0; i < len(pairs); i += 2 {
				v.Set(pairs[i], pairs[i+1])
			}
		}
	}
	for _, c := range []struct {
		name, want string
		arrange    func(*world)
	}{
		{"resource at another origin", "another resource", func(w *world) { w.metadata["resource"] = w.issuer.URL + "/mcp" }},
		{"resource at another path", "another resource", func(w *world) { w.metadata["resource"] = w.server.URL + "/m" }},
		{"no issuer", "names no issuer", func(w *world) { delete(w.metadata, "authorization_servers") }},
		{"no issuer metadata", "publishes no metadata", func(w *world) { w.issuer.metadataPath = "" }},
		{"borrowed metadata", "claims to be", func(w *world) { w.issuer.metadata["issuer"] = w.server.URL }},
		{"huge metadata", "limit of 1 MiB", func(w *world) { w.metadata["padding"] = strings.Repeat("x", maxResponseBytes) }},
		{"no PKCE", "PKCE", func(w *world) { w.issuer.metadata["code_challenge_methods_supported"] = []string{"plain"} }},
		{"not a web page", "needs https", func(w *world) { w.issuer.metadata["authorization_endpoint"] = "file:///nothing" }},
		{"hidden characters", "not a plain URL", func(w *world) { w.issuer.metadata["authorization_endpoint"] = w.issuer.URL + "/\u202e" }},
		{"no registration", "set oauth.client_id", func(w *world) { delete(w.issuer.metadata, "registration_endpoint") }},
		{"failed registration", "HTTP 404", func(w *world) { w.issuer.metadata["registration_endpoint"] = w.issuer.URL + "/gone" }},
		{"iss missing", "does not name its issuer", func(w *world) { w.issuer.metadata["authorization_response_iss_parameter_supported"] = true }},
		{"iss spelt otherwise", "not from the issuer", func(w *world) { w.issuer.answer = answer("iss", w.issuer.URL+"/") }},
		{"another issuer's error", "not from the issuer", func(w *world) { w.issuer.answer = answer("iss", w.server.URL, "error", "SECRET") }},
		{"denied", `"access_denied \x1b[2J"`, func(w *world) {
			w.issuer.answer = answer("iss", w.issuer.URL, "error", "access_denied", "error_description", "\x1b[2J")
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			c.arrange(w)
			client := w.process(config.OAuth{})
			wantError(t, client.Login(t.Context(), browse), c.want)
			wantEqual(t, "token requests", len(w.issuer.grants), 0)
			w.wantToken(client, "")
		})
	}
}

func TestClientIdentity(t *testing.T) {
	const document = "https://client.example/writehold.json"
	for _, c := range []struct {
		name                 string
		config               config.OAuth
		documents            bool
		methods              []string
		id, inHeader, inForm string // an empty id is the registered one
	}{
		{"pre-registered first", config.OAuth{ClientID: "mine", ClientSecret: "a b:c", ClientMetadataURL: document}, true, nil, "mine", "a+b%3Ac", ""},
		{"pre-registered, post", config.OAuth{ClientID: "mine", ClientSecret: "s"}, false, []string{authPost}, "mine", "", "s"},
		{"pre-registered, public", config.OAuth{ClientID: "mine"}, false, nil, "mine", "", ""},
		{"document second", config.OAuth{ClientMetadataURL: document}, true, nil, document, "", ""},
		{"registration last", config.OAuth{ClientMetadataURL: document}, false, []string{authBasic, authNone}, "", "", ""},
		{"registered, basic", config.OAuth{}, true, []string{authBasic}, "", "SECRET-registered", ""},
		{"registered, post", config.OAuth{}, false, []string{authPost}, "", "", "SECRET-registered"},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := newWorld(t)
			w.issuer.metadata["client_id_metadata_document_supported"] = c.documents
			w.issuer.metadata["token_endpoint_auth_methods_supported"] = c.methods
			w.login(w.process(c.config))
			if c.id == "" {
				c.id = "registered-at-" + w.issuer.URL
			}
			_, inHeader, _ := w.issuer.grants[0].BasicAuth()
			wantEqual(t, "client", w.issuer.authorized.Get("client_id"), c.id)
			wantEqual(t, "secret in the header", inHeader, c.inHeader)
			wantEqual(t, "secret in the form", w.issuer.grants[0].Form.Get("client_secret"), c.inForm)
		})
	}
}

func TestScopes(t *testing.T) {
	for _, c := range []struct {
		name, challenge           string
		policy, resource, offered []string
		want                      string
	}{
		{"none", "Bearer", nil, nil, []string{offlineAccess}, ""},
		{"the resource's", "Bearer", nil, []string{"a", "b", "not one"}, nil, "a b"},
		{"the challenge's", `Bearer scope="c"`, nil, []string{"a"}, []string{offlineAccess}, "c offline_access"},
		{"the policy's", `Bearer scope="c"`, []string{"p"}, []string{"a"}, []string{offlineAccess}, "p"},
	} {
		w := newWorld(t)
		w.challenge, w.metadata["scopes_supported"], w.issuer.metadata["scopes_supported"] = c.challenge, c.resource, c.offered
		w.login(w.process(config.OAuth{Scopes: c.policy}))
		wantEqual(t, c.name, w.issuer.authorized.Get("scope"), c.want)
	}
}

func TestStepUpReachesTheNextLogin(t *testing.T) {
	w := newWorld(t)
	w.metadata["scopes_supported"] = []string{"read"}
	gateway := w.login(w.process(config.OAuth{}))
	const demand = `Bearer error="insufficient_scope", scope="write"`
	wantError(t, w.refuse(gateway, 403, demand), "further scopes \"write\": run `writehold login crm`")
	w.login(w.process(config.OAuth{}))
	wantEqual(t, "scope", w.issuer.authorized.Get("scope"), "read write")

	wantError(t, w.refuse(gateway, 403, demand), "") // it still held the first token
	w.wantToken(gateway, access(2))
	wantError(t, w.refuse(gateway, 403, demand), "all that it names were requested")
	wantError(t, w.refuse(gateway, 403, ""), "HTTP 403")
}

func TestStrayCallbacksEndNothing(t *testing.T) {
	w := newWorld(t)
	client := w.process(config.OAuth{})
	err := client.Login(t.Context(), func(address string) error {
		u, _ := url.Parse(address)
		callback, state := u.Query().Get("redirect_uri"), u.Query().Get("state")
		for _, stray := range []struct{ query, host string }{{"", ""}, {"&state=guess", ""}, {"&state=" + state, "rebound.example"}} {
			request, _ := http.NewRequest(http.MethodGet, callback+"?code=stray"+stray.query, nil)
			request.Host = stray.host
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return err
			}
			response.Body.Close()
			wantEqual(t, "status", response.StatusCode, http.StatusBadRequest)
		}
		browse(address)
		return browse(address)
	})
	wantError(t, err, "")
	wantEqual(t, "token requests", len(w.issuer.grants), 1)
	w.wantToken(client, access(1))
}

func TestLoginCanBeAbandoned(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := newWorld(t).process(config.OAuth{}).Login(ctx, func(string) error { cancel(); return nil })
	wantError(t, err, "canceled")
}
