package front

import (
	"crypto/sha256"
	"maps"
	"slices"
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
	receipts map[*time.Timer]func(bool)
	closed   bool
}

// add parks s for at most ttl, unless the key is taken or the Endpoint is full.
func (p *parking) add(endpoint Endpoint, key string, s *parkedFlight, ttl time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.flights[endpoint][key] != nil || !p.makeRoomLocked(endpoint) {
		return false
	}
	if p.flights == nil {
		p.flights = map[Endpoint]map[string]*parkedFlight{}
	}
	if p.flights[endpoint] == nil {
		p.flights[endpoint] = map[string]*parkedFlight{}
	}
	p.flights[endpoint][key] = s
	s.since = time.Now()
	s.timer = time.AfterFunc(ttl, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.flights[endpoint][key] == s {
			p.removeLocked(endpoint, key).flight.first.cancel()
		}
	})
	return true
}

// makeRoomLocked lets the oldest flight that has ended make way.
func (p *parking) makeRoomLocked(endpoint Endpoint) bool {
	flights := p.flights[endpoint]
	if len(flights) < maxParked {
		return true
	}
	oldest := ""
	for key, s := range flights {
		if s.flight.first.ctx.Err() != nil && (oldest == "" || s.since.Before(flights[oldest].since)) {
			oldest = key
		}
	}
	if oldest != "" {
		p.removeLocked(endpoint, oldest)
	}
	return oldest != ""
}

func (p *parking) removeLocked(endpoint Endpoint, key string) *parkedFlight {
	s := p.flights[endpoint][key]
	s.timer.Stop()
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

// rounds returns an Endpoint's open rounds, by requestState.
func (p *parking) rounds(endpoint Endpoint) (rounds map[string]*parkedFlight) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.flights[endpoint]) > 0 {
		rounds = maps.Clone(p.flights[endpoint])
		maps.DeleteFunc(rounds, func(_ string, s *parkedFlight) bool { return s.task != nil })
	}
	return rounds
}

func (p *parking) task(endpoint Endpoint, id string) *task {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.flights[endpoint][id]; s != nil {
		return s.task
	}
	return nil
}

func (p *parking) tasks(endpoint Endpoint) (tasks []*task) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.flights[endpoint] {
		if s.task != nil {
			tasks = append(tasks, s.task)
		}
	}
	return tasks
}

// deferReceipt returns a receipt that may be called any number of times, or
// never. The real one is called once: at the first delivery, or else with false
// after receiptTimeout or at shutdown.
func (p *parking) deferReceipt(receipt func(bool)) func(bool) {
	if receipt == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var timer *time.Timer
	give := func(received bool) {
		p.mu.Lock()
		_, due := p.receipts[timer]
		delete(p.receipts, timer)
		timer.Stop()
		p.mu.Unlock()
		if due {
			receipt(received)
		}
	}
	timer = time.AfterFunc(receiptTimeout, func() { give(false) })
	if p.receipts == nil {
		p.receipts = map[*time.Timer]func(bool){}
	}
	p.receipts[timer] = give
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
	p.mu.Lock()
	due := slices.Collect(maps.Values(p.receipts))
	p.mu.Unlock()
	for _, give := range due {
		give(false)
	}
}
