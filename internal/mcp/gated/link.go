package gated

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// LinkOptions say which server a Link leads to, and for whom.
type LinkOptions struct {
	Server    string
	Launch    *config.Launch // as a host gave it; nil takes the policy's
	Relayed   Relayed
	Requester call.Requester   // zero for a link that all requesters share
	Client    *protocol.Client // the host whose revision and capabilities the server should see
	Host      protocol.Caller  // takes what the server sends outside any request

	// For an undo, these stand in for those of the gateway that made the original.
	workdir string
	box     *launch.Box
}

// A Relayed says how a launch reached exec from a host inside its sandbox. It is zero under run.
type Relayed struct {
	Dir string // where the host's settings start it
	// Hearsay is set if the agent alone has said what it is. It must then be a signed launch, word for word.
	Hearsay bool
}

// A Link is the gated way to one server. The server starts on first use, and
// only while its launch is trusted.
type Link struct {
	servers *Servers
	gate    *gate.Gate
	options LinkOptions
	route   atomic.Pointer[route]
	shown   shown
	looking atomic.Bool // a list_changed is being followed up

	mu        sync.Mutex
	running   *running
	instances map[string]bool // that it has led to
	closed    bool
	users     int                 // calls that are being sent on it without their requester
	unwanted  bool                // it closes when the last of them is done
	refusedAt *authority.Snapshot // under which its launch was last refused aloud
	failedAt  *authority.Snapshot // under which the admins were last told that it cannot be expanded
}

// Link returns a new link. The caller must Close it.
func (s *Servers) Link(options LinkOptions) *Link {
	l := &Link{servers: s, gate: s.Gate, options: options, instances: map[string]bool{}}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.links[l] = true
	return l
}

func (s *Servers) openLinks() []*Link {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.links))
}

// Close stops the link's server, now or when the calls that are being sent on it without their requester are done.
func (l *Link) Close() {
	l.mu.Lock()
	l.unwanted = true
	idle := l.users == 0
	l.mu.Unlock()
	if idle {
		l.shut()
	}
}

// keepOpen keeps the link open until letClose, and reports false if it is too late.
// Whoever owns a link knows nothing of the calls that are sent on it unattended,
// and cutting one off would make it uncertain.
func (l *Link) keepOpen() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unwanted && l.users == 0 {
		return false
	}
	l.users++
	return true
}

func (l *Link) letClose() {
	l.mu.Lock()
	l.users--
	last := l.users == 0 && l.unwanted
	l.mu.Unlock()
	if last {
		l.shut()
	}
}

func (l *Link) shut() {
	l.servers.mu.Lock()
	delete(l.servers.links, l)
	l.servers.mu.Unlock()

	l.mu.Lock()
	last := l.running
	l.running, l.closed = nil, true
	l.route.Store(nil)
	l.mu.Unlock()
	if last != nil {
		last.session.Close()
	}
}

// stop ends the link's server once its writes are done, and with it the credential that it was lent.
// Only a further request starts it again.
func (l *Link) stop() {
	l.shown.mu.Lock()
	l.shown.asked = false
	l.shown.mu.Unlock()

	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running != nil {
		l.servers.working.Go(l.running.retire)
	}
	l.running = nil
	l.route.Store(nil)
}

// ledTo reports whether the link leads to the instance, or did before a change of policy.
func (l *Link) ledTo(instance string) bool {
	l.resolve()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.instances[instance]
}
