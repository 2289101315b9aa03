package front

import (
	"context"
	"fmt"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

func TestOfficialClient(t *testing.T) {
	listen := func(t *testing.T, backend Backend) string {
		h := NewHTTP(backend, HTTPOptions{Authenticate: func(context.Context, string, string) (*bearer.Caller, *bearer.Refusal) {
			return new(bearer.Caller), nil
		}})
		server := httptest.NewServer(h)
		t.Cleanup(server.Close)
		t.Cleanup(h.Close)
		return server.URL + "/mcp/a"
	}
	transports := map[string]func(*testing.T, Backend) mcp.Transport{
		"stdio": func(t *testing.T, backend Backend) mcp.Transport {
			h := startStdio(t, backend)
			return &mcp.IOTransport{Reader: h.output, Writer: h.input}
		},
		"http": func(t *testing.T, backend Backend) mcp.Transport {
			return &mcp.StreamableClientTransport{Endpoint: listen(t, backend)}
		},
		"sse": func(t *testing.T, backend Backend) mcp.Transport {
			return &mcp.SSEClientTransport{Endpoint: listen(t, backend)}
		},
	}
	for name, transport := range transports {
		for _, version := range append([]string{protocol.Modern}, protocol.Legacy...) {
			t.Run(name+"/"+version, func(t *testing.T) {
				backend := newFake(elicitName)
				useOfficialClient(t, backend, transport(t, backend), version, version)
			})
		}
		t.Run(name+"/fallback", func(t *testing.T) {
			backend := newFake(elicitName)
			backend.legacyOnly = true
			useOfficialClient(t, backend, transport(t, backend), protocol.Modern, protocol.LatestLegacy)
		})
	}
}

func elicitName(ctx context.Context, r *protocol.Request) protocol.Reply {
	r.Caller.Notify("notifications/progress", object(`{"progress":1}`))
	replies, err := r.Caller.Ask(ctx, protocol.Input{
		Method: "elicitation/create",
		Params: object(`{"message":"Name?","requestedSchema":{"type":"object","properties":{"name":{"type":"string"}}}}`),
	})
	if err != nil {
		return protocol.Failure(1, err.Error())
	}
	return result(fmt.Sprintf(`{"content":[{"type":"text","text":%q}]}`, replies[0].Result.Object("content").Text("name")))
}

func useOfficialClient(t *testing.T, backend *fake, transport mcp.Transport, asked, agreed string) {
	progress, changed := make(chan any, 1), make(chan bool, 1)
	client := mcp.NewClient(&mcp.Implementation{Name: "host", Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler: func(context.Context, *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"name": "given"}}, nil
		},
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { progress <- r.Params.ProgressToken },
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) {
			select {
			case changed <- true:
			default:
			}
		},
	})
	session, err := client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: asked})
	if err != nil {
		t.Fatal(err)
	}
	defer session.Close()
	if greeting := session.InitializeResult(); greeting.ProtocolVersion != agreed || greeting.ServerInfo.Name != "fake" {
		t.Errorf("greeted with %+v", greeting)
	}
	got, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "t", Meta: mcp.Meta{"progressToken": "mine"}})
	if err != nil {
		t.Fatal(err)
	}
	if text := got.Content[0].(*mcp.TextContent).Text; text != "given" {
		t.Errorf("got %q", text)
	}
	if token := <-progress; token != "mine" {
		t.Errorf("progress came under %v", token)
	}
	backend.wantServed(t, 1)
	backend.wantReceipt(t, true)
	// A modern client subscribes in the background, and hears nothing until it has.
	waitUntil(t.Context(), 6*cancelGrace, func() bool {
		backend.mu.Lock()
		hosts := backend.hosts
		backend.mu.Unlock()
		for _, host := range hosts {
			host.Notify("notifications/tools/list_changed", nil)
		}
		return len(changed) > 0
	})
	if len(changed) == 0 {
		t.Error("list_changed did not arrive")
	}
}
