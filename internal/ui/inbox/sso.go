package inbox

import (
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/auth/sso"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/store"
)

// callbackPath is where the issuer sends people back to.
const callbackPath = "/callback"

// TeamPaths are the patterns of http.ServeMux that NewTeam's handler must be given.
var TeamPaths = []string{"/{$}", callbackPath, "/calls/", "/servers/", "/together", "/history", "/tools", "/grants", "/ui/", "/api/", "/static/"}

// NewTeam returns the inbox at origin for people who sign in at the policy's
// issuer. It keeps nothing in the process, so any replica may take any request.
func NewTeam(service approval.Service, origin string) http.Handler {
	logins := &ssoSessions{Service: service, origin: origin, client: sso.NewClient(origin + callbackPath)}
	s, mux := newServer(service, logins, "sso")
	s.news = s.queueDigest
	mux.HandleFunc("GET "+callbackPath, shell("sso"))
	mux.HandleFunc("POST /api/challenge", signInStep(logins.begin))
	mux.HandleFunc("POST /api/sign-in", signInStep(logins.signIn))
	mux.HandleFunc("POST /api/sign-out", signInStep(logins.signOut))
	return guard(origin, mux)
}

// ssoSessions give tokens that can decide, which a page keeps only in memory. A
// token is a sealed login, and is good while the store has its mark.
type ssoSessions struct {
	approval.Service
	origin string
	client *sso.Client
}

// An issuerRedirect sends a browser to the issuer. The tab keeps the ticket until it
// is back, so nobody else's code can be slipped into it.
type issuerRedirect struct {
	URL    string `json:"url"`
	Ticket string `json:"ticket"`
}

type ticket struct {
	Attempt sso.Attempt `json:"attempt"`
	Expires time.Time   `json:"expires"`
}

const ticketLife = 10 * time.Minute

type session struct {
	Login config.Login `json:"login"`
	Since time.Time    `json:"since"`
}

// label holds a stamp, so that a secret that has been rotated out can seal no session.
func (p *ssoSessions) label(purpose string) string {
	return p.Store.Key.Stamp("inbox seal", []byte(purpose), []byte(p.origin))
}

func (p *ssoSessions) seal(purpose string, value any) (string, error) {
	text, err := json.Marshal(value)
	return base64.RawURLEncoding.EncodeToString(p.Store.Key.Seal(p.label(purpose), text)), err
}

func (p *ssoSessions) unseal(purpose, text string, into any) bool {
	sealed, err := base64.RawURLEncoding.Strict().DecodeString(text)
	if err == nil {
		sealed, err = p.Store.Key.Open(p.label(purpose), sealed)
	}
	return err == nil && json.Unmarshal(sealed, into) == nil
}

func (p *ssoSessions) policy() (*config.File, error) {
	snapshot, err := p.Authority.Refresh()
	switch {
	case err != nil:
		return nil, errUnreadable
	case snapshot.File.SSO == nil:
		return nil, errors.New("the policy in force has no sso section")
	}
	return snapshot.File, nil
}

func (p *ssoSessions) begin(r *http.Request) (d issuerRedirect, err error) {
	file, err := p.policy()
	if err != nil {
		return d, err
	}
	attempt := sso.NewAttempt()
	d.URL, err = p.client.AuthURL(r.Context(), file.SSO, attempt)
	if err == nil {
		d.Ticket, err = p.seal("ticket", ticket{attempt, call.Now().Add(ticketLife)})
	}
	return d, err
}

func (p *ssoSessions) signIn(r *http.Request) (token string, err error) {
	var t ticket
	answer, err := url.ParseQuery(r.PostFormValue("answer"))
	if err != nil || !p.unseal("ticket", r.PostFormValue("ticket"), &t) || !call.Now().Before(t.Expires) {
		return "", errors.New("that sign-in is stale, or began in another tab; try again")
	}
	file, err := p.policy()
	if err != nil {
		return "", err
	}
	login, err := p.client.Finish(r.Context(), file.SSO, t.Attempt, answer)
	if err == nil {
		_, err = authority.SignedIn(file, login)
	}
	if err != nil {
		return "", err
	}
	return p.open(login, file.SSO.SessionLife())
}

func (p *ssoSessions) open(login config.Login, life time.Duration) (token string, err error) {
	token, err = p.seal("session", session{login, call.Now()})
	if err != nil {
		return "", err
	}
	err = p.Store.Update(func(tx *store.Tx) error {
		_, err := tx.SetMark(p.mark(token), life)
		return err
	})
	if err != nil {
		return "", errors.New("the store cannot be written; see `writehold status`")
	}
	return token, nil
}

// mark is stamped, so that rotating the store's key ends every session.
func (p *ssoSessions) mark(token string) store.Mark {
	return p.Store.MarkOf("session", p.Store.Key.Stamp("session", []byte(token)))
}

func (p *ssoSessions) signOut(r *http.Request) (done bool, err error) {
	token := bearer(r)
	if p.unseal("session", token, new(session)) && p.Store.Update(func(tx *store.Tx) error { return tx.ClearMark(p.mark(token)) }) != nil {
		return false, errors.New("the store cannot be written, so the session has not ended")
	}
	return true, nil
}

// person asks today's policy at each request, so a role that it drops is gone at once.
func (p *ssoSessions) person(snapshot *authority.Snapshot, token string, _ bool) (person, bool) {
	var s session
	if !p.unseal("session", token, &s) {
		return person{}, false
	}
	m, err := authority.SignedIn(snapshot.File, s.Login)
	if err != nil || call.Now().Sub(s.Since) >= snapshot.File.SSO.SessionLife() {
		return person{}, false
	}
	open, err := p.Store.Marked(p.mark(token))
	signer := signature.Signer{Key: authority.LoginAttester{Key: p.Store.Key, Login: s.Login}}
	return person{member: m, via: approval.ViaSSO, signer: signer}, open && err == nil
}
