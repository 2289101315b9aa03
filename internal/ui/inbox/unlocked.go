package inbox

import (
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
)

// A code is read in the terminal and typed into the page, so it is in no
// process's arguments and no file. It has 40 bits, and guesses are throttled.
func newCode() string {
	text := rand.Text()
	return text[:4] + "-" + text[4:8]
}

// The code's alphabet has no 0, 1 or 8, so these can only be misread letters.
var codeSpelling = strings.NewReplacer("-", "", " ", "", "0", "O", "1", "I", "8", "B")

func sameCode(typed, code string) bool {
	return code != "" && equal(codeSpelling.Replace(strings.ToUpper(typed)), codeSpelling.Replace(code))
}

var errWrongCode = errors.New("that is not the latest code in your terminal")

// Unlocked is an approver's key while a page may sign with it.
type Unlocked struct {
	// KeepsCode lets the first code sign in any number of tabs. It is for a key that is no secret, as the demo's is.
	KeepsCode bool

	approver  string
	idle      time.Duration
	announce  func(code string)
	forgotten chan struct{}

	mu     sync.Mutex
	key    *signature.Key // nil once it is forgotten
	code   string
	tokens []string
	used   time.Time
	timer  *time.Timer
}

// Unlock holds key until nobody has used the page for idle. Each code signs
// one browser tab in; announce is given the first, and the next after each use.
func Unlock(approver string, key signature.Key, idle time.Duration, announce func(code string)) *Unlocked {
	u := &Unlocked{
		approver: approver, idle: idle, announce: announce, forgotten: make(chan struct{}),
		key: &key, code: newCode(), used: call.Now(),
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.timer = time.AfterFunc(idle, u.Forget)
	announce(u.code)
	return u
}

// Forgotten returns a channel that closes when the key is gone.
func (u *Unlocked) Forgotten() <-chan struct{} { return u.forgotten }

// Forget drops the key and ends every session.
func (u *Unlocked) Forget() {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.forget()
}

func (u *Unlocked) forget() {
	if u.key != nil {
		u.key, u.code, u.tokens = nil, "", nil
		u.timer.Stop()
		close(u.forgotten)
	}
}

// forgetIfIdle goes by the wall clock, because timers stop while a laptop sleeps.
func (u *Unlocked) forgetIfIdle() {
	if call.Now().Sub(u.used) >= u.idle {
		u.forget()
	}
}

func (u *Unlocked) touch() {
	u.used = call.Now()
	u.timer.Reset(u.idle)
}

func (u *Unlocked) signIn(r *http.Request) (string, error) {
	typed := r.PostFormValue("code")
	u.mu.Lock()
	defer u.mu.Unlock()
	u.forgetIfIdle()
	if !sameCode(typed, u.code) {
		return "", errWrongCode
	}
	token := rand.Text()
	u.tokens = append(u.tokens, token)
	u.touch()
	if !u.KeepsCode {
		u.code = newCode()
		u.announce(u.code)
	}
	return token, nil
}

func (u *Unlocked) knows(token string) bool {
	return slices.ContainsFunc(u.tokens, func(known string) bool { return equal(known, token) })
}

// lock asks nothing of the store, so that it works when that is down.
func (u *Unlocked) lock(r *http.Request) (done bool, err error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.key != nil && !u.knows(bearer(r)) {
		return false, errSignedOut
	}
	u.forget()
	return true, nil
}

func (u *Unlocked) person(snapshot *authority.Snapshot, token string, active bool) (person, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.forgetIfIdle()
	if !u.knows(token) {
		return person{}, errSignedOut
	}
	if snapshot.File.Approvers[u.approver].Key != u.key.Public() {
		u.forget() // it can sign nothing any more
		return person{}, errSignedOut
	}
	if active {
		u.touch()
	}
	signer := signature.Signer{Key: u.key}
	return person{member: snapshot.Keyholder(u.approver), via: approval.ViaKey, signer: signer}, nil
}
