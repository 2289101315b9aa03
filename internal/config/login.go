package config

import (
	"strings"

	"github.com/writehold/writehold/internal/call"
)

// The values of oauth.account.
const AccountPersonal, AccountShared = "personal", "shared"

// ForAll reports whether the policy has `serve` use one account for every caller. O may be nil.
func (o *OAuth) ForAll() bool { return o != nil && (o.Account == AccountShared || o.Grant != "") }

// Personal reports whether the policy says that the server takes a login, and has each person bring their own.
// O may be nil: such a server may need no login at all.
func (o *OAuth) Personal() bool { return o != nil && !o.ForAll() }

// PerRequester reports whether `serve` reads from the server with each caller's own authority, by token exchange
// or by their person's login, so that no connection can be shared.
func (s Server) PerRequester() bool { return s.Credentials.PerRequester() || s.OAuth.Personal() }

// MayHavePersonalLogins reports whether `serve` would use people's own logins at any server that asked for one.
func (f *File) MayHavePersonalLogins() bool {
	for _, s := range f.Servers {
		if s.URL != "" && s.IsMCP() && !s.OAuth.ForAll() && !s.Credentials.PerRequester() {
			return true
		}
	}
	return false
}

// LetsAgentsIn reports whether the policy is one for `serve`: it has issuers, or agents with tokens.
func (f *File) LetsAgentsIn() bool {
	for _, agent := range f.Agents {
		if agent.Token != "" {
			return true
		}
	}
	return len(f.Issuers) > 0
}

// PersonBehind returns whose logins a requester of `serve` uses, or "" if it acts for nobody. An agent without `for`
// is recorded as acting for the gateway's OS user, and must not get the logins of a person who has that name.
func (f *File) PersonBehind(r call.Requester) string {
	switch {
	case r.For == f.Agents[r.Agent].For:
		return strings.ToLower(f.Person(r.For))
	case f.IssuerOf(r.Agent) != nil && r.For != r.Agent:
		return strings.ToLower(r.For)
	}
	return ""
}

func (c *checker) checkAccount(path []string, server Server) {
	switch {
	case server.OAuth == nil || server.OAuth.Account != AccountPersonal:
	case server.OAuth.Grant != "":
		c.fail(below(path, "oauth", "account"), "client_credentials is one account for all", "remove account or grant")
	case server.Shared:
		c.warn(below(path, "shared"), "each person has a login of their own, so serve shares no connection",
			"remove shared")
	}
}
