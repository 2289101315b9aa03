package gate

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/backoff"
	"github.com/writehold/writehold/internal/store"
)

const (
	// turnPatience is how long a write waits for its turn on an instance.
	turnPatience = 45 * time.Second
	// slowAfter is how long a write may take before those that wait for it let others pass.
	slowAfter = 250 * time.Millisecond
	// longestHoldUp is what slowAfter grows to for a write that keeps finding slow ones in its way.
	longestHoldUp = 16 * slowAfter
)

// A turn is the right to claim a call on one instance. A nil turn waits for nobody.
//
// Writes normally share the instance. One that was judged on a preview or a path guards
// what it touches, in every process, from its last look to its outcome, so that an
// agent cannot enlarge a draft in between.
type turn struct {
	store.Turn
	gate    *Gate
	request *Request
	place   place
	stored  bool // the store may have its row
	holds   bool // and that row guards
}

// takeTurn waits for the call's turn. The caller must end it.
func (a *attempt) takeTurn(ctx context.Context) (*turn, *call.Refusal) {
	c := &a.Call
	guards := !c.Intent && (c.PreviewDigest != "" || a.found.paths.Inside != nil) // we cannot see when an intent runs
	guards = guards || c.Undoes != "" || c.Undoable && a.Tool.SaysHowToUndo()     // each looks at what the original left
	a.identify(call.NewID())
	t, refusal := a.awaitTurn(ctx, guards, a.touches(guards))
	if refusal == nil && guards && t.Touches != "" && t.Touches != a.touches(guards) { // a link has appeared meanwhile
		t.end()
		return a.awaitTurn(ctx, guards, "")
	}
	return t, refusal
}

func (a *attempt) awaitTurn(ctx context.Context, guards bool, touches string) (*turn, *call.Refusal) {
	g := a.gate
	t := &turn{gate: g, request: a.request}
	t.Turn = store.Turn{Instance: a.Call.Instance, Owner: g.self, Call: a.Call.ID, Touches: touches, Guards: guards}
	g.lines.join(t)
	if !guards && isClosed(t.place.atFront) {
		return t, nil
	}
	ctx, cancel := context.WithTimeout(ctx, turnPatience)
	defer cancel()
	refusal := t.awaitFrontOfLine(ctx)
	if refusal == nil && guards {
		refusal = t.hold(ctx)
	}
	if refusal != nil {
		t.end()
		return nil, refusal
	}
	return t, nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// awaitFrontOfLine waits in this process's line.
func (t *turn) awaitFrontOfLine(ctx context.Context) *call.Refusal {
	for !isClosed(t.place.atFront) {
		select {
		case <-t.place.atFront:
		case <-time.After(slowAfter):
			t.gate.lines.review(t)
		case <-ctx.Done():
			t.request.blockedBy = t.gate.lines.review(t)
			return t.whyNot(ctx)
		}
	}
	return nil
}

// hold stops new claims of conflicting writes, and waits for those under way. While one of those is slow, it lets
// other writes pass. It waits longer each time before it does so, or it could be passed for ever.
func (t *turn) hold(ctx context.Context) *call.Refusal {
	var pause backoff.Poll
	var slow []store.Turn // what it stands aside for
	for allowed := slowAfter; ; {
		inTheWay, err := t.gate.Store.Sending(t.Instance)
		if err != nil {
			return StoreFailure(err)
		}
		inTheWay = slices.DeleteFunc(inTheWay, func(other store.Turn) bool { return !overlap(t.Touches, other.Touches) })
		if len(slow) > 0 {
			slow = slices.DeleteFunc(slow, func(was store.Turn) bool {
				return !slices.ContainsFunc(inTheWay, func(other store.Turn) bool { return other.Call == was.Call })
			})
			if len(slow) == 0 {
				allowed, pause = min(4*allowed, longestHoldUp), backoff.Poll{}
				t.gate.lines.standAside(t, false, "")
			}
		}
		if len(slow) == 0 {
			slow = slices.DeleteFunc(slices.Clone(inTheWay), func(other store.Turn) bool {
				return call.Now().Sub(other.Since) < allowed
			})
		}

		switch {
		case len(slow) > 0:
			t.request.blockedBy = slow[0].Call
			t.drop()
			t.gate.lines.standAside(t, true, slow[0].Call)
		case !t.holds:
			if err := t.gate.Store.Update(t.guard); err != nil {
				return StoreFailure(err)
			}
			t.gate.lines.standAside(t, !t.holds, t.request.blockedBy)
			if t.holds {
				continue // only a look after this commit sees every claim
			}
		case len(inTheWay) == 0:
			return nil
		default:
			t.request.blockedBy = inTheWay[0].Call
		}
		if !pause.Wait(ctx) {
			return t.whyNot(ctx)
		}
	}
}

// guard stores the turn, unless another guards what it touches.
func (t *turn) guard(tx *store.Tx) error {
	if stands, err := t.stands(tx); err != nil || !stands {
		return err
	}
	t.holds = true
	return t.put(tx)
}

// put stores the turn. Even if the commit reports failure, end must clear the row.
func (t *turn) put(tx *store.Tx) error {
	t.ID, t.stored = call.NewID(), true
	return tx.PutTurn(t.Turn)
}

// stands reports whether no other turn guards what this one touches, and nobody has taken this one away.
func (t *turn) stands(tx *store.Tx) (bool, error) {
	if t == nil {
		return true, nil
	}
	guards, err := tx.Guards(t.Instance)
	kept := false
	for _, other := range guards {
		if t.holds && other.ID == t.ID {
			kept = true
		} else if overlap(t.Touches, other.Touches) {
			t.request.blockedBy = other.Call
			return false, err
		}
	}
	return kept == t.holds, err
}

// claimed tells those that will wait for the call what it touches.
func (t *turn) claimed(tx *store.Tx) error {
	if t == nil || t.stored || t.Touches == "" {
		return nil
	}
	return t.put(tx)
}

// end gives up the turn. It may be called again.
func (t *turn) end() {
	if t != nil {
		t.drop()
		t.gate.lines.leave(t)
	}
}

// drop has the turn's row deleted in a moment.
func (t *turn) drop() {
	if t.stored {
		row := t.Turn
		t.gate.Store.Later(func(tx *store.Tx) error { return tx.DropTurn(row) })
	}
	t.released()
}

// release lets conflicting writes be claimed as soon as tx commits.
func (t *turn) release(tx *store.Tx) error {
	if t == nil || !t.stored {
		return nil
	}
	return tx.DropTurn(t.Turn)
}

// released notes that a release has committed.
func (t *turn) released() {
	if t != nil {
		t.stored, t.holds = false, false
	}
}

func (t *turn) whyNot(ctx context.Context) *call.Refusal {
	if errors.Is(ctx.Err(), context.Canceled) {
		return cancelled()
	}
	return t.request.busy()
}

// busy is the refusal of a request that has waited too long for its turn.
func (r *Request) busy() *call.Refusal {
	if r.blockedBy == "" {
		return call.Refuse(call.CodeUpstreamUnavailable, "another write to the server has not finished")
	}
	return call.Refuse(call.CodeUpstreamUnavailable,
		"call "+r.blockedBy+", another write to the server that may touch the same thing, has not finished")
}

func cancelled() *call.Refusal {
	return call.Refuse(call.CodeUpstreamUnavailable, "the request was cancelled before its turn came")
}
