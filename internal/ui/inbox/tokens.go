package inbox

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/store"
)

// tokens are sessions that outlast a process, and that any replica can check.
//
// A token is BROWSER.SEALED. All tabs of a browser share the first part, and
// their tokens are good only while the store has its mark, so one sign-out ends them all.
type tokens struct {
	store  *store.Store
	origin string
}

// A session is what a token seals. It has a login or a passkey.
type session struct {
	Login   config.Login `json:"login,omitzero"`
	Passkey string       `json:"passkey,omitzero"` // see passkeyName
	Since   time.Time    `json:"since"`
	Until   time.Time    `json:"until"`
}

// browserHeader, on a sign-in, is the first part of the browser's earlier tokens.
const browserHeader = "Inbox-Browser"

// open begins a session. A browser that has signed out gets a new name, so that its old tokens stay dead.
func (t tokens) open(s session, browser string, life time.Duration) (token string, err error) {
	err = t.store.Update(func(tx *store.Tx) error {
		known, err := tx.Marked(t.mark(browser))
		if err != nil {
			return err
		}
		if !known {
			browser = rand.Text()
		}
		if err := tx.ClearMark(t.mark(browser)); err != nil { // since setting does not prolong
			return err
		}
		_, err = tx.SetMark(t.mark(browser), life)
		return err
	})
	if err != nil {
		return "", errors.New("the store cannot be written; see `writehold status`")
	}
	s.Since = call.Now()
	s.Until = s.Since.Add(life)
	sealed, err := t.seal("session "+browser, s)
	return browser + "." + sealed, err
}

// parse returns what a token says, whether or not it has ended.
func (t tokens) parse(token string) (s session, browser string, genuine bool) {
	browser, sealed, _ := strings.Cut(token, ".")
	genuine = t.unseal("session "+browser, sealed, &s)
	return s, browser, genuine
}

// session returns a token's session, or errSignedOut if it has none.
func (t tokens) session(token string) (session, error) {
	s, browser, genuine := t.parse(token)
	if !genuine || !call.Now().Before(s.Until) {
		return s, errSignedOut
	}
	open, openErr := t.store.Marked(t.mark(browser))
	left, leftErr := t.store.SessionEnded(s.Login.Identity, s.Since)
	switch {
	case openErr != nil, leftErr != nil:
		return s, errUnreadable
	case !open, left:
		return s, errSignedOut
	}
	return s, nil
}

// signOut takes a token that has expired too, since the browser may have younger ones.
func (t tokens) signOut(r *http.Request) (done bool, err error) {
	_, browser, genuine := t.parse(bearer(r))
	if genuine && t.store.Update(func(tx *store.Tx) error { return tx.ClearMark(t.mark(browser)) }) != nil {
		return false, errors.New("the store cannot be written, so the session has not ended")
	}
	return true, nil
}

func (t tokens) mark(browser string) store.Mark { return t.store.MarkOf("browser", t.origin, browser) }

// label holds a stamp, so that rotating the store's key ends every session.
func (t tokens) label(purpose string) string {
	return t.store.Key.Stamp("inbox seal", []byte(purpose), []byte(t.origin))
}

// seal returns a value in a form that only unseal can read, and only for the same purpose.
func (t tokens) seal(purpose string, value any) (string, error) {
	text, err := json.Marshal(value)
	return base64.RawURLEncoding.EncodeToString(t.store.Key.Seal(t.label(purpose), text)), err
}

func (t tokens) unseal(purpose, text string, into any) bool {
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	// A ticket that is good once is remembered by its text, so it has one spelling. The decoder skips line breaks.
	if err != nil || base64.RawURLEncoding.EncodeToString(sealed) != text {
		return false
	}
	plain, err := t.store.Key.Open(t.label(purpose), sealed)
	return err == nil && json.Unmarshal(plain, into) == nil
}
