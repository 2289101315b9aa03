// Package logins keeps each person's own logins to the servers behind `serve`.
//
// The tokens are package oauth's. This package knows who has which, records each beginning
// and end, and makes the one-time links of people who have no other way to sign in.
package logins

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/auth/oauth"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/store"
)

// A Status says where a person stands with one server.
type Status struct {
	Server    string
	Connected bool
	Since     time.Time
	Needed    bool // the server is known to take logins
	Unused    bool // the policy no longer sends this login anywhere
}

// Statuses returns the servers that may take a person's own login, and any other to which they still have one.
func Statuses(ctx context.Context, s *store.Store, file *config.File, person string) (all []Status, err error) {
	for _, server := range slices.Sorted(maps.Keys(file.Servers)) {
		if Check(s, file, server) != nil {
			continue
		}
		status, err := StatusOf(ctx, s, file, person, server)
		if err != nil {
			return nil, err
		}
		all = append(all, status)
	}
	kept, err := Of(s, person)
	for _, login := range kept {
		if !slices.ContainsFunc(all, func(status Status) bool { return status.Server == login.Server }) {
			all = append(all, Status{Server: login.Server, Connected: true, Since: login.Since, Unused: true})
		}
	}
	return all, err
}

// StatusOf returns where a person stands with a server that passes Check.
func StatusOf(ctx context.Context, s *store.Store, file *config.File, person, server string) (Status, error) {
	client, _, err := open(s, file, person, server)
	if err != nil {
		return Status{}, err
	}
	usage, usageErr := client.Usage(ctx)
	status := Status{Server: server, Needed: file.Servers[server].OAuth != nil || usage != oauth.Usage{}}
	status.Connected, status.Since, err = client.Connected(ctx)
	return status, errors.Join(err, usageErr)
}

// Check returns why people cannot have logins of their own to a server, if they cannot.
func Check(s *store.Store, file *config.File, server string) error {
	_, _, err := open(s, file, "", server)
	return err
}

// open returns the client of a person's login as a gateway finds it, and what to note of that login.
func open(s *store.Store, file *config.File, person, server string) (*oauth.Client, note, error) {
	entry, known := file.Servers[server]
	switch {
	case !known:
		return nil, note{}, fmt.Errorf("the policy in force has no server named %.60q", server)
	case entry.URL == "" || !entry.IsMCP():
		return nil, note{}, fmt.Errorf("%s is no MCP server with a URL, so it takes no login", server)
	case entry.Credentials.PerRequester():
		return nil, note{}, fmt.Errorf("%s is reached by token exchange, so it needs no login", server)
	case entry.OAuth.ForAll():
		return nil, note{}, fmt.Errorf("%s is reached with one account for all, so nobody connects their own", server)
	case entry.Shared && entry.OAuth == nil:
		return nil, note{}, fmt.Errorf("%s has one connection for all; an admin must first set its oauth.account", server)
	}
	person = strings.ToLower(person)
	instance, err := launch.Resolve(s, launch.Request{Name: server, Server: entry, Personal: true, Person: person})
	if err != nil {
		return nil, note{}, fmt.Errorf("the settings of %s cannot be filled in: %w", server, err)
	}
	if instance.OAuth == nil {
		return nil, note{}, fmt.Errorf("%s is sent an Authorization header of its own, so it needs no login", server)
	}
	n := note{Login: Login{Server: server}, Entry: instance.OAuth.Entry(), URL: instance.Endpoint.URL}
	if entry.OAuth != nil {
		n.Settings = *entry.OAuth
		n.Settings.ClientID, err = config.Expand(n.Settings.ClientID)
	}
	return instance.OAuth, n, err
}
