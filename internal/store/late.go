package store

import (
	"errors"
	"fmt"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
)

// moveLate records the outcome of a call that this process sent, and that
// others found uncertain while it was cut off from the store.
func (tx *Tx) moveLate(c *call.Call, state call.State, code call.Code, reason string) error {
	found, err := tx.Call(c.ID)
	switch {
	case err != nil:
		return err
	case state == call.Uncertain:
		return ErrMoved
	case found.State == call.Uncertain:
		c.State, c.LastSeq = found.State, found.LastSeq
		return tx.move(c, state, code, reason)
	case found.State != call.Happened && found.State != call.NotHappened:
		return ErrMoved
	}
	if found.State == call.NotHappened && state == call.Succeeded {
		// The resolution gave back a once_per key and budgets that the call has spent after all.
		if err := errors.Join(tx.moveReservation(c), tx.markSeen(c)); err != nil {
			return err
		}
	}
	// An end state never changes, but the record tells what the sender saw.
	record := &audit.Record{Event: audit.AnsweredLate, Call: *found}
	record.Reason = fmt.Sprintf("its sender was cut off from the store, and saw it end as %s", state)
	c.State, c.Code, c.Reason, c.LastSeq = state, code, reason, tx.head.Seq+1
	return tx.Record(record)
}
