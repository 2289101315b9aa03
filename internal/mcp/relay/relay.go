// Package relay routes a host's requests to the gate's links: to one server
// under its own names, or to all of them, merged.
//
// It decides nothing about a call. Every request that it sends on goes through
// a gated.Link, and every tools/call ends in the gate, even one that leads nowhere.
package relay

import (
	"context"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/front"
	"github.com/writehold/writehold/internal/mcp/gated"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/tracing"
)

// Options configure a Relay.
type Options struct {
	// Launch is the one server's, from `run NAME -- COMMAND`. Nil takes the policy's.
	Launch  *config.Launch
	Relayed gated.Relayed
	Tracer  *tracing.Tracer // nil makes no spans
	Room    Room
	Version string // writehold's own
}

// A Relay is the front.Backend of a gate.
type Relay struct {
	servers *gated.Servers
	options Options
	ctx     context.Context // ends at Close
	stop    context.CancelFunc
	closing sync.WaitGroup // links being closed
	merged  sync.Map       // for each merged *session that can be notified, the servers that it has been told of

	mu    sync.Mutex
	links map[owner][]*link
}

// New returns a Relay, which starts no server until a host needs it.
func New(servers *gated.Servers, options Options) *Relay {
	r := &Relay{servers: servers, options: options, links: map[owner][]*link{}}
	r.ctx, r.stop = context.WithCancel(context.Background())
	changed := make(chan struct{}, 1)
	stopWatching := servers.OnChange(func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	})
	go func() {
		defer stopWatching()
		r.keepHouse(changed)
	}()
	return r
}

func (r *Relay) keepHouse(changed <-chan struct{}) {
	for ticks := time.Tick(time.Minute); ; {
		select {
		case <-changed:
			r.announceServers()
		case <-ticks:
			r.closeLinks(func(l *link) bool { return l.users == 0 && !l.lasting && time.Since(l.idleSince) > linkIdle })
		case <-r.ctx.Done():
			return
		}
	}
}

// Close closes every link, and returns when their servers are gone.
func (r *Relay) Close() {
	r.stop()
	r.closeLinks(func(*link) bool { return true })
	r.closing.Wait()
}

// Serves reports whether the policy in force has the server.
func (r *Relay) Serves(server string) bool {
	_, exists := r.servers.Entry(server)
	return exists
}

// Open returns a host's session.
func (r *Relay) Open(peer front.Peer) front.Session {
	if peer.Server != "" {
		return attended{&single{session{relay: r, peer: peer, holds: 1}}, r}
	}
	return attended{&merged{session{relay: r, peer: peer, holds: 1}}, r}
}

// ownInfo is the serverInfo of an endpoint that has no one server to speak for.
func (r *Relay) ownInfo() wire.Value { return protocol.Info("writehold", r.options.Version) }

// attended is a session whose requests are traced, and waited for when the gate drains.
type attended struct {
	front.Session
	relay *Relay
}

// Withheld makes it a front.Withholder, as the single and the merged session are.
func (s attended) Withheld() error { return s.Session.(front.Withholder).Withheld() }

func (s attended) Serve(ctx context.Context, r *protocol.Request) protocol.Reply {
	g := s.relay.servers.Gate
	awaited := g.Begin()
	reply := s.relay.options.Tracer.Serve(ctx, r, s.Session.Serve)
	switch served := reply; {
	case !awaited:
	case served.Receipt == nil && (!g.Draining() || r.Method != "tools/call"):
		g.End() // a receipt would slow every read
	default:
		reply.Receipt = func(received bool) {
			defer g.End()
			served.GiveReceipt(received)
		}
	}
	return reply
}
