package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/approval/reversal"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/lib/backoff"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/store"
)

// An UndoTarget names one call, or one run, by the start of its id.
type UndoTarget struct {
	Call, Run string
	May       func(*call.Call) bool // whether the person who asks may undo a call; nil if they may undo any
}

// An UndoPlan says what undoing a call or a run would do. All but its calls is payload.
type UndoPlan struct {
	Run   string      `json:"run,omitzero"` // if it is of a run
	Steps []*UndoStep `json:"steps"`        // newest first
	By    string      `json:"-"`            // who asks, for the record; set it before HoldUndo
}

// An UndoStep is one write, and the way back from it.
type UndoStep struct {
	Original *call.Call `json:"original"`
	Does     string     `json:"summary,omitzero"` // of the original
	WhyNot   string     `json:"why_not,omitzero"` // it is left alone; follows "because"

	Tool      string         `json:"tool,omitzero"` // of the undo, as are the rest
	Verdict   call.Verdict   `json:"verdict,omitzero"`
	Arguments wire.Value     `json:"arguments,omitzero"`
	Change    *change.Change `json:"change,omitzero"`
	Unchecked string         `json:"unchecked,omitzero"` // why it is not known to be as the original left it
	Undo      *call.Call     `json:"undo,omitzero"`      // nil until there is one
	Delay     string         `json:"delay,omitzero"`     // why SendUndo has left it waiting, although it is approved

	undo    *Undo
	passing bool // WhyNot may pass, as a freeze does
}

// Undone reports whether the step's undo has taken effect.
func (s *UndoStep) Undone() bool { return s.Undo != nil && s.Undo.TookEffect() }

// Due reports whether the step is yet to be undone, and can be.
func (s *UndoStep) Due() bool { return s.WhyNot == "" && !s.Undone() }

// outlived reports whether the step is left alone, and has an undo from an earlier plan that must not go after all.
// One that waits for people keeps its signatures through a trouble that may pass.
func (s *UndoStep) outlived() bool {
	if s.WhyNot == "" || s.Undo == nil || !s.Undo.State.Waiting() || s.Undo.SendNow {
		return false
	}
	return s.Undo.Verdict == call.Allow || !s.passing
}

// PlanUndo works out how a call, or each write of a run, would be undone. It holds nothing, and only reads.
func (g *Gate) PlanUndo(ctx context.Context, target UndoTarget) (*UndoPlan, error) {
	g.busy.RLock()
	defer g.busy.RUnlock()
	snapshot, err := g.Authority.Refresh()
	if err != nil {
		return nil, err
	}
	plan := new(UndoPlan)
	originals, err := g.originals(target, plan)
	if err != nil {
		return nil, err
	}
	later := new(reversal.Later)
	for _, c := range originals {
		step := &UndoStep{Original: c}
		if target.May != nil && !target.May(c) {
			step.WhyNot = "you may not ask for its undo"
			plan.Steps = append(plan.Steps, step)
			continue
		}
		if err := cmp.Or(ctx.Err(), g.planStep(ctx, snapshot, step, later)); err != nil {
			return nil, err
		}
		if step.Due() {
			later.Add(step.undo.Reversal)
		}
		plan.Steps = append(plan.Steps, step)
	}
	return plan, nil
}

// originals returns the writes that a plan is about, by when they ended, latest first.
func (g *Gate) originals(target UndoTarget, plan *UndoPlan) (calls []*call.Call, err error) {
	if target.Run == "" {
		view, err := g.approvals.View(target.Call)
		if err != nil {
			return nil, err
		}
		return []*call.Call{view.Call}, nil
	}
	plan.Run, calls, err = g.Store.CallsOfRun(target.Run)
	calls = slices.DeleteFunc(calls, func(c *call.Call) bool {
		changedNothing := c.State != "" && !c.State.Sent() || c.TrueState() == call.NotHappened
		return c.Class == call.Read || c.Undoes != "" || changedNothing
	})
	slices.SortFunc(calls, func(a, b *call.Call) int { return cmp.Compare(b.LastSeq, a.LastSeq) })
	return calls, err
}

func (g *Gate) planStep(
	ctx context.Context, snapshot *authority.Snapshot, step *UndoStep, later *reversal.Later,
) error {
	c := step.Original
	if k, err := approval.Load(g.Store.Reader, snapshot, c); err == nil {
		step.Does = k.Row().Does
	}
	var err error
	step.Undo, err = g.approvals.UndoOf(c)
	if err != nil {
		return err
	}
	if step.Undo != nil && step.Undo.Spends() {
		step.recordOutcome(step.Undo)
		return nil
	}
	step.undo, step.WhyNot, err = g.openUndo(snapshot, c)
	if step.undo == nil {
		return err
	}
	step.Tool = step.undo.Tool

	r, done := g.heldUndoRequest(step.undo)
	defer done()
	a := g.begin(r)
	a.Call.ID = c.ID // the reads are on the original's account
	refusal := a.admit(ctx)
	_, unreachable := r.Kind.(elsewhere)
	switch {
	case refusal != nil:
	case !step.undo.Checked():
		step.Unchecked = approval.UncheckedUndo
	case unreachable:
		step.Unchecked = "The gateway that sends it will look whether it has changed since."
	default:
		step.WhyNot, refusal = a.changedSince(ctx, later)
	}
	if a.found.awaitsLaterUndos {
		step.Unchecked = "Whether it has changed since will show only once the later calls have been undone."
	}
	if refusal == nil && step.WhyNot == "" {
		a.known.PreviewChanged = false
		refusal = cmp.Or(a.previewNew(ctx), a.judgePlanned())
	}
	if refusal != nil {
		step.WhyNot, step.passing = "its undo is refused: "+refusal.Error(), refusal.Temporary()
	}
	if step.WhyNot == "" {
		step.Arguments = a.arguments()
		step.Verdict, step.Change = a.verdict.Verdict, change.Of(a.Tool, a.arguments(), a.found.preview)
	}
	return nil
}

// judgePlanned asks no external check, since the call is not being made yet.
func (a *attempt) judgePlanned() *call.Refusal {
	a.verdict = check.Judge(&a.known)
	return a.verdict.Refusal
}

// heldUndoRequest returns the request that holds an undo, whether or not this process could send it.
func (g *Gate) heldUndoRequest(u *Undo) (_ *Request, done func()) {
	r, done := g.undoRequest(u)
	r.NoClaim, r.wantsPreview = true, true
	if r.Kind == nil {
		r.Kind = elsewhere{u}
	}
	return r, done
}

// HoldUndo puts each step that is due to the gate, and sends none. Its Undo then waits for people, who can approve
// all of them together, or has been allowed by a rule and waits for SendUndo. A step that is refused gets a WhyNot.
func (g *Gate) HoldUndo(ctx context.Context, plan *UndoPlan) error {
	for _, step := range plan.Steps {
		if err := ctx.Err(); err != nil {
			return err
		}
		if step.outlived() {
			why := call.Refuse(call.CodeStalePreview, "its original could not be undone when that was asked for again")
			if err := g.approvals.Invalidate(step.Undo, why, store.Detail{}); err != nil {
				return err
			}
		}
		if !step.Due() || step.Undo != nil {
			continue
		}
		r, done := g.heldUndoRequest(step.undo)
		r.undoneBy = plan.By
		result := g.Call(ctx, r)
		done()
		if result.Refusal != nil {
			step.WhyNot = "its undo is refused: " + result.Refusal.Error()
		} else {
			step.Undo, step.Verdict = result.Call, result.Call.Verdict
		}
	}
	return nil
}

// DropUndo withdraws the undos that HoldUndo has held and that nobody has signed or released.
func (g *Gate) DropUndo(plan *UndoPlan) error {
	return g.Store.Update(func(tx *store.Tx) error {
		for _, step := range plan.Steps {
			if step.Undo == nil {
				continue
			}
			c, err := tx.CurrentCall(step.Undo.ID)
			if err != nil {
				return err
			}
			signed, err := tx.Decisions(c.ID)
			if err == nil && c.State.Waiting() && !c.SendNow && len(signed) == 0 {
				err = tx.Move(c, call.Withdrawn, call.CodeWithdrawn, "whoever asked for the undo did not go ahead")
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// SendUndo sends the plan's undos that are allowed or approved, newest first, and leaves each step as it then
// stands. It stops at one that has to wait. Whatever it leaves is sent, in the same order, by any gateway that can.
func (g *Gate) SendUndo(ctx context.Context, plan *UndoPlan) error {
	g.busy.RLock()
	defer g.busy.RUnlock()
	steps := slices.DeleteFunc(slices.Clone(plan.Steps), func(s *UndoStep) bool {
		return s.Undo == nil || s.Undo.State.Ended() || s.Undo.State == call.Uncertain
	})
	err := g.Store.Update(func(tx *store.Tx) (err error) {
		for _, step := range steps {
			if step.Undo.Verdict == call.Allow {
				err = errors.Join(err, tx.MarkSendNow(step.Undo))
			}
		}
		return err
	})
	waits := false
	for _, step := range steps {
		err = cmp.Or(err, ctx.Err())
		if err == nil && !waits {
			err = g.sendStep(ctx, step)
		}
		if err != nil {
			return err
		}
		now, err := g.approvals.Current(step.Undo.ID)
		if err != nil {
			return err
		}
		step.recordOutcome(now)
		waits = waits || now.State.Waiting() || now.State == call.Sending
	}
	return err
}

// SendDueUndos is SendUndo for whatever has been approved or released in a run. It is for a process in which
// a person has just decided on one of them, and which may therefore start a server that is not running.
func (g *Gate) SendDueUndos(ctx context.Context, run string) error {
	g.busy.RLock()
	defer g.busy.RUnlock()
	for !g.Draining() {
		next, err := g.nextUndos()
		step := &UndoStep{Undo: next[run]}
		if err != nil || step.Undo == nil || step.Undo.State == call.Pending || !step.Undo.SendNow {
			return err
		}
		if err := g.sendStep(ctx, step); err != nil || step.Delay != "" {
			return err
		}
	}
	return nil
}

// sendStep returns when the step's undo has ended, or has to wait.
func (g *Gate) sendStep(ctx context.Context, step *UndoStep) error {
	var pause backoff.Poll
	for began := time.Now(); ; {
		c, err := g.approvals.Current(step.Undo.ID)
		if err != nil || c.State != call.Approved && c.State != call.Sending {
			return err
		}
		if c.State == call.Approved && g.Begin() {
			// Cutting off a write would make it uncertain.
			r, refusal := g.sendUnattended(context.WithoutCancel(ctx), c, false)
			g.End()
			if r != nil {
				step.WhyNot = cmp.Or(r.changedSince, step.WhyNot)
			}
			if refusal != nil && (!g.mayGoElsewhere(ctx, c) || time.Since(began) > turnPatience) {
				step.Delay = refusal.Error()
				return nil
			}
		}
		if g.Draining() || !pause.Wait(ctx) {
			return ctx.Err()
		}
	}
}

// mayGoElsewhere reports whether another gateway has taken an approved undo, or has said that it can reach its server.
func (g *Gate) mayGoElsewhere(ctx context.Context, c *call.Call) bool {
	if g.approvals.Look(ctx, expectedWithin, c) != nil {
		return false
	}
	now, err := g.approvals.Current(c.ID)
	if err != nil || now.State != call.Approved {
		return err == nil
	}
	standing, err := g.approvals.Outlook(now)
	return err == nil && standing.Fate == approval.FateUnderway
}

// conclude notes what has become of the step's undo.
func (s *UndoStep) recordOutcome(undo *call.Call) {
	s.Undo, s.Tool = undo, undo.Tool
	switch {
	case undo.TookEffect():
		s.WhyNot = ""
	case undo.State.Waiting():
	case undo.State == call.Sending:
		s.WhyNot = fmt.Sprintf("its undo, %s, is being sent", undo.ID)
	case undo.State == call.Uncertain:
		s.WhyNot = fmt.Sprintf("its undo, %s, may or may not have happened, and is not repeated", undo.ID)
	case undo.State == call.Failed:
		s.WhyNot = strings.TrimSuffix(fmt.Sprintf("its undo, %s, was sent and failed: %s", undo.ID, undo.Reason), ": ")
	case s.WhyNot == "":
		s.WhyNot = fmt.Sprintf("its undo, %s, was not sent: %s", undo.ID, cmp.Or(undo.Reason, string(undo.State)))
	}
}
