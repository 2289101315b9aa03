package relay

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/front"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

const (
	// maxLinks is the most links, and so child processes, that one requester
	// may have to one server by presenting itself as different hosts.
	maxLinks = 16
	// linkIdle is how long a link under serve outlasts its last session.
	linkIdle = 30 * time.Minute
)

var errClosed = errors.New("the gateway is shutting down")

// An owner has links of its own to a server.
type owner struct {
	server    string
	requester call.Requester // zero if shared
	shared    bool
}

// sharedClient is how every host appears to a shared server. It has no roots,
// since one requester's folders are not another's.
var sharedClient = &protocol.Client{
	Version:      protocol.Modern, // so the server's own best revision is used
	Capabilities: wire.Value(`{"elicitation":{"form":{},"url":{}},"sampling":{}}`),
}

// acquire returns the link for a peer. It stays open until release.
func (r *Relay) acquire(server string, peer *front.Peer) (*link, error) {
	key, client := owner{server: server, requester: peer.Requester}, peer.Client
	if r.servers.Shares(server) {
		key, client = owner{server: server, shared: true}, sharedClient
	}
	entry, _ := r.servers.Entry(server)
	r.mu.Lock()
	l, err := r.acquireLocked(key, client, entry.URL == "")
	var spare []*link
	if err == nil {
		l.users++
		l.leaving = false
		l.lasting = l.lasting || peer.RunID != ""
		if !client.IsModern() {
			spare = r.removeLocked(key, (*link).spareProbe)
			l.legacyServer = l.legacyServer || spare != nil
		}
	}
	r.mu.Unlock()
	for _, probe := range spare {
		<-probe.closed // a server that holds a lock or a port cannot run twice
	}
	return l, err
}

func (r *Relay) acquireLocked(key owner, client *protocol.Client, program bool) (*link, error) {
	if r.ctx.Err() != nil {
		return nil, errClosed
	}
	links := r.links[key]
	i := slices.IndexFunc(links, func(l *link) bool {
		return l.client.Version == client.Version && bytes.Equal(l.client.Capabilities, client.Capabilities)
	})
	if i < 0 {
		i = slices.IndexFunc(links, func(l *link) bool { return l.suits(client) })
	}
	if i >= 0 {
		return links[i], nil
	}
	var idlest *link // which makes way if there is no room
	for _, l := range links {
		if l.users == 0 && (idlest == nil || l.idleSince.Before(idlest.idleSince)) {
			idlest = l
		}
	}
	if len(links) >= maxLinks && r.removeLocked(key, func(l *link) bool { return l == idlest }) == nil {
		return nil, fmt.Errorf("this agent already uses the server %q as %d kinds of host, which is the limit; close one", key.server, maxLinks)
	}
	if err := r.makeRoomLocked(key, program); err != nil {
		return nil, err
	}
	l := r.newLink(key, client)
	l.program = program
	r.links[key] = append(r.links[key], l)
	return l, nil
}

// suits reports whether the server would see no difference if the link had been
// opened for client.
func (l *link) suits(client *protocol.Client) bool {
	version := l.client.Version
	if greeting := l.greeting.Load(); greeting != nil && l.client.IsModern() {
		if greeting.IsModern() {
			return client.IsModern() // each request brings its own capabilities
		}
		if !client.IsModern() {
			version = protocol.LatestLegacy // what the server was offered when its probe failed
		}
	}
	return version == client.Version && bytes.Equal(essence(l.client.Capabilities), essence(client.Capabilities))
}

// essence is equal for equal capabilities. It overlooks roots.listChanged, which
// only the legacy era has, and which changes nothing that a server may send.
func essence(capabilities wire.Value) []byte {
	declared, err := wire.DecodeObject(capabilities)
	if err != nil {
		return capabilities
	}
	if roots, ok := declared["roots"].(map[string]any); ok {
		delete(roots, "listChanged")
	}
	return wire.AppendCanonical(nil, declared)
}

// spareProbe reports whether the link has done nothing but tell a probing host
// to fall back to initialize.
func (l *link) spareProbe() bool { return l.users == 0 && l.probed.Load() && !l.used.Load() }

// knownLegacy reports whether a running link has shown the server to be legacy,
// so that a probe need not start it again.
func (r *Relay) knownLegacy(server string, requester call.Requester) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.ContainsFunc(r.links[owner{server: server, requester: requester}], func(l *link) bool { return l.legacyServer })
}

func (r *Relay) release(l *link) {
	r.mu.Lock()
	defer r.mu.Unlock()
	l.users--
	if l.users == 0 {
		l.idleSince = time.Now()
	}
	if l.users == 0 && l.leaving {
		r.removeLocked(l.owner, func(other *link) bool { return other == l })
	}
}

func (r *Relay) closeLinks(match func(*link) bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key := range r.links {
		r.removeLocked(key, match)
	}
}

// removeLocked closes the owner's matching links, and returns them.
func (r *Relay) removeLocked(key owner, match func(*link) bool) (removed []*link) {
	r.links[key] = slices.DeleteFunc(r.links[key], func(l *link) bool {
		if !match(l) {
			return false
		}
		removed = append(removed, l)
		r.closing.Go(l.close)
		return true
	})
	if len(r.links[key]) == 0 {
		delete(r.links, key)
	}
	return removed
}
