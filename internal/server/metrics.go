package server

import (
	"errors"
	"fmt"
	"net"
	"net/http"

	"github.com/writehold/writehold/internal/server/monitor"
)

// startMonitor logs and counts what the store records, until stop is called.
func (g *gateway) startMonitor(address string) (health *monitor.Health, stop func(), err error) {
	health = &monitor.Health{Store: g.store, Authority: g.authority, Draining: g.gate.Draining}
	if address == "" {
		return health, monitor.Observe(g.store, g.log, nil), nil
	}
	listener, err := net.Listen("tcp", address)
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
