package front

import (
	"crypto/sha256"
	"sync"
	"time"
)

const (
	// maxParked is the most rounds and tasks that one Endpoint may have.
	maxParked = 1000
	// receiptTimeout is how long a host has to fetch a Reply before it counts as missed.
	receiptTimeout = 30 * time.Second
)

// A parkedFlight is a flight that waits for its host, under a requestState or a task's id.
type parkedFlight struct {
	key    string
	flight *flight
	digest [sha256.Size]byte // of the request, for a round
	task   *task             // nil for a round
	since  time.Time
	timer  *time.Timer
}

// parking holds the flights that outlive their exchange. Its lock may be taken
// under a flight's, never the other way round.
type parking struct {
	mu       sync.Mutex
	flights  map[Endpoint]map[string]*parkedFlight
	receipts sync.Map // the results of deferReceipt that have not been called
	closed   bool
}

// add parks s for at most ttl, unless its key is taken or the Endpoint is full.
func (p *parking) add(endpoint Endpoint, s *parkedFlight, ttl time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.flights[endpoint][s.key] != nil || !p.makeRoomLocked(endpoint) {
		return false
	}
	if p.flights[endpoint] == nil {
		p.flights[endpoint] = map[string]*parkedFlight{}
	}
	p.flights[endpoint][s.key] = s
	s.flight.first.ticket.KeepMemory()
	s.since = time.Now()
	s.timer = time.AfterFunc(ttl, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.flights[endpoint][s.key] == s {
			p.removeLocked(endpoint, s.key).flight.first.cancel()
		}
	})
	return true
}

// makeRoomLocked lets the oldest flight that has ended make way.
func (p *parking) makeRoomLocked(endpoint Endpoint) bool {
	if len(p.flights[endpoint]) < maxParked {
		return true
	}
	var oldest *parkedFlight
	for _, s := range p.flights[endpoint] {
		if s.flight.first.ctx.Err() != nil && (oldest == nil || s.since.Before(oldest.since)) {
			oldest = s
		}
	}
	if oldest != nil {
		p.removeLocked(endpoint, oldest.key)
	}
	return oldest != nil
}

func (p *parking) removeLocked(endpoint Endpoint, key string) *parkedFlight {
	s := p.flights[endpoint][key]
	s.timer.Stop()
	s.flight.first.ticket.ReleaseMemory()
	delete(p.flights[endpoint], key)
	if len(p.flights[endpoint]) == 0 {
		delete(p.flights, endpoint)
	}
	return s
}

// takeRound spends a requestState. One that is presented with another request
// is not spent, so the rightful request can still use it.
func (p *parking) takeRound(endpoint Endpoint, state string, digest [sha256.Size]byte) *flight {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.flights[endpoint][state]; s == nil || s.task != nil || s.digest != digest {
		return nil
	}
	return p.removeLocked(endpoint, state).flight
}

// list returns an Endpoint's tasks, or else its open rounds.
func (p *parking) list(endpoint Endpoint, tasks bool) (found []*parkedFlight) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.flights[endpoint] {
		if (s.task != nil) == tasks {
			found = append(found, s)
		}
	}
	return found
}

func (p *parking) task(endpoint Endpoint, id string) *task {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.flights[endpoint][id]; s != nil {
		return s.task
	}
	return nil
}

// deferReceipt returns a receipt that may be called any number of times, or
// never. The real one is called once: at the first delivery, or else with false
// after receiptTimeout or at shutdown.
func (p *parking) deferReceipt(receipt func(bool)) func(bool) {
	if receipt == nil {
		return nil
	}
	give := func(received bool) {
		if _, due := p.receipts.LoadAndDelete(&receipt); due {
			receipt(received)
		}
	}
	p.receipts.Store(&receipt, give)
	time.AfterFunc(receiptTimeout, func() { give(false) })
	return give
}

// close cancels every parked flight and refuses new ones.
func (p *parking) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for endpoint, flights := range p.flights {
		for key := range flights {
			p.removeLocked(endpoint, key).flight.first.cancel()
		}
	}
}

// failReceipts reports every Reply that still waits for its host as missed.
func (p *parking) failReceipts() {
	for _, give := range p.receipts.Range {
		give.(func(bool))(false)
	}
}
