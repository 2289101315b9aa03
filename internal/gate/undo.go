package gate

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/approval/reversal"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// An Undo is what makes a call the undo of another. It takes the path of any call, as a write of the
// original's requester in the original's run. This file has the little that differs on the way.
type Undo struct {
	Original *call.Call
	Payload  call.Payload // the original's
	*reversal.Reversal

	// InPassing says that nobody has asked this process for the undo, so that it is not worth starting a server.
	InPassing bool

	inDoubt bool // the store has lost records since the original, and no look would show an undo that was among them
}

// An UndoReach returns the Kind that sends an undo, or nil if this process has no way to. The Kind serves one
// request, whose Subject has the Undo. Its Route must note the original's Instance. Its Admit is also called while
// later calls have yet to be undone, so it must not ask whether things are as the original left them.
type UndoReach func(*Undo) (kind Kind, done func())

// SendUndos says how this process sends the undos that name sender. It is called before Start.
func (g *Gate) SendUndos(sender string, reach UndoReach) { g.undoSenders[sender] = reach }

// A Looker is the Kind of an undo that finds out for itself whether things are as the original left them.
// The gate asks when the undo is planned, and again before its claim, in place of fetching its preview again.
type Looker interface {
	// Look returns the present state of each Thing that the undo touches. Any other that it names must be
	// reversal.Missing. Its error follows "because", and ends the undo unless it is a Temporary *call.Refusal.
	Look(context.Context, *Subject) (states map[string]string, err error)
}

// openUndo returns the undo of a call, or else why there is none.
func (g *Gate) openUndo(snapshot *authority.Snapshot, original *call.Call) (_ *Undo, whyNot string, err error) {
	if original.State.Waiting() {
		return nil, "it has not been sent; to stop it, run `writehold reject " + original.ID + "`", nil
	}
	k, err := approval.Load(g.Store.Reader, snapshot, original)
	if err != nil && !errors.Is(err, approval.ErrErased) {
		return nil, "", err
	}
	r, whyNot, err := approval.ReversalOf(g.Store.Reader, original, k)
	if r == nil {
		return nil, whyNot, err
	}
	u := &Undo{Original: original, Payload: k.Payload, Reversal: r}
	if !r.Checked() {
		losses, err := g.Store.Losses()
		if err != nil {
			return nil, "", err
		}
		u.inDoubt = len(losses) > 0 && losses[len(losses)-1].Seq > original.LastSeq
	}
	return u, "", nil
}

// undoRequest returns the request for an undo. Its Kind is nil if this process has no way to send it.
func (g *Gate) undoRequest(u *Undo) (_ *Request, done func()) {
	from := u.Original.Origin
	from.Host = call.Host{}
	r := &Request{From: from, Server: u.Original.Server, Tool: u.Tool, Params: u.Params, undo: u, unattended: true}
	if reach := g.undoSenders[u.Sender]; reach != nil {
		r.Kind, done = reach(u)
	}
	if r.Kind == nil {
		done = func() {}
	}
	return r, done
}

// standInForUndo is standInFor for a stored undo.
func (g *Gate) standInForUndo(c *call.Call, inPassing bool) (_ *Request, done func()) {
	snapshot, refusal := g.InForce()
	original, err := g.Store.Call(c.Undoes)
	if refusal != nil || err != nil {
		return nil, nil
	}
	u, _, _ := g.openUndo(snapshot, original)
	if u == nil {
		return nil, nil
	}
	u.InPassing = inPassing
	r, done := g.undoRequest(u)
	if r.Kind == nil {
		return nil, nil
	}
	return r, done
}

// elsewhere is the Kind of an undo that this process holds, and that only another can send.
// It repeats what was true just after the original, all of which the sender checks before the claim.
type elsewhere struct{ *Undo }

func (e elsewhere) Route(_ *authority.Snapshot, c *call.Call) (string, *call.Refusal) {
	c.Instance, c.Fingerprint, c.ModeCause = e.Original.Instance, e.Original.Fingerprint, e.Original.ModeCause
	return e.Payload.Launch, nil
}

func (e elsewhere) Admit(_ context.Context, s *Subject) *call.Refusal {
	if s.Tool.Preview != nil && e.Preview.Failed() && !s.Tool.Creates(s.Args) {
		return outOfReach()
	}
	s.Call.ToolDigest = e.ToolDigest
	return nil
}

func (elsewhere) Execute(context.Context, *Dispatch) Answer {
	return Answer{Outcome: call.Outcome{State: call.NotSent, Refusal: *outOfReach()}}
}

func outOfReach() *call.Refusal {
	return call.Refuse(call.CodeUpstreamUnavailable, "this process cannot reach the server as its agent did")
}

// admitUndo refuses an undo that would go elsewhere than its original went, or pass as a read.
func (a *attempt) admitUndo() *call.Refusal {
	switch {
	case a.Undo == nil:
	case a.Call.Instance != a.Undo.Original.Instance:
		return call.Refuse(call.CodePolicyChanged, "the server's command, address or settings have changed")
	case a.Call.Class == call.Read:
		return call.Refuse(call.CodePolicyDenied, "the policy takes it for a read, which can undo nothing")
	}
	return nil
}

// expectedUndoPreview is the source of the preview that a new undo will have at its turn, or nil if that is not known.
func (a *attempt) expectedUndoPreview() source {
	if a.Undo == nil || a.Undo.Preview.Failed() {
		return nil
	}
	return func(context.Context) (preview.Preview, *call.Refusal) { return a.Undo.Preview, nil }
}

// matchUndo is matchTwin for an undo. It joins one that waits, and leaves the rest to the checks.
func (a *attempt) matchUndo(tx *store.Tx, e *entry) error {
	other, err := tx.UndoOf(a.Call.Undoes)
	if err != nil || other == nil {
		return err
	}
	if err := tx.CatchUp(other); err != nil || !other.State.Waiting() {
		return err
	}
	e.twin = other
	return tx.Record(twinRecord(audit.Joined, other, &e.call))
}

// lookAgainAtUndo is previewAgain for an undo.
func (a *attempt) lookAgainAtUndo(ctx context.Context) *call.Refusal {
	changed, refusal := a.changedSince(ctx, new(reversal.Later))
	a.known.ChangedSince, a.request.changedSince = changed, changed
	_, looks := a.request.Kind.(Looker)
	if refusal != nil || looks || !a.Undo.Preview.Failed() {
		return refusal
	}
	return a.previewAgain(ctx)
}

// changedSince says what is no longer as the original left it, or "" if all is.
// It leaves out what the undos of later calls will have taken back by this one's turn.
func (a *attempt) changedSince(ctx context.Context, later *reversal.Later) (changed string, _ *call.Refusal) {
	u := a.Undo
	if kind, looks := a.request.Kind.(Looker); looks {
		states, err := kind.Look(ctx, &a.Subject)
		if refusal, ok := errors.AsType[*call.Refusal](err); ok && refusal.Temporary() {
			return "", refusal
		}
		if err != nil {
			return a.gate.Credentials.Hide(err.Error()), nil
		}
		return changedThing(u.Touches, states, later.States), nil
	}
	if !u.Checked() {
		return "", nil
	}

	var now preview.Preview
	var refusal *call.Refusal
	var same bool
	switch {
	case u.Watch != "":
		now, refusal = a.watchOriginal(ctx)
		same = a.gate.Store.Key.Digest(u.Original.ID, u.Comparable(now)) == u.Watch
	case a.Tool.Preview != nil:
		now, refusal = a.configuredPreview(ctx)
		same = bytes.Equal(u.Comparable(now), u.Comparable(u.Preview))
		a.found.preview, a.known.PreviewChanged = now, !same // for its approvers to see how
	}
	switch {
	case refusal != nil && refusal.Temporary():
		return "", call.Refuse(call.CodeUpstreamUnavailable, "what it would change could not be read")
	case later.MayChange(u.Reversal):
		explains, known := later.Explains(u.Reversal, now)
		a.found.awaitsLaterUndos = !known
		if known && !explains {
			return leftHasChanged, nil
		}
	case now.Failed():
		why := cmp.Or(now.Failure, "the policy no longer has its preview")
		return "what it left can no longer be read: " + a.gate.Credentials.Hide(why), nil
	case !same:
		return leftHasChanged, nil
	}
	return "", nil
}

const leftHasChanged = "what it left has changed since"

// changedThing names the first thing that will not be as the original left it.
func changedThing(touches []reversal.Touch, states, undone map[string]string) string {
	left := map[string]string{}
	for thing := range states {
		left[thing] = reversal.Missing
	}
	for _, t := range touches {
		left[t.Thing] = t.Left
	}
	for _, thing := range slices.Sorted(maps.Keys(left)) {
		if cmp.Or(undone[thing], states[thing]) != left[thing] {
			return thing + " has changed since"
		}
	}
	return ""
}
