package cli

import (
	"cmp"
	"context"
	"log/slog"
	"net"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/server"
	"github.com/writehold/writehold/internal/server/monitor"
)

func (a *app) serveCommand(command *cobra.Command) runFunc {
	command.Long = `Offers each server of the policy at /mcp/NAME, and all of them at /mcp.

Agents send the bearer token that "writehold agent add" made for them, or an
access token of one of the policy's issuers.`
	var h server.HTTP
	flags := command.Flags()
	flags.StringVar(&h.Listen, "listen", "127.0.0.1:7413", "the `address` to listen on")
	flags.StringVar(&h.PublicURL, "public-url", "",
		"the `URL` at which agents reach the gateway, without a path (default: the listening address)")
	flags.StringVar(&h.CertFile, "tls-cert", "",
		"serve HTTPS with the PEM certificate chain in this `file`, which is read again when it changes")
	flags.StringVar(&h.KeyFile, "tls-key", "", "the `file` with its key")
	flags.BoolVar(&h.BehindProxy, "behind-proxy", false, "a proxy ends TLS, so plain HTTP may be served beyond loopback")
	flags.BoolVar(&h.Anonymous, "anonymous", false,
		`let requests without a token in, as the agent "anonymous" (loopback only)`)
	flags.BoolVar(&h.ServerStderr, "server-stderr", false,
		"copy what servers print on standard error, which may hold payloads, to this log")
	flags.StringSliceVar(&h.Hosts, "allow-host", nil,
		"a host `name` that agents use, besides loopback names and those in --listen and --public-url")
	flags.StringSliceVar(&h.Origins, "allow-origin", nil, "a browser `origin` that may connect, besides loopback ones")
	flags.StringVar(&h.Metrics, "metrics", "",
		"serve Prometheus metrics at /metrics on this `address`, without authentication")
	format := flags.String("log-format", "text", "the `format` of the log on standard error: text or json")
	level := flags.String("log-level", "info", "the lowest `level` to log: debug, info, warn or error")
	options := a.gatewayFlags(command, server.InboxOff)
	return func(ctx context.Context, _ []string) error {
		if _, _, err := net.SplitHostPort(h.Metrics); err != nil && h.Metrics != "" {
			return usageError("--metrics takes HOST:PORT, such as 127.0.0.1:9413")
		}
		if err := cmp.Or(options.Inbox.Check(), a.startLog(*format, *level)); err != nil {
			return err
		}
		h.Log = a.log
		options.Config, _ = a.configPath()
		return server.ServeHTTP(ctx, *options, h)
	}
}

// startLog makes every later warning a line of the log.
func (a *app) startLog(format, levelName string) (err error) {
	var level slog.Level
	if level.UnmarshalText([]byte(levelName)) != nil {
		return usageError("--log-level takes debug, info, warn or error")
	}
	a.log, err = monitor.NewLog(a.errOut, format, level)
	if err != nil {
		return usageError("--log-format: " + err.Error())
	}
	return nil
}

// logsJSON reports whether a program reads standard error, so that even the last word must be a line of the log.
func (a *app) logsJSON() bool {
	if a.log == nil {
		return false
	}
	_, isJSON := a.log.Handler().(*slog.JSONHandler)
	return isJSON
}
