package store

import (
	"errors"
	"time"

	"github.com/writehold/writehold/internal/record/audit"
)

// NoticeDelegated is the event of a new delegation. Its subject is the delegation's id.
const NoticeDelegated = "approver.delegated"

// A DelegationRow finds a delegation's records. It gives it no force: whoever relies on one verifies it.
type DelegationRow struct{ ID, Delegate string }

// OpenDelegations returns those that have neither been revoked nor expired, those that end soonest first.
func (r Reader) OpenDelegations(now time.Time) ([]DelegationRow, error) {
	return list(r, func(d *DelegationRow) []any { return []any{&d.ID, &d.Delegate} },
		`SELECT id, delegate FROM delegations WHERE expires_at > ? ORDER BY expires_at, id`, micros(now))
}

// Delegate records a new delegation, and has the channels told of it.
func (tx *Tx) Delegate(record *audit.Record) error {
	err := tx.exec(`INSERT INTO delegations (id, delegate, expires_at) VALUES (?, ?, ?)`,
		record.ID, record.Delegate, micros(record.ExpiresAt))
	return errors.Join(err, tx.Record(record), tx.queueNotice(NoticeDelegated, record.ID))
}

// RevokeDelegation ends one on the record. The reason says who did, or what.
func (tx *Tx) RevokeDelegation(id, reason string) error {
	latest, err := tx.LatestRecord(id)
	if err != nil {
		return err
	}
	tx.Wake()
	err = tx.exec(`DELETE FROM delegations WHERE id = ?`, id)
	if err != nil || latest == nil || latest.Event != audit.Delegated {
		return err
	}
	record := &audit.Record{Event: audit.DelegationRevoked, Call: latest.Call, Delegate: latest.Delegate}
	record.Approvers, record.Reason = nil, reason
	return tx.Record(record)
}

// voidDelegations ends them all, since any may have been revoked in the time that the store has forgotten.
func (tx *Tx) voidDelegations(cause string) error {
	open, err := tx.OpenDelegations(tx.Now)
	for _, d := range open {
		err = errors.Join(err, tx.RevokeDelegation(d.ID, cause))
	}
	return err
}
