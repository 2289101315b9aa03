package front

import (
	"context"
	"net/http"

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

// untilRevoked returns r with a context that also ends when its token is
// revoked. It is for streams that have no end of their own.
func untilRevoked(r *http.Request) *http.Request {
	ctx, cancel := context.WithCancel(r.Context())
	go everyTick(ctx.Done(), func() {
		if bearer.From(ctx).Revoked() {
			cancel()
		}
	})
	return r.WithContext(ctx)
}
