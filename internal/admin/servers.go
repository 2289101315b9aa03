package admin

import (
	"context"
	"errors"
	"slices"

	"github.com/writehold/writehold/internal/approval/remote"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/setup"
)

// Offerings is what the store has of servers' tools, and what only the machine that starts them can tell.
type Offerings struct {
	catalog.Excerpt `json:",embed"`
	Untrusted       []string          `json:"untrusted"` // the servers whose own launch is not trusted from there
	Folders         map[string]string `json:"folders"`   // by server: the one whose files its launch names
}

// Tools returns the Offerings of the named servers.
var Tools = remote.Operation[[]string, Offerings]{Name: "tools", For: remote.Admins, Run: tools}

func tools(_ context.Context, a remote.Asker, servers []string) (Offerings, error) {
	excerpt, err := catalog.ExcerptOf(a.Service.Store, a.Snapshot, servers...)
	found := Offerings{excerpt, a.Snapshot.Untrusted(), map[string]string{}}
	for _, server := range servers {
		if a.Snapshot.Shape(server, nil).DependsOn(".") {
			found.Folders[server] = fspath.Real(".")
		}
	}
	return found, err
}

// A Start names a launch whose tools are to be listed.
type Start struct {
	Server   string `json:"server"`
	Revision string `json:"revision"` // whose entry the admin was shown
	// Given never travels, or one admin could run on the gateway's machine what no quorum has signed.
	Given *config.Launch `json:"-"`
}

// A Listing is what a server offered when it was started.
type Listing struct {
	Definitions []*pin.Definition `json:"definitions"`
	Warnings    []string          `json:"warnings"`
}

// Survey starts a server where it will run, and lists its tools.
var Survey = remote.Operation[Start, Listing]{Name: "survey", For: remote.Admins, Run: survey}

func survey(ctx context.Context, a remote.Asker, start Start) (listing Listing, err error) {
	switch {
	case start.Revision != a.Snapshot.Revision:
		return listing, errors.New("another revision took effect meanwhile, so nothing was started; try again")
	case a.Snapshot.Shape(start.Server, start.Given).Empty():
		return listing, errors.New("the policy in force has no command or URL for it")
	}
	place := setup.Paths{InForce: a.Snapshot, Config: a.Service.Authority.FilePath(), Person: a.Name}
	listing.Definitions, err = place.ListTools(ctx, a.Service.Store, start.Server, start.Given, func(text string) {
		listing.Warnings = append(listing.Warnings, text)
	})
	return listing, err
}

// A Dismissal names unaccepted definitions by their digests, so that none is dismissed unseen.
type Dismissal struct {
	Server  string   `json:"server"`
	Digests []string `json:"digests"`
}

// Dismiss takes definitions off the admins' queue.
var Dismiss = remote.Operation[Dismissal, struct{}]{Name: "dismiss", For: remote.Admins, Run: dismiss}

func dismiss(_ context.Context, a remote.Asker, d Dismissal) (struct{}, error) {
	offered, err := catalog.Unaccepted(a.Service.Store, a.Snapshot, d.Server)
	for _, t := range offered {
		if slices.Contains(d.Digests, t.Offered.Digest) {
			err = errors.Join(err, catalog.Dismiss(a.Service.Store, d.Server, t))
		}
	}
	return struct{}{}, err
}
