package setup

import (
	"context"
	"errors"

	"github.com/writehold/writehold/internal/auth/logins"
	"github.com/writehold/writehold/internal/auth/oauth"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/store"
)

// leavesLoginToPeople reports whether a listing failed for want of a login, at a server where people have their own.
func (p Paths) leavesLoginToPeople(s *store.Store, server string, failure error) bool {
	_, lacksLogin := errors.AsType[*oauth.LoginError](failure)
	return lacksLogin && logins.Check(s, p.InForce.File, server) == nil
}

// loginFindings reports a login that somebody may wrongly expect `serve` to use for everybody.
func (p Paths) loginFindings(s *store.Store, server string) []Finding {
	file := p.InForce.File
	entry := file.Servers[server]
	if !file.LetsAgentsIn() || entry.URL == "" || entry.Credentials.PerRequester() ||
		entry.OAuth.ForAll() || entry.OAuth != nil && entry.OAuth.Account != "" {
		return nil
	}
	instance, err := launch.Resolve(s, launch.Request{Name: server, Server: entry})
	if err != nil || instance.OAuth == nil {
		return nil // listing it says why
	}
	if usage, _ := instance.OAuth.Usage(context.Background()); !usage.Store {
		return nil
	}
	return []Finding{{Kind: Login, Problem: true, Server: server,
		Message: "has a login made with `writehold login`, which `serve` does not use for its callers",
		Fix: "Give it `oauth: {account: personal}` if each person is to connect their own account, " +
			"or `oauth: {account: shared}` for all to use that one."}}
}
