package inbox

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/passkey"
	"github.com/writehold/writehold/internal/call"
)

const (
	challengeLife = 5 * time.Minute
	sessionLife   = 12 * time.Hour
)

// passkeySessions give tokens that can read but not sign.
type passkeySessions struct {
	tokens
	authority *authority.Authority
	process   string // ties each challenge to the process that remembers its use

	mu    sync.Mutex
	spent map[string]time.Time // challenges that have signed somebody in
}

func newPasskeySessions(service approval.Service, origin string) *passkeySessions {
	return &passkeySessions{
		tokens: tokens{service.Store, origin}, authority: service.Authority,
		process: rand.Text(), spent: map[string]time.Time{},
	}
}

// signInStatement is not JSON, so it can never pass for a decision.
func signInStatement(nonce string) string { return "sign in to the writehold inbox " + nonce }

// challenge keeps nothing, so a flood of requests displaces nobody's.
func (p *passkeySessions) challenge(*http.Request) (prompt, error) {
	nonce, err := p.seal(p.process, call.Now().Add(challengeLife))
	return prompt{Ticket: nonce, Challenge: passkey.Challenge(signInStatement(nonce))}, err
}

// prove returns the passkey that has just answered a challenge.
func (p *passkeySessions) prove(r *http.Request) (none authority.Passkey, err error) {
	var a answer
	if err := json.UnmarshalRead(r.Body, &a); err != nil {
		return none, errors.New("that is not a passkey's answer")
	}
	snapshot, err := p.authority.Refresh()
	if err != nil {
		return none, errUnreadable
	}
	enrolled, ok := snapshot.Passkey(a.Assertion.ID)
	if !ok {
		return none, errors.New("this passkey is not enrolled here, or it has lapsed; " +
			"enrol one with `writehold passkey add`")
	}
	if err := enrolled.Verify(a.Assertion, signInStatement(a.Ticket)); err != nil {
		return none, err
	}
	if !p.spend(a.Ticket) {
		return none, errors.New("that sign-in is stale; try again")
	}
	return enrolled, nil
}

func (p *passkeySessions) signIn(r *http.Request) (string, error) {
	enrolled, err := p.prove(r)
	if err != nil {
		return "", err
	}
	return p.open(session{Passkey: passkeyName(enrolled)}, r.Header.Get(browserHeader), sessionLife)
}

// identify makes a passkey a way in to the page of logins. A session's token is none, since an agent may read it.
func (p *passkeySessions) identify(r *http.Request) (pass, error) {
	enrolled, err := p.prove(r)
	return pass{Person: enrolled.Approver, Via: "a passkey"}, err
}

func (p *passkeySessions) spend(nonce string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.spent, func(_ string, at time.Time) bool { return call.Now().Sub(at) > challengeLife })
	var expiry time.Time
	fresh := p.unseal(p.process, nonce, &expiry) && call.Now().Before(expiry)
	if _, used := p.spent[nonce]; used || !fresh {
		return false
	}
	p.spent[nonce] = call.Now()
	return true
}

func (p *passkeySessions) person(snapshot *authority.Snapshot, token string, _ bool) (person, error) {
	s, err := p.session(token)
	if err != nil {
		return person{}, err
	}
	for _, enrolled := range snapshot.Passkeys() {
		if s.Passkey == passkeyName(enrolled) {
			member := snapshot.Keyholder(enrolled.Approver)
			return person{member: member, via: approval.ViaPasskey, passkey: enrolled.ID}, nil
		}
	}
	return person{}, errSignedOut
}

// passkeyName names a passkey together with its owner.
func passkeyName(p authority.Passkey) string {
	return fmt.Sprintf("%x.%x", p.Approver, sha256.Sum256(p.ID))
}
