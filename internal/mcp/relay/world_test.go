package relay

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/front"
	"github.com/writehold/writehold/internal/mcp/gated"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/store"
)

// A server is one of the official SDK's, on loopback. Whatever it answers
// begins with its name.
type server struct {
	*mcp.Server
	name, settings string
	modern         bool
	asleep         chan struct{} // if set, it answers nothing until this is closed

	starts, unsubscribes atomic.Int32
}

func newServer(name string, tools ...string) *server {
	s := &server{name: name}
	s.Server = mcp.NewServer(&mcp.Implementation{Name: name, Version: "1"}, &mcp.ServerOptions{
		Instructions:       "Advice of " + name,
		PageSize:           2,
		InitializedHandler: func(context.Context, *mcp.InitializedRequest) { s.starts.Add(1) },
		SubscribeHandler:   func(context.Context, *mcp.SubscribeRequest) error { return nil },
		UnsubscribeHandler: func(context.Context, *mcp.UnsubscribeRequest) error { s.unsubscribes.Add(1); return nil },
		CompletionHandler: func(_ context.Context, r *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{name + ":" + r.Params.Ref.Name + r.Params.Ref.URI}}}, nil
		},
	})
	for _, tool := range tools {
		s.addTool(tool, nil)
	}
	return s
}

func (s *server) addTool(name string, meta mcp.Meta) {
	s.AddTool(&mcp.Tool{Name: name, Meta: meta, InputSchema: map[string]any{"type": "object"}}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s.name + ":" + name}}}, nil
	})
}

func (s *server) addResources(uris ...string) {
	read := func(_ context.Context, r *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: r.Params.URI, Text: s.name + ":" + r.Params.URI}}}, nil
	}
	for _, uri := range uris {
		if strings.Contains(uri, "{") {
			s.AddResourceTemplate(&mcp.ResourceTemplate{Name: "r", URITemplate: uri}, read)
		} else {
			s.AddResource(&mcp.Resource{Name: "r", URI: uri}, read)
		}
	}
}

func (s *server) sessions() []*mcp.ServerSession { return slices.Collect(s.Sessions()) }

// A world is a Relay on a real gate and store, with every tool a read.
type world struct {
	*Relay
	t            *testing.T
	file, policy string
}

func newWorld(t *testing.T, servers ...*server) *world {
	w := &world{t: t, file: filepath.Join(t.TempDir(), "writehold.yaml"), policy: "servers:\n"}
	for _, s := range servers {
		w.add(s)
	}
	state, err := store.OpenOrCreate(t.Context(), filepath.Join(t.TempDir(), "state"))
	must(t, err)
	t.Cleanup(func() { state.Close() })
	warn := func(string) {}
	inForce, err := authority.Open(state, authority.Options{TrustedFile: w.file, Warn: warn})
	must(t, err)
	g, err := gate.New(gate.Options{Store: state, Authority: inForce, Serving: true, Secrets: launch.Credentials, Warn: warn})
	must(t, err)
	behind := gated.New(g, gated.Options{})
	g.Start(behind)
	t.Cleanup(g.Close)
	w.Relay = New(behind, Options{})
	t.Cleanup(w.Close)
	return w
}

// add writes a server into the policy. One with no Server has no binary either.
func (w *world) add(s *server) {
	launch := "command: [" + filepath.ToSlash(filepath.Join(w.t.TempDir(), "missing")) + "]"
	if s.Server != nil {
		handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.Server }, &mcp.StreamableHTTPOptions{Stateless: s.modern})
		listener := httptest.NewServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
			if s.asleep != nil {
				select {
				case <-s.asleep:
				case <-w.t.Context().Done():
				}
			}
			handler.ServeHTTP(rw, r)
		}))
		w.t.Cleanup(func() {
			listener.CloseClientConnections()
			listener.Close()
		})
		launch = "url: " + listener.URL
	}
	w.policy += fmt.Sprintf("  %q:\n    %s\n    pins: follow\n    tools: {\"*\": read}\n    %s\n", s.name, launch, s.settings)
	must(w.t, os.WriteFile(w.file+".new", []byte(w.policy), 0o600))
	must(w.t, os.Rename(w.file+".new", w.file))
}

// A host stands where front would.
type host struct {
	front.Session
	t      *testing.T
	client *protocol.Client
	roots  string

	mu    sync.Mutex
	heard []string
}

func (w *world) open(server, agent, version, capabilities string) *host {
	h := &host{t: w.t, client: &protocol.Client{Version: version, Capabilities: wire.Value(capabilities)}, roots: "file:///" + agent}
	peer := front.Peer{Endpoint: front.Endpoint{Server: server, Requester: call.Requester{Agent: agent, For: "person"}}, Client: h.client}
	if !h.client.IsModern() {
		peer.Host = caller{h}
	}
	h.Session = w.Open(peer)
	return h
}

// connect opens a legacy session, as initialize does.
func (w *world) connect(server, agent string) *host {
	h := w.open(server, agent, protocol.LatestLegacy, `{"roots":{"listChanged":true}}`)
	h.Greeting(w.t.Context())
	return h
}

// caller is the host as the protocol.Caller of a request.
type caller struct{ *host }

func (h *host) request(method, params string) string {
	parsed, err := wire.ParseObject([]byte(params))
	must(h.t, err)
	reply := h.Serve(h.t.Context(), &protocol.Request{Method: method, Params: parsed, Client: h.client, Caller: caller{h}})
	reply.GiveReceipt(true)
	return string(wire.Message{Result: reply.Result, Error: reply.Error}.Append(nil))
}

func (c caller) Notify(method string, params wire.Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heard = append(c.heard, method+string(params.Value()))
}

func (c caller) Ask(context.Context, ...protocol.Input) ([]protocol.Reply, error) {
	return []protocol.Reply{{Result: wire.Object{{Name: "roots", Value: wire.Value(`[{"uri":"` + c.roots + `"}]`)}}}}, nil
}

func (caller) Task(string, wire.Object) {}

func (h *host) hears(part string) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return strings.Contains(strings.Join(h.heard, "\n"), part)
}

func (h *host) await(part string) {
	h.t.Helper()
	eventually(h.t, "the host hears "+part, func() bool { return h.hears(part) })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// want takes a part that begins with ! as one that must be absent.
func want(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if needle, absent := strings.CutPrefix(part, "!"); strings.Contains(text, needle) == absent {
			t.Errorf("want %s in %s", part, text)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
