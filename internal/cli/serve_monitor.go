package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/server/monitor"
)

// monitorFlags say how `serve` is watched.
type monitorFlags struct{ format, level, metrics string }

func addMonitorFlags(command *cobra.Command) *monitorFlags {
	f, flags := new(monitorFlags), command.Flags()
	flags.StringVar(&f.format, "log-format", "text", "the `format` of the log on standard error: text or json")
	flags.StringVar(&f.level, "log-level", "info", "the lowest `level` to log: debug, info, warn or error")
	flags.StringVar(&f.metrics, "metrics", "", "serve Prometheus metrics at /metrics on this `address`, without authentication")
	return f
}

// startLog makes every later warning a line of the log.
func (a *app) startLog(f *monitorFlags) (err error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.level)) != nil {
		return usageError("--log-level takes debug, info, warn or error")
	}
	if _, _, err := net.SplitHostPort(f.metrics); err != nil && f.metrics != "" {
		return usageError("--metrics takes HOST:PORT, such as 127.0.0.1:9413")
	}
	a.log, err = monitor.NewLog(a.errOut, f.format, level)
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

// startMonitor logs and counts what the store records, until stop is called.
func (a *app) startMonitor(f *monitorFlags, g *gate.Gate) (health *monitor.Health, stop func(), err error) {
	health = &monitor.Health{Store: a.store, Authority: a.authority, Draining: g.Draining}
	if f.metrics == "" {
		return health, monitor.Observe(a.store, a.log, nil), nil
	}
	listener, err := net.Listen("tcp", f.metrics)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; choose another address with --metrics", err)
	}
	metrics, routes := monitor.NewMetrics(health, ownVersion().Version), http.NewServeMux()
	routes.Handle("GET /metrics", metrics.Handler())
	server := a.httpServer(health.Before(routes))
	stopObserving := monitor.Observe(a.store, a.log, metrics)
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			a.warn("metrics are no longer served: " + err.Error())
		}
	}()
	a.log.Info("serving metrics", "url", "http://"+listener.Addr().String()+"/metrics")
	return health, func() {
		server.Close()
		stopObserving()
	}, nil
}
