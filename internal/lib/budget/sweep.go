package budget

import (
	"cmp"
	"math"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
	"time"
)

// tick is the pace of sweep, which spares each request a timer of its own. The rest are in ticks.
const tick = time.Second

const (
	// stallLimit is how long a client may make no progress.
	stallLimit = 60
	// shortStallLimit holds while others wait for its memory, and while its requester has over maxStalled such.
	shortStallLimit = 2
	// maxStalled is how many of a requester's bodies may take their time at once.
	maxStalled = 64
)

// A connection is one that a guarded server has accepted. The Budget's lock guards it.
type connection struct {
	net.Conn
	requests   int  // whose handlers run
	active     bool // the server has read a request, and not yet finished its answer
	known      bool // it has carried an agent's token
	quietSince int  // the tick at which it came, or its last request ended
}

type connectionKey struct{}

func (b *Budget) accept(conn net.Conn) *connection {
	b.mu.Lock()
	defer b.mu.Unlock()
	c := &connection{Conn: conn, quietSince: b.ticks}
	if len(b.conns) >= b.connections && !b.makeWayLocked() {
		b.closeLocked(c)
		return c
	}
	b.conns[conn] = c
	b.keepTickingLocked()
	return c
}

// makeWayLocked closes a few of the connections that do nothing: strangers' first, and the oldest first.
func (b *Budget) makeWayLocked() bool {
	stalled := map[*connection]int{}
	for t := range b.open {
		if t.client.inRead.Load() && !t.client.conn.known {
			stalled[t.client.conn]++
		}
	}
	var spare []*connection
	for _, c := range b.conns {
		if c.requests == stalled[c] && (c.requests > 0 || !c.active) {
			spare = append(spare, c)
		}
	}
	rank := func(c *connection) int {
		if c.known || c.quietSince >= b.ticks-1 { // a new one has had no time to show its token
			return 1
		}
		return 0
	}
	slices.SortFunc(spare, func(x, y *connection) int {
		return cmp.Or(rank(x)-rank(y), x.quietSince-y.quietSince)
	})
	for _, c := range spare[:min(len(spare), 1+b.connections/32)] {
		b.closeLocked(c)
	}
	return len(spare) > 0
}

func (b *Budget) closeLocked(c *connection) {
	delete(b.conns, c.Conn)
	b.counts.Cut++
	go c.Close() // TLS would wait to say goodbye
}

func (b *Budget) noteState(conn net.Conn, state http.ConnState) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch c := b.conns[conn]; {
	case c == nil:
	case state == http.StateClosed, state == http.StateHijacked:
		delete(b.conns, conn)
	default:
		c.active, c.quietSince = state == http.StateActive, b.ticks
	}
}

func (b *Budget) keepTickingLocked() {
	if !b.ticking && len(b.conns)+len(b.waiting) > 0 {
		b.ticking = true
		time.AfterFunc(tick, b.sweep)
	}
}

// sweep lets go of the clients that have hung up, or keep us waiting for too long.
func (b *Budget) sweep() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ticks++
	for _, c := range b.conns {
		if c.active && c.requests == 0 && b.ticks-c.quietSince > stallLimit { // on the last bytes of an answer
			b.closeLocked(c)
		}
	}
	for _, s := range b.shares {
		s.stalled = 0
	}
	for t := range b.open {
		c := &t.client
		age(&c.writing)
		if c.inRead.Load() && age(&c.reading) >= shortStallLimit {
			t.share.stalled++
		}
		// The request may go on, as MCP has it, but it needs no descriptor for that.
		if c.ownsConn && c.ctx.Err() != nil && b.conns[c.conn.Conn] != nil {
			c.goneTicks++
			if c.goneTicks > 1 {
				delete(b.conns, c.conn.Conn)
				go c.conn.Close()
			}
		}
	}
	b.cutStalledLocked()
	b.wakeLocked() // an overdraft's turn may be over
	b.ticking = false
	b.keepTickingLocked()
}

// age adds a tick to a wait, if there is one, and returns how many it has had.
func age(wait *atomic.Int32) int32 {
	ticks := wait.Load()
	if ticks > 0 {
		wait.CompareAndSwap(ticks, ticks+1)
	}
	return ticks
}

func (b *Budget) cutStalledLocked() {
	// A requester gives way to one that holds less. It gives way to itself only for a write's answer,
	// unless it is the strangers, who are many.
	least, urgent := int64(math.MaxInt64), map[*share]bool{}
	for t, insists := range b.waiting {
		least = min(least, t.share.memory)
		urgent[t.share] = urgent[t.share] || insists || t.who == requester{}
	}
	for t := range b.open {
		c, s := &t.client, t.share
		reading := int32(0)
		if c.inRead.Load() {
			reading = c.reading.Load() - 1
		}
		stall := max(reading, c.writing.Load()-1)
		inTheWay := t.memory > 0 && (s.memory > max(least, floor) || urgent[s]) || reading > 0 && s.stalled > maxStalled
		if stall >= shortStallLimit && inTheWay || stall > stallLimit && !c.mayPause.Load() {
			b.counts.Cut++
			go c.cut()
		}
	}
}
