package harness

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"
)

// Modern is the revision that has no handshake. All others are legacy.
const Modern = "2026-07-28"

// Revisions lists every revision of MCP, oldest first.
var Revisions = []string{"2024-11-05", "2025-03-26", "2025-06-18", Revision, Modern}

// Members of a modern request's _meta.
const (
	MetaRevision     = "io.modelcontextprotocol/protocolVersion"
	MetaCapabilities = "io.modelcontextprotocol/clientCapabilities"
)

// Speak makes this the server's newest legacy revision, or, if it is Modern,
// its only one. It declares these capabilities.
func (s *Server) Speak(revision, capabilities string) {
	const info = `{"name":"counting-server","version":"1.0.0"}`
	if revision != Modern {
		s.OnMethod("initialize", func(x *Exchange) {
			agreed := min(unquote(x.Get("params", "protocolVersion")), revision)
			x.Reply(fmt.Sprintf(`{"protocolVersion":%q,"capabilities":%s,"serverInfo":%s}`, agreed, capabilities, info))
		})
		return
	}
	s.OnMethod("initialize", Fail(-32601, "this server speaks only "+Modern))
	s.OnMethod("server/discover", Reply(fmt.Sprintf(`{"resultType":"complete","supportedVersions":[%q],"capabilities":%s,`+
		`"ttlMs":0,"cacheScope":"public","_meta":{"io.modelcontextprotocol/serverInfo":%s}}`, Modern, capabilities, info)))
}

// Ask sends a legacy server's request and returns the answer, which is empty if
// the connection ends first. It is for Handlers.
func (s *Server) Ask(x *Exchange, method, params string) Message {
	id := Quote(fmt.Sprintf("%p %s", x, method))
	seen := len(s.Received())
	x.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"method":%q,"params":%s}`, id, method, params))
	for ; x.Context.Err() == nil; time.Sleep(2 * time.Millisecond) {
		since := s.Received()[seen:]
		if i := slices.IndexFunc(since, func(m Message) bool { return m.ID == id }); i >= 0 {
			return since[i]
		}
	}
	return Message{}
}

// UseSSE makes Launch give a URL that speaks the HTTP+SSE transport of 2024-11-05.
func (s *Server) UseSSE() {
	var streams sync.Map // of *Exchange, with no Message
	mux := http.NewServeMux()
	mux.HandleFunc("GET /sse", func(w http.ResponseWriter, r *http.Request) {
		stream := &eventStream{w: w}
		defer stream.end()
		id, dropped := fmt.Sprintf("%p", stream), make(chan struct{})
		p := &peer{send: stream.send, drop: sync.OnceFunc(func() { close(dropped) })}
		streams.Store(id, &Exchange{Context: r.Context(), peer: p})
		defer streams.Delete(id)
		defer s.join(p)()
		stream.write("event: endpoint\ndata: /messages/" + id + "\n\n")
		select {
		case <-dropped:
		case <-r.Context().Done():
		case <-s.t.Context().Done():
		}
	})
	mux.HandleFunc("POST /messages/{stream}", func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		stream, open := streams.Load(r.PathValue("stream"))
		if err != nil || !open {
			http.NotFound(w, r)
			return
		}
		x := *stream.(*Exchange)
		x.Message = parse(string(body), r.Header)
		s.add(x.Message)
		w.WriteHeader(http.StatusAccepted)
		go s.answer(&x)
	})
	server := httptest.NewServer(mux)
	s.t.Cleanup(server.Close)
	s.locked(func() { s.URL, s.overHTTP = server.URL+"/sse", true })
}

// Speak starts a Host that has sent nothing yet in a revision. A legacy Host
// initializes. A modern one does not probe, and from now on adds the protocol's
// members to the _meta of each request's params.
func (h *Host) Speak(revision, capabilities string) *Host {
	h.t.Helper()
	const info = `{"name":"harness","version":"1.0.0"}`
	if revision != Modern {
		h.Greeting = h.Request("initialize", fmt.Sprintf(`{"protocolVersion":%q,"capabilities":%s,"clientInfo":%s}`, revision, capabilities, info))
		if h.Greeting.Get("result") == "" {
			h.t.Fatalf("initialize failed: %s", h.Greeting.Raw)
		}
		h.Send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
		return h
	}
	send := h.send
	members := fmt.Sprintf(`%q:%q,%q:%s,"io.modelcontextprotocol/clientInfo":%s`, MetaRevision, Modern, MetaCapabilities, capabilities, info)
	h.send = func(raw string) {
		if Get(raw, "params", "_meta") == "" {
			raw = prepend(raw, "params", `"_meta":{}`)
		}
		send(prepend(raw, "_meta", members))
	}
	return h
}

// prepend puts members at the start of the first object that has this name.
func prepend(raw, name, members string) string {
	opening := `"` + name + `":{`
	before, after, _ := strings.Cut(raw, opening)
	if !strings.HasPrefix(after, "}") {
		members += ","
	}
	return before + opening + members + after
}

// Answer answers a request that the Host received.
func (h *Host) Answer(request Message, result string) {
	h.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, request.ID, result))
}

// addRouting adds the headers that repeat a modern request's body.
func addRouting(header http.Header, raw string) {
	if !strings.Contains(raw, MetaRevision) {
		return
	}
	header.Set("Mcp-Protocol-Version", Modern)
	header.Set("Mcp-Method", TextAt(raw, "method"))
	for _, member := range []string{"name", "uri", "taskId"} {
		if name := TextAt(raw, "params", member); name != "" {
			header.Set("Mcp-Name", name)
		}
	}
}
