package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/store"
)

// An entry is what became of a call in the one transaction that decides and records it.
type entry struct {
	call    call.Call
	refusal *call.Refusal // it was denied or, if it was held, invalidated
	claim   *claim        // it must now be executed
	twin    *call.Call    // it repeats this call, and gets this one's outcome
	again   bool          // nothing was done, and it must be judged afresh
}

// commit stores what the checks say of a judged call, and carries that out. Turn is
// nil unless the call may pass. A refusal in the verdict stands unless the call turns out to be a twin.
func (a *attempt) commit(ctx context.Context, turn *turn) (result Result, done bool) {
	g := a.gate
	if turn != nil {
		a.takeBaseline(ctx)
		if err := a.keepBefore(ctx); err != nil {
			turn.end()
			return a.withoutUndo(err)
		}
	}
	if a.verdict.Refusal == nil {
		a.known.FindNeeds(g.Store.Reader)
	}
	if a.verdict.Verdict != call.Allow || a.Call.Observed() {
		a.Tool.Read(a.known.Facts) // finding the risks reads the disk, which the transaction must not wait for
	}
	request := a.sealRequest(a.verdict.Refusal != nil)

	e := entry{call: a.Call}
	finished := g.Store.Expect()
	err := g.Store.UpdateCall(a.Call.Twin, func(tx *store.Tx) error { return a.transact(tx, &e, turn, request) })
	if err == nil && e.claim != nil {
		result = a.execute(ctx, e.claim)
		finished()
		if !a.Held && waitsForNextGateway(result, a.waitingUntil()) {
			result = g.follow(ctx, a.request, result.Call, a.Call.RequestedAt, a.waitingUntil())
		}
		return result, true
	}
	finished()
	turn.end()
	switch {
	case err != nil && a.Held:
		e.claim.abandon()
		return Result{Call: a.known.Earlier, Refusal: StoreFailure(err)}, true
	case err != nil:
		e.claim.abandon()
		a.Call.ID = "" // the commit may have persisted, and then that id has a history of its own
		return a.refuse(StoreFailure(err)), true
	case e.again || a.Held:
		return result, false
	case e.twin == nil && e.refusal != nil:
		a.keepCut(&e.call, request)
		return Result{Call: &e.call, Refusal: e.refusal}, true
	case a.Undo != nil: // nobody waits for it here
		return Result{Call: cmp.Or(e.twin, &e.call)}, true
	}
	a.request.labels = a.Tool.LabelsOfRequest(a.known.Facts)
	return g.follow(ctx, a.request, cmp.Or(e.twin, &e.call), a.Call.RequestedAt, a.waitingUntil()), true
}

// sealRequest gives a new call its id, and encrypts what is kept with it. A preview or a probe keeps nothing.
func (a *attempt) sealRequest(refused bool) sealedRequest {
	a.identify(call.NewID())
	if a.Held || a.Call.Own() {
		return sealedRequest{}
	}
	if a.Call.Twin == "" {
		a.Call.Twin = a.twinDigest()
	}
	payload := call.Payload{
		Params: a.Params, Paths: a.found.paths, Guards: a.known.Facts.Guards, Launch: a.launch, WhyNoUndo: a.found.whyNoUndo,
	}
	if kind, ok := a.request.Kind.(Dependent); ok {
		payload.NeedsAgent = kind.NeedsRequester()
	}
	a.found.preview.KeepIn(&payload)
	return a.seal(payload, refused)
}

func (a *attempt) waitingUntil() time.Time {
	return a.Call.RequestedAt.Add(min(a.verdict.Wait, a.request.Wait))
}

// transact decides and records in one step, so that no twin, label or change
// of policy can come between the two. It is the only way to a claim.
func (a *attempt) transact(tx *store.Tx, e *entry, turn *turn, request sealedRequest) (err error) {
	c := &e.call
	e.again, err = a.outdated(tx, c)
	if err != nil || e.again {
		return err
	}
	if !a.Held && !c.Own() {
		if err := a.matchTwin(tx, e); err != nil || e.again {
			return err
		}
		if e.twin != nil {
			return a.noteSubmitted(tx, e.twin)
		}
	}

	verdict, use, err := a.weigh(tx)
	if err != nil {
		return err
	}
	if verdict.Unanswered && a.goBackForPreview() {
		e.again = true
		return nil
	}
	e.refusal = verdict.Refusal
	if e.refusal != nil && a.Held {
		return tx.Move(c, call.Invalidated, e.refusal.Code, e.refusal.Reason)
	}
	if a.known.Approval == nil { // an approved call keeps the causes that its approvers answered
		c.Verdict, c.By, c.Rules = verdict.Verdict, verdict.By, a.Call.Rules
		c.Repeats, c.OverLimits, c.Grant, c.Approvers = verdict.Repeats, verdict.OverLimits, "", nil
	} else { // others may since have approved, in place of a grant, a delegate or somebody who is frozen
		c.Grant, c.Approvers, c.DecidedFor = "", a.known.Approval.Approvers, a.known.Approval.DecidedFor
	}
	if use != nil {
		c.Grant, c.Approvers = use.ID, use.Approvers
	}
	c.ObservedUntil = time.Time{}
	if c.Observed() && e.refusal == nil {
		c.ObservedUntil = a.known.Snapshot.File.ObservedUntil(c.Server)
	}
	c.Reservation = a.known.Needs.Reservation(verdict.OverLimits)

	if e.refusal != nil || verdict.Unanswered || c.Observed() {
		c.Risky = len(a.Tool.Read(a.known.Facts).Risks) > 0
	}

	switch {
	case e.refusal != nil:
		c.Verdict, c.Twin = call.Deny, ""
		if !a.recordsRefusal(c, e.refusal.Code) {
			c.State, c.Code, c.Reason = call.Denied, e.refusal.Code, e.refusal.Reason
			return nil
		}
		if err := tx.Move(c, call.Denied, e.refusal.Code, e.refusal.Reason); err != nil || request.cut != nil {
			return err
		}
		return tx.Keep(c, request.Detail)
	case verdict.Unanswered:
		c.Demands, c.ExpiresAt, c.CollectBy = approval.Demands(verdict.Decision), tx.Now.Add(verdict.Expires), time.Time{}
		c.WaitingUntil, c.Served, c.DecidedAt = a.waitingUntil(), a.gate.Serving, time.Time{}
		if a.Undo != nil {
			c.Served = a.Undo.Served
		}
		err = tx.Move(c, call.Pending, call.CodeApprovalPending, verdict.Reason)
	case a.request.NoClaim:
		// It holds its limits and its once_per key until it is claimed, but no use of a grant.
		if use != nil {
			c.Demands = approval.Demands(verdict.Decision)
		}
		c.CollectBy = tx.Now.Add(verdict.Collect)
		err = tx.Move(c, call.Approved, "", "")
	default:
		err = a.takeClaim(tx, e, turn, use)
	}
	if err != nil || e.again {
		return err
	}
	return errors.Join(tx.Keep(c, request.Detail), a.noteSubmitted(tx, c))
}

// weigh runs the checks that look at other calls. Use is set if a grant lets the call pass.
func (a *attempt) weigh(tx *store.Tx) (verdict check.Result, use *grant.Use, err error) {
	if use, err = grant.Usable(tx, a.found.grants); err != nil {
		return verdict, nil, err
	}
	a.known.Granted = use != nil
	verdict, err = check.Weigh(&a.known, a.verdict, tx)
	if verdict.Unanswered && a.Call.Own() { // nobody can be asked about it
		verdict.Refusal = call.Refuse(call.CodeLimitExceeded,
			"an external read serves as a "+purposeOf(&a.Call)+" only within its limits")
	}
	if verdict.Unanswered || verdict.Refusal != nil {
		use = nil
	}
	return verdict, use, err
}

// outdated reports whether anything that the call was judged on has changed. If not,
// it leaves c ready to be stored: a new call with its run's labels, and a held one as the store has it.
func (a *attempt) outdated(tx *store.Tx, c *call.Call) (bool, error) {
	if a.known.Snapshot.Overtaken(tx) {
		tx.Wake()
		return true, nil
	}
	for _, exception := range a.found.exceptions {
		if live, err := exception.Live(tx.Reader, tx.Now); err != nil || !live {
			return true, err
		}
	}
	if !a.Held {
		labels, err := labelsOf(tx.Reader, c.Origin)
		judgedOnOthers := a.found.readLabels &&
			(a.found.labelsErr != nil || !slices.Equal(labels.Names(), c.Labels.Names()))
		c.Labels = labels
		return judgedOnOthers, err
	}
	// Several processes may get this far with one call. Only the first finds it unchanged, and claims it.
	stored, err := tx.CurrentCall(c.ID)
	if err != nil || stored.State != call.Approved || stored.LastSeq != c.LastSeq {
		return true, err
	}
	*c = *stored
	c.Weaken(a.Call.ModeCause) // the process that sends it may not be the one that held it
	return false, nil
}

// takeClaim claims the call, spends the use of a grant if there is one, and labels the run: all or none.
func (a *attempt) takeClaim(tx *store.Tx, e *entry, turn *turn, use *grant.Use) (err error) {
	c := &e.call
	if c.Intent {
		timeout := time.Duration(a.known.Snapshot.File.Servers[c.Server].Timeout)
		c.ReportBy = tx.Now.Add(cmp.Or(timeout, config.DefaultTimeout))
	}
	e.claim, err = a.gate.claim(tx, turn, c)
	if err != nil || e.claim == nil {
		e.again = true
		return err
	}
	if err := tx.KeepUndo(c, a.found.keptForUndo); err != nil {
		return err
	}
	if use != nil {
		if err := use.Spend(tx, c); err != nil {
			return err
		}
	}
	if a.request.unattended {
		return nil // follow labels the run that comes for the outcome
	}
	return tx.Label(a.request.From, a.labels(c))
}

// passesAsRead reports whether the call is a plain read that needs no claim, and
// if so counts it against its limits. One that no limit names needs no transaction.
func (a *attempt) passesAsRead() (passes bool) {
	if a.Call.Governed() || a.verdict.Verdict != call.Allow || a.verdict.Refusal != nil {
		return false
	}
	k := &a.known
	if !a.Call.Own() {
		k.FindNeeds(a.gate.Store.Reader)
	}
	if k.Needs.Charges == nil {
		return true
	}
	err := a.gate.Store.Update(func(tx *store.Tx) error {
		verdict, err := check.Weigh(k, a.verdict, tx)
		if err != nil || verdict.Verdict != call.Allow {
			return err
		}
		passes = true
		return tx.Spend(k.Needs.Reservation(nil).Charges)
	})
	return passes && err == nil
}
