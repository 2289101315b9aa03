package gated

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/auth/logins"
	"github.com/writehold/writehold/internal/auth/oauth"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/mcp/launch"
)

// noLogin is the reason of every refusal for want of a person's login. How to make one is its detail.
const noLogin = "this caller has no usable login of their own"

// LacksLogin reports whether an error says that the caller's person has yet to connect an account.
func LacksLogin(err error) bool {
	refusal, _ := errors.AsType[*call.Refusal](err)
	return refusal != nil && refusal.Reason == noLogin
}

// A login is that of the person whom a link's agent acts for. It is nil unless `serve` would use one.
type login struct {
	loginTerms
	client *oauth.Client
	link   *Link
	since  atomic.Pointer[time.Time] // of the login that the connection was opened with
}

// loginTerms are what an instance's ID leaves out. Under others, the server is connected to anew.
type loginTerms struct {
	entry, person string
	declared      bool // the policy says that the server takes a login
	undecided     bool // it does not say whose
}

func termsOf(instance *launch.Instance, server config.Server, person string) loginTerms {
	switch {
	case instance.OAuth == nil:
		return loginTerms{}
	case !instance.OAuth.Personal():
		return loginTerms{entry: instance.OAuth.Entry()}
	}
	declared := server.OAuth != nil
	return loginTerms{instance.OAuth.Entry(), person, declared, !declared || server.OAuth.Account == ""}
}

func (l *Link) newLogin(instance *launch.Instance, terms loginTerms) *login {
	if instance.OAuth == nil || !instance.OAuth.Personal() {
		return nil
	}
	return &login{loginTerms: terms, client: instance.OAuth, link: l}
}

func (l *login) exists() bool { return l != nil && !l.client.Since().IsZero() }

// checkLogin refuses, without contacting the server, a caller who lacks a login that it is known to want. Any other
// server may need none, and is left to say so itself. Before a write, nothing that is cached counts.
func (r *running) checkLogin(ctx context.Context, write bool) *call.Refusal {
	l := r.login
	if l == nil {
		return nil
	}
	if write || l.declared && !l.exists() {
		l.client.Reread()
	}
	token, err := l.client.Token(ctx)
	if err != nil {
		return call.Refuse(call.CodeCredentialUnavailable, "the caller's login could not be read or renewed").Because(err)
	}
	r.followLogin()
	if token != "" || !l.declared && !write {
		return nil
	}
	usage, err := l.client.Usage(ctx)
	switch {
	case err != nil:
		return gate.StoreFailure(err)
	case l.declared || usage != oauth.Usage{}:
		return l.refuse("needs a login", usage)
	}
	return nil
}

// followLogin ends a connection whose login has ended or been replaced, since a session
// belongs to the account that opened it. It reports whether the login has changed.
func (r *running) followLogin() (changed bool) {
	since := r.login.client.Since()
	if last := r.login.since.Load(); last != nil && last.Equal(since) {
		return false
	}
	last := r.login.since.Swap(&since)
	changed = last != nil && !last.Equal(since)
	if changed && !last.IsZero() {
		r.session.Restart()
	}
	return changed
}

// refusalFor returns the refusal for a server's answer that only a new login can mend, and otherwise nil.
func (l *login) refusalFor(err error) *call.Refusal {
	lack, ok := errors.AsType[*oauth.LoginError](err)
	if l == nil || !ok {
		return nil
	}
	usage, _ := l.client.Usage(context.Background()) // it only adds a hint
	return l.refuse(lack.Why, usage)
}

// refuse says why the server wants a login, and who can do what about it.
func (l *login) refuse(why string, usage oauth.Usage) *call.Refusal {
	options := l.link.options
	text := options.Server + " " + why
	switch {
	case options.Requester == call.Requester{} && l.declared:
		text += ", and this connection is still shared by all callers. Connect to the gateway again."
	case options.Requester == call.Requester{}:
		text += ", and all callers share its connection. An admin can set its oauth.account to personal or shared."
	case l.person == "":
		text += fmt.Sprintf(", and the agent %s acts for nobody. An admin can name its person with `for` under agents, "+
			"or have all callers use one account with `oauth: {account: shared}`.", options.Requester.Agent)
	default:
		text += ". " + l.link.servers.options.HowToConnect(options.Server, l.person)
		if usage.Store && l.undecided {
			text += " The login made with `writehold login` is no longer used for everybody, " +
				"unless an admin sets `oauth: {account: shared}` on the server."
		}
	}
	return &call.Refusal{Code: call.CodeCredentialUnavailable, Reason: noLogin, Detail: text}
}

// usesStoreLogin reports whether the link would reach, with the store's login,
// a server at which `serve` has each person use their own.
func (r *route) usesStoreLogin(ctx context.Context, server string) bool {
	client, settings := r.instance.OAuth, r.snapshot.File.Servers[server].OAuth
	if client == nil || client.Personal() || settings.ForAll() {
		return false
	}
	usage, err := client.Usage(ctx)
	return err != nil || settings != nil || usage != oauth.Usage{}
}

// mayCarry reports whether c may go on the link without its requester.
// A `run` that shares a gateway's store must not lend its login to the gateway's callers.
func (l *Link) mayCarry(c *call.Call) bool {
	own := l.options.Requester
	if l.gate.Serving {
		return own == c.Requester || own == call.Requester{} && l.servers.Shares(c.Server)
	}
	// Under run there is one user's one host, so any agent's link is as good as another's.
	if !c.Served && (c.For == own.For || own == call.Requester{}) {
		return true
	}
	r, refusal := l.resolve()
	return refusal != nil || !r.usesStoreLogin(context.Background(), c.Server)
}

// followLogins tells links of the logins that have been made or ended, on any replica, since the last time.
func (s *Servers) followLogins(ctx context.Context) {
	stamp, err := logins.Stamp(s.Gate.Store)
	if err != nil || stamp == s.loginsSeen {
		return
	}
	s.loginsSeen = stamp
	for _, l := range s.openLinks() {
		if r := l.route.Load(); r != nil && r.login != nil && r.login.person != "" {
			s.working.Go(func() {
				r.login.client.Reread()
				if _, err := r.login.client.Token(ctx); err == nil && r.followLogin() {
					l.review(ctx)
				}
			})
		}
	}
}
