package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/mcp/front"
	"github.com/writehold/writehold/internal/mcp/relay"
	"github.com/writehold/writehold/internal/server/monitor"
)

// HTTP is the settings of a gateway on HTTP.
type HTTP struct {
	Address
	Hosts, Origins []string // allowed besides those that Address implies
	Anonymous      bool     // let requests without a token in
	ServerStderr   bool     // copy what servers print on standard error to the log
	Metrics        string   // the address for Prometheus; empty for none
	Proxy          string   // the address at which agents reach sites; empty for none
	Memory         int64    // that the process may use; 0 for what the system allows it
	MaxServers     int      // the most servers' programs that run at once; 0 for a number that suits Memory
	Log            *slog.Logger
}

// ServeHTTP is the gateway of every agent that can reach it.
func ServeHTTP(ctx context.Context, options Options, h HTTP) error {
	if err := cmp.Or(h.check(), h.checkProxy()); err != nil {
		return err
	}
	if h.Anonymous && h.exposed {
		return FlagError("--anonymous is for loopback addresses only; give agents tokens with `writehold agent add`")
	}
	secure, err := h.secure(options.Warn)
	if err != nil {
		return err
	}
	if h.ServerStderr {
		options.Stderr = warnWriter(options.Warn)
	}
	g := &gateway{Options: options, serving: true, anonymous: h.Anonymous, log: h.Log}
	if h.Memory > 0 {
		budget.SetLimit(h.Memory, "--memory")
	}
	memory, _ := budget.Limit()
	g.room = relay.Room{
		Programs: cmp.Or(h.MaxServers, int(min(max(memory>>24, 64), 256))), Remote: budget.Process().Connections() / 2,
	}
	if h.Proxy != "" {
		g.sites = new(egress.Options)
	}
	return g.run(ctx, func(ctx context.Context) error { return g.serveHTTP(ctx, h, secure) })
}

func (g *gateway) serveHTTP(ctx context.Context, h HTTP, secure *tls.Config) error {
	health, stopMonitor, err := g.startMonitor(h.Metrics)
	if err != nil {
		return err
	}
	defer stopMonitor()
	stopInbox, err := g.serveInbox(ctx)
	if err != nil {
		return err
	}
	defer stopInbox()

	listener, err := web.Listen(h.local.String())
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	defer listener.Close()
	resource := h.resource(listener.Addr().(*net.TCPAddr).Port)
	if snapshot, err := g.authority.Current(); err == nil && resource == "" && len(snapshot.File.Issuers) > 0 {
		return FlagError("the policy has issuers, whose tokens are made out to the gateway's address; " +
			"give it with --public-url")
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}

	authenticator := agents.NewAuthenticator(g.authority, resource, h.Anonymous, g.Warn)
	stopProxy, err := g.serveProxy(h, secure, authenticator)
	if err != nil {
		return err
	}
	defer stopProxy()
	options := front.HTTPOptions{
		Authenticate: g.admit(authenticator), Hosts: slices.Concat(h.Hosts, h.hosts), Origins: h.Origins,
		MaxSessions: budget.Process().Connections(),
	}
	if resource != "" {
		options.Origins = append(options.Origins, string(resource)) // the inbox's own pages
	}
	if g.store.Shared() {
		options.Replicas = &front.Replicas{Seal: g.store.Key.Seal, Open: g.store.Key.Open, Tell: g.store.Post}
	}
	handler := front.NewHTTP(g.relay, options)
	if options.Replicas != nil {
		stopReading := Background(ctx, func(ctx context.Context) { g.store.ReadMail(ctx, handler.Hear) })
		defer stopReading()
	}
	g.mountRoutes(ctx, handler, authenticator)
	if err := g.mountPeople(ctx, handler, string(resource)); err != nil {
		handler.Close()
		return err
	}
	stopReporting := Background(ctx, g.reportLoad)
	defer stopReporting()
	memory, source := budget.Limit()
	g.log.Info("limits", "memory", humanize.IBytes(uint64(memory)), "from", source,
		"connections", budget.Process().Connections(), "servers", g.room.Programs)
	g.log.Info("listening on " + h.scheme() + listener.Addr().String() + " for agents")
	return g.listen(ctx, listener, handler, health)
}

// admit says which agent has a token, having noted where the token came from.
func (g *gateway) admit(authenticator *agents.Authenticator) egress.Authenticate {
	return func(ctx context.Context, token, server string) (*bearer.Caller, *bearer.Refusal) {
		if token != "" {
			g.servers.NoteAgent(ctx)
		}
		return authenticator.Authenticate(ctx, token, server)
	}
}

func (g *gateway) listen(ctx context.Context, l net.Listener, handler *front.HTTP, health *monitor.Health) (err error) {
	server := g.httpServer(health.Before(g.tracer.FollowHeader(handler)))
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(l) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	l.Close()
	handler.Close()
	grace, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	server.Shutdown(grace)
	return err
}

func (g *gateway) httpServer(handler http.Handler) *http.Server {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(warnWriter(g.Warn), "", 0),
	}
	g.servers.WatchAgents(server)
	budget.Process().Guard(server)
	return server
}

// reportLoad tells the log of what was refused or cut off for lack of room, since that leaves no record.
func (g *gateway) reportLoad(ctx context.Context) {
	var told budget.Counts
	for ticks := time.Tick(10 * time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		now := budget.Process().Counts()
		if now.Refused > told.Refused || now.Cut > told.Cut {
			g.log.Warn("overloaded, or kept waiting by clients", "refused", now.Refused-told.Refused,
				"cut_off", now.Cut-told.Cut, "heaviest_agent", now.Heaviest)
		}
		told = now
	}
}

// A warnWriter turns each write into a warning.
type warnWriter func(string)

func (warn warnWriter) Write(text []byte) (int, error) {
	warn(strings.TrimSpace(string(text)))
	return len(text), nil
}

// startMonitor logs and counts what the store records, until stop is called.
func (g *gateway) startMonitor(address string) (health *monitor.Health, stop func(), err error) {
	health = &monitor.Health{Store: g.store, Authority: g.authority, Draining: g.gate.Draining}
	if address == "" {
		return health, monitor.Observe(g.store, g.log, nil), nil
	}
	listener, err := web.Listen(address)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; choose another address with --metrics", err)
	}
	metrics, routes := monitor.NewMetrics(health, g.Version), http.NewServeMux()
	routes.Handle("GET /metrics", metrics.Handler())
	server := g.httpServer(health.Before(routes))
	stopObserving := monitor.Observe(g.store, g.log, metrics)
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			g.Warn("metrics are no longer served: " + err.Error())
		}
	}()
	g.log.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	return health, func() {
		server.Close()
		stopObserving()
	}, nil
}
