package store

import (
	"errors"

	"github.com/writehold/writehold/internal/call"
)

const (
	// smallDetail is the most that a payload may have without being counted. Its call's records are as large.
	smallDetail = 2 << 10
	// RefusedBytes is how much is kept of one requester's refused calls.
	RefusedBytes = 16 << 20
)

// KeepAtMost says how many bytes are kept of a requester's held calls, and again of those that were sent.
func (s *Store) KeepAtMost(bytes int64) { s.bytesEach.Store(bytes) }

// accountOf keeps three accounts for a requester, so that no flood of
// calls that come to nothing can push out what undoes one that was sent.
func (tx *Tx) accountOf(c *call.Call) (account string, budget int64) {
	kind, budget := "sent", tx.store.bytesEach.Load()
	switch {
	case c.State == call.Denied, c.State == unjudged:
		kind, budget = "refused", RefusedBytes
	case !c.State.Sent():
		kind = "held"
	}
	return tx.Key.Tag("account", []byte(kind), []byte(c.Agent), []byte(c.For))[:24], budget
}

// count adds a detail to its account, and leaves to Sweep the older ones that no longer fit.
func (tx *Tx) count(c *call.Call, seq int64, size int) error {
	if size <= smallDetail {
		return nil
	}
	account, budget := tx.accountOf(c)
	const latest = `SELECT total FROM large_details WHERE account = ? ORDER BY total DESC LIMIT 1`
	total, err := value[int64](tx.Reader, latest, account)
	if err != nil {
		return err
	}
	total += int64(size)
	err = tx.exec(`INSERT INTO large_details (seq, call_seq, account, total) VALUES (?, ?, ?, ?)
		ON CONFLICT (seq) DO UPDATE SET account = excluded.account, total = excluded.total`, seq, c.Seq, account, total)
	if budget == 0 || total <= budget {
		return err
	}
	return errors.Join(err,
		tx.exec(`UPDATE large_details SET account = '' WHERE account = ? AND total <= ?`, account, total-budget))
}

// WaitingBytes returns the size of the requests of an agent's calls that are held and may yet be sent.
func (r Reader) WaitingBytes(agent string) (int64, error) {
	return value[int64](r, `SELECT CAST(coalesce(sum(length(d.sealed)), 0) AS BIGINT) FROM calls c CROSS JOIN details d
		WHERE `+isWaiting+` AND c.agent = ? AND d.seq = c.seq`, agent)
}
