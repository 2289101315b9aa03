// Package budget shares a process's memory, connections and processors between those who reach it over HTTP.
//
// Every request has a Ticket, which is charged for the largest message that it carries. One rule shares out
// both memory and places for requests: a requester may hold no more than it leaves free. So one that is
// alone gets half, two get a third each, and a newcomer finds room. Processors are shared out in slot.go.
package budget

import (
	"errors"
	"net"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// Small is the largest message that is not charged for, and so never waits.
	Small = 16 << 10
	// copies is how many times a message's size a call needs, as it is parsed, sealed, sent and answered.
	copies = 6
	// floor is what a requester may hold even when others have taken nearly all.
	floor = 2 << 20
	// maxAnswers is the most that one request gets of answers that can be asked for again.
	maxAnswers = 64 << 20
	// perConnection is the memory that is set aside for each connection, with a small request on it.
	perConnection = 128 << 10

	patience = 5 * time.Second // of a request that waits for room
	// maxWaiting is how many of a requester's requests may wait. Further ones are refused at once.
	maxWaiting = 256
	// overdraftTurn is how long one overdraft keeps a write's answer from being the next.
	overdraftTurn = 10 * time.Second
)

// An Overload says what there was no room for.
type Overload string

func (o Overload) Error() string { return string(o) }

// The overloads.
const (
	ErrMemory   Overload = "the gateway has no memory left for this agent's large messages"
	ErrRequests Overload = "the gateway has as many open requests of this agent as it allows"
	ErrSize     Overload = "the message is too large for the memory that the gateway has"
)

// Is makes ErrSize a case of ErrMemory.
func (o Overload) Is(other error) bool { return o == ErrSize && other == ErrMemory }

// Explain words an Overload for a client whose request was not begun.
func Explain(why error) string {
	next := "Try again when this agent's other calls and unfinished uploads have ended."
	if errors.Is(why, ErrSize) {
		next = "Send less in one call, or have the gateway's operator raise --memory."
	}
	return "writehold (overloaded): " + why.Error() + ". Nothing was sent. " + next
}

// A Budget is safe for concurrent use.
type Budget struct {
	memory      int64 // that tickets may hold together
	connections int
	places      int // for requests
	slots       *semaphore.Weighted

	mu          sync.Mutex
	all         share
	shares      map[requester]*share // of those who hold something
	overdrawn   *Ticket              // the one that was let past its share, so that requests keep moving
	overdrawnAt time.Time
	freed       chan struct{}    // closed when memory is given back; nil while nobody waits
	waiting     map[*Ticket]bool // whether each insists
	open        map[*Ticket]struct{}
	conns       map[net.Conn]*connection
	ticks       int  // how often sweep has run
	ticking     bool // it is due to run again
	counts      Counts
	visits      [2]visit
}

// A requester is zero for all who have shown no agent's token.
type requester struct{ agent, person string }

type share struct {
	memory           int64
	places, waiting  int
	tickets, stalled int
	next             *semaphore.Weighted // held by its message that is next for a slot
}

// Counts say what a Budget holds, and what it has done.
type Counts struct {
	Memory, MemoryHeld int64
	Heaviest           string // the agent that held the most memory when a message was last refused
	Refused            int    // requests and answers
	Cut                int    // clients that stalled, and connections that made way
}

// New returns the Budget of a process with these limits.
func New(memory int64, descriptors int) *Budget {
	// A request may need a second descriptor, to its server.
	connections := min(int(memory/perConnection), descriptors*2/5)
	return &Budget{
		memory: memory / 2, connections: connections, places: connections * 3 / 4,
		shares: map[requester]*share{}, waiting: map[*Ticket]bool{}, open: map[*Ticket]struct{}{},
		conns: map[net.Conn]*connection{}, slots: semaphore.NewWeighted(int64(max(runtime.GOMAXPROCS(0)/2, 1))),
	}
}

// Connections returns how many connections may be open.
func (b *Budget) Connections() int { return b.connections }

// Counts returns the present Counts.
func (b *Budget) Counts() Counts {
	b.mu.Lock()
	defer b.mu.Unlock()
	counts := b.counts
	counts.Memory, counts.MemoryHeld = b.memory, b.all.memory
	return counts
}

// refuseLocked counts a refusal for lack of memory, and notes who held the most of it.
func (b *Budget) refuseLocked(why Overload) error {
	b.counts.Refused++
	var most int64
	for who, s := range b.shares {
		if s.memory > most {
			most, b.counts.Heaviest = s.memory, who.agent
		}
	}
	return why
}

// cost is capped at what one request can get, so that a message which the whole Budget could hold passes, by itself.
func (b *Budget) cost(size int) int64 { return min(int64(size)*copies, b.memory*2/5) }

func (b *Budget) fitsLocked(s *share, more int64) bool {
	held, left := s.memory+more, b.memory-b.all.memory-more
	return held <= left || held <= floor && left > -b.memory/4
}

func (b *Budget) joinLocked(t *Ticket, who requester) {
	s := b.shares[who]
	if s == nil {
		s = new(share)
		b.shares[who] = s
	}
	s.tickets++
	t.who, t.share = who, s
}

func (b *Budget) leaveLocked(t *Ticket) {
	t.share.tickets--
	if t.share.tickets == 0 && t.who != (requester{}) { // every request begins in that share
		delete(b.shares, t.who)
	}
}

// chargeLocked makes t hold that much.
func (b *Budget) chargeLocked(t *Ticket, memory int64) {
	more := memory - t.memory
	t.memory = memory
	t.share.memory += more
	b.all.memory += more
	if more < 0 {
		b.wakeLocked()
	}
}

func (b *Budget) wakeLocked() {
	if b.freed != nil {
		close(b.freed)
		b.freed = nil
	}
}
