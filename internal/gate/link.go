package gate

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// LinkOptions say which server a Link leads to, and for whom.
type LinkOptions struct {
	Server    string
	Launch    *config.Launch   // as a host gave it; nil takes the policy's
	Requester call.Requester   // zero for a link that all requesters share
	Client    *protocol.Client // the host whose revision and capabilities the server should see
	Host      protocol.Caller  // takes what the server sends outside any request
}

// A Link is the gated way to one server. The server starts on first use, and
// only while its launch is trusted.
type Link struct {
	gate    *Gate
	options LinkOptions
	route   atomic.Pointer[route]
	visit   *visit // set if it carries an intent, and so leads to no server
	shown   shown
	looking atomic.Bool // a list_changed is being followed up

	mu        sync.Mutex
	running   *running
	instances map[string]bool // that it has led to
	closed    bool
	borrowers int                 // calls that are being sent on it without their requester
	unwanted  bool                // it closes when the last of them is done
	refusedAt *authority.Snapshot // under which its launch was last refused aloud
}

// Link returns a new link. The caller must Close it.
func (g *Gate) Link(options LinkOptions) *Link {
	l := &Link{gate: g, options: options, instances: map[string]bool{}}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.links[l] = true
	return l
}

func (g *Gate) openLinks() []*Link {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Keys(g.links))
}

// Close stops the link's server, now or when its borrowers are done.
func (l *Link) Close() {
	l.mu.Lock()
	l.unwanted = true
	idle := l.borrowers == 0
	l.mu.Unlock()
	if idle {
		l.shut()
	}
}

// borrow keeps the link open until giveBack, and reports false if it is too late.
// Whoever owns a link knows nothing of the calls that are sent on it unattended,
// and cutting one off would make it uncertain.
func (l *Link) borrow() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.unwanted && l.borrowers == 0 {
		return false
	}
	l.borrowers++
	return true
}

func (l *Link) giveBack() {
	l.mu.Lock()
	l.borrowers--
	last := l.borrowers == 0 && l.unwanted
	l.mu.Unlock()
	if last {
		l.shut()
	}
}

func (l *Link) shut() {
	l.gate.mu.Lock()
	delete(l.gate.links, l)
	l.gate.mu.Unlock()

	l.mu.Lock()
	last := l.running
	l.running, l.closed = nil, true
	l.route.Store(nil)
	l.mu.Unlock()
	if last != nil {
		last.session.Close()
	}
}

// ledTo reports whether the link leads to the instance, or did before a change of policy.
func (l *Link) ledTo(instance string) bool {
	l.resolve()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.instances[instance]
}
