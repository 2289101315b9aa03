// Package monitor tells an operator how a gateway is doing: health, metrics and the log.
package monitor

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/store"
)

const (
	// checkLife is how long one check answers everybody, so that asking costs the store nothing.
	checkLife = time.Second
	// checkPatience is how long a store may take before it counts as failing.
	checkPatience = 5 * time.Second
)

// All that anybody is told of why a gateway is not ready.
const (
	draining = "draining"
	noStore  = "the store cannot be written"
	noPolicy = "no policy is in force"
)

// Health answers probes.
type Health struct {
	Store     *store.Store
	Authority *authority.Authority
	Draining  func() bool

	mu     sync.Mutex
	latest *check
}

// A check is one try at the store and the policy. Its fields are set when done is closed.
type check struct {
	done    chan struct{}
	problem string
	ended   time.Time
}

// Before answers /healthz and /readyz whatever their Host, since a probe sends
// an address that nobody can know in advance. The rest goes to next.
func (h *Health) Before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var problem string
		switch r.URL.Path {
		case "/healthz":
		case "/readyz":
			problem = h.Problem(r.Context())
		default:
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Cache-Control", "no-store")
		if problem != "" {
			http.Error(w, problem, http.StatusServiceUnavailable)
			return
		}
		io.WriteString(w, "ok\n")
	})
}

// Problem says why the gateway is not ready, and is empty if it is.
func (h *Health) Problem(ctx context.Context) string {
	if h.Draining() {
		return draining
	}
	ctx, cancel := context.WithTimeout(ctx, checkPatience)
	defer cancel()
	c := h.recentCheck()
	select {
	case <-c.done:
		return c.problem
	case <-ctx.Done():
		return noStore
	}
}

func (h *Health) recentCheck() *check {
	h.mu.Lock()
	defer h.mu.Unlock()
	if c := h.latest; c != nil && (c.ended.IsZero() || time.Since(c.ended) < checkLife) {
		return c
	}
	c := &check{done: make(chan struct{})}
	h.latest = c
	go func() {
		defer close(c.done)
		problem := h.try()
		h.mu.Lock()
		defer h.mu.Unlock()
		c.problem, c.ended = problem, time.Now()
	}()
	return c
}

func (h *Health) try() (problem string) {
	if h.Store.Update(func(*store.Tx) error { return nil }) != nil {
		return noStore
	}
	if snapshot, err := h.Authority.Current(); err != nil || snapshot.Anchor == "" {
		return noPolicy
	}
	return ""
}
