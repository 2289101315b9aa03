package front

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/lib/web"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// authenticate returns r with its caller in the context, or answers that it has none.
func (h *HTTP) authenticate(w http.ResponseWriter, r *http.Request, server string) (*http.Request, bool) {
	caller, refusal := h.options.Authenticate(r.Context(), bearerToken(r.Header), server)
	if refusal == nil {
		budget.From(r.Context()).Identify(caller.Agent, caller.For)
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

// allowedHost stops DNS rebinding: a page's requests carry its own site's name.
func allowedHost(host string, allowed []string) bool {
	name := (&url.URL{Host: host}).Hostname()
	return web.IsLoopback(name) || slices.ContainsFunc(allowed, func(entry string) bool {
		return strings.EqualFold(entry, host) || strings.EqualFold(entry, name)
	})
}

func allowedOrigin(origins, allowed []string) bool {
	if len(origins) != 1 {
		return len(origins) == 0
	}
	if slices.ContainsFunc(allowed, func(entry string) bool { return strings.EqualFold(strings.TrimSuffix(entry, "/"), origins[0]) }) {
		return true
	}
	origin, err := url.Parse(origins[0])
	return err == nil && web.IsLoopback(origin.Hostname())
}

func bearerToken(header http.Header) string {
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}

func acceptsEvents(header http.Header) bool {
	accepted := header["Accept"]
	return len(accepted) == 0 || slices.ContainsFunc(accepted, func(types string) bool {
		return strings.Contains(types, "text/event-stream") || strings.Contains(types, "*/*") || strings.Contains(types, "text/*")
	})
}

func headerMismatch(header string) protocol.Reply {
	return protocol.Failure(protocol.CodeHeaderMismatch, "Header mismatch: "+header+" is missing or does not agree with the body")
}

// checkHeaders compares a modern request's standard headers with its body, so
// that nothing in front of writehold can have acted on a different request.
func checkHeaders(header http.Header, r *protocol.Request) (refusal protocol.Reply) {
	if !slices.Equal(header[protocol.HeaderVersion], []string{r.Client.Version}) {
		return headerMismatch(protocol.HeaderVersion)
	}
	if r.Client.Version != protocol.Modern {
		return unsupportedVersion(r.Client.Version) // its other headers are unknown
	}
	if !slices.Equal(header[protocol.HeaderMethod], []string{r.Method}) {
		return headerMismatch(protocol.HeaderMethod)
	}
	name, mirrored := protocol.RoutingName(r.Method, r.Params)
	if mirrored && !protocol.HeaderSays(header[protocol.HeaderName], name) {
		return headerMismatch(protocol.HeaderName)
	}
	return protocol.Reply{}
}

func checkParamHeaders(header http.Header, schema wire.Value, params wire.Object) (refusal protocol.Reply) {
	// Hosts ignore a schema whose marks are invalid, so no header is expected.
	marks, _ := protocol.HeaderParams(schema)
	if len(marks) == 0 {
		return protocol.Reply{}
	}
	arguments := params.Object("arguments")
	for _, mark := range marks {
		if !mark.Matches(arguments, header.Values(mark.Header)) {
			return headerMismatch(mark.Header)
		}
	}
	return protocol.Reply{}
}
