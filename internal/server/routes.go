package server

import (
	"context"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/changetoken"
	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/intent"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/mcp/front"
	"github.com/writehold/writehold/internal/secret/mint"
)

// routes takes patterns of http.ServeMux. Every request passes the Host and Origin checks first.
type routes struct {
	http *front.HTTP
	gate *gate.Gate
}

// open mounts a handler that anyone may reach, or that checks for itself who asks.
func (r routes) open(pattern string, handler http.Handler) { r.http.Handle(pattern, handler) }

// forAgents mounts a handler for authenticated agents. It gets the origin that
// the same agent's MCP request would have, and must use the request's context.
func (r routes) forAgents(pattern string, handle func(http.ResponseWriter, *http.Request, call.Origin)) {
	r.http.HandleAgents(pattern, func(w http.ResponseWriter, request *http.Request) {
		ctx := request.Context()
		handle(w, request, r.gate.OriginOf(ctx, bearer.From(ctx).Requester))
	})
}

// mountMetadata offers the metadata that leads a host from each endpoint to its issuer.
func (r routes) mountMetadata(authenticator *agents.Authenticator) {
	handler := http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		metadata := authenticator.Describe(request.PathValue("server"))
		if metadata == nil {
			http.NotFound(w, request)
			return
		}
		body, _ := json.Marshal(metadata) // only strings
		web.Reply(w, http.StatusOK, body)
	})
	r.open("GET "+bearer.MetadataPath+"/mcp", handler)
	r.open("GET "+bearer.MetadataPath+"/mcp/{server}", handler)
}

// mountIntents offers the intents API. Ctx ends when the gateway shuts down.
func (r routes) mountIntents(ctx context.Context) {
	r.open(intent.DocumentPattern, http.HandlerFunc(intent.ServeDocument))
	r.open(intent.RestPattern, http.HandlerFunc(intent.ServeUnknown))
	for pattern, handle := range intent.Handlers(ctx, r.gate) {
		r.forAgents(pattern, handle)
	}
}

func (r routes) mountChangeTokens(m mint.Mint) {
	r.open("GET "+changetoken.KeysPath, http.HandlerFunc(m.ServeKeys))
	r.open("POST "+changetoken.RedeemPath, http.HandlerFunc(m.ServeRedeem))
}
