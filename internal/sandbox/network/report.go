package network

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/web"
)

const (
	maxTold = 12 // of each kind, so that a scan does not fill the terminal

	// A server that ends sooner, or has a port that the system chose, is taken for a test's.
	lasting        = 5 * time.Second
	firstEphemeral = 32768
)

// A report is what the person is told at exit.
type report struct {
	mu       sync.Mutex
	notes    []string
	refusals []refusal
	more     bool
	local    map[uint16]bool          // ports of the box's loopback that refused a connection
	servers  map[uint16]time.Duration // how long something inside listened at each port
}

type refusal struct {
	endpoint
	udp bool
}

func (r *report) note(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.notes) < maxTold && !slices.Contains(r.notes, text) {
		r.notes = append(r.notes, text)
	}
}

func (r *report) refuse(what refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	own := loopbacksOf(what.host) != nil || what.host == boxAddress.String() || what.host == boxAddress6.String()
	switch {
	case own && !what.udp:
		if r.local == nil {
			r.local = map[uint16]bool{}
		}
		r.local[what.port] = true
	case own || slices.Contains(r.refusals, what):
	case len(r.refusals) < maxTold:
		r.refusals = append(r.refusals, what)
	default:
		r.more = true
	}
}

func (r *report) served(port uint16, long time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.servers == nil {
		r.servers = map[uint16]time.Duration{}
	}
	r.servers[port] += long
}

func (r *report) lines(p Plan, listeningOutside func() []netip.AddrPort) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	var lines []string
	for _, what := range r.refusals {
		lines = append(lines, what.advice())
	}
	if r.more {
		lines = append(lines, "Refused more hosts and ports than these.")
	}
	return slices.Concat(lines, r.localLines(p, listeningOutside), r.serverLines(p), r.notes)
}

// localLines names only ports at which the machine has a server, and the box never had: any other was not meant for it.
func (r *report) localLines(p Plan, listeningOutside func() []netip.AddrPort) (lines []string) {
	if len(r.local) == 0 {
		return nil
	}
	outside := map[uint16]bool{}
	for _, at := range listeningOutside() {
		outside[at.Port()] = outside[at.Port()] || at.Addr().IsLoopback() || at.Addr().IsUnspecified()
	}
	for _, port := range slices.Sorted(maps.Keys(r.local)) {
		_, inside := r.servers[port]
		switch {
		case inside || !outside[port] || len(lines) == maxTold:
		case web.IsOurs(port):
			lines = append(lines, fmt.Sprintf("Refused localhost:%d, where a writehold listens. Nothing allows that.", port))
		case p.isSitePort(port):
			lines = append(lines, fmt.Sprintf("Refused localhost:%d, where a site is. Use the site's name.", port))
		default:
			lines = append(lines, fmt.Sprintf(
				"Refused localhost:%d of this machine. To allow it: exec: {ports: [%[1]d]}", port))
		}
	}
	return lines
}

func (r *report) serverLines(p Plan) (lines []string) {
	for _, port := range slices.Sorted(maps.Keys(r.servers)) {
		meant := r.servers[port] >= lasting && port < firstEphemeral
		if meant && !p.publishes(port) && p.mayPublish(port) && len(lines) < maxTold {
			lines = append(lines, fmt.Sprintf("The server at port %d inside was closed to this machine. %s", port,
				howToPublish(p.Policy.Exec.Publish, port)))
		}
	}
	return lines
}

func howToPublish(listed []int, port uint16) string {
	if listed == nil {
		return fmt.Sprintf("To open it, in place of the usual ports: exec: {publish: [%d]}", port)
	}
	return "To open it, add it to exec.publish."
}

// otherProtocols are the usual ports of what is not HTTP, and so cannot be a site.
var otherProtocols = []uint16{21, 25, 53, 465, 587, 1433, 1521, 3306, 5432, 5672, 6379, 9092, 11211, 26257, 27017}

func (r refusal) advice() string {
	switch {
	case r.udp:
		return fmt.Sprintf("Refused UDP to %v. Nothing allows that: only HTTP passes the gate.", r.endpoint)
	case r.port == 22 || r.port == 2222 || r.port == 9418:
		return fmt.Sprintf("Refused %v, since only HTTP passes the gate. For git over HTTPS: %s",
			r.endpoint, config.SiteLine(r.bracketed(), config.SpeaksGit))
	case slices.Contains(otherProtocols, r.port):
		return fmt.Sprintf("Refused %v, since only HTTP passes the gate. To allow it unjudged, "+
			"forward a port of this machine to it, and list that: exec: {ports: [%d]}", r.endpoint, r.port)
	}
	return fmt.Sprintf("Refused %v. If it speaks HTTP, to allow it: %s", r.endpoint, config.SiteLine(r.String()))
}
