package budget

import (
	"context"
	"math/bits"
	"time"
)

// A Ticket is one request's part of a Budget. A nil Ticket has room for everything.
type Ticket struct {
	budget *Budget
	client client

	// The Budget's lock guards these.
	who      requester
	share    *share
	memory   int64
	answers  int         // their size
	admitted bool        // it has a place
	users    int         // its handler, and those who Keep it
	keepers  int         // who keep only its memory
	slot     *time.Timer // ends its slot; nil if it has none
}

type ticketKey struct{}

// From returns the Ticket of the request that ctx comes from, or nil.
func From(ctx context.Context) *Ticket {
	t, _ := ctx.Value(ticketKey{}).(*Ticket)
	return t
}

// Identify moves the request to the share of an agent and its person. Call it before anything else.
func (t *Ticket) Identify(agent, person string) {
	if t == nil {
		return
	}
	b := t.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if t.memory == 0 && !t.admitted {
		b.leaveLocked(t)
		b.joinLocked(t, requester{agent, person})
	}
	t.client.conn.known = true
	b.noteVisitLocked(t.who)
}

// Admit gives a place to a request that may last, or returns ErrRequests. What ends another
// request, such as a cancellation or the report of an outcome, must not ask for one.
func (t *Ticket) Admit() error {
	if t == nil {
		return nil
	}
	b := t.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case t.admitted || t.users == 0:
	case t.share.places >= b.places-b.all.places:
		b.counts.Refused++
		return ErrRequests
	default:
		t.admitted = true
		t.share.places++
		b.all.places++
	}
	return nil
}

// A need says how a ticket asks for memory.
type need struct {
	patience time.Duration
	// A request that is under way may overdraw, one at a time: those that fill its share may all be waiting for more.
	underWay bool
	insists  bool // it waits for as long as it takes
}

// Fit makes room for a request of that size. It waits briefly, and else returns ErrMemory.
// A large request then waits for a slot.
func (t *Ticket) Fit(ctx context.Context, size int) error {
	err := t.take(ctx, size, need{patience: patience})
	if err == nil {
		t.awaitSlot(ctx, size)
	}
	return err
}

// An Answer is one of those that a request gets. They add up, as a batch's are all kept until the last has come.
type Answer struct {
	ticket *Ticket
	size   int // the Budget's lock guards this
}

// Answer returns a new one.
func (t *Ticket) Answer() *Answer { return &Answer{ticket: t} }

// Fit makes room for an answer that can be asked for again. It waits briefly if it may, and else returns ErrMemory.
func (a *Answer) Fit(ctx context.Context, size int, mayWait bool) error {
	n := need{underWay: true}
	if mayWait {
		n.patience = patience
	}
	total, doubled := a.grow(size)
	if total > maxAnswers {
		return ErrMemory
	}
	err := a.ticket.take(ctx, total, n)
	if err == nil && mayWait && doubled { // an answer that trickles in must not take one slot after another
		a.ticket.awaitSlot(ctx, size)
	}
	return err
}

// Insist waits until there is room for an answer that must not be lost.
func (a *Answer) Insist(size int) {
	total, _ := a.grow(size)
	_ = a.ticket.take(context.Background(), total, need{underWay: true, insists: true}) // it cannot fail
}

// grow returns the size of all of the request's answers, and whether this one has passed a power of two.
func (a *Answer) grow(size int) (total int, doubled bool) {
	t := a.ticket
	if t == nil || size <= Small {
		return 0, false
	}
	t.budget.mu.Lock()
	defer t.budget.mu.Unlock()
	doubled = bits.Len(uint(size-1)) > bits.Len(uint(max(a.size-1, 0)))
	if size > a.size {
		t.answers, a.size = t.answers+size-a.size, size
	}
	return t.answers, doubled
}

func (t *Ticket) take(ctx context.Context, size int, n need) error {
	if t == nil || size <= Small {
		return nil
	}
	b := t.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if !n.insists && int64(size)*copies > b.memory {
		return b.refuseLocked(ErrSize)
	}
	if t.tryLocked(size, n) {
		return nil
	}
	if !n.insists && (n.patience == 0 || t.share.waiting >= maxWaiting) {
		return b.refuseLocked(ErrMemory)
	}
	if !n.insists {
		var cancel func()
		ctx, cancel = context.WithTimeout(ctx, n.patience)
		defer cancel()
	}
	b.waiting[t] = n.insists
	t.share.waiting++
	b.keepTickingLocked()
	defer func() {
		delete(b.waiting, t)
		t.share.waiting--
	}()
	for ctx.Err() == nil {
		if b.freed == nil {
			b.freed = make(chan struct{})
		}
		freed := b.freed
		b.mu.Unlock()
		select {
		case <-freed:
		case <-ctx.Done():
		}
		b.mu.Lock()
		if t.tryLocked(size, n) {
			return nil
		}
	}
	return b.refuseLocked(ErrMemory)
}

func (t *Ticket) tryLocked(size int, n need) bool {
	b := t.budget
	cost := b.cost(size)
	switch {
	case t.users == 0 || cost <= t.memory:
		return true
	case b.fitsLocked(t.share, cost-t.memory), n.underWay && b.overdrawn == t:
	case n.underWay && b.overdrawn == nil, n.insists && time.Since(b.overdrawnAt) > overdraftTurn:
		b.overdrawn, b.overdrawnAt = t, time.Now()
	default:
		return false
	}
	b.chargeLocked(t, cost)
	return true
}

// owe charges for memory that is in use already.
func (t *Ticket) owe(memory int64) {
	b := t.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if t.users > 0 && memory > t.memory {
		b.chargeLocked(t, memory)
	}
}

// Keep is for work that may outlive the request's handler. It keeps the Ticket until Release.
func (t *Ticket) Keep() { t.count(+1, 0) }

// Release undoes Keep.
func (t *Ticket) Release() { t.count(-1, 0) }

// KeepMemory is for what stays in memory after the work has ended. It is charged for until ReleaseMemory.
func (t *Ticket) KeepMemory() { t.count(0, +1) }

// ReleaseMemory undoes KeepMemory.
func (t *Ticket) ReleaseMemory() { t.count(0, -1) }

func (t *Ticket) count(users, keepers int) {
	if t != nil {
		t.budget.mu.Lock()
		defer t.budget.mu.Unlock()
		t.countLocked(users, keepers)
	}
}

func (t *Ticket) countLocked(users, keepers int) {
	b := t.budget
	if t.users+t.keepers == 0 {
		return
	}
	t.users += users
	t.keepers += keepers
	if t.users > 0 {
		return
	}
	t.leaveSlotLocked()
	if t.admitted {
		t.admitted = false
		t.share.places--
		b.all.places--
	}
	if b.overdrawn == t {
		b.overdrawn = nil
	}
	if t.keepers == 0 {
		b.chargeLocked(t, 0)
		b.leaveLocked(t)
	} else if users < 0 {
		b.chargeLocked(t, t.memory*2/copies) // only the request and its answer are left
	}
}
