package gate

import (
	"context"

	"github.com/writehold/writehold/internal/approval/reversal"
	"github.com/writehold/writehold/internal/call"
)

// An Undo is what makes a call the undo of another.
type Undo struct {
	Original *call.Call
	Payload  call.Payload // the original's
	*reversal.Reversal
}

// An UndoReach returns the Kind that sends an undo, or nil if this process has no way to. The Kind serves one
// request, whose Subject has the Undo. Its Route must note the original's Instance. Its Admit is also called while
// later calls have yet to be undone, so it must not ask whether things are as the original left them.
type UndoReach func(*Undo) (kind Kind, done func())

// SendUndos says how this process sends the undos that name sender. It is called before Start.
func (g *Gate) SendUndos(sender string, reach UndoReach) { g.undoSenders[sender] = reach }

// A Looker is the Kind of an undo that finds out for itself whether things are as the original left them.
// The gate asks when the undo is planned, and again before its claim. It does not fetch the Reversal's Preview again.
type Looker interface {
	// Look returns the present state of each Thing that the undo touches.
	Look(context.Context, *Subject) (states map[string]string, err error)
}
