package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/lib/atomicfile"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/store"
)

func (a *app) lockCommand(command *cobra.Command) runFunc {
	start := command.Flags().Bool("start", false,
		"start the servers in the policy file and take their tools, without using a store")
	a.overseeing(command, func([]string) bool { return *start })
	command.MarkFlagsMutuallyExclusive("start", "gateway")
	return func(ctx context.Context, servers []string) error {
		if !*start {
			return a.writeLock(ctx, servers)
		}
		// A launch is resolved against a store, and one that trusts the file needs no signature.
		scratch, err := os.MkdirTemp("", "writehold-lock-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(scratch)
		a.stateFlag, a.trustConfig, a.anchor = scratch, true, ""
		a.store, err = store.OpenOrCreate(ctx, scratch)
		if err != nil {
			return err
		}
		err = errors.Join(a.writeLock(ctx, servers), a.close())
		a.store = nil
		return err
	}
}

func (a *app) writeLock(ctx context.Context, servers []string) error {
	place, err := a.setupPaths(nil)
	if err == nil {
		place.InForce, err = a.inForce(ctx)
	}
	if err != nil {
		return err
	}
	path := authority.LockPath(place.Config)
	lock, err := authority.ReadLock(path)
	if err != nil {
		return err
	}
	if len(servers) == 0 {
		servers = place.InForce.Servers()
		maps.DeleteFunc(lock, func(server string, _ []*pin.Definition) bool { return !slices.Contains(servers, server) })
	}
	var listings []*setup.Listing
	if a.trustConfig {
		if err := interruptible(ctx, func(ctx context.Context) { listings = place.List(ctx, a.store, servers) }); err != nil {
			return err
		}
	}
	known, err := ask(ctx, a.target(), admin.Tools, servers)
	if err != nil {
		return err
	}
	var failures error
	for _, server := range servers {
		var current []*pin.Definition
		err := knownServer(place.InForce, server)
		if err == nil {
			current, err = place.ToLock(known.Excerpt, server, listings)
		}
		switch _, locked := lock[server]; {
		case err != nil:
			failures = errors.Join(failures, fmt.Errorf("%s is left as it was in the lock: %w", server, err))
		case len(current) == 0 && !place.InForce.File.IsMCP(server):
			a.flow(server+": ", "it is no MCP server, so it has no tools to lock")
		case len(current) == 0 && !place.InForce.Surveyed(server) && !slices.ContainsFunc(listings, func(l *setup.Listing) bool { return l.Server == server }):
			a.flow(server+": ", "its tools are not known yet")
		case !locked:
			a.flow(server+": ", phrase.Count(len(current), "definition"))
			lock[server] = setup.Relock(nil, current)
		default:
			changes := setup.Changes(lock[server], current)
			if len(changes) == 0 {
				changes = []string{"unchanged"}
			}
			a.flow(server+": ", join(changes))
			lock[server] = setup.Relock(lock[server], current)
		}
	}
	text, err := lock.Text()
	if err == nil {
		err = atomicfile.SaveShared(path, text) // a container's user has to read it
	}
	return errors.Join(a.sayIfDone(err, "Wrote %s.", path), failures)
}
