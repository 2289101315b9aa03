package store

import (
	"errors"
	"fmt"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
)

// Finish takes an outcome of a claimed call, from any witness and at any time,
// and leaves c as the call then stands. Reply is the server's, if there is one.
// C's Reservation is what the call takes back if the outcome disproves a resolution.
func (tx *Tx) Finish(c *call.Call, o call.Outcome, reply Detail) error {
	if c.State == call.Sending { // nearly always it still is, which spares reading it
		if err := tx.takeOutcome(c, o, reply); !errors.Is(err, ErrMoved) {
			return err
		}
		stored, err := tx.Call(c.ID)
		if err != nil {
			return err
		}
		stored.Reservation = c.Reservation
		*c = *stored
	}
	return tx.takeOutcome(c, o, reply)
}

func (tx *Tx) takeOutcome(c *call.Call, o call.Outcome, reply Detail) error {
	bearing, o := c.BearingOf(o)
	record := &audit.Record{Event: audit.AnsweredLate, Call: *c}
	record.Reason = o.Reason
	switch bearing {
	case call.Impossible:
		return fmt.Errorf("%w: it is %s", ErrMoved, c.State)
	case call.Redundant:
		return nil
	case call.Decides:
		record.Event, record.State, record.Code, record.Disproved = string(o.State), o.State, o.Code, false
		if o.State == call.Happened || o.State == call.NotHappened {
			record.SettledBy = o.Witness
		}
	default:
		if repeated, err := tx.hasSaid(record); repeated || err != nil {
			return err
		}
		record.Disproved = c.Disproved || bearing == call.Disproves
	}

	if bearing == call.Noted {
		tx.Wake()
		err := tx.Record(record)
		if err != nil || c.State != call.Uncertain && (c.State != call.Happened || !o.TookEffect()) {
			return err // a twin must not be given a reply that the call's state denies
		}
	} else if err := tx.move(c, record); err != nil {
		return err
	}
	return tx.Keep(c, reply)
}

// hasSaid reports whether a call's records already have one like this, so that repeating a report changes nothing.
func (tx *Tx) hasSaid(record *audit.Record) (bool, error) {
	lines, err := tx.Trace(record.ID)
	for _, line := range lines {
		entry, err := audit.ParseEntry(line)
		if err != nil || entry.Event == record.Event && entry.Reason == record.Reason {
			return true, err
		}
	}
	return false, err
}
