package credentials

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

const accessToken, refreshToken = "access-0a1b2c3d4e5f6a7b8c9d", "refresh-9d8c7b6a5f4e3d2c1b0a"

// behindOwnIssuer returns a URL that leads to a server for those who have accessToken.
// It is its own issuer, and gives that token to whoever logs in.
func behindOwnIssuer(t *testing.T, server *harness.Server) string {
	target, err := url.Parse(strings.TrimSuffix(server.URL, "/mcp"))
	if err != nil {
		t.Fatal(err)
	}
	mux := http.NewServeMux()
	for path, document := range map[string]string{
		"/.well-known/oauth-protected-resource/mcp": `{"resource":"ORIGIN/mcp","authorization_servers":["ORIGIN"]}`,
		"/.well-known/oauth-authorization-server": `{"issuer":"ORIGIN","authorization_endpoint":"ORIGIN/authorize","token_endpoint":"ORIGIN/token",
			"response_types_supported":["code"],"code_challenge_methods_supported":["S256"]}`,
		"/token": `{"token_type":"Bearer","expires_in":3600,"access_token":"` + accessToken + `","refresh_token":"` + refreshToken + `"}`,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, strings.ReplaceAll(document, "ORIGIN", "http://"+r.Host))
		})
	}
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+url.QueryEscape(r.FormValue("state")), http.StatusFound)
	})
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer "+accessToken:
			w.Header().Set("WWW-Authenticate", "Bearer")
			w.WriteHeader(http.StatusUnauthorized)
		case r.Method != http.MethodPost:
			w.WriteHeader(http.StatusMethodNotAllowed)
		default:
			http.NewResponseController(w).EnableFullDuplex()
			httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
		}
	})
	issuer := httptest.NewServer(mux)
	t.Cleanup(issuer.Close)
	return issuer.URL + "/mcp"
}

func TestLoginIsStoredEncryptedAndACallersTokenIsNoSubstitute(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	ledger := w.Ledger("ledger")
	w.Env = []string{"NORTH=" + TenantToken("north"), "HOLDER=" + accessToken}
	w.TrustConfig(`
		agents:
		  north: {token: "${env:NORTH}"}
		  holder: {token: "${env:HOLDER}"}
		servers:
		  ledger: {url: "` + behindOwnIssuer(t, ledger.Server) + `", oauth: {client_id: gateway}, tools: {get_*: read}}`)
	gateway := w.Serve()
	// The server would accept this caller's token, if it ever saw it.
	harness.Contains(t, gateway.Connect("/mcp/ledger", accessToken).Call("get_balance", `{}`).Text, "login")
	Want(t, "what the server received", ledger.Transcript(), "")

	login := w.Spawn(w.Argv("login", "ledger", "--no-browser")...)
	address := login.Await("the address", func(m harness.Message) bool { return strings.Contains(m.Raw, "/authorize?") })
	page, err := http.Get(strings.TrimSpace(address.Raw))
	if err != nil {
		t.Fatal(err)
	}
	page.Body.Close()
	Want(t, "login's exit code", login.ExitCode(), 0)

	host := gateway.Connect("/mcp/ledger", TenantToken("north"))
	harness.Eventually(t, "the gateway to use the login", func() bool { return !host.Call("get_balance", `{}`).IsError })
	harness.Lacks(t, fmt.Sprint(ledger.WantCalls("get_balance", 1)[0]), TenantToken("north"))

	visible := host.Transcript() + login.Transcript() + w.Logs() + w.CLI("audit", "export").OK().Stdout
	for _, dir := range []string{w.State, w.Home, w.Dir} {
		filepath.WalkDir(dir, func(path string, file fs.DirEntry, err error) error {
			if err == nil && file.Type().IsRegular() {
				visible += w.ReadFile(path)
			}
			return err
		})
	}
	Want(t, "whether the store was read", strings.Contains(visible, "SQLite format"), true)
	for _, token := range []string{accessToken, refreshToken} {
		for _, form := range []string{token, hex.EncodeToString([]byte(token)), base64.StdEncoding.EncodeToString([]byte(token[:24]))} {
			Want(t, "whether "+form+" can be read", strings.Contains(visible, form), false)
		}
	}
}
