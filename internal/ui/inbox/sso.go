package inbox

import (
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/auth/sso"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
)

// callbackPath is where the issuer sends people back to.
const callbackPath = "/callback"

// TeamPaths are the patterns of http.ServeMux that NewTeam's handler must be given, besides LoginPaths.
var TeamPaths = []string{
	"/{$}", callbackPath, "/calls/", "/servers/", "/together", "/history", "/tools", "/grants", "/grants/",
	"/activity", "/fleet", "/undo/", "/ui/", "/api/",
}

// NewTeam returns the inbox at origin for people who sign in at the policy's
// issuer. It keeps nothing in the process, so any replica may take any request.
func NewTeam(g *gate.Gate, origin string) http.Handler {
	logins := &ssoSessions{tokens{g.Store, origin}, g.Authority, sso.NewClient(origin + callbackPath)}
	s, mux := newServer(g, logins, "sso")
	s.news = s.queueDigest
	mux.HandleFunc("GET "+callbackPath, shell("sso"))
	mux.HandleFunc("POST /api/challenge", signInStep(logins.begin))
	mux.HandleFunc("POST /api/sign-in", signInStep(logins.signIn))
	mux.HandleFunc("POST /api/sign-out", signInStep(logins.signOut))
	mountLogins(mux, g, origin, "sso", logins.identify)
	return guard(origin, mux)
}

// ssoSessions give tokens that can decide, which a page keeps only in memory.
type ssoSessions struct {
	tokens
	authority *authority.Authority
	client    *sso.Client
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

func (p *ssoSessions) policy() (*config.File, error) {
	snapshot, err := p.authority.Refresh()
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
	d.URL, err = p.client.AuthURL(r.Context(), file.SSO, attempt, r.PostFormValue("ask") != "")
	if err == nil {
		d.Ticket, err = p.seal("ticket", ticket{attempt, call.Now().Add(ticketLife)})
	}
	return d, err
}

// finish returns whom the issuer has vouched for, in the answer that the browser has brought back.
func (p *ssoSessions) finish(r *http.Request) (*config.File, config.Login, error) {
	var t ticket
	answer, err := url.ParseQuery(r.PostFormValue("answer"))
	if err != nil || !p.unseal("ticket", r.PostFormValue("ticket"), &t) || !call.Now().Before(t.Expires) {
		return nil, config.Login{}, errors.New("that sign-in is stale, or began in another tab; try again")
	}
	file, err := p.policy()
	if err != nil {
		return nil, config.Login{}, err
	}
	login, err := p.client.Finish(r.Context(), file.SSO, t.Attempt, answer)
	return file, login, err
}

func (p *ssoSessions) signIn(r *http.Request) (token string, err error) {
	file, login, err := p.finish(r)
	if err == nil {
		_, err = authority.SignedIn(file, login)
	}
	if err != nil {
		return "", err
	}
	return p.open(session{Login: login}, r.Header.Get(browserHeader), file.SSO.SessionLife())
}

// identify makes ssoSessions a way in to the page of logins.
func (p *ssoSessions) identify(r *http.Request) (pass, error) {
	file, login, err := p.finish(r)
	if err != nil {
		return pass{}, err
	}
	m, err := authority.Identify(file, login)
	return pass{Person: m.Name, Via: "single sign-on"}, err
}

// person asks today's policy at each request, so a role that it drops is gone at once.
func (p *ssoSessions) person(snapshot *authority.Snapshot, token string, _ bool) (person, error) {
	s, err := p.session(token)
	if err != nil {
		return person{}, err
	}
	m, err := authority.SignedIn(snapshot.File, s.Login)
	if err != nil || call.Now().Sub(s.Since) >= snapshot.File.SSO.SessionLife() {
		return person{}, errSignedOut
	}
	signer := signature.Signer{Key: authority.LoginAttester{Key: p.store.Key, Login: s.Login}}
	return person{member: m, via: approval.ViaSSO, signer: signer}, nil
}
