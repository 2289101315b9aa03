package front

import (
	"context"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// tick is the pace of everything that HTTP does by the clock, so that no
// request needs a timer of its own.
const tick = 5 * time.Second

// HTTPOptions say who may reach the endpoints.
type HTTPOptions struct {
	// Authenticate is called for every request, with "" if it had no bearer
	// token, and with the server that its path names, if any.
	Authenticate func(ctx context.Context, token, server string) (*bearer.Caller, *bearer.Refusal)
	// Hosts (name or name:port) and Origins (scheme://name[:port]) are allowed
	// besides loopback names.
	Hosts, Origins []string
	// Replicas is nil unless other processes serve the same hosts.
	Replicas *Replicas
	// MaxSessions is the most sessions of all requesters together, or 0 for any number.
	MaxSessions int
}

// HTTP is the http.Handler for /mcp/NAME and /mcp.
type HTTP struct {
	core    *core
	options HTTPOptions
	routes  http.ServeMux // everything but /mcp
	once    sync.Once

	mu        sync.Mutex
	sessions  map[string]*httpSession // by id
	ended     map[string]time.Time    // sessions that were deleted, by shortID
	stateless map[Endpoint]*httpSession
	responses map[*response]struct{} // those still open
	closed    bool
}

// NewHTTP returns a handler that serves backend until Close.
func NewHTTP(backend Backend, options HTTPOptions) *HTTP {
	h := &HTTP{
		core:      newCore(backend),
		options:   options,
		sessions:  map[string]*httpSession{},
		ended:     map[string]time.Time{},
		stateless: map[Endpoint]*httpSession{},
		responses: map[*response]struct{}{},
	}
	go everyTick(h.core.ending, h.tick)
	return h
}

// Close ends every session, stream and request, and waits briefly for the
// Backend to return from them. Call it before http.Server.Shutdown, which
// would otherwise wait for the streams.
func (h *HTTP) Close() {
	h.once.Do(func() {
		h.mu.Lock()
		h.closed = true
		var conns []*conn
		for _, s := range h.stateless {
			conns = append(conns, s.conn)
		}
		for _, s := range h.sessions {
			conns = append(conns, s.conn)
		}
		h.mu.Unlock()
		close(h.core.ending)
		for _, c := range conns {
			c.close()
		}
		h.core.shutDown()
	})
}

func everyTick(stop <-chan struct{}, do func()) {
	for ticks := time.Tick(tick); ; do() {
		select {
		case <-ticks:
		case <-stop:
			return
		}
	}
}

func (h *HTTP) tick() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for r := range h.responses {
		r.tick()
	}
	maps.DeleteFunc(h.ended, func(_ string, at time.Time) bool { return time.Since(at) > sessionIdle })
	maps.DeleteFunc(h.stateless, func(_ Endpoint, s *httpSession) bool {
		return time.Since(s.idleSince) > sessionIdle && s.conn.inFlightCount() == 0
	})
	for _, s := range h.sessions {
		if s.users == 0 && time.Since(s.idleSince) > sessionIdle {
			h.dropLocked(s)
		}
	}
}

// Handle serves another path, behind the Host and Origin checks. The pattern is http.ServeMux's.
func (h *HTTP) Handle(pattern string, handler http.Handler) { h.routes.Handle(pattern, handler) }

// HandleAgents is Handle for a path that only authenticated agents reach. See bearer.From.
func (h *HTTP) HandleAgents(pattern string, handle http.HandlerFunc) {
	h.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if r, ok := h.authenticate(w, r, ""); ok {
			handle(w, r)
		}
	})
}

func (h *HTTP) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case !allowedHost(r.Host, h.options.Hosts):
		refuse(w, http.StatusForbidden, "this Host is not one of the gateway's names")
	case !allowedOrigin(r.Header["Origin"], h.options.Origins):
		refuse(w, http.StatusForbidden, "this Origin is not allowed")
	case h.routed(r):
		h.routes.ServeHTTP(w, r)
	default:
		h.serveMCP(w, r)
	}
}

func (h *HTTP) routed(r *http.Request) bool {
	if r.URL.Path == "/mcp" || strings.HasPrefix(r.URL.Path, "/mcp/") {
		return false
	}
	_, pattern := h.routes.Handler(r)
	return pattern != ""
}

// serveMCP says nothing of which servers exist until it knows who is asking.
func (h *HTTP) serveMCP(w http.ResponseWriter, r *http.Request) {
	path := strings.TrimSuffix(r.URL.Path, "/")
	server, named := strings.CutPrefix(path, "/mcp/")
	if !named {
		server = ""
	}
	r, ok := h.authenticate(w, r, server)
	if !ok {
		return
	}
	if path != "/mcp" && !(named && h.core.backend.Serves(server)) {
		refuse(w, http.StatusNotFound,
			"no server of that name is in the policy in force; the endpoints are /mcp/NAME and /mcp")
		return
	}
	endpoint := Endpoint{server, bearer.From(r.Context()).Requester}
	switch r.Method {
	case http.MethodPost:
		h.post(w, r, endpoint)
	case http.MethodGet:
		h.get(w, untilRevoked(r), endpoint)
	case http.MethodDelete:
		h.delete(w, r, endpoint)
	default:
		notAllowed(w)
	}
}

func notAllowed(w http.ResponseWriter) {
	w.Header().Set("Allow", "POST")
	refuse(w, http.StatusMethodNotAllowed, "send messages with POST; GET and DELETE need an "+protocol.HeaderSession)
}

// refuse answers a request that never became an exchange.
func refuse(w http.ResponseWriter, status int, message string) {
	fail(w, status, nil, protocol.Failure(wire.CodeInvalidRequest, message))
}

func fail(w http.ResponseWriter, status int, id wire.Value, failure protocol.Reply) {
	_ = writeJSON(w, status, wire.Message{ID: id, Error: failure.Error}.Append(nil)) // nobody is left to tell
}
