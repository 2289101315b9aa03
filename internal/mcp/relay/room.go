package relay

import (
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/call"
)

// Room is how many links all requesters may have together. One may have half. Zero is any number.
type Room struct {
	Programs int // to servers that are started here
	Remote   int // to servers at an address
}

// betweenCalls is how long a host without sessions may be silent before its server can be stopped for another's.
const betweenCalls = 5 * time.Minute

// makeRoomLocked lets a link that has been left behind make way for a new one, if there are too many.
// A link whose host is still there never does, since its server may keep state for it.
func (r *Relay) makeRoomLocked(key owner, program bool) error {
	limit, what := r.options.Room.Remote, "sessions with remote servers"
	if program {
		limit, what = r.options.Room.Programs, "servers' programs (--max-servers)"
	}
	if limit == 0 {
		return nil
	}
	var all, own []*link
	for other, links := range r.links {
		for _, l := range links {
			if l.program != program || l.leaving {
				continue
			}
			all = append(all, l)
			if other.requester == key.requester && !key.shared {
				own = append(own, l)
			}
		}
	}
	switch {
	case len(own) >= (limit+1)/2:
		if !r.evictLocked(own) {
			return overloaded(fmt.Sprintf("this agent uses half of the gateway's %d %s", limit, what))
		}
	case len(all) >= limit && !r.evictLocked(all):
		return overloaded(fmt.Sprintf("all of the gateway's %d %s are in use", limit, what))
	}
	return nil
}

// An overloaded error says which room is used up.
type overloaded string

func (o overloaded) Error() string {
	return fmt.Sprintf("writehold (%s): %s. Nothing was sent. Try again later", call.CodeOverloaded, string(o))
}

func isOverloaded(err error) bool {
	_, is := err.(overloaded)
	return is
}

// evictLocked closes the link that has been left behind for longest, and reports whether there was one.
func (r *Relay) evictLocked(links []*link) bool {
	var oldest *link
	var oldestSince time.Time
	for _, l := range links {
		if since, left := l.leftSince(); left && (oldest == nil || since.Before(oldestSince)) {
			oldest, oldestSince = l, since
		}
	}
	switch {
	case oldest == nil:
		return false
	case oldest.users == 0:
		r.removeLocked(oldest.owner, func(l *link) bool { return l == oldest })
	default:
		oldest.leaving = true
		for _, s := range oldest.audience() {
			if _, absent := s.peer.Presence.AbsentSince(); absent {
				s.peer.Presence.End()
			}
		}
	}
	return true
}

// leftSince reports whether every host of the link has gone. The caller holds the Relay's lock.
func (l *link) leftSince() (since time.Time, left bool) {
	if l.users == 0 {
		since = l.idleSince
		if l.client.IsModern() && l.used.Load() {
			since = since.Add(betweenCalls)
		}
		return since, !since.After(time.Now())
	}
	sessions := l.audience()
	for _, s := range sessions {
		absentSince, absent := s.peer.Presence.AbsentSince()
		if !absent {
			return since, false
		}
		if absentSince.After(since) {
			since = absentSince
		}
	}
	return since, len(sessions) == l.users
}
