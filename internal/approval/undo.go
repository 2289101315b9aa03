package approval

import (
	"cmp"
	"errors"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/approval/reversal"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/store"
)

// KeptUndo returns what is kept to undo c, or nil if there is nothing or it has been erased.
func KeptUndo(r store.Reader, c *call.Call) (*reversal.Kept, error) {
	text, err := r.KeptUndo(c)
	if err != nil || text == nil {
		return nil, err
	}
	kept, err := reversal.Decode(text)
	return &kept, err
}

// UncheckedUndo is the caution for an undo that has no way of seeing what it would change.
const UncheckedUndo = "Nothing shows whether it has changed since, because neither tool has a preview of it."

// ReversalOf returns what undoes a call, or else why nothing does. K is its case, or nil if that has been erased.
// It asks neither whether the call still waits, nor whether it has been undone already.
func ReversalOf(r store.Reader, c *call.Call, k *Case) (_ *reversal.Reversal, whyNot string, err error) {
	const erased = "its details have been erased"
	switch fate := FateOf(c); {
	case c.Undoes != "":
		return nil, "it is itself an undo", nil
	case c.Class == call.Read:
		return nil, "it is a read, which changed nothing", nil
	case c.State == "":
		return nil, "it ran without being judged, so nothing was kept of it", nil
	case fate == FateUnsent, c.TrueState() == call.NotHappened:
		return nil, "it changed nothing", nil
	case k == nil:
		return nil, erased, nil
	case !c.Undoable:
		return nil, cmp.Or(k.Payload.WhyNoUndo, "the version of writehold that took it kept nothing for an undo"), nil
	case fate == FateFailed:
		return nil, "it failed, so what it changed is not known", nil
	case fate == FateUnderway:
		return nil, "it has no outcome yet", nil
	case c.State != call.Succeeded:
		return nil, "its answer was lost, so what it left is not known", nil
	}
	kept, err := KeptUndo(r, c)
	switch {
	case err != nil:
		return nil, "", err
	case kept == nil:
		return nil, erased, nil
	case kept.Reversal == nil:
		return nil, cmp.Or(kept.WhyNot, "what it left was not recorded"), nil
	}
	return kept.Reversal, "", nil
}

// UndoOf returns the undo of c that waits, has taken effect or may have, as it now stands. It is nil if there is none.
func (s Service) UndoOf(c *call.Call) (*call.Call, error) {
	if !c.Undoable {
		return nil, nil
	}
	undo, err := s.Store.UndoOf(c.ID)
	if err != nil || undo == nil || !s.Store.Stale(undo, call.Now()) {
		return undo, err
	}
	if _, err := s.Current(undo.ID); err != nil {
		return nil, err
	}
	return s.Store.UndoOf(c.ID)
}

// HasOriginalsArguments reports whether the call is an undo of files. It is judged by its
// original's arguments, so its scope and shown fields would read as the opposite of what it does.
func (v *View) HasOriginalsArguments() bool {
	return v.Undoes != "" && v.Case != nil && v.Case.Preview.Builtin.Kind == preview.KindFiles
}

// A WayBack says whether a call can be undone, or that it has been, or what it undoes.
type WayBack struct {
	Text     string `json:"text"`               // whole sentences, and payload
	Possible bool   `json:"possible,omitzero"`  // it has taken effect, and can be undone now
	UndoneBy string `json:"undone_by,omitzero"` // the undo that has taken effect
	Other    string `json:"other,omitzero"`     // the call that Text names, if any
}

// wayBack returns nil for a call that has changed nothing and never will.
func (s Service) wayBack(v *View) (*WayBack, error) {
	c := v.Call
	switch {
	case c.Undoes != "":
		return s.wayBackOfUndo(v)
	case c.Class == call.Read, FateOf(c) == FateUnsent, c.TrueState() == call.NotHappened:
		return nil, nil
	case c.Undoable && (c.State.Waiting() || c.State == call.Sending):
		return &WayBack{Text: "It can be undone."}, nil
	}
	undo, err := s.UndoOf(c)
	switch {
	case err != nil:
		return nil, err
	case undo == nil:
	case undo.TookEffect():
		return &WayBack{Text: "It was undone by call " + undo.ID + ".", UndoneBy: undo.ID, Other: undo.ID}, nil
	case undo.State.Waiting():
		return &WayBack{Text: "Call " + undo.ID + " waits to undo it.", Other: undo.ID}, nil
	default:
		return &WayBack{Text: "Call " + undo.ID + " may have undone it.", Other: undo.ID}, nil
	}
	r, whyNot, err := ReversalOf(s.Store.Reader, c, v.Case)
	if r == nil {
		return &WayBack{Text: phrase.Sentence("It cannot be undone, because " + whyNot)}, err
	}
	return &WayBack{Text: "It can be undone: writehold undo " + c.ID, Possible: true}, nil
}

func (s Service) wayBackOfUndo(v *View) (*WayBack, error) {
	text := "It is the undo of call " + v.Undoes
	original, err := s.Store.Call(v.Undoes)
	if errors.Is(err, store.ErrUnknownCall) { // it has been archived
		return &WayBack{Text: text + ".", Other: v.Undoes}, nil
	}
	if err != nil {
		return nil, err
	}
	text += " (" + original.Server + "." + original.Tool + ")"
	if v.UndoAskedBy != "" {
		text += ", which " + v.UndoAskedBy + " asked for"
	}
	text += ". It cannot be undone in turn."
	kept, err := KeptUndo(s.Store.Reader, original)
	if v.State.Waiting() && kept != nil && kept.Reversal != nil && !kept.Reversal.Checked() {
		text += " " + UncheckedUndo
	}
	return &WayBack{Text: text, Other: v.Undoes}, err
}
