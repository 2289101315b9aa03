package server

import (
	"fmt"
	"net/http"
	"net/url"

	"github.com/writehold/writehold/internal/auth/logins"
	"github.com/writehold/writehold/internal/mcp/front"
	"github.com/writehold/writehold/internal/ui/inbox"
)

const loginsNeedPublicURL = "nobody can connect an account until the gateway is given its address with --public-url"

// mountLogins offers the page on which people connect their accounts: the team inbox's, or else one of its own.
func (g *gateway) mountLogins(routes *front.HTTP, origin string, hasSSO func() bool, team http.Handler) {
	g.origin.Store(&origin)
	alone := inbox.NewLogins(g.gate, origin)
	handler := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch {
		case hasSSO():
			team.ServeHTTP(w, request)
		case origin == "":
			http.Error(w, loginsNeedPublicURL, http.StatusServiceUnavailable)
		default:
			alone.ServeHTTP(w, request)
		}
	})
	for _, pattern := range inbox.LoginPaths {
		routes.Handle(pattern, handler)
	}
}

// howToConnect is read by the person's agent, so nothing in it lets anybody in.
func (g *gateway) howToConnect(server, person string) string {
	var origin string
	if known := g.origin.Load(); known != nil {
		origin = *known
	}
	page := logins.Path + "?" + url.Values{"for": {person}, "server": {server}}.Encode()
	if snapshot, err := g.authority.Current(); err == nil {
		if snapshot.File.SSO != nil && origin != "" {
			return fmt.Sprintf("%s can connect their account at %s (only they can sign in there).", person, origin+page)
		}
		for _, passkey := range snapshot.Passkeys() {
			if snapshot.File.Same(passkey.Approver, person) && passkey.Origin == inbox.Address(g.store) {
				return fmt.Sprintf("%s can connect their account at %s with their passkey.", person, passkey.Origin+page)
			}
		}
	}
	if origin == "" {
		return "But " + loginsNeedPublicURL + "."
	}
	return fmt.Sprintf("%s can connect their account with `writehold login %s --gateway %s` if they have a key. "+
		"If not, an admin runs that with `--for %[1]s` and sends them the link.", person, server, origin)
}
