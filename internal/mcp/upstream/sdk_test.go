package upstream

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

const regionSchema = `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`

// sdkServer is a server on the official Go SDK that journals its tools' runs.
func sdkServer(runs *journal) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "sdk", Version: "1"}, &mcp.ServerOptions{
		Instructions: "Be brief.", PageSize: 2,
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { return nil },
	})
	server.AddResource(&mcp.Resource{Name: "a", URI: "file:///a"}, nil)
	text := func(s string) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s}}}
	}
	add := func(name string, run func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult) {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: wire.Value(regionSchema)},
			func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				runs.add(name)
				return run(ctx, r), nil
			})
	}
	add("echo", func(ctx context.Context, r *mcp.CallToolRequest) *mcp.CallToolResult {
		if token := r.Params.GetProgressToken(); token != nil {
			r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: 7})
		}
		return text(string(r.Params.Arguments))
	})
	add("ask", func(_ context.Context, r *mcp.CallToolRequest) *mcp.CallToolResult {
		if answer, ok := r.Params.InputResponses["q"].(*mcp.ElicitResult); ok {
			return text(answer.Action + " " + r.Params.RequestState)
		}
		return &mcp.CallToolResult{RequestState: "kept", InputRequests: mcp.InputRequestMap{"q": &mcp.ElicitParams{
			Message: "Colour?", RequestedSchema: map[string]any{"type": "object", "properties": map[string]any{"colour": map[string]any{"type": "string"}}},
		}}}
	})
	add("hang", func(ctx context.Context, _ *mcp.CallToolRequest) *mcp.CallToolResult {
		<-ctx.Done()
		runs.add("stopped")
		return text("")
	})
	return server
}

func sdkHandler(server *mcp.Server, stateless bool) http.Handler {
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: stateless, PropagateRequestCancellation: true})
}

func TestOfficialServer(t *testing.T) {
	stdio := func(t *testing.T, server *mcp.Server) Endpoint {
		return childOf(t, func(socket net.Conn) { server.Run(t.Context(), &mcp.IOTransport{Reader: socket, Writer: socket}) })
	}
	stateful := func(t *testing.T, server *mcp.Server) Endpoint { return serving(t, sdkHandler(server, false)) }
	stateless := func(t *testing.T, server *mcp.Server) Endpoint { return serving(t, sdkHandler(server, true)) }
	sse := func(t *testing.T, server *mcp.Server) Endpoint {
		return serving(t, mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return server }, nil))
	}
	for _, test := range []struct {
		name     string
		endpoint func(*testing.T, *mcp.Server) Endpoint
		client   *protocol.Client
		version  string
	}{
		{"legacy on stdio", stdio, legacyClient, protocol.LatestLegacy},
		{"modern on stdio", stdio, modernClient, protocol.Modern},
		{"legacy on HTTP", stateful, legacyClient, protocol.LatestLegacy},
		{"2025-06-18 on HTTP", stateful, &protocol.Client{Version: "2025-06-18", Capabilities: legacyClient.Capabilities}, "2025-06-18"},
		{"modern on HTTP", stateless, modernClient, protocol.Modern},
		{"modern host and legacy HTTP", stateful, modernClient, protocol.LatestLegacy},
		{"legacy on HTTP+SSE", sse, legacyClient, protocol.LatestLegacy},
		{"modern host and HTTP+SSE", sse, modernClient, protocol.LatestLegacy},
	} {
		t.Run(test.name, func(t *testing.T) {
			var runs, changes journal
			server, standing, caller := sdkServer(&runs), new(host), new(host)
			c := dial(t, Options{Endpoint: test.endpoint(t, server), Client: test.client, Host: standing, OnToolsChanged: func() { changes.add("") }})
			if g := c.Greeting(); g.Version != test.version || g.Instructions != "Be brief." || object(string(g.Info)).Text("name") != "sdk" {
				t.Fatalf("greeting %+v", g)
			}
			if list, err := c.ListTools(t.Context(), nil); err != nil || len(list.Tools) != 3 {
				t.Fatalf("%d tools, %v", len(list.Tools), err)
			}
			wantText(t, do(t, c, &protocol.Request{Method: "ping"}), "{}")

			wantText(t, do(t, c, &protocol.Request{
				Method: "tools/call", Params: object(`{"name":"echo","arguments":{"region":" é","n":9007199254740993}}`),
				Caller: caller, WantsProgress: true, InputSchema: wire.Value(regionSchema),
			}), "9007199254740993")
			runs.want(t, 1, "echo")
			caller.want(t, 1, `notifications/progress {"progress":7}`)

			wantText(t, do(t, c, toolCall("ask", caller)), "accept kept")
			caller.want(t, 1, "asked", "elicitation/create")

			ctx, cancel := context.WithCancel(t.Context())
			hanging := inBackground(ctx, c, toolCall("hang", caller))
			runs.await(t, 1, "hang")
			cancel()
			wantFailure(t, <-hanging, Unknown, context.Canceled)
			runs.await(t, 1, "stopped")

			wantText(t, do(t, c, &protocol.Request{Method: "resources/subscribe", Params: object(`{"uri":"file:///a"}`)}), "{}")
			server.ResourceUpdated(t.Context(), &mcp.ResourceUpdatedNotificationParams{URI: "file:///a"})
			standing.await(t, 1, `notifications/resources/updated {"uri":"file:///a"}`)

			before := c.Epoch()
			server.RemoveTools("hang")
			if !holds(func() bool { return len(changes.matching()) > 0 && c.Epoch() > before }) {
				t.Error("the change of tools was not noticed")
			}
			standing.want(t, 0, "tools/list_changed")
		})
	}
}

func TestRestartOfHTTPServerIsNoticedBeforeTheNextCall(t *testing.T) {
	for name, client := range map[string]*protocol.Client{"legacy": legacyClient, "modern": modernClient} {
		t.Run(name, func(t *testing.T) {
			var runs journal
			var handler atomic.Value
			boot := func() { handler.Store(sdkHandler(sdkServer(&runs), client.IsModern())) }
			boot()
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				handler.Load().(http.Handler).ServeHTTP(w, r)
			}))
			t.Cleanup(server.Close)
			s := newSession(t, Options{Endpoint: Endpoint{URL: server.URL}, Client: client})
			first := connect(t, s)
			do(t, first, toolCall("echo", nil))
			epoch := first.Epoch()

			boot()
			server.CloseClientConnections()
			if !holds(first.transport.needsVerify) {
				t.Fatal("no doubt arose")
			}
			second := connect(t, s)
			if second == first && (!client.IsModern() || second.Epoch() == epoch) {
				t.Fatal("the old connection and epoch stand")
			}
			do(t, second, toolCall("echo", nil))
			runs.want(t, 2, "echo")
		})
	}
}
