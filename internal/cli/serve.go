package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/mcp/front"
	"github.com/writehold/writehold/internal/mcp/relay"
	"github.com/writehold/writehold/internal/secret/mint"
	"github.com/writehold/writehold/internal/server/monitor"
)

func (a *app) serveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "serve",
		Short: "Be the gateway on HTTP",
		Long: `Offers each server of the policy at /mcp/NAME, and all of them at /mcp.

Agents send the bearer token that "writehold agent add" made for them, or an
access token of one of the policy's issuers.`,
		Args: cobra.NoArgs,
	}
	var options front.HTTPOptions
	flags := command.Flags()
	address := addAddressFlags(command)
	anonymous := flags.Bool("anonymous", false, "let requests without a token in, as the agent \"anonymous\" (loopback only)")
	serverStderr := flags.Bool("server-stderr", false, "copy what servers print on standard error, which may hold payloads, to this log")
	flags.StringSliceVar(&options.Hosts, "allow-host", nil, "a host `name` that agents use, besides loopback names and those in --listen and --public-url")
	flags.StringSliceVar(&options.Origins, "allow-origin", nil, "a browser `origin` that may connect, besides loopback ones")
	web, watching := addInboxFlags(command, inboxOff), addMonitorFlags(command)
	a.addDrainFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := cmp.Or(address.check(), web.check(), a.startLog(watching)); err != nil {
			return err
		}
		if *anonymous && address.exposed {
			return usageError("--anonymous is for loopback addresses only; give agents tokens with `writehold agent add`")
		}
		secure, err := address.secure(a.warn)
		if err != nil {
			return err
		}
		options.Hosts = append(options.Hosts, address.hosts...)
		serving := gate.Options{Serving: true, Anonymous: *anonymous}
		if *serverStderr {
			serving.Stderr = warnWriter{a}
		}
		return a.gateway(command.Context(), serving, nil, func(ctx context.Context, g *gate.Gate, r *relay.Relay) error {
			health, stopMonitor, err := a.startMonitor(watching, g)
			if err != nil {
				return err
			}
			defer stopMonitor()
			stopInbox, err := a.serveInbox(ctx, web, false)
			if err != nil {
				return err
			}
			defer stopInbox()
			listener, err := net.Listen("tcp", address.local.String())
			if err != nil {
				return fmt.Errorf("%w; choose another address with --listen", err)
			}
			defer listener.Close()
			resource := address.resource(listener.Addr().(*net.TCPAddr).Port)
			if snapshot, err := a.authority.Current(); err == nil && resource == "" && len(snapshot.File.Issuers) > 0 {
				return usageError("the policy has issuers, whose tokens are made out to the gateway's address; give it with --public-url")
			}
			if resource != "" {
				options.Origins = append(options.Origins, string(resource)) // the inbox's own pages
			}
			if secure != nil {
				listener = tls.NewListener(listener, secure)
			}
			agents := g.Authenticator(resource, *anonymous)
			options.Authenticate = agents.Authenticate
			if s := a.store; s.Shared() {
				options.Replicas = &front.Replicas{Seal: s.Key.Seal, Open: s.Key.Open, Tell: s.Post}
			}
			handler := front.NewHTTP(r, options)
			if options.Replicas != nil {
				defer background(ctx, func(ctx context.Context) { a.store.ReadMail(ctx, handler.Hear) })()
			}
			besides := routes{handler, g}
			besides.describe(agents)
			besides.mountChangeTokens(mint.Mint{Store: a.store})
			besides.mountIntents(ctx)
			if err := a.mountPeople(ctx, besides, string(resource)); err != nil {
				handler.Close()
				return err
			}
			return a.listen(ctx, g, listener, address.scheme(), handler, health)
		})
	}
	return command
}

func (a *app) listen(ctx context.Context, g *gate.Gate, listener net.Listener, scheme string, handler *front.HTTP, health *monitor.Health) (err error) {
	server := a.httpServer(health.Before(a.tracer.FollowHeader(handler)))
	g.WatchAgents(server)
	a.log.Info("listening on " + scheme + listener.Addr().String() + " for agents")
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	listener.Close()
	handler.Close()
	grace, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	server.Shutdown(grace)
	return err
}

type warnWriter struct{ app *app }

func (w warnWriter) Write(text []byte) (int, error) {
	w.app.warn(strings.TrimSpace(string(text)))
	return len(text), nil
}

func (a *app) httpServer(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute, ErrorLog: log.New(warnWriter{a}, "", 0)}
}
