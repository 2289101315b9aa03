package server

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/changetoken"
	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/fleet"
	"github.com/writehold/writehold/internal/intent"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/mcp/front"
	"github.com/writehold/writehold/internal/secret/mint"
	"github.com/writehold/writehold/internal/ui/inbox"
)

// mountRoutes offers all that is not MCP. Every request passes the Host and Origin checks first, and a
// handler that is not for agents alone checks for itself who asks. Ctx ends when the gateway shuts down.
func (g *gateway) mountRoutes(ctx context.Context, routes *front.HTTP, authenticator *agents.Authenticator) {
	// The metadata leads a host from each endpoint to its issuer.
	describe := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		metadata := authenticator.Describe(request.PathValue("server"))
		if metadata == nil {
			http.NotFound(w, request)
			return
		}
		body, _ := json.Marshal(metadata) // only strings
		web.Reply(w, http.StatusOK, body)
	})
	routes.Handle("GET "+bearer.MetadataPath+"/mcp", describe)
	routes.Handle("GET "+bearer.MetadataPath+"/mcp/{server}", describe)

	tokens := mint.Mint{Store: g.store}
	routes.Handle("GET "+changetoken.KeysPath, http.HandlerFunc(tokens.ServeKeys))
	routes.Handle("POST "+changetoken.RedeemPath, http.HandlerFunc(tokens.ServeRedeem))

	company := fleet.Company{Store: g.store, Authority: g.authority}
	routes.HandleAgents("POST "+fleet.JoinPath, company.ServeJoin)
	routes.Handle("POST "+fleet.SyncPath, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		request, done := web.Until(ctx, request)
		defer done()
		company.ServeSync(w, request)
	}))

	routes.Handle(intent.DocumentPattern, http.HandlerFunc(intent.ServeDocument))
	routes.Handle(intent.RestPattern, http.HandlerFunc(intent.ServeUnknown))
	for pattern, handle := range intent.Handlers(ctx, g.gate) {
		routes.HandleAgents(pattern, func(w http.ResponseWriter, request *http.Request) {
			ctx := request.Context() // gives the origin that the same agent's MCP request would have
			handle(w, request, g.gate.OriginOf(ctx, bearer.From(ctx).Requester))
		})
	}
}

const needsPublicURL = "the policy has sso, and the issuer must know where to send people back to; " +
	"give the gateway's address with --public-url"

// mountPeople offers the approvers' API, and the inbox whenever the policy has sso.
// Origin is the gateway's public address, or empty if the flags do not tell.
func (g *gateway) mountPeople(ctx context.Context, routes *front.HTTP, origin string) error {
	routes.Handle(remote.Prefix, remote.Handler(g.approvals(), origin, operations...))

	hasSSO := func() bool {
		snapshot, err := g.authority.Current()
		return err == nil && snapshot.File.SSO != nil
	}
	team := sync.OnceValue(func() http.Handler {
		inbox.Announce(g.store, origin, g.Warn)
		return inbox.NewTeam(g.gate, origin)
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
		routes.Handle(pattern, handler)
	}
	g.mountLogins(routes, origin, hasSSO, handler)
	return nil
}

// The values of --inbox that are not addresses.
const InboxOff, InboxAuto = "off", "auto"

// Inbox says where a gateway serves the web inbox.
type Inbox struct{ inbox.Endpoint }

// Check refuses an address at which the inbox would not be safe, and normalizes Origin.
func (i *Inbox) Check() error {
	endpoint := i.Endpoint
	switch i.Address {
	case InboxOff:
		return nil
	case InboxAuto:
		endpoint.Address = "localhost:0"
	}
	if err := endpoint.Check(); err != nil {
		return FlagError("--inbox: " + err.Error())
	}
	i.Origin = endpoint.Origin
	return nil
}

// serveInbox serves the inbox until stop is called. Gateways that hosts start
// take turns at one address; under `serve` the address has to be free now.
func (g *gateway) serveInbox(ctx context.Context) (stop func(), err error) {
	endpoint := g.Inbox.Endpoint
	if _, unusable := g.authority.Current(); endpoint.Address == InboxOff || unusable != nil {
		return func() {}, nil
	}
	if endpoint.Address == InboxAuto {
		endpoint.Address = inbox.Home(g.store).Address
	}
	if !g.serving {
		return Background(ctx, func(ctx context.Context) { inbox.TakeTurn(ctx, g.gate, endpoint, g.Warn) }), nil
	}
	site, err := inbox.Listen(endpoint)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with --inbox", err)
	}
	g.Warn("the inbox is at " + site.Origin)
	return Background(ctx, func(ctx context.Context) { inbox.Host(ctx, g.gate, site, g.Warn) }), nil
}
