package setup

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// behindLogin puts a server behind an issuer that lets everybody sign in, and returns its new URL.
func behindLogin(t *testing.T, server *harness.Server) string {
	mux := http.NewServeMux()
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	for path, answer := range map[string]string{
		"/.well-known/oauth-protected-resource/mcp": fmt.Sprintf(`{"resource":"%[1]s/mcp","authorization_servers":["%[1]s"]}`, site.URL),
		"/.well-known/oauth-authorization-server": fmt.Sprintf(`{"issuer":"%[1]s","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token",
			"response_types_supported":["code"],"code_challenge_methods_supported":["S256"]}`, site.URL),
		"/token": `{"access_token":"made-up-token","token_type":"Bearer"}`,
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, answer)
		})
	}
	mux.HandleFunc("/authorize", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?code=c&state="+url.QueryEscape(r.FormValue("state")), http.StatusFound)
	})
	inner, _ := url.Parse(server.URL)
	proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: inner.Scheme, Host: inner.Host})
	mux.HandleFunc("/mcp", func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != "Bearer made-up-token":
			w.Header().Set("WWW-Authenticate", "Bearer")
			w.WriteHeader(http.StatusUnauthorized)
		case r.Method == http.MethodGet:
			w.WriteHeader(http.StatusMethodNotAllowed)
		default:
			proxy.ServeHTTP(w, r)
		}
	})
	return site.URL + "/mcp"
}

func TestInitOffersALoginThatTheHostsEntryThenUses(t *testing.T) {
	l := NewLaptop(t)
	l.List(l.Claude, `"books": {"type": "http", "url": "`+behindLogin(t, l.Ledger.Server)+`", "oauth": {"clientId": "registered"}}`)
	l.Env = []string{"BROWSER=no-such-browser"}
	term := l.Terminal("init", "--key", l.Key("dana")).Answer(StartPrompt, "y").Answer(`browser now\? `, "y")
	var page []string
	harness.Eventually(t, "the sign-in page", func() bool {
		page = regexp.MustCompile(`(http://127\.0\.0\.1:\d+/authorize\S+)\s`).FindStringSubmatch(term.Stderr())
		return page != nil
	})
	harness.Contains(t, page[1], "client_id=registered")
	response, err := http.Get(page[1])
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	term.Answer(ReviewPrompt, "y").Finish().OK()
	Want(t, "wrapped", l.Wrapped(l.Claude, "books"), true)
	l.Connect(l.Claude, "books").Call("get_balance", "{}").OK()
}
