package gate

import (
	"context"
	"sync/atomic"

	"github.com/writehold/writehold/internal/lib/backoff"
)

// A drain knows which work began before the process was told to stop.
type drain struct {
	begun        chan struct{}
	underWay     atomic.Int64
	stopClaiming atomic.Bool // claims that have been made are still sent
}

// Drain stops all claims and has waiting requests answered. It returns when the
// work that was under way has ended, or ctx has, and says how much is left. Call it once.
func (g *Gate) Drain(ctx context.Context) (unfinished int) {
	g.drain.stopClaiming.Store(true) // first, so that work which is not waited for can send no write
	close(g.drain.begun)
	var pause backoff.Poll
	for g.drain.underWay.Load() > 0 && pause.Wait(ctx) {
	}
	return int(g.drain.underWay.Load())
}

// Draining reports whether Drain has been called.
func (g *Gate) Draining() bool {
	select {
	case <-g.drain.begun:
		return true
	default:
		return false
	}
}

// Begin has Drain wait for a call of End, unless it has begun already and Begin returns false.
func (g *Gate) Begin() bool {
	g.drain.underWay.Add(1)
	if g.Draining() {
		g.End()
		return false
	}
	return true
}

// End follows each Begin that returned true.
func (g *Gate) End() { g.drain.underWay.Add(-1) }
