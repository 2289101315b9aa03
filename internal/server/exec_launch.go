package server

import (
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/mcp/gated"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// A hostLaunch is an entry of a host's settings that goes through `run`.
type hostLaunch struct {
	server   string
	written  launch.Shape
	expanded config.Launch // with the variables outside, which the host inside may lack
}

// readLaunches begins to read the hosts' settings, and returns what waits for that.
func (x *execution) readLaunches() func() []hostLaunch {
	read := sync.OnceValue(func() (launches []hostLaunch) {
		for _, entry := range hosts.Find(x.Machine).Entries() {
			if entry.Wrapped == nil || entry.Project != "" && !fspath.Inside(x.Machine.Dir, entry.Project) {
				continue
			}
			expanded, err := entry.Expand()
			if err != nil {
				continue
			}
			// The rest are from an envFile, which the agent may have written.
			maps.DeleteFunc(expanded.Env, func(name, _ string) bool {
				_, named := entry.Launch.Env[name]
				return !named
			})
			launches = append(launches, hostLaunch{entry.Wrapped.Name, launch.ShapeOf(entry.Launch, nil), expanded})
		}
		return launches
	})
	go read()
	return read
}

// launchFor returns the launch that stands for the one which `run` was given inside. What the inside says only
// chooses among those that are known outside: a value of its own could name a program to load, or a host for a token.
func (x *execution) launchFor(server string, said *config.Launch) (*config.Launch, gated.Relayed) {
	if said == nil {
		return nil, gated.Relayed{}
	}
	given := config.Launch{
		Command: said.Command, URL: said.URL, Transport: said.Transport, Env: said.Env, Headers: said.Headers,
	}
	shape := launch.ShapeOf(given, nil)
	for _, known := range x.launches() {
		if known.server == server && known.written.Fits(shape) {
			return known.as(given)
		}
	}
	if entry, _ := x.servers.Entry(server); launch.ShapeOf(entry.Launch, nil).Fits(launch.ShapeOf(entry.Launch, &given)) {
		return nil, gated.Relayed{}
	}
	for name := range given.Env {
		given.Env[name] = os.Getenv(name)
	}
	for name, value := range given.Headers {
		if config.StandIn().MatchString(value) {
			given.Headers[name] = ""
		}
	}
	return &given, gated.Relayed{Hearsay: true}
}

// as returns the launch in the form in which `run` has it, which names even the variables that are not set.
func (h hostLaunch) as(given config.Launch) (*config.Launch, gated.Relayed) {
	given.Command, given.URL = slices.Clone(h.expanded.Command), h.expanded.URL
	for name := range given.Env {
		given.Env[name] = h.expanded.Env[name]
	}
	for name := range given.Headers {
		given.Headers[name] = h.expanded.Headers[name]
	}
	return &given, gated.Relayed{Dir: h.expanded.Cwd}
}
