package store

import (
	"errors"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/call"
)

// Stale reports whether time or a crash has overtaken c, so that CatchUp would change it.
func (s *Store) Stale(c *call.Call, now time.Time) bool {
	return c.Overdue(now) || c.State == call.Sending && !c.Intent && !s.Alive(c.Owner)
}

// CatchUp brings c up to date: it expires if it is overdue, and is uncertain if
// its sender has died. Any process may do this, so crash recovery is the normal path.
func (tx *Tx) CatchUp(c *call.Call) error {
	if c.Owner != "" && !tx.store.Alive(c.Owner) {
		c.Owner = ""
	}
	lost := call.Outcome{State: call.Uncertain, Witness: call.FromNobody, Refusal: call.Refusal{Code: call.CodeOutcomeUncertain}}
	switch {
	case c.State == call.Sending && c.Intent && c.Overdue(tx.Now):
		lost.Reason = "the agent was told to go ahead, and did not report the outcome in time"
		return tx.Finish(c, lost, Detail{})
	case c.State == call.Sending && !c.Intent && c.Owner == "":
		lost.Reason = "the process that was sending it ended before it recorded the outcome"
		return tx.Finish(c, lost, Detail{})
	case c.Overdue(tx.Now) && c.State == call.Forwarded:
		lost.Reason = "the gateway behind this one held it as call " + c.Behind + ", and its outcome was never collected"
		return tx.Finish(c, lost, Detail{})
	case c.Overdue(tx.Now) && c.State == call.Pending:
		return tx.Move(c, call.Expired, call.CodeExpired, "nobody decided in time")
	case c.Overdue(tx.Now) && c.SendNow:
		return tx.Move(c, call.Expired, call.CodeExpired,
			"it was approved, but no gateway could send it in time")
	case c.Overdue(tx.Now):
		return tx.Move(c, call.Expired, call.CodeExpired,
			"it was approved, but the agent did not come back for it in time")
	}
	return nil
}

// CurrentCall returns the call with the given id, brought up to date.
func (tx *Tx) CurrentCall(id string) (*call.Call, error) {
	c, err := tx.Call(id)
	if err != nil {
		return nil, err
	}
	return c, tx.CatchUp(c)
}

// Sweep is Settle and then Erase. They write only if there is something to do.
func (s *Store) Sweep() error {
	if err := s.Settle(); err != nil {
		return err
	}
	return s.Erase()
}

// Settle brings up to date every call that needs it.
func (s *Store) Settle() error {
	if err := s.db.sweep(); err != nil {
		return err
	}
	now := call.Now()
	candidates, err := s.calls(isOpen+` AND (c.state = 'sending' AND c.owner <> ? OR c.deadline BETWEEN 1 AND ?)`, s.self, micros(now))
	if err != nil {
		return err
	}
	forwarded, err := s.calls(isForwarded+` AND c.deadline <= ?`, micros(now))
	if err != nil {
		return err
	}
	candidates = append(candidates, forwarded...)
	stale := slices.DeleteFunc(candidates, func(c *call.Call) bool { return !s.Stale(c, now) })
	if len(stale) > 0 {
		err = s.Update(func(tx *Tx) error {
			for _, c := range stale {
				if _, err := tx.CurrentCall(c.ID); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err == nil && s.Shared() {
		err = s.eraseMail()
	}
	return err
}

// Erase deletes the payloads that are past their retention or their budget, and all else whose time is up.
func (s *Store) Erase() error {
	now := call.Now()
	return errors.Join(s.eraseDetails(now), s.eraseProbes(now), s.eraseCharges(now), s.eraseExpired("read_notes", now),
		s.eraseExpired("grants", now), s.eraseExpired("delegations", now),
		s.eraseExpired("staged", now), s.eraseExpired("outbox", now))
}

// eraseAny deletes some rows. It looks first, so that an idle process takes no lock.
func (s *Store) eraseAny(fromWhere string, args ...any) error {
	var found int
	if err := s.scan([]any{&found}, `SELECT 1 `+fromWhere+` LIMIT 1`, args...); err != nil || found == 0 {
		return err
	}
	s.hasErased.Store(true)
	return s.Update(func(tx *Tx) error { return tx.exec(`DELETE `+fromWhere, args...) })
}

// eraseExpired deletes the rows of a table whose time is up.
func (s *Store) eraseExpired(table string, now time.Time) error {
	return s.eraseAny(`FROM `+table+` WHERE expires_at <= ?`, micros(now))
}
