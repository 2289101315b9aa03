package oauth

import (
	"net/url"
	"regexp"
	"testing"
	"time"

	"golang.org/x/oauth2"

	"github.com/writehold/writehold/internal/config"
)

const entraTenant = "/aaaabbbb-0000-cccc-1111-dddd2222eeee/v2.0"

// silentAt makes the issuer one at a path, with OpenID metadata that names neither PKCE nor registration.
func (w *world) silentAt(path string) string {
	issuer := w.issuer.URL + path
	w.issuer.metadataPath = path + "/.well-known/openid-configuration"
	w.issuer.metadata["issuer"], w.metadata["authorization_servers"] = issuer, []string{issuer}
	delete(w.issuer.metadata, "code_challenge_methods_supported")
	delete(w.issuer.metadata, "registration_endpoint")
	return issuer
}

func TestEntraGetsPKCEAndScopesButNoResource(t *testing.T) {
	w := newWorld(t)
	issuer := w.silentAt(entraTenant)
	w.issuer.metadata["scopes_supported"] = []string{"openid", "profile", "email", offlineAccess}
	w.challenge = `Bearer scope="api://crm/use"`
	wantError(t, w.process(config.OAuth{ClientID: "cli"}).Login(t.Context(), browse), `--issuer: "`+issuer)

	w.metadata["authorization_servers"] = []string{w.issuer.URL + "/organizations/v2.0"}
	wantError(t, w.process(config.OAuth{ClientID: "cli"}).Login(t.Context(), browse), "your tenant's id")
	elsewhere := config.OAuth{ClientID: "cli", Issuer: w.server.URL + entraTenant}
	wantError(t, w.process(elsewhere).Login(t.Context(), browse), "but oauth.issuer is")

	client := w.login(w.process(config.OAuth{ClientID: "cli", Issuer: issuer}))
	w.pass(time.Hour)
	w.wantToken(client, access(2))
	wantEqual(t, "PKCE", w.issuer.authorized.Get("code_challenge_method"), "S256")
	for _, request := range []url.Values{w.issuer.authorized, w.issuer.grants[0].Form, w.issuer.grants[1].Form} {
		wantEqual(t, "scope", request.Get("scope"), "api://crm/use offline_access")
		wantEqual(t, "resource", request.Has("resource"), false)
	}
}

func TestCognitoBindsOnlyAPersonsTokenToTheResource(t *testing.T) {
	w := newWorld(t)
	settings := config.OAuth{ClientID: "cli", ClientSecret: "s", Issuer: w.silentAt("/eu-west-1_Ab12Cd34E")}
	w.login(w.process(settings))
	wantEqual(t, "a person's", w.issuer.authorized.Get("resource"), w.metadata["resource"])
	machine := settings
	machine.Grant = "client_credentials"
	w.login(w.process(machine))
	wantEqual(t, "a machine's", w.issuer.grants[1].Form.Has("resource"), false)

	w.issuer.metadata["code_challenge_methods_supported"] = []string{"plain"}
	wantError(t, w.process(settings).Login(t.Context(), browse), "does not support PKCE")
}

func TestGoogleIsAskedForARefreshToken(t *testing.T) {
	a := &authority{resource: "r"}
	a.Issuer = "https://accounts.google.com"
	wantEqual(t, "query", new(oauth2.Config).AuthCodeURL("", a.authorizeOptions()...),
		"?access_type=offline&client_id=&prompt=consent&resource=r&response_type=code")
}

func TestARedirectStaysAsItWasRegistered(t *testing.T) {
	for registered, want := range map[string]string{
		"":                                `^http://127.0.0.1:\d+/callback$`,
		"http://localhost":                `^http://localhost:\d+$`,
		"http://localhost/oauth/callback": `^http://localhost:\d+/oauth/callback$`,
	} {
		w := newWorld(t)
		w.wantToken(w.login(w.process(config.OAuth{RedirectURI: registered})), access(1))
		if got := w.issuer.authorized.Get("redirect_uri"); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("%q became %q", registered, got)
		}
	}
	w := newWorld(t)
	wantError(t, w.process(config.OAuth{RedirectURI: w.server.URL}).Login(t.Context(), browse), "free the port")
	wantError(t, w.process(config.OAuth{RedirectURI: "http://crm.example/"}).Login(t.Context(), browse), "write it like")
}
