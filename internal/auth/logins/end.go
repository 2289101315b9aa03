package logins

import (
	"context"
	"errors"
	"strings"

	"github.com/writehold/writehold/internal/auth/oauth"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// Ended is a login that writehold has forgotten.
type Ended struct {
	Person  string `json:"person"`
	Server  string `json:"server"`
	Revoked bool   `json:"revoked"` // its issuer has ended it too
}

func (e Ended) String() string {
	what := "The login of " + e.Person + " to " + e.Server
	if e.Revoked {
		return what + " is forgotten, and its issuer has revoked it."
	}
	return what + " is forgotten. Its issuer has not confirmed revoking it, so check there."
}

// End forgets a person's logins to a server, and asks their issuer to revoke them. By is who ends them.
func End(ctx context.Context, s *store.Store, person, server, by string) ([]Ended, error) {
	return end(ctx, s, strings.ToLower(person), by, func(n note) bool { return n.Server == server })
}

// EndAll is End for every login of those whose name passes is, and voids their links. It needs no policy.
func EndAll(ctx context.Context, s *store.Store, is func(name string) bool, by string) (all []Ended, err error) {
	people, err := People(s)
	for _, person := range people {
		if !is(person) {
			continue
		}
		linkErr := s.Update(func(tx *store.Tx) error { return edit(tx, person, func(i *index) { i.Link = nil }) })
		ended, endErr := end(ctx, s, person, by, func(note) bool { return true })
		all, err = append(all, ended...), errors.Join(err, linkErr, endErr)
	}
	return all, err
}

func end(ctx context.Context, s *store.Store, person, by string, chosen func(note) bool) (all []Ended, err error) {
	ctx = context.WithoutCancel(ctx)
	kept, err := read[index](s.Reader, indexEntry(person))
	for _, n := range kept.Logins {
		if !chosen(n) {
			continue
		}
		revoke, err := n.client(s, person).Forget(ctx)
		if err != nil {
			return all, err
		}
		err = s.Update(func(tx *store.Tx) error {
			return errors.Join(edit(tx, person, func(i *index) { i.drop(n.Entry) }),
				record(tx, audit.LoginEnded, person, n.Server, "by "+by), restamp(tx))
		})
		all = append(all, Ended{person, n.Server, revoke != nil && revoke(ctx) == nil})
		if err != nil {
			return all, err
		}
	}
	return all, err
}

// client returns one that can forget the login even where its secrets cannot be read. Only revoking needs them.
func (n note) client(s *store.Store, person string) *oauth.Client {
	n.Settings.ClientSecret, _ = config.Expand(n.Settings.ClientSecret)
	n.Settings.PrivateKey, _ = config.Expand(n.Settings.PrivateKey)
	return oauth.New(oauth.Options{
		Server: n.Server, URL: n.URL, Config: n.Settings, Vault: s.Vault(), Personal: true, Person: person,
	})
}
