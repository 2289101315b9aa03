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

// A spot is a parked flight, under a requestState or a task's id.
type spot struct {
	flight  *flight
	binding [sha256.Size]byte // for a round
	task    *task             // nil for a round
	since   time.Time
	timer   *time.Timer
}

// parking holds the flights that outlive their exchange. Its lock may be taken
// under a flight's, never the other way round.
type parking struct {
	mu       sync.Mutex
	spots    map[Endpoint]map[string]*spot
	receipts map[*time.Timer]func(bool)
	closed   bool
}

// add parks s for at most ttl, unless the key is taken or the Endpoint is full.
func (p *parking) add(endpoint Endpoint, key string, s *spot, ttl time.Duration) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed || p.spots[endpoint][key] != nil || !p.makeRoomLocked(endpoint) {
		return false
	}
	if p.spots == nil {
		p.spots = map[Endpoint]map[string]*spot{}
	}
	if p.spots[endpoint] == nil {
		p.spots[endpoint] = map[string]*spot{}
	}
	p.spots[endpoint][key] = s
	s.since = time.Now()
	s.timer = time.AfterFunc(ttl, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.spots[endpoint][key] == s {
			p.removeLocked(endpoint, key).flight.first.cancel()
		}
	})
	return true
}

// makeRoomLocked lets the oldest flight that has ended make way.
func (p *parking) makeRoomLocked(endpoint Endpoint) bool {
	spots := p.spots[endpoint]
	if len(spots) < maxParked {
		return true
	}
	oldest := ""
	for key, s := range spots {
		if s.flight.first.ctx.Err() != nil && (oldest == "" || s.since.Before(spots[oldest].since)) {
			oldest = key
		}
	}
	if oldest != "" {
		p.removeLocked(endpoint, oldest)
	}
	return oldest != ""
}

func (p *parking) removeLocked(endpoint Endpoint, key string) *spot {
	s := p.spots[endpoint][key]
	s.timer.Stop()
	delete(p.spots[endpoint], key)
	if len(p.spots[endpoint]) == 0 {
		delete(p.spots, endpoint)
	}
	return s
}

// takeRound spends a requestState. One that is presented with another request
// is not spent, so the rightful request can still use it.
func (p *parking) takeRound(endpoint Endpoint, state string, binding [sha256.Size]byte) *flight {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.spots[endpoint][state]; s == nil || s.task != nil || s.binding != binding {
		return nil
	}
	return p.removeLocked(endpoint, state).flight
}

// rounds returns an Endpoint's open rounds, by requestState.
func (p *parking) rounds(endpoint Endpoint) (rounds map[string]*spot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.spots[endpoint]) > 0 {
		rounds = maps.Clone(p.spots[endpoint])
		maps.DeleteFunc(rounds, func(_ string, s *spot) bool { return s.task != nil })
	}
	return rounds
}

func (p *parking) task(endpoint Endpoint, id string) *task {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.spots[endpoint][id]; s != nil {
		return s.task
	}
	return nil
}

func (p *parking) tasks(endpoint Endpoint) (tasks []*task) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.spots[endpoint] {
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
	settle := func(received bool) {
		p.mu.Lock()
		_, due := p.receipts[timer]
		delete(p.receipts, timer)
		timer.Stop()
		p.mu.Unlock()
		if due {
			receipt(received)
		}
	}
	timer = time.AfterFunc(receiptTimeout, func() { settle(false) })
	if p.receipts == nil {
		p.receipts = map[*time.Timer]func(bool){}
	}
	p.receipts[timer] = settle
	return settle
}

// close cancels every parked flight and refuses new ones.
func (p *parking) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	for endpoint, spots := range p.spots {
		for key := range spots {
			p.removeLocked(endpoint, key).flight.first.cancel()
		}
	}
}

// settleReceipts reports every Reply that still waits for its host as missed.
func (p *parking) settleReceipts() {
	p.mu.Lock()
	due := slices.Collect(maps.Values(p.receipts))
	p.mu.Unlock()
	for _, settle := range due {
		settle(false)
	}
}
