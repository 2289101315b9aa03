package relay

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/gated"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// A link is a gated.Link and the sessions that share it. It is the
// protocol.Caller for what the server sends outside any request.
type link struct {
	owner
	gated  *gated.Link
	client *protocol.Client
	ctx    context.Context // ends when the link closes
	cancel context.CancelFunc
	closed chan struct{} // its server has gone

	// The Relay's lock guards these.
	users        int // sessions, which count until their last request returns
	idleSince    time.Time
	lasting      bool // a stdio host's: its server lives as long as it does
	program      bool // its server is a process of ours
	leaving      bool // it closes as soon as its sessions have ended
	legacyServer bool // this link replaced one whose probe found the server legacy

	greeting    atomic.Pointer[protocol.Greeting] // the last good one
	unavailable atomic.Bool                       // a host has been told so
	probed      atomic.Bool                       // it told a host to fall back
	used        atomic.Bool                       // it has served a request or had a session
	tools       atomic.Pointer[toolTable]         // for the merged endpoint; nil until listed, and after a change
	changes     atomic.Uint64                     // counts changes of the tools
	lists       lists                             // for the merged endpoint
	roots       roots

	firstGreeting sync.Once

	subscribing   sync.Mutex // held across a subscribe or unsubscribe at the server
	mu            sync.Mutex
	sessions      []*session                     // those that can be notified, the latest last
	subscriptions map[string]map[subscriber]bool // by the server's URI
}

func (r *Relay) newLink(key owner, client *protocol.Client) *link {
	l := &link{owner: key, client: client, closed: make(chan struct{}), subscriptions: map[string]map[subscriber]bool{}}
	l.ctx, l.cancel = context.WithCancel(r.ctx)
	l.gated = r.servers.Link(gated.LinkOptions{
		Server: key.server, Launch: r.options.Launch, Relayed: r.options.Relayed,
		Requester: key.requester, Client: client, Host: l,
	})
	return l
}

func (l *link) close() {
	l.cancel()
	l.gated.Close()
	close(l.closed)
}

// greet asks for the server's greeting, and announces a server that has
// arrived since a host was told that it was unavailable.
func (l *link) greet(ctx context.Context) (*protocol.Greeting, error) {
	greeting, err := l.gated.Greeting(ctx)
	if err != nil && ctx.Err() != nil {
		return nil, err
	}
	if err == nil {
		l.greeting.Store(greeting)
	}
	if l.unavailable.Swap(err != nil) && err == nil {
		l.announce()
	}
	return greeting, err
}

// noteGreeting learns the server's era and name for a modern host that did not
// begin with server/discover. It tries once, since a failure may be slow.
func (l *link) noteGreeting(ctx context.Context) {
	l.firstGreeting.Do(func() {
		if l.greeting.Load() == nil && l.client.IsModern() {
			_, _ = l.greet(ctx) // the request that follows reports the failure
		}
	})
}

const (
	toolsChanged     = "notifications/tools/list_changed"
	promptsChanged   = "notifications/prompts/list_changed"
	resourcesChanged = "notifications/resources/list_changed"
)

// announce says that every list of the server may have changed.
func (l *link) announce() {
	for _, s := range l.audience() {
		s.announce()
	}
}

func (l *link) audience() []*session {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.sessions)
}

func (l *link) join(s *session) {
	l.mu.Lock()
	l.sessions = append(l.sessions, s)
	alone := len(l.sessions) == 1
	l.mu.Unlock()
	l.used.Store(true)
	l.roots.hostArrived()
	if alone && l.roots.asked.Load() && s.givesRoots() {
		go l.gated.NotifyRootsChanged(l.ctx, nil) // it has the roots of a host that has gone
	}
}

func (l *link) leave(s *session) {
	l.mu.Lock()
	l.sessions = slices.DeleteFunc(l.sessions, func(other *session) bool { return other == s })
	l.mu.Unlock()
	l.unsubscribeAll(s)
}

// Notify fans a notification out to the link's own sessions, and to no others.
func (l *link) Notify(method string, params wire.Object) {
	switch method {
	case "notifications/resources/updated":
		l.notifySubscribers(params)
		return
	case toolsChanged:
		l.changes.Add(1)
		l.tools.Store(nil)
		l.lists.tools.outdated.Store(true)
	case promptsChanged:
		l.lists.prompts.outdated.Store(true)
	case resourcesChanged:
		l.lists.resources.outdated.Store(true)
		l.lists.templates.outdated.Store(true)
	}
	l.broadcast(method, params)
}

func (l *link) broadcast(method string, params wire.Object) {
	for _, s := range l.audience() {
		if method == toolsChanged || s.frozen(l.server) == nil {
			s.peer.Host.Notify(method, params)
		}
	}
}

func (l *link) Task(string, wire.Object) {}
