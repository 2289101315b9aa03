// Package gated makes MCP a kind of call. It is the only way from a host to a
// server: it starts servers, checks what they offer, and turns each request into one for the gate.
package gated

import (
	"context"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/sandbox/mode"
	"github.com/writehold/writehold/internal/secret/lease"
)

// Options say how servers are started.
type Options struct {
	Config    string    // the path of the policy file, which sandboxes must not reach
	Anonymous bool      // under `serve`, requests without a token are let in
	Stderr    io.Writer // takes what servers print there; nil discards it
	// HowToConnect says in sentences how a person makes their own login to a server. It is needed under `serve`.
	HowToConnect func(server, person string) string
	// Box and Reach are set under `exec`.
	Box   *launch.Box
	Reach *mode.Process
}

// Servers are the MCP servers behind one gate, and its gate.Backend for them.
type Servers struct {
	Gate *gate.Gate

	options   Options
	leases    *lease.Keeper
	reach     *mode.Process
	hostRoots atomic.Pointer[hostRoots]
	heldReads heldReads
	working   sync.WaitGroup // links being reviewed, and instances that no link leads to any more

	loginsSeen string // the last logins.Stamp; only Tend uses it

	mu       sync.Mutex
	links    map[*Link]bool
	watchers map[*func()]bool
}

// New returns Servers for a gate that has yet to be started. The gate closes them.
func New(g *gate.Gate, options Options) *Servers {
	reach := options.Reach
	if reach == nil {
		reach = mode.NewProcess(g.Store, g.Store.Self(), g.Serving, options.Anonymous)
	}
	return &Servers{
		Gate: g, options: options, links: map[*Link]bool{}, watchers: map[*func()]bool{},
		leases: lease.NewKeeper(g.Store, g.Store.Self(), &g.Credentials, g.Warn),
		reach:  reach,
	}
}

// Disconnect stops every server.
func (s *Servers) Disconnect() {
	var closing sync.WaitGroup
	for _, l := range s.openLinks() {
		closing.Go(l.shut)
	}
	closing.Wait()
}

// Close returns when the last server has gone, and its credentials have been revoked.
func (s *Servers) Close() {
	s.working.Wait()
	s.leases.Close()
}

// Tend revokes what is due, and follows a change of policy, trust or pins.
func (s *Servers) Tend(ctx context.Context, before, now *authority.Snapshot, due bool) {
	if now != before || due && (now.File.HasCredentials() || s.leases.Outstanding()) {
		s.leases.Sweep()
		s.reach.Compare()
	}
	if due && s.Gate.Serving {
		s.followLogins(ctx)
	}
	if now == before || before == nil {
		return
	}
	for _, l := range s.openLinks() {
		if s.Gate.Serving && shutOut(before.File, now.File, l.options.Requester) {
			l.stop()
			continue
		}
		s.working.Go(func() { l.review(ctx) })
	}
	s.mu.Lock()
	watchers := slices.Collect(maps.Keys(s.watchers))
	s.mu.Unlock()
	for _, f := range watchers {
		(*f)()
	}
}

// shutOut reports whether a change of policy has taken away a requester's token, or removed its person.
func shutOut(before, now *config.File, r call.Requester) bool {
	return before.Agents[r.Agent].Token != "" && now.Agents[r.Agent].Token == "" ||
		now.IsRemoved(r.For) && !before.IsRemoved(r.For)
}

// OnChange has f called after each change of policy, trust or pins.
func (s *Servers) OnChange(f func()) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchers[&f] = true
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers, &f)
	}
}

// unattended is the host of a call that is sent without its requester.
var unattended = &protocol.Client{Version: protocol.LatestLegacy, Capabilities: wire.Value("{}"), Info: wire.Value(`{"name":"writehold","version":"1"}`)}

// Reach finds a link on which c's requester would have made it.
func (s *Servers) Reach(c *call.Call) (kind gate.Kind, done func()) {
	if c.Intent {
		return nil, nil
	}
	for _, l := range s.openLinks() {
		if l.options.Server == c.Server && l.mayCarry(c) && l.ledTo(c.Instance) && l.keepOpen() {
			return &exchange{link: l, request: &protocol.Request{Client: l.options.Client}}, l.letClose
		}
	}
	if !s.Gate.Serving {
		return nil, nil
	}
	l := s.Link(LinkOptions{Server: c.Server, Requester: c.Requester, Client: unattended})
	if !l.ledTo(c.Instance) {
		l.Close()
		return nil, nil
	}
	return &exchange{link: l, request: &protocol.Request{Client: unattended}}, l.Close
}

// Names returns the servers in the policy in force that can be started, sorted.
func (s *Servers) Names() (names []string) {
	snapshot, err := s.Gate.Authority.Current()
	if err != nil {
		return nil
	}
	for _, name := range snapshot.Servers() {
		entry := snapshot.File.Servers[name]
		if entry.IsMCP() && (len(entry.Command) > 0 || entry.URL != "") {
			names = append(names, name)
		}
	}
	return names
}

// Entry returns a server's entry in the policy in force. While that cannot be read
// it says that there is one, so that a host hears of the outage and not that the server has gone.
func (s *Servers) Entry(name string) (entry config.Server, exists bool) {
	snapshot, err := s.Gate.Authority.Current()
	if err != nil {
		return entry, true
	}
	entry, exists = snapshot.File.Servers[name]
	return entry, exists && !entry.IsSite()
}

// Shares reports whether all requesters use one link to a server.
func (s *Servers) Shares(server string) bool {
	entry, _ := s.Entry(server)
	if s.Gate.Serving {
		return entry.Shared && !entry.PerRequester()
	}
	return entry.Shared && !entry.Credentials.PerRequester() // run has one login
}

// WatchAgents readies an HTTP server for NoteAgent.
func (s *Servers) WatchAgents(server *http.Server) { s.reach.Watch(server) }

// NoteAgent looks at who sent an agent's token, if the policy has credentials that they could read.
func (s *Servers) NoteAgent(request context.Context) {
	if snapshot, err := s.Gate.Authority.Current(); err != nil || snapshot.File.HasCredentials() {
		s.reach.NoteAgent(request)
	}
}

// Mode returns why a call to a server, of any kind, that this process makes now is advisory, if it is.
func (s *Servers) Mode(file *config.File, server string) call.Cause { return s.reach.Of(file, server) }

// Leases returns the keeper of this process's credentials, which Close closes.
func (s *Servers) Leases() *lease.Keeper { return s.leases }
