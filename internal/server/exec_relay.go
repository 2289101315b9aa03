package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/intent"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/mcp/front"
	"github.com/writehold/writehold/internal/mcp/relay"
	"github.com/writehold/writehold/internal/store"
)

// What writehold inside a sandbox asks of the gateway outside, besides the intents API. Whoever connects is the agent.
const (
	runPath    = "/run" // the connection then carries MCP
	waitPath   = "/wait"
	takesPath  = "/takes"
	resumePath = "/resume"
)

const (
	maxQuestion = 1 << 20
	// maxRelayed is how many `run` may be connected at once, since each may start servers outside.
	maxRelayed = 256
)

// serveRelay answers writehold's own commands inside the box, until stop is called.
func (x *execution) serveRelay(ctx context.Context) (stop func(), err error) {
	socket, err := x.box.Listen(relayAddress)
	if err != nil {
		return nil, err
	}
	defer socket.Close()
	listener, err := net.FileListener(socket)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	routes, hosts := http.NewServeMux(), &relayed{execution: x}
	for pattern, handle := range intent.Handlers(ctx, x.gate) {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { handle(w, r, x.from) })
	}
	routes.HandleFunc("POST "+runPath, func(w http.ResponseWriter, r *http.Request) { hosts.serve(ctx, w, r) })
	routes.Handle("POST "+waitPath, answering(x.awaitOwn))
	routes.Handle("POST "+takesPath, answering(func(_ context.Context, server string) (bool, error) {
		entry, _ := x.servers.Entry(server)
		return entry.Intents, nil
	}))
	routes.Handle("POST "+resumePath, answering(func(_ context.Context, host call.Host) (bool, error) {
		from := x.from
		from.Host = host
		return true, x.gate.Resume(from)
	}))
	server := &http.Server{
		Handler: routes, BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
	}
	go server.Serve(listener)
	return func() {
		cancel()
		server.Close()
		hosts.running.Lock()
	}, nil
}

func readQuestion(w http.ResponseWriter, r *http.Request, into any) bool {
	err := json.UnmarshalRead(io.LimitReader(r.Body, maxQuestion), into, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		http.Error(w, "the question is not JSON of at most 1 MiB", http.StatusBadRequest)
	}
	return err == nil
}

// answering makes a handler of a function whose question and answer are JSON.
func answering[Q, A any](answer func(context.Context, Q) (A, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var question Q
		if !readQuestion(w, r, &question) {
			return
		}
		result, err := answer(r.Context(), question)
		if err != nil {
			http.Error(w, err.Error(), http.StatusConflict)
			return
		}
		body, _ := json.Marshal(result, jsontext.AllowInvalidUTF8(true)) // only strings and booleans
		web.Reply(w, http.StatusOK, body)
	}
}

// awaitOwn is AwaitDecision for the calls that this agent has made in this project, and no others.
func (x *execution) awaitOwn(ctx context.Context, id string) (Decision, error) {
	c, err := x.gate.Find(x.from, id)
	if errors.Is(err, store.ErrUnknownCall) {
		return Decision{}, errors.New("this agent has made no call with that id in this project; give the whole id")
	}
	if err != nil {
		return Decision{}, err
	}
	if c.State.Waiting() && c.Sandbox != x.confined.sandbox {
		return Decision{Text: fmt.Sprintf("Call %s was made in a sandbox with other terms, and cannot be sent from this one. "+
			"Repeat the command, and a person is asked afresh.", c.ID)}, nil
	}
	return AwaitDecision(ctx, x.store, id)
}

// relayed are the hosts that have started `run` inside.
type relayed struct {
	*execution
	running sync.RWMutex // read-held for each, and locked for good once the box has ended
	count   atomic.Int64
}

// A runQuestion is what `run` was given on its command line.
type runQuestion struct {
	Server string
	Launch *config.Launch
}

func (h *relayed) serve(ctx context.Context, w http.ResponseWriter, r *http.Request) {
	var asked runQuestion
	if !readQuestion(w, r, &asked) {
		return
	}
	defer h.count.Add(-1)
	if h.count.Add(1) > maxRelayed || len(asked.Server) > config.MaxName || !h.running.TryRLock() {
		http.Error(w, "the gateway takes no more than 256 `run` at once", http.StatusServiceUnavailable)
		return
	}
	defer h.running.RUnlock()
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer conn.Close()
	if _, err := io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\n\r\n"); err != nil {
		return
	}
	options := relay.Options{Tracer: h.tracer, Version: h.Version}
	options.Launch, options.Relayed = h.launchFor(asked.Server, asked.Launch)
	backend := relay.New(h.servers, options)
	defer backend.Close()
	_ = front.ServeStream(ctx, backend, front.StdioOptions{ // an error is a host that has gone
		Server: asked.Server, Requester: h.from.Requester, RunID: h.from.RunID, Draining: h.gate.Draining,
	}, buffered, conn)
}
