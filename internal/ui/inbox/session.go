package inbox

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/time/rate"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/passkey"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
)

// sessions are one way of knowing who is at the browser.
type sessions interface {
	// person returns whose token that is. Active says that they made this request themselves.
	person(snapshot *authority.Snapshot, token string, active bool) (person, bool)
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

var errUnreadable = errors.New("the store cannot be read; see `writehold status`")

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
		p, ok := s.sessions.person(snapshot, bearer(r), r.Header.Get("Inbox-Refresh") == "")
		if !ok {
			http.Error(w, "Sign in first.", http.StatusUnauthorized)
			return
		}
		w.Header().Set("Inbox-Approver", url.PathEscape(escape.Line(p.member.Name)))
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

const (
	challengeLife = 5 * time.Minute
	sessionLife   = 12 * time.Hour
)

// passkeySessions give tokens that can read but not sign. A token is sealed
// with the store's key, so it outlasts the process that made it.
type passkeySessions struct {
	approval.Service
	origin  string
	process string // ties each challenge to the process that remembers its use

	mu    sync.Mutex
	spent map[string]time.Time // challenges that have signed somebody in
}

// seal returns text in a form that unseal accepts for one purpose, for a while.
func (p *passkeySessions) seal(purpose, text string, life time.Duration) string {
	body := fmt.Sprintf("%d.%s", call.Now().Add(life).Unix(), text)
	return p.tag(purpose, body) + "." + body
}

func (p *passkeySessions) unseal(purpose, sealed string) (text string, ok bool) {
	tag, body, _ := strings.Cut(sealed, ".")
	expiry, text, _ := strings.Cut(body, ".")
	end, err := strconv.ParseInt(expiry, 10, 64)
	return text, err == nil && call.Now().Unix() < end && equal(tag, p.tag(purpose, body))
}

func (p *passkeySessions) tag(purpose, body string) string {
	return p.Store.Key.Stamp("inbox", []byte(purpose), []byte(p.origin), []byte(body))
}

func equal(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// signInStatement is not JSON, so it can never pass for a decision.
func signInStatement(nonce string) string { return "sign in to the writehold inbox " + nonce }

// challenge keeps nothing, so a flood of requests displaces nobody's.
func (p *passkeySessions) challenge(w http.ResponseWriter, _ *http.Request) {
	nonce := p.seal(p.process, rand.Text(), challengeLife)
	reply(w, prompt{Ticket: nonce, Challenge: passkey.Challenge(signInStatement(nonce))})
}

func (p *passkeySessions) signIn(r *http.Request) (string, error) {
	var a answer
	if err := json.UnmarshalRead(r.Body, &a); err != nil {
		return "", errors.New("that is not a passkey's answer")
	}
	snapshot, err := p.Authority.Refresh()
	if err != nil {
		return "", errUnreadable
	}
	enrolled, ok := snapshot.Passkey(a.Assertion.ID)
	if !ok {
		return "", errors.New("this passkey is not enrolled here, or it has lapsed; enrol one with `writehold passkey add`")
	}
	if err := enrolled.Verify(a.Assertion, signInStatement(a.Ticket)); err != nil {
		return "", err
	}
	if !p.spend(a.Ticket) {
		return "", errors.New("that sign-in is stale; try again")
	}
	return p.seal("session", sessionText(enrolled), sessionLife), nil
}

func (p *passkeySessions) spend(nonce string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.spent, func(_ string, at time.Time) bool { return call.Now().Sub(at) > challengeLife })
	_, fresh := p.unseal(p.process, nonce)
	if _, used := p.spent[nonce]; used || !fresh {
		return false
	}
	p.spent[nonce] = call.Now()
	return true
}

func (p *passkeySessions) person(snapshot *authority.Snapshot, token string, _ bool) (person, bool) {
	if text, ok := p.unseal("session", token); ok {
		for _, enrolled := range snapshot.Passkeys() {
			if text == sessionText(enrolled) {
				return person{member: snapshot.Keyholder(enrolled.Approver), via: approval.ViaPasskey, passkey: enrolled.ID}, true
			}
		}
	}
	return person{}, false
}

func sessionText(p authority.Passkey) string {
	return fmt.Sprintf("%x.%x", p.Approver, sha256.Sum256(p.ID))
}
