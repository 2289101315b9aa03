package gate

import (
	"slices"
	"sync"
	"time"
)

// lines keep this process's conflicting writes in order of arrival. They are for fairness only: the store excludes.
// A turn that waits for a slow write is passed by the others, so waiting does not spread.
type lines struct {
	mu sync.Mutex
	of map[string][]*turn // by instance
}

// A place is a turn's standing in its line. The lines' mutex guards it.
type place struct {
	called  chan struct{} // closed when nothing ahead of it is in its way
	since   time.Time     // when that was, or when it came back from standing aside
	aside   bool          // it has been called, and waits in the store for a slow write
	stalled bool          // it has not been called, and waits for a slow turn
	behind  string        // the call that it last had to wait for
}

// change runs f on t's line, and then calls up every turn that need no longer wait.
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
			close(waiter.place.called)
			continue
		}
		ahead := line[first]
		waiter.place.stalled = ahead.place.aside || !ahead.place.since.IsZero() && time.Since(ahead.place.since) > slowAfter
		waiter.place.behind = ahead.Call
		if ahead.place.aside {
			waiter.place.behind = ahead.place.behind
		}
	}
}

// waitsFor reports whether an earlier turn keeps t from being called.
func (t *turn) waitsFor(ahead *turn) bool {
	switch {
	case !t.Guards && !ahead.Guards:
		return false
	case ahead.place.aside:
		return t.Guards && t.Touches == ahead.Touches // it would only wait for the same
	case ahead.place.since.IsZero() && ahead.place.stalled:
		return false
	}
	return overlap(t.Touches, ahead.Touches)
}

func (l *lines) join(t *turn) {
	t.place.called = make(chan struct{})
	l.change(t, func(line []*turn) []*turn { return append(line, t) })
}

// leave may be called again.
func (l *lines) leave(t *turn) {
	l.change(t, func(line []*turn) []*turn {
		return slices.DeleteFunc(line, func(other *turn) bool { return other == t })
	})
}

// standAside lets others pass t while it waits for a call, or with false no longer.
func (l *lines) standAside(t *turn, aside bool, behind string) {
	l.change(t, func(line []*turn) []*turn {
		t.place.aside, t.place.behind, t.place.since = aside, behind, time.Now()
		return line
	})
}

// review notices the turns that have become slow, and returns the call that t waits for.
func (l *lines) review(t *turn) (behind string) {
	l.change(t, func(line []*turn) []*turn {
		behind = t.place.behind
		return line
	})
	return behind
}
