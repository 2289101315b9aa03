package cli

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"net"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/server"
	"github.com/writehold/writehold/internal/server/monitor"
	"github.com/writehold/writehold/internal/store"
)

const defaultAgent = "default"

func (a *app) runCommand(command *cobra.Command) runFunc {
	agent := command.Flags().String("agent", defaultAgent, "the agent's `name`, as rules and the record see it")
	flags := addLaunchFlags(command)
	options := a.gatewayFlags(command, server.InboxAuto)
	return func(ctx context.Context, args []string) error {
		name, given, err := flags.parse(command, args)
		if err := cmp.Or(err, options.Inbox.Check(), checkName("--agent", *agent)); err != nil {
			return err
		}
		if server.Inside() {
			return server.Outside{}.Relay(ctx, name, given, os.Stdin, os.Stdout)
		}
		a.exposed = true
		options.Stderr = a.errOut
		options.Config, _ = a.configPath()
		return server.ServeStdio(ctx, *options, server.Stdio{Agent: *agent, Server: name, Launch: given})
	}
}

// defaultDrain leaves a few of the 30 seconds that Kubernetes gives a pod.
const defaultDrain = 25 * time.Second

// gatewayFlags adds the flags that `run` and `serve` share.
func (a *app) gatewayFlags(command *cobra.Command, defaultInbox string) *server.Options {
	options := &server.Options{Open: a.openForGateway, Version: ownVersion().Version, Warn: a.warn}
	options.Describe = a.describeLaptop
	flags := command.Flags()
	flags.StringVar(&options.Inbox.Address, "inbox", cmp.Or(os.Getenv("WRITEHOLD_INBOX"), defaultInbox),
		"the web inbox's `address`: HOST:PORT, off, or auto for a fixed port from 20000 to 29999 on localhost")
	flags.StringVar(&options.Inbox.Origin, "inbox-url", os.Getenv("WRITEHOLD_INBOX_URL"),
		"the https `URL` at which your proxy offers the inbox; needed if --inbox is not on loopback")
	flags.DurationVar(&options.Drain, "drain", defaultDrain,
		"after SIGTERM, the longest `time` to wait for calls that are being sent")
	return options
}

// openForGateway succeeds even with no usable policy, since the gateway can tell its host why it refuses calls.
func (a *app) openForGateway(ctx context.Context) (*store.Store, *authority.Authority, error) {
	if err := a.openAuthority(ctx, true); err != nil {
		return nil, nil, err
	}
	if snapshot, err := a.authority.Current(); err == nil {
		if err := snapshot.RequireKind(a.trustConfig); err != nil {
			return nil, nil, err
		}
		if snapshot.Anchor == "" {
			a.warn("no policy is in force, so no server is started; put one in force with `writehold apply`")
		}
		a.warnOfObserving(snapshot)
	}
	return a.store, a.authority, nil
}

func (a *app) warnOfObserving(snapshot *authority.Snapshot) {
	if observing := snapshot.Observing(); observing != nil {
		a.warn(observing.String())
	}
}

func (a *app) serveCommand(command *cobra.Command) runFunc {
	var h server.HTTP
	flags := command.Flags()
	flags.StringVar(&h.Listen, "listen", "127.0.0.1:7413", "the `address` to listen on")
	flags.StringVar(&h.PublicURL, "public-url", "",
		"the `URL` at which agents reach the gateway, without a path (default: the listening address)")
	flags.StringVar(&h.CertFile, "tls-cert", "",
		"serve HTTPS with the PEM certificate chain in this `file`, which is read again when it changes")
	flags.StringVar(&h.KeyFile, "tls-key", "", "the `file` with the certificate's private key")
	flags.BoolVar(&h.BehindProxy, "behind-proxy", false,
		"allow plain HTTP beyond loopback, because a proxy in front handles TLS")
	flags.BoolVar(&h.Anonymous, "anonymous", false,
		`let requests without a token in, as the agent "anonymous" (loopback only)`)
	flags.BoolVar(&h.ServerStderr, "server-stderr", false,
		"copy servers' standard error to the log; it may contain arguments and results")
	flags.StringSliceVar(&h.Hosts, "allow-host", nil,
		"also accept this host `name`, besides loopback and those in --listen and --public-url (repeatable)")
	flags.StringSliceVar(&h.Origins, "allow-origin", nil,
		"let browsers connect from this `origin`, besides loopback ones (repeatable)")
	flags.StringVar(&h.Proxy, "proxy", "",
		"also run an HTTPS proxy to the policy's sites on this `address`; its CA certificate is at /ca.pem")
	flags.StringVar(&h.Metrics, "metrics", "",
		"serve Prometheus metrics at /metrics on this `address`, without authentication")
	memory := flags.String("memory", "",
		"the most memory to use, as a `size` of 128MiB or more (default: the cgroup's limit, or the machine's)")
	flags.IntVar(&h.MaxServers, "max-servers", 0,
		"the `number` of server programs that may run at once (default: one per 16 MiB of memory, from 64 to 256)")
	format := flags.String("log-format", "text", "the `format` of the log on standard error: text or json")
	level := flags.String("log-level", "info", "the lowest `level` to log: debug, info, warn or error")
	options := a.gatewayFlags(command, server.InboxOff)
	return func(ctx context.Context, _ []string) error {
		if _, _, err := net.SplitHostPort(h.Metrics); err != nil && h.Metrics != "" {
			return usageError("--metrics takes HOST:PORT, such as 127.0.0.1:9413")
		}
		if err := options.Inbox.Check(); err != nil {
			return err
		}
		if *memory != "" {
			size, err := humanize.ParseBytes(*memory)
			if err != nil || size < budget.Least || size > math.MaxInt64 {
				return usageError("--memory takes a size of at least 128MiB, such as 2GiB")
			}
			h.Memory = int64(size)
		}
		if h.MaxServers < 0 {
			return usageError("--max-servers takes a number above zero")
		}
		var lowest slog.Level
		if lowest.UnmarshalText([]byte(*level)) != nil {
			return usageError("--log-level takes debug, info, warn or error")
		}
		log, err := monitor.NewLog(a.errOut, *format, lowest)
		if err != nil {
			return usageError("--log-format: " + err.Error())
		}
		a.log, h.Log = log, log // every later warning is a line of the log
		_, a.logsJSON = log.Handler().(*slog.JSONHandler)
		options.Config, _ = a.configPath()
		return server.ServeHTTP(ctx, *options, h)
	}
}
