package store

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
)

// forwardedFor is how long a call may stay forwarded. Then a person resolves it, since
// it keeps its limits and its twins, and the gateway behind may never be asked again.
const forwardedFor = 7 * 24 * time.Hour

// Finish takes an outcome of a claimed call, from any witness and at any time,
// and leaves c as the call then stands. Reply is the server's, if there is one.
func (tx *Tx) Finish(c *call.Call, o call.Outcome, reply Detail) error {
	if c.State == call.Sending { // nearly always it still is, which spares reading it
		if err := tx.takeOutcome(c, o, reply); !errors.Is(err, ErrMoved) {
			return err
		}
		stored, err := tx.Call(c.ID)
		if err != nil {
			return err
		}
		stored.Reservation, stored.Credential = c.Reservation, c.Credential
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
		record.Behind = cmp.Or(c.Behind, o.Behind)
		if o.State == call.Forwarded {
			record.ReportBy = tx.Now.Add(forwardedFor)
		}
		if o.State == call.Happened || o.State == call.NotHappened {
			record.SettledBy = o.Witness
		}
	case call.Disproves:
		record.Disproved, record.Approvers, record.DecidedFor = true, nil, nil // nobody has signed this
	case call.Noted:
		record.Approvers, record.DecidedFor = nil, nil
		return tx.noteLate(record, o, reply)
	}
	disproved, seq := c.Disproved, c.LastSeq
	if err := tx.move(c, record); err != nil {
		return err
	}
	if disproved { // the reply that disproved its resolution stays its reply
		return errors.Join(tx.exec(`UPDATE details SET seq = ? WHERE seq = ?`, c.LastSeq, seq),
			tx.exec(`UPDATE large_details SET seq = ? WHERE seq = ?`, c.LastSeq, seq))
	}
	return tx.Keep(c, reply)
}

// noteLate records an outcome that settles nothing, unless the same has been said before.
func (tx *Tx) noteLate(record *audit.Record, o call.Outcome, reply Detail) error {
	lines, err := tx.Trace(record.ID)
	if err != nil {
		return err
	}
	for _, line := range lines {
		if entry, err := audit.ParseEntry(line); err != nil || entry.Event == record.Event && entry.Reason == record.Reason {
			return err
		}
	}
	tx.Wake()
	agrees := record.State == call.Uncertain || record.State == call.Happened && o.TookEffect()
	if err := tx.Record(record); err != nil || !agrees {
		return err // a twin must not be given a reply that contradicts the call's state
	}
	return tx.Keep(&record.Call, reply)
}
