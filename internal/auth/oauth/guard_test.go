package oauth

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync/atomic"
	"testing"
)

// The addresses here are only judged, never dialled.
func TestGuardJudgesAddresses(t *testing.T) {
	const remote, local = "https://mcp.example/mcp", "http://localhost:1/mcp"
	for _, c := range []struct{ server, issuer, target, want string }{
		{remote, "", "https://login.example/token", ""},
		{remote, "", "https://203.0.113.9/", ""},
		{remote, "", "https://[64:ff9b::cb00:7109]/", ""},
		{remote, "", "http://login.example/token", "needs https"},
		{remote, "", "http://mcp.example:443/", "needs https"},
		{remote, "", "javascript://localhost/", "needs https"},
		{remote, "", "http://LOCALHOST/", "not public"},
		{remote, "", "https://127.0.0.2/", "not public"},
		{remote, "", "https://[::ffff:10.0.0.1]/", "not public"},
		{remote, "", "https://[64:ff9b::a00:1]/", "not public"},
		{remote, "", "https://[fd00::1]/", "not public"},
		{remote, "", "https://100.64.0.1/", "not public"},
		{remote, "", "https://0.0.0.0/", "not public"},
		{remote, "https://10.0.0.1", "https://10.0.0.1:443/token", ""},
		{remote, "https://10.0.0.1", "https://10.0.0.1:8443/", "not public"},
		{local, "", "http://127.0.0.1:2/", ""},
		{local, "", "https://10.0.0.1/", ""},
		{local, "", "http://10.0.0.1/", "needs https"},
		{local, "", "https://[fe80::1%25eth0]/", "not public"},
	} {
		t.Run(c.target, func(t *testing.T) {
			target, _ := url.Parse(c.target)
			wantError(t, newGuard(c.server, c.issuer).check(target), c.want)
		})
	}
}

func TestRemoteServerCannotReachLoopback(t *testing.T) {
	var reached atomic.Bool
	inside := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer inside.Close()
	redirector := httptest.NewServer(http.RedirectHandler(inside.URL, http.StatusFound))
	defer redirector.Close()

	g := newGuard("https://mcp.example/mcp", redirector.URL)
	for _, address := range []string{inside.URL, redirector.URL} {
		_, _, err := send(t.Context(), g.client(), http.MethodGet, address, nil, nil)
		wantError(t, err, "not public")
	}
	// As when a harmless name resolves to loopback.
	_, err := g.checked.DialContext(t.Context(), "tcp", inside.Listener.Addr().String())
	wantError(t, err, "not public")
	wantEqual(t, "reached", reached.Load(), false)
}
