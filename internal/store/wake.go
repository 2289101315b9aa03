package store

import (
	"context"
	"sync"
	"sync/atomic"
)

// A waker tells this process's sleepers that the store may have changed.
// A wake-up is only a hint; sleepers also look again by themselves now and then.
type waker struct {
	count atomic.Uint64
	next  atomic.Pointer[chan struct{}]

	watching sync.Once
	ctx      context.Context // ends when the store closes
	stop     context.CancelFunc
}

func newWaker() *waker {
	w := new(waker)
	w.ctx, w.stop = context.WithCancel(context.Background())
	w.next.Store(new(make(chan struct{})))
	return w
}

// Watch makes other processes' changes wake this one.
func (s *Store) Watch() {
	s.wake.watching.Do(func() {
		s.db.watch(s.wake.ctx, s.wake.wakeAll)
		s.wake.wakeAll() // for the changes before now
	})
}

// StopWatching is for a process that has other work to do before it ends. The system takes milliseconds to end
// a watch, which the exit would otherwise wait for.
func (s *Store) StopWatching() { s.wake.stop() }

// Changed returns a channel that closes at the next wake-up. Take it before
// reading the store, so that no change falls in between.
func (s *Store) Changed() <-chan struct{} { return *s.wake.next.Load() }

// Wakeups returns a number that grows with each wake-up.
func (s *Store) Wakeups() uint64 { return s.wake.count.Load() }

func (w *waker) wakeAll() {
	w.count.Add(1)
	close(*w.next.Swap(new(make(chan struct{}))))
}
