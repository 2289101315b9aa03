package inbox

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/auth/logins"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/store"
)

// LoginPaths are the patterns of http.ServeMux that the page of logins needs.
var LoginPaths = []string{logins.Path, logins.Path + "/", "/static/"}

// loginCallback is where a server's issuer sends people back to.
const loginCallback = logins.Path + "/callback"

// A pass is proof of who is at the page of logins. It is good for nothing else, and needs no role.
type pass struct {
	Person string    `json:"person"`
	Via    string    `json:"via"`              // in words
	LinkBy string    `json:"link_by,omitzero"` // who made the link, if it rests on one
	Until  time.Time `json:"until"`
}

const passLife = 30 * time.Minute

// A loginsPage is where people connect their own accounts. It keeps nothing in the process.
type loginsPage struct {
	tokens
	authority *authority.Authority
	inbox     bool // there is one at this origin
}

// NewLogins returns the page of logins for an origin that has no inbox. Only one-time links open it.
func NewLogins(g *gate.Gate, origin string) http.Handler {
	mux := staticRoutes()
	mountLogins(mux, g, origin, "link", nil)
	return guard(origin, mux)
}

// mountLogins adds the page. People sign in to it with a one-time link, or as identify and the script's mode say.
func mountLogins(mux *http.ServeMux, g *gate.Gate, origin, mode string, identify func(*http.Request) (pass, error)) {
	p := loginsPage{tokens{g.Store, origin}, g.Authority, identify != nil}
	shell := func(w http.ResponseWriter, _ *http.Request) { render(w, http.StatusOK, "logins-shell", mode) }
	mux.HandleFunc("GET "+logins.Path, shell)
	mux.HandleFunc("GET "+loginCallback, shell)
	steps := map[string]http.HandlerFunc{
		"link":       p.step(signingIn(p.useLink), nil),
		"connect":    p.step(p.bearersPass, p.connect),
		"finish":     p.step(p.ticketsPass, p.finish),
		"disconnect": p.step(p.bearersPass, p.disconnect),
	}
	if identify != nil {
		steps["sign-in"] = p.step(signingIn(identify), nil)
	}
	for name, step := range steps {
		mux.HandleFunc("POST "+logins.Path+"/"+name, step)
	}
}

// A loginStep is one request of the page, and what it shows afterwards.
type loginStep struct {
	*http.Request
	pass
	snapshot *authority.Snapshot
	attempt  logins.Attempt // that the browser has come back from
	reply    loginReply

	Done, Problem string
	Wanted        string // the server that the address names
	Servers       []logins.Status
	Inbox         bool
}

type loginReply struct {
	Pass string `json:"pass"`
	Page string `json:"page"`
	issuerRedirect
}

// step serves a request by finding out who makes it, doing what they ask, and drawing their logins.
func (p loginsPage) step(who, do func(*loginStep) error) http.HandlerFunc {
	return signInStep(func(r *http.Request) (none loginReply, err error) {
		s := &loginStep{Request: r, Wanted: r.URL.Query().Get("server"), Inbox: p.inbox}
		s.snapshot, err = p.authority.Refresh()
		if err != nil {
			return none, errUnreadable
		}
		if err := who(s); err != nil {
			return none, err
		}
		if err := s.admit(p.store); err != nil {
			return none, err
		}
		if do != nil {
			if err := do(s); err != nil {
				s.Problem = err.Error()
			}
		}
		s.Servers, err = logins.Statuses(r.Context(), p.store, s.snapshot.File, s.Person)
		if err != nil {
			return none, errUnreadable
		}
		var page strings.Builder
		drawErr := templates().ExecuteTemplate(&page, "logins", s)
		s.reply.Page = escape.Block(page.String())
		s.reply.Pass, err = p.seal("logins", s.pass)
		return s.reply, cmp.Or(err, drawErr)
	})
}

// admit refuses a pass that has ended, a frozen or removed person, and somebody who has followed another person's link.
func (s *loginStep) admit(st *store.Store) error {
	left, err := st.SessionEnded(s.Person, s.Until.Add(-passLife))
	if err != nil {
		return errUnreadable
	}
	if s.snapshot.File.IsRemoved(s.Person) {
		return fmt.Errorf("%s has been removed from this gateway", s.Person)
	}
	if left || !call.Now().Before(s.Until) {
		return errors.New("your session on this page has ended; sign in again")
	}
	if meant := s.URL.Query().Get("for"); meant != "" && !strings.EqualFold(meant, s.Person) {
		return fmt.Errorf("this link is for %.100s, and you have signed in as %s; nothing was connected", meant, s.Person)
	}
	if err := s.checkLinksMaker(); err != nil {
		return err
	}
	return s.snapshot.CheckNotFrozen(config.Member{Name: s.Person})
}

// checkLinksMaker ends a link with a stolen key, since it can put the thief's account under its person's name.
func (s *loginStep) checkLinksMaker() error {
	if s.LinkBy == "" || strings.EqualFold(s.LinkBy, s.Person) {
		return nil
	}
	if !s.snapshot.File.IsAdmin(s.LinkBy) || s.snapshot.CheckNotFrozen(s.snapshot.Keyholder(s.LinkBy)) != nil {
		return fmt.Errorf("%s made this link, and is frozen or no longer an admin; ask for another", s.LinkBy)
	}
	return nil
}

// signingIn turns a way to identify somebody into one that gives them a new pass.
func signingIn(identify func(*http.Request) (pass, error)) func(*loginStep) error {
	return func(s *loginStep) (err error) {
		s.pass, err = identify(s.Request)
		s.Until = call.Now().Add(passLife)
		return err
	}
}

func (p loginsPage) useLink(r *http.Request) (pass, error) {
	name := strings.ToLower(strings.TrimSpace(r.PostFormValue("name")))
	by, err := logins.UseLink(p.store, name, r.PostFormValue("code"))
	return pass{Person: name, Via: "a one-time link made by " + by, LinkBy: by}, err
}

func (p loginsPage) bearersPass(s *loginStep) error {
	if !p.unseal("logins", bearer(s.Request), &s.pass) {
		return errSignedOut
	}
	return nil
}

// A loginTicket is what a tab keeps while it is at a server's issuer.
type loginTicket struct {
	Attempt logins.Attempt `json:"attempt"`
	Pass    pass           `json:"pass"`
}

func (p loginsPage) connect(s *loginStep) error {
	t := loginTicket{logins.Attempt{Person: s.Person, Via: s.Via, Server: s.PostFormValue("server")}, s.pass}
	address, err := t.Attempt.Begin(s.Context(), p.store, s.snapshot.File, p.origin+loginCallback)
	if err != nil {
		return err
	}
	s.reply.URL = address
	s.reply.Ticket, err = p.seal("login ticket", t)
	return err
}

// ticketsPass knows the browser that began a login by its ticket, and spends the issuer's answer whoever brings it.
func (p loginsPage) ticketsPass(s *loginStep) error {
	answer, _ := url.ParseQuery(s.PostFormValue("answer")) // what cannot be read is missing
	if err := logins.Spend(p.store, answer); err != nil {
		return err
	}
	var t loginTicket
	if !p.unseal("login ticket", s.PostFormValue("ticket"), &t) || t.Attempt.OAuth.State != answer.Get("state") {
		return logins.ErrStale
	}
	s.attempt, s.pass = t.Attempt, t.Pass
	return nil
}

func (p loginsPage) finish(s *loginStep) error {
	answer, _ := url.ParseQuery(s.PostFormValue("answer"))
	if err := s.attempt.Finish(s.Context(), p.store, s.snapshot.File, answer); err != nil {
		return err
	}
	s.Done = "Your account at " + s.attempt.Server + " is connected. Your agents can use it now."
	return nil
}

func (p loginsPage) disconnect(s *loginStep) error {
	ended, err := logins.End(s.Context(), p.store, s.Person, s.PostFormValue("server"), s.Person)
	for _, login := range ended {
		s.Done += login.String() + " "
	}
	return err
}
