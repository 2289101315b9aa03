package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/reversal"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/store"
)

// An Undoer is a Kind that knows for itself how to take some of its calls back. It is asked about calls
// that are not reads, of tools whose entry has no undo. Its reasons and errors follow "because", and are payload.
type Undoer interface {
	// WhyNoUndo returns "" if the call can be wholly undone. It is asked whenever a call is judged, so it should
	// be quick: first without a preview, and again if one is fetched.
	WhyNoUndo(*Subject, policy.Facts) string
	// Keep returns what Reverse will need from before the call, or nil. It is called just before the claim,
	// with which that is stored. An error makes a new call one that cannot be undone, and ends a held one
	// unless it is a Temporary *call.Refusal.
	Keep(context.Context, *Subject, policy.Facts) (before []byte, err error)
	// Reverse is called once the call has succeeded, before the next write to its instance if it had that alone.
	// An error says that it cannot be undone after all. An intent's Answer is zero.
	Reverse(ctx context.Context, s *Subject, before []byte, answer Answer) (*reversal.Reversal, error)
}

// undoer returns what knows how to undo the call, or nil.
func (a *attempt) undoer() Undoer {
	if kind, ok := a.request.Kind.(Returner); ok && a.Tool.SaysHowToUndo() {
		return entryUndoer{kind}
	}
	kind, _ := a.request.Kind.(Undoer)
	return kind
}

// judgeUndoable finds out whether a new call can be undone.
func (a *attempt) judgeUndoable() {
	c, undoer := &a.Call, a.undoer()
	a.found.whyNoUndo = a.request.whyNoUndo
	switch {
	case c.Class == call.Read, c.Undoes != "", a.found.whyNoUndo != "":
		c.Undoable = false
	case undoer == nil:
		c.Undoable, a.found.whyNoUndo = false, policy.NoUndoFor(c.Name())
	default:
		a.found.whyNoUndo = undoer.WhyNoUndo(&a.Subject, a.known.Facts)
		c.Undoable = a.found.whyNoUndo == ""
	}
	a.known.Facts.Undoable = c.Undoable
}

// keepBefore takes what an undo will need from before the call, which is about to be claimed.
// Its error says why the call cannot be undone, although it was judged as one that can.
func (a *attempt) keepBefore(ctx context.Context) (err error) {
	if !a.Call.Undoable || a.request.NoClaim {
		return nil
	}
	undoer := a.undoer()
	if undoer == nil {
		return errors.New("the policy no longer says how")
	}
	a.identify(call.NewID())
	a.found.before, err = undoer.Keep(ctx, &a.Subject, a.known.Facts)
	if err == nil {
		kept := reversal.Kept{Before: a.found.before}
		a.found.keptForUndo = a.gate.Store.SealUndo(&a.Call, kept.Encode(), time.Duration(a.Tool.Retain))
	}
	return err
}

// withoutUndo has a new call judged afresh, and ends a held one, whose approvers were told that it could be undone.
func (a *attempt) withoutUndo(why error) (result Result, done bool) {
	if !a.Held {
		a.request.whyNoUndo = a.gate.Credentials.Hide(why.Error())
		return result, false
	}
	stored := a.known.Earlier
	if refusal, ok := errors.AsType[*call.Refusal](why); ok && refusal.Temporary() {
		return Result{Call: stored, Refusal: refusal}, true
	}
	refusal := call.Refuse(call.CodeStalePreview, "it was held as a call that can be undone, and it no longer is one")
	if err := a.gate.approvals.Invalidate(stored, refusal, store.Detail{}); err != nil {
		return Result{Call: stored, Refusal: StoreFailure(err)}, true
	}
	return result, false
}

// reverseWithin is how long working out an undo may keep the next write waiting.
const reverseWithin = 20 * time.Second

// keepReversal works out the undo of a call that has just ended, and stores it in the place of what was
// kept before. A crash in between leaves a call that cannot be undone, since what it left is not known.
func (a *attempt) keepReversal(ctx context.Context, undoer Undoer, answer Answer) {
	g, c := a.gate, &a.Call
	var kept reversal.Kept
	if c.State == call.Forwarded {
		kept.WhyNot = "another gateway held it, so what it replaced was not seen"
	}
	if c.State == call.Succeeded {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), reverseWithin)
		defer cancel()
		if r, err := undoer.Reverse(ctx, &a.Subject, a.found.before, answer); err != nil {
			kept.WhyNot = g.Credentials.Hide(err.Error())
		} else {
			r.Served, kept.Reversal = g.Serving, r
		}
	}
	sealed := g.Store.SealUndo(c, kept.Encode(), 0)
	if err := g.Store.Update(func(tx *store.Tx) error { return tx.ReplaceUndo(c, sealed) }); err != nil {
		g.Warn(fmt.Sprintf("call %s cannot be undone, because the store failed: %v", c.ID, err))
	}
}

// ReverseReported is for an intent whose outcome Report has just taken. It has undoer work out its undo.
func (g *Gate) ReverseReported(ctx context.Context, c *call.Call, undoer Undoer) error {
	if !c.Undoable {
		return nil
	}
	kept, err := approval.KeptUndo(g.Store.Reader, c)
	if err != nil || kept == nil || kept.Before == nil {
		return err // a report that is repeated finds the work done
	}
	snapshot, err := g.Authority.Current()
	if err != nil {
		return err
	}
	k, err := approval.Load(g.Store.Reader, snapshot, c)
	if err != nil {
		return err
	}
	a := &attempt{gate: g, known: k.Checked(), found: findings{before: kept.Before}}
	a.Subject = Subject{Call: *c, Tool: k.Tool, Params: k.Payload.Params, Args: k.Facts.Args, Held: true, attempt: a}
	a.keepReversal(ctx, undoer, Answer{})
	return nil
}
