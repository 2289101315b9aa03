package front

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/auth/bearer"
)

// authenticate returns r with its caller in the context, or answers that it has none.
func (h *HTTP) authenticate(w http.ResponseWriter, r *http.Request, server string) (*http.Request, bool) {
	caller, refusal := h.options.Authenticate(r.Context(), bearerToken(r.Header), server)
	if refusal == nil {
		return r.WithContext(bearer.With(r.Context(), caller)), true
	}
	if refusal.Challenge != "" {
		w.Header().Set("WWW-Authenticate", refusal.Challenge)
	}
	refuse(w, refusal.Status, refusal.Reason)
	return nil, false
}

// admit says nothing of which servers exist until it knows who is asking.
func (h *HTTP) admit(w http.ResponseWriter, r *http.Request) (*http.Request, Endpoint, bool) {
	path := strings.TrimSuffix(r.URL.Path, "/")
	server, named := strings.CutPrefix(path, "/mcp/")
	if !named {
		server = ""
	}
	r, ok := h.authenticate(w, r, server)
	if !ok {
		return nil, Endpoint{}, false
	}
	if path != "/mcp" && !(named && h.core.backend.Serves(server)) {
		refuse(w, http.StatusNotFound, "no server of that name is in the policy in force; the endpoints are /mcp/NAME and /mcp")
		return nil, Endpoint{}, false
	}
	return r, Endpoint{server, bearer.From(r.Context()).Requester}, true
}

// untilRevoked returns r with a context that also ends when its token is
// revoked. It is for streams that have no end of their own.
func untilRevoked(r *http.Request) *http.Request {
	ctx, cancel := context.WithCancel(r.Context())
	go func() {
		defer cancel()
		for ticks := time.Tick(tick); ; {
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
			if bearer.From(ctx).Revoked() {
				return
			}
		}
	}()
	return r.WithContext(ctx)
}
