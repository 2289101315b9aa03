// Package inbox is the web page on which people decide.
//
// It has no authority of its own: every decision is a signature, made by a
// passkey in the browser, by a key that was unlocked in a terminal, or by the
// store's key for somebody whom the issuer signed in, and the gate verifies it.
// Each address serves the same empty shell, whose script
// fetches the page from /ui with a bearer token. There are no cookies, because
// browsers share those of localhost between ports.
package inbox

import (
	"embed"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/gate"
)

//go:embed static templates
var files embed.FS

// A server is the inbox of one store at one origin.
type server struct {
	approval.Service
	gate         *gate.Gate // of this process, which undos go through
	grants       grant.Service
	sessions     sessions
	prompts      sync.Map // the ticket of each that waits for its answer -> chan passkey.Assertion
	index        approval.Index
	descriptions approval.Descriptions
	news         func(*visit) (string, error) // changes when there may be something new for the person
}

// New returns the inbox at origin, for approvers who have passkeys.
func New(g *gate.Gate, origin string) http.Handler {
	passkeys := newPasskeySessions(g.Approvals(), origin)
	s, mux := newServer(g, passkeys, "passkey")
	mux.HandleFunc("POST /api/challenge", signInStep(passkeys.challenge))
	mux.HandleFunc("POST /api/sign-in", throttled(passkeys.signIn))
	mux.HandleFunc("POST /api/sign-out", signInStep(passkeys.signOut))
	// A prompt that is still open when its browser signs out can no longer be answered.
	mux.HandleFunc("POST /api/assertion", s.signedIn(func(v *visit) { s.takeAssertion(v.w, v.Request) }))
	mux.HandleFunc("GET /enrol", shell("enrol-remote"))
	if g.Serving {
		mountLogins(mux, g, origin, "passkey", passkeys.identify)
	}
	return guard(origin, mux)
}

// NewUnlocked returns the inbox at origin for the one approver whose key is unlocked.
func NewUnlocked(g *gate.Gate, origin string, key *Unlocked) http.Handler {
	_, mux := newServer(g, key, "code")
	mux.HandleFunc("POST /api/sign-in", throttled(key.signIn))
	mux.HandleFunc("POST /api/sign-out", signInStep(key.lock))
	return guard(origin, mux)
}

// newServer returns the routes that every inbox has. Mode tells the page's script how people sign in.
func newServer(g *gate.Gate, sessions sessions, mode string) (*server, *http.ServeMux) {
	s := &server{Service: g.Approvals(), gate: g, sessions: sessions}
	s.grants, s.news = grant.Service{Store: g.Store, Authority: g.Authority}, s.wakeups
	mux := staticRoutes()
	for path, page := range map[string]page{
		"/{$}":              s.homePage,
		"/calls/{id}":       s.callPage,
		"/calls/{id}/grant": s.draftPage,
		"/grants/{id}":      s.grantPage,
		"/together":         s.togetherPage,
		"/history":          s.historyPage,
		"/activity":         s.activityPage,
		"/fleet":            s.fleetPage,
		"/grants":           s.grantsPage,
		"/delegations":      s.delegationsPage,
		"/undo/call/{id}":   s.undoPage,
		"/undo/run/{run}":   s.undoPage,
	} {
		mux.HandleFunc("GET "+path, shell(mode))
		mux.HandleFunc("GET /ui"+path, s.signedIn(page.serve))
	}
	for name, action := range map[string]action{
		"decide": s.decide, "undo": s.undo, "forget-laptop": s.forgetLaptop,
		"grant": s.makeGrant, "cosign": s.cosignGrant, "revoke": s.revokeGrant,
		"delegate": s.delegate, "revoke-delegation": s.revokeDelegation,
	} {
		mux.HandleFunc("POST /api/"+name, s.signedIn(action.perform))
	}
	mux.HandleFunc("POST /api/download", s.signedIn(s.download))
	s.mountGoverning(mux, shell(mode))
	mux.HandleFunc("GET /ui/queue", s.signedIn(page(s.queuePage).serve))
	mux.HandleFunc("GET /api/session", s.signedIn(func(v *visit) { reply(v.w, true) }))
	mux.HandleFunc("GET /api/changes", s.signedIn(s.changes))
	return s, mux
}

func staticRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	return mux
}

const (
	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
	maxBody = 64 << 10
)

// guard admits only requests that name origin's host, which defeats DNS
// rebinding, and changes only from its own pages.
func guard(origin string, next http.Handler) http.Handler {
	_, host, _ := strings.Cut(origin, "://")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Frame-Options", "DENY")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		h.Set("Inbox-Reply", "1") // by which the page tells the inbox's words from a proxy's
		from, reads := r.Header.Get("Origin"), r.Method == http.MethodGet || r.Method == http.MethodHead
		switch {
		case !strings.EqualFold(r.Host, host):
			http.Error(w, "This inbox answers only at "+origin, http.StatusMisdirectedRequest)
		case from != origin && (from != "" || !reads):
			http.Error(w, "This request did not come from the inbox's own page.", http.StatusForbidden)
		default:
			r.Body = http.MaxBytesReader(w, r.Body, maxBody)
			next.ServeHTTP(w, r)
		}
	})
}

// number returns a query's whole number, or least if it is missing or lower.
func number(query url.Values, name string, least int) int {
	n, err := strconv.ParseInt(query.Get(name), 10, 32)
	if err != nil {
		return least
	}
	return max(int(n), least)
}

// A refusal is an error with an HTTP status of its own.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }
