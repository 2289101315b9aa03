package gate

import (
	"context"
	"errors"
	"math"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/store"
)

// turnPatience is how long a write waits for its turn on an instance.
const turnPatience = 45 * time.Second

// A turn is the right to claim a call on one instance. A nil turn waits for nobody.
//
// Writes normally share the instance. One that was judged on a preview or a path has it
// alone, in every process, from its last look to its outcome, so that an
// agent cannot enlarge a draft in between.
type turn struct {
	gate     *Gate
	instance string
	queue    *semaphore.Weighted // keeps this process's writes in order of arrival
	weight   int64               // of queue, that it still has
	holds    bool                // it has the instance alone, by a row in the store
}

const wholeQueue = math.MaxInt32

// takeTurn waits for the call's turn. The caller must end it.
func (a *attempt) takeTurn(ctx context.Context) (*turn, *call.Refusal) {
	g, c := a.gate, &a.Call
	alone := !c.Intent && (c.PreviewDigest != "" || a.found.paths.Inside != nil) // an intent runs out of our sight
	alone = alone || c.Undoes != "" || c.Undoable && a.Tool.SaysHowToUndo()      // each looks at what the original left
	queue, ok := g.queues.Load(c.Instance)
	if !ok {
		queue, _ = g.queues.LoadOrStore(c.Instance, semaphore.NewWeighted(wholeQueue))
	}
	t := &turn{gate: g, instance: c.Instance, queue: queue.(*semaphore.Weighted), weight: 1}
	if alone {
		t.weight = wholeQueue
	} else if t.queue.TryAcquire(1) {
		return t, nil
	}
	ctx, cancel := context.WithTimeout(ctx, turnPatience)
	defer cancel()
	if t.queue.Acquire(ctx, t.weight) != nil {
		return nil, whyNoTurn(ctx)
	}
	if alone {
		if refusal := t.hold(ctx); refusal != nil {
			t.end()
			return nil, refusal
		}
	}
	return t, nil
}

// hold stops new claims on the instance, and then waits for those under way.
func (t *turn) hold(ctx context.Context) *call.Refusal {
	s, self := t.gate.Store, t.gate.self
	var pause backOff
	for !t.holds {
		if err := s.Update(func(tx *store.Tx) error {
			holder, err := tx.Holder(t.instance)
			if err != nil || holder != "" && holder != self {
				return err
			}
			t.holds = true // even if the commit reports failure, end must clear the row
			return tx.SetHolder(t.instance, self)
		}); err != nil {
			return StoreFailure(err)
		}
		if !t.holds && !pause.wait(ctx) {
			return whyNoTurn(ctx)
		}
	}
	for {
		switch sending, err := s.Sending(t.instance); {
		case err != nil:
			return StoreFailure(err)
		case !sending:
			return nil
		case !pause.wait(ctx):
			return whyNoTurn(ctx)
		}
	}
}

// stands reports whether no other process has the instance, or has taken it from this one.
func (t *turn) stands(tx *store.Tx) (bool, error) {
	if t == nil {
		return true, nil
	}
	holder, err := tx.Holder(t.instance)
	return holder == t.gate.self || holder == "" && !t.holds, err
}

// end gives up the turn. It may be called again.
func (t *turn) end() {
	if t == nil {
		return
	}
	if t.holds {
		held := *t
		t.gate.Store.Later(held.release)
	}
	t.queue.Release(t.weight)
	t.holds, t.weight = false, 0
}

// release lets other processes have the instance as soon as tx commits.
func (t *turn) release(tx *store.Tx) error {
	if t == nil || !t.holds {
		return nil
	}
	if holder, err := tx.Holder(t.instance); err != nil || holder != t.gate.self {
		return err
	}
	return tx.SetHolder(t.instance, "")
}

// released notes that a release has committed.
func (t *turn) released() {
	if t != nil {
		t.holds = false
	}
}

func whyNoTurn(ctx context.Context) *call.Refusal {
	if errors.Is(ctx.Err(), context.Canceled) {
		return cancelled()
	}
	return busy()
}

func busy() *call.Refusal {
	return call.Refuse(call.CodeUpstreamUnavailable, "another write to the server has not finished")
}

func cancelled() *call.Refusal {
	return call.Refuse(call.CodeUpstreamUnavailable, "the request was cancelled before its turn came")
}

// A backOff spaces out looks at something that is about to end: a millisecond at
// first, and a twentieth of a second at most.
type backOff struct{ last time.Duration }

func (b *backOff) next() time.Duration {
	b.last = min(max(time.Millisecond, b.last*3/2), 50*time.Millisecond)
	return b.last
}

// wait sleeps for the next interval, and reports false if ctx ends first.
func (b *backOff) wait(ctx context.Context) bool {
	select {
	case <-time.After(b.next()):
		return true
	case <-ctx.Done():
		return false
	}
}
