// Package web holds what writehold's HTTP clients and JSON handlers have in common.
package web

import (
	"context"
	"net/http"
)

// NoRedirect is a client's CheckRedirect. A redirect would take a credential or
// a payload to an address that nobody chose.
func NoRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// Reply answers with a JSON body that nothing may keep or take for a page.
func Reply(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	w.Write(body) // if that fails, nobody is left to tell
}

// Until returns r with a context that also ends with serving, so that a request
// which waits for news cannot hold up a shutdown.
func Until(serving context.Context, r *http.Request) (_ *http.Request, done func()) {
	ctx, cancel := context.WithCancel(r.Context())
	stop := context.AfterFunc(serving, cancel)
	return r.WithContext(ctx), func() {
		stop()
		cancel()
	}
}
