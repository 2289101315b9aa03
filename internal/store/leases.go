package store

import "time"

// A Lease is the duty to revoke a credential.
type Lease struct {
	ID       string
	Owner    string    // the process that is using or revoking it; empty if none is
	DueAt    time.Time // without a live owner, when anyone may revoke it
	Failures int
}

// AddLease stores a lease with what is needed to revoke it.
func (tx *Tx) AddLease(l Lease, terms []byte) error {
	return tx.exec(`INSERT INTO leases (id, owner, due_at, failures, sealed) VALUES (?, ?, ?, ?, ?)`,
		l.ID, l.Owner, micros(l.DueAt), l.Failures, tx.Key.Seal("lease "+l.ID, terms))
}

// ChangeLease replaces a lease, and reports false if somebody else has changed or ended it.
func (tx *Tx) ChangeLease(from, to Lease) (bool, error) {
	rows, err := tx.change(`UPDATE leases SET owner = ?, due_at = ?, failures = ? WHERE id = ? AND owner = ? AND failures = ?`,
		to.Owner, micros(to.DueAt), to.Failures, from.ID, from.Owner, from.Failures)
	return rows > 0, err
}

// EndLease forgets a lease, and reports whether it was there.
func (tx *Tx) EndLease(id string) (bool, error) {
	rows, err := tx.change(`DELETE FROM leases WHERE id = ?`, id)
	return rows > 0, err
}

// Leases returns every lease that has not ended.
func (r Reader) Leases() ([]Lease, error) {
	return list(r, func(l *Lease) []any { return []any{&l.ID, &l.Owner, timeColumn{&l.DueAt}, &l.Failures} },
		`SELECT id, owner, due_at, failures FROM leases ORDER BY due_at`)
}

// LeaseTerms returns what is needed to revoke a lease, or nil if it has ended.
func (r Reader) LeaseTerms(id string) ([]byte, error) {
	return r.sealed("lease "+id, `SELECT sealed FROM leases WHERE id = ?`, id)
}
