package budget

import (
	"context"
	"runtime"
	"time"

	"golang.org/x/sync/semaphore"
)

// Go has no priorities, and cannot interrupt the copy of a large message, so a burst of those would keep
// every processor from the small ones. While more than one requester is calling, a large message therefore
// needs a slot, of which there are half as many as processors.
const (
	// heavy is the size above which a message needs a slot.
	heavy = 1 << 20
	// slotPace, in bytes a second, says how long a slot lasts if its request does not end first.
	// A processor is several times faster, so by then the request waits for something else.
	slotPace = 40 << 20
	// company is for how many ticks after its last request a requester counts as calling.
	company = 3
)

// A visit is a requester's latest request.
type visit struct {
	who   requester
	until int // a tick
}

// noteVisitLocked keeps the latest two requesters, of whom one is always somebody else.
func (b *Budget) noteVisitLocked(who requester) {
	if b.visits[0].who != who {
		b.visits[1] = b.visits[0]
	}
	b.visits[0] = visit{who, b.ticks + company}
}

func (b *Budget) inCompanyLocked(who requester) bool {
	other := b.visits[0]
	if other.who == who {
		other = b.visits[1]
	}
	return b.ticks < other.until
}

// awaitSlot waits until work on a message of that size may begin, or ctx ends. It refuses nothing.
func (t *Ticket) awaitSlot(ctx context.Context, size int) {
	if t == nil || size <= heavy {
		return
	}
	b := t.budget
	b.mu.Lock()
	if t.slot != nil || !b.inCompanyLocked(t.who) {
		b.mu.Unlock()
		return
	}
	if t.share.next == nil {
		t.share.next = semaphore.NewWeighted(1)
	}
	next := t.share.next
	b.mu.Unlock()

	// Only one message of each requester is in line, so that requesters alternate.
	if next.Acquire(ctx, 1) != nil {
		return
	}
	defer next.Release(1)
	if b.slots.Acquire(ctx, 1) != nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if t.slot != nil || t.users == 0 { // another message of its batch has got one, or it has ended
		b.slots.Release(1)
		return
	}
	t.slot = time.AfterFunc(time.Duration(size)*time.Second/slotPace, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		t.leaveSlotLocked()
	})
}

func (t *Ticket) leaveSlotLocked() {
	if t.slot != nil {
		t.slot.Stop()
		t.slot = nil
		t.budget.slots.Release(1)
	}
}

// Yield is for code that has just waited for the network, and goes on with a message of that size. Go runs it on
// the thread that was watching the network, so other requests would go unnoticed for up to 10 ms, even while a
// processor is idle. Yielding wakes another thread, which takes over the watch.
func Yield(size int) {
	if size > heavy {
		runtime.Gosched()
	}
}
