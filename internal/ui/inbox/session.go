package inbox

import (
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
)

// sessions are one way of knowing who is at the browser.
type sessions interface {
	// person returns whose token that is, or errSignedOut. Active says that they made this request themselves.
	person(snapshot *authority.Snapshot, token string, active bool) (person, error)
}

// A person is somebody who has signed in.
type person struct {
	member  config.Member
	via     string
	signer  signature.Signer // has no Key if they sign with a passkey
	passkey []byte           // the id of that passkey
}

// A visit is one request by a person, under what is in force.
type visit struct {
	*http.Request
	approval.Access
	person
	w http.ResponseWriter
}

var (
	errUnreadable = errors.New("the store cannot be read; see `writehold status`")
	errSignedOut  = errors.New("sign in first")
)

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

func (s *server) signedIn(next func(*visit)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		snapshot, err := s.Authority.Refresh()
		if err != nil {
			http.Error(w, sentence(errUnreadable.Error()), http.StatusServiceUnavailable)
			return
		}
		p, err := s.sessions.person(snapshot, bearer(r), r.Header.Get("Inbox-Refresh") == "")
		if err == nil && snapshot.LockedOut(p.member) != nil {
			http.Error(w, sentence(snapshot.LockedOut(p.member).Error()), http.StatusForbidden)
			return
		}
		if err != nil {
			status := http.StatusServiceUnavailable // a store that is down for a moment signs nobody out
			if errors.Is(err, errSignedOut) {
				status = http.StatusUnauthorized
			}
			http.Error(w, sentence(err.Error()), status)
			return
		}
		w.Header().Set("Inbox-Approver", url.PathEscape(escape.Line(p.member.Name)))
		if s.gate.Serving && snapshot.File.MayHavePersonalLogins() {
			w.Header().Set("Inbox-Logins", "1")
		}
		v := &visit{r, s.Access(snapshot, p.member, p.via), p, w}
		v.signer.Approver = v.Name
		if v.signer.Key == nil {
			v.signer.Key = browserKey{&s.prompts, v}
		}
		next(v)
	}
}

const (
	tryBurst    = 5
	tryInterval = 2 * time.Second
	maxClients  = 4096
)

// throttled serves attempt, a few times at once and then slowly for each client address.
func throttled(attempt func(*http.Request) (string, error)) http.HandlerFunc {
	var mu sync.Mutex
	clients := map[string]*rate.Limiter{}
	allow := func(address string) bool {
		mu.Lock()
		defer mu.Unlock()
		if ip := net.ParseIP(address); ip.IsLoopback() || clients[address] == nil && len(clients) >= maxClients {
			address = "" // one machine has millions of loopback addresses
		}
		if clients[address] == nil {
			clients[address] = rate.NewLimiter(rate.Every(tryInterval), tryBurst)
		}
		return clients[address].Allow()
	}
	return func(w http.ResponseWriter, r *http.Request) {
		if address, _, _ := net.SplitHostPort(r.RemoteAddr); !allow(address) {
			w.Header().Set("Retry-After", strconv.Itoa(int(tryInterval.Seconds())))
			http.Error(w, "Too many tries. Wait a few seconds.", http.StatusTooManyRequests)
		} else {
			signInStep(attempt)(w, r)
		}
	}
}

// signInStep serves a step of signing in.
func signInStep[T any](attempt func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if answer, err := attempt(r); err != nil {
			http.Error(w, sentence(err.Error()), http.StatusForbidden)
		} else {
			reply(w, answer)
		}
	}
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }
