package store

import (
	"errors"
	"time"

	"github.com/writehold/writehold/internal/call"
)

// moveReservation keeps budgets, business keys and counterparties true to the
// state that c has just entered. Move calls it, so no way of ending can miss it.
func (tx *Tx) moveReservation(c *call.Call) error {
	if !c.Reserves {
		return nil
	}
	switch c.State {
	case call.Pending, call.Sending:
		return tx.reserve(c)
	case call.Approved:
		if c.Seq == c.LastSeq { // an allowed intent, which was never pending
			return tx.reserve(c)
		}
		return tx.deferCharges(c.ID, false)
	case call.Succeeded:
		return tx.markSeen(c)
	case call.Forwarded, call.Failed, call.Uncertain, call.Happened:
		return nil // it may take effect, or may have
	case call.NotHappened: // they are only set aside, in case the resolution proves wrong
		return tx.deferCharges(c.ID, !c.Disproved)
	}
	return tx.giveBack(c)
}

// reserve takes c's Reservation, in place of any that it waited with.
func (tx *Tx) reserve(c *call.Call) error {
	if c.Seq != c.LastSeq {
		if err := tx.giveBack(c); err != nil {
			return err
		}
	}
	r := c.Reservation
	if r == nil {
		return nil
	}
	if err := tx.putCharges(c.ID, r.Charges, c.State == call.Sending); err != nil || r.OnceKey == "" {
		return err
	}
	return tx.exec(`INSERT INTO once_keys (call_seq, tag) VALUES (?, ?)`, c.Seq, r.OnceKey)
}

func (tx *Tx) giveBack(c *call.Call) error {
	return errors.Join(tx.dropCharges(`call_id = ?`, c.ID), tx.exec(`DELETE FROM once_keys WHERE call_seq = ?`, c.Seq))
}

// OnceKeyID returns the keyed digest under which a business key is kept. It is
// the same for every requester and every instance of a server.
func (r Reader) OnceKeyID(key string) string { return r.Key.Tag("once", []byte(key)) }

// KeyHolder returns the call, other than c, that has a business key, or nil. It
// is one that failed only if all that have the key did, and then the latest.
// One that was resolved as not_happened has the key again when it is filed as uncertain.
func (tx *Tx) KeyHolder(id string, c *call.Call) (*call.Call, error) {
	for {
		holder, err := tx.firstCall(`c.seq IN (SELECT call_seq FROM once_keys WHERE tag = ?) AND c.seq <> ? AND c.state <> 'not_happened'
			ORDER BY c.state = 'failed', c.seq DESC LIMIT 1`, id, c.Seq)
		if err != nil || holder == nil || !tx.store.Stale(holder, tx.Now) {
			return holder, err
		}
		if err := tx.CatchUp(holder); err != nil {
			return nil, err
		}
	}
}

// CounterpartyID returns the keyed digest under which a counterparty of c's tool is kept.
func (r Reader) CounterpartyID(c *call.Call, name string) string {
	return r.Key.Tag("counterparty", []byte(c.Server), []byte(c.Tool), []byte(name))
}

func (tx *Tx) markSeen(c *call.Call) error {
	if c.Reservation == nil {
		return nil
	}
	for _, id := range c.Reservation.Counterparties {
		if err := tx.exec(`INSERT INTO counterparties (tag, seen_at) VALUES (?, ?) ON CONFLICT (tag) DO NOTHING`, id, micros(tx.Now)); err != nil {
			return err
		}
	}
	return nil
}

// Seen returns a rule's way of asking whether a call to c's tool had succeeded
// with a counterparty by the given time.
func (r Reader) Seen(c *call.Call, by time.Time) func(counterparty string) (seen, known bool) {
	return func(counterparty string) (bool, bool) {
		at, err := value[int64](r, `SELECT seen_at FROM counterparties WHERE tag = ? AND seen_at <= ?`, r.CounterpartyID(c, counterparty), micros(by))
		return at != 0, err == nil
	}
}
