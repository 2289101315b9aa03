package gate

import (
	"context"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/backoff"
	"github.com/writehold/writehold/internal/store"
)

// How long a call waits for one ahead of it that no live process has taken up.
const (
	// expectedWithin is for a call that is due to be taken up. It outlasts a lost wake-up.
	expectedWithin = ProgressInterval + time.Second
	// absentWithin is for a call whose requester is not there, but may be coming back for both at once.
	absentWithin = time.Second
)

// waitInLine returns once the calls that were approved together with this one, and asked for before it, have
// an outcome or nobody to send them. The caller must call leave when it has sent the call or given up.
//
// A call waits only for earlier ones, and holds nothing while it does, so no two wait for each other.
func (a *attempt) waitInLine(ctx context.Context) (leave func(), refusal *call.Refusal) {
	g, c := a.gate, a.known.Earlier
	leave = func() {}
	if a.Undo != nil {
		return leave, a.waitsForLaterUndo()
	}
	if c.DecidedAt.IsZero() {
		return leave, nil // a rule allowed it
	}
	others, err := g.Store.ApprovedWith(c)
	if err != nil {
		return leave, StoreFailure(err)
	}
	slices.SortFunc(others, call.ByOrderAsked)
	place, _ := slices.BinarySearchFunc(others, c, call.ByOrderAsked)
	if place < len(others) {
		g.Store.Later(func(tx *store.Tx) error { return tx.MarkCollecting(c) })
		leave = func() { g.Store.Later(func(tx *store.Tx) error { return tx.MarkNotCollecting(c) }) }
	}
	arrived := time.Now()
	for _, ahead := range others[:place] {
		if refusal := a.waitFor(ctx, ahead.ID, arrived); refusal != nil {
			return leave, refusal
		}
	}
	// The line may have taken minutes.
	if place > 0 && bearer.From(ctx).Revoked() {
		return leave, call.Refuse(call.CodeUpstreamUnavailable, "the request's token ended before its turn came")
	}
	a.known.Facts.Now = call.Now()
	return leave, nil
}

// waitFor waits until the call with that id is out of the way of this one, which joined the line at the given time.
func (a *attempt) waitFor(ctx context.Context, id string, arrived time.Time) *call.Refusal {
	g := a.gate
	var pause backoff.Poll
	for began := time.Now(); ; {
		ahead, err := g.approvals.Current(id)
		switch {
		case err != nil:
			return StoreFailure(err)
		case !a.isInTheWay(ahead, time.Since(arrived)):
			return nil
		case time.Since(began) > turnPatience || g.Draining():
			return call.Refuse(call.CodeUpstreamUnavailable,
				"call "+id+", which was approved with it and asked for first, has not finished")
		case !pause.Wait(ctx):
			return cancelled()
		}
	}
}

// isInTheWay reports whether the call, having waited so long, must go on waiting for ahead.
func (a *attempt) isInTheWay(ahead *call.Call, waited time.Duration) bool {
	g, c := a.gate, &a.Call
	switch {
	case ahead.State != call.Approved && ahead.State != call.Sending:
		return false
	case ahead.State == call.Approved && ahead.Class.Acts() && a.known.Snapshot.Frozen(ahead.Requester, ahead.Server):
		return false // a freeze that does not cover this call must not stop it
	case g.Store.Alive(ahead.Owner):
		return true
	case ahead.State == call.Sending:
		// It is an intent, and a host may claim several before it runs the first.
		return waited < expectedWithin
	case ahead.SendNow && ahead.Instance == c.Instance && g.sameProject(ahead):
		return true // this very process keeps trying to send it
	case ahead.SendNow, ahead.WaitingUntil.After(call.Now()):
		return waited < expectedWithin
	}
	return waited < absentWithin
}
