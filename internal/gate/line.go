package gate

import (
	"slices"
	"sync"
	"time"
)

// lines keep this process's conflicting writes in order of arrival. They only make waiting fair: it is the store
// that keeps such writes from running at once.
// A turn that waits for a slow write is passed by the others, so waiting does not spread.
type lines struct {
	mu sync.Mutex
	of map[string][]*turn // by instance
}

// A place is a turn's standing in its line. The lines' mutex guards it.
type place struct {
	atFront   chan struct{} // closed when nothing ahead of it is in its way
	since     time.Time     // when that was, or when it came back from standing aside
	aside     bool          // it has reached the front, and waits in the store for a slow write
	stalled   bool          // it is not at the front, and waits for a slow turn
	blockedBy string        // the call that it last had to wait for
}

// change runs f on t's line, and then lets every turn that need no longer wait go to the front.
func (l *lines) change(t *turn, f func(line []*turn) []*turn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.of == nil {
		l.of = map[string][]*turn{}
	}
	line := f(l.of[t.Instance])
	l.of[t.Instance] = line
	if len(line) == 0 {
		delete(l.of, t.Instance)
	}
	for i, waiter := range line {
		if !waiter.place.since.IsZero() {
			continue
		}
		first := slices.IndexFunc(line[:i], waiter.waitsFor)
		if first < 0 {
			waiter.place.since = time.Now()
			close(waiter.place.atFront)
			continue
		}
		ahead := line[first]
		waiter.place.stalled = ahead.place.aside || !ahead.place.since.IsZero() && time.Since(ahead.place.since) > slowAfter
		waiter.place.blockedBy = ahead.Call
		if ahead.place.aside {
			waiter.place.blockedBy = ahead.place.blockedBy
		}
	}
}

// waitsFor reports whether an earlier turn keeps t from the front.
func (t *turn) waitsFor(ahead *turn) bool {
	switch {
	case !t.Guards && !ahead.Guards:
		return false
	case ahead.place.aside:
		return t.Guards && t.Touches == ahead.Touches // it would only wait for the same slow write
	case ahead.place.since.IsZero() && ahead.place.stalled:
		return false
	}
	return overlap(t.Touches, ahead.Touches)
}

func (l *lines) join(t *turn) {
	t.place.atFront = make(chan struct{})
	l.change(t, func(line []*turn) []*turn { return append(line, t) })
}

// leave takes t out of its line. It may be called again.
func (l *lines) leave(t *turn) {
	l.change(t, func(line []*turn) []*turn {
		return slices.DeleteFunc(line, func(other *turn) bool { return other == t })
	})
}

// standAside says whether others may pass t, which they may while it waits for a slow call.
func (l *lines) standAside(t *turn, aside bool, blockedBy string) {
	l.change(t, func(line []*turn) []*turn {
		t.place.aside, t.place.blockedBy, t.place.since = aside, blockedBy, time.Now()
		return line
	})
}

// review notices the turns that have become slow, and returns the call that t waits for.
func (l *lines) review(t *turn) (blockedBy string) {
	l.change(t, func(line []*turn) []*turn {
		blockedBy = t.place.blockedBy
		return line
	})
	return blockedBy
}
