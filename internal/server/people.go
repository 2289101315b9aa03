package server

import (
	"context"
	"net/http"
	"strings"
	"sync"

	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/ui/inbox"
)

const needsPublicURL = "the policy has sso, and the issuer must know where to send people back to; " +
	"give the gateway's address with --public-url"

// mountPeople offers the approvers' API, and the inbox whenever the policy has sso.
// Origin is the gateway's public address, or empty if the flags do not tell.
func (g *gateway) mountPeople(ctx context.Context, r routes, origin string) error {
	_, host, _ := strings.Cut(origin, "://")
	r.open(remote.Prefix, remote.Handler(g.approvals(), host))

	hasSSO := func() bool {
		snapshot, err := g.authority.Current()
		return err == nil && snapshot.File.SSO != nil
	}
	team := sync.OnceValue(func() http.Handler {
		inbox.Announce(g.store, origin, g.Warn)
		return inbox.NewTeam(g.approvals(), origin)
	})
	if hasSSO() {
		if origin == "" {
			return FlagError(needsPublicURL)
		}
		team()
		g.Warn("people sign in at " + origin)
	}
	handler := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch {
		case !hasSSO():
			http.Error(w, "The endpoints are /mcp/NAME and /mcp. "+
				"There is an inbox here only while a policy with sso is in force.", http.StatusNotFound)
		case origin == "":
			http.Error(w, needsPublicURL, http.StatusServiceUnavailable)
		default:
			request, done := web.Until(ctx, request)
			defer done()
			team().ServeHTTP(w, request)
		}
	})
	for _, pattern := range inbox.TeamPaths {
		r.open(pattern, handler)
	}
	return nil
}
