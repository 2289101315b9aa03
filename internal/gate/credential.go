package gate

import (
	"context"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/backoff"
	"github.com/writehold/writehold/internal/store"
)

// freshFor is how long a look at a held call stays good while its credential is obtained.
const freshFor = time.Second

// commitHeld commits a held call that has passed its checks. Its credential comes first, since the claim
// spends the approval: while the provider is down, the call stays approved. It is not done if it must be judged afresh.
func (a *attempt) commitHeld(ctx context.Context, turn *turn) (result Result, done bool, refusal *call.Refusal) {
	var obtain Obtain
	if kind, ok := a.request.Kind.(Credentialed); ok {
		obtain = kind.Credential(&a.Subject)
	}
	if obtain != nil && a.couldBeClaimed() {
		looked := time.Now()
		leave, refusal := a.lockForCredential(ctx, turn)
		if leave == nil {
			return result, false, refusal
		}
		defer leave()
		release, refusal := obtain(ctx)
		if refusal != nil {
			return result, false, refusal
		}
		defer release()
		if time.Since(looked) > freshFor {
			if refusal := a.lookAgain(ctx); refusal != nil {
				return result, false, refusal
			}
		}
	}
	result, done = a.commit(ctx, turn)
	return result, done, nil
}

// couldBeClaimed reports whether the checks that look at other calls, such as limits, would
// let the call be claimed now.
// It only avoids obtaining a credential that would go unused. Commit runs those checks again, and decides.
func (a *attempt) couldBeClaimed() (fits bool) {
	a.known.FindNeeds(a.gate.Store.Reader)
	err := a.gate.Store.Update(func(tx *store.Tx) error {
		verdict, _, err := a.weigh(tx)
		fits = verdict.Refusal == nil && !verdict.Unanswered
		return err
	})
	return fits || err != nil
}

// lockForCredential makes this the one request, of any process, that obtains a credential for the call.
// Leave is nil if there is a refusal, or if the call could not be claimed now.
func (a *attempt) lockForCredential(ctx context.Context, turn *turn) (leave func(), refusal *call.Refusal) {
	g, c := a.gate, a.known.Earlier
	ctx, cancel := context.WithTimeout(ctx, prepareWithin)
	defer cancel()
	var pause backoff.Poll
	for {
		if _, taken := g.gettingCredential.LoadOrStore(c.ID, true); !taken {
			leave = func() {
				g.Store.Later(func(tx *store.Tx) error { return tx.MarkNotCollecting(c) })
				g.gettingCredential.Delete(c.ID)
			}
			claimable, ours, err := a.markCollecting(turn)
			if ours && err == nil {
				return leave, nil
			}
			leave()
			if err != nil {
				return nil, StoreFailure(err)
			}
			if !claimable {
				return nil, nil
			}
		}
		if !pause.Wait(ctx) {
			return nil, call.Refuse(call.CodeCredentialUnavailable, "another request is still obtaining its credential")
		}
	}
}

// markCollecting notes that this process is about to claim the call, unless a live one has said so.
func (a *attempt) markCollecting(turn *turn) (claimable, ours bool, err error) {
	g := a.gate
	err = g.Store.Update(func(tx *store.Tx) error {
		stored, err := tx.CurrentCall(a.Call.ID)
		if err != nil || stored.State != call.Approved || stored.LastSeq != a.Call.LastSeq {
			return err
		}
		if g.drain.stopClaiming.Load() || a.known.Snapshot.Overtaken(tx) {
			return nil
		}
		claimable, err = turn.stands(tx)
		// If this turn guards, the other process may be waiting for it, so this one must not wait for that process.
		anothers := !turn.holds && stored.Owner != g.self && g.Store.Alive(stored.Owner)
		if err != nil || !claimable || anothers {
			return err
		}
		ours = true
		return tx.MarkCollecting(stored)
	})
	return claimable, ours, err
}

// retryPause is how long to wait before an unattended call tries a failed provider, or the next gateway, again.
// It grows with the time that the call has waited.
func retryPause(c *call.Call) time.Duration {
	return min(max(call.Now().Sub(c.ChangedAt)/4, time.Second), time.Minute)
}
