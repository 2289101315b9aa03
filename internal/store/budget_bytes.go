package store

import (
	"errors"
	"time"

	"github.com/writehold/writehold/internal/call"
)

const (
	// smallDetail is the most that a payload may have without being counted. Its call's records are as large.
	smallDetail = 2 << 10
	// RefusedBytes is how much is kept of one requester's calls that were refused for one cause.
	RefusedBytes = 16 << 20
)

// KeepAtMost says how many bytes are kept in each of a requester's other accounts. Usual is the retention of most
// tools: what was sent and is to be kept for longer than that is not counted, since the policy has singled it out.
func (s *Store) KeepAtMost(bytes int64, usual time.Duration) {
	s.bytesEach.Store(bytes)
	s.usualRetention.Store(int64(usual))
}

// accountOf keeps several accounts for a requester, so that no flood of one kind of call can push out another kind.
func (tx *Tx) accountOf(c *call.Call) (account string, budget int64) {
	kind, budget := "sent", tx.store.bytesEach.Load()
	switch {
	case c.State == call.Denied, c.State == unjudged:
		kind, budget = "refused "+c.RefusalCause(c.Code), RefusedBytes
	case !c.State.Sent():
		kind = "held"
	case len(c.Approvers) > 0 && c.Grant == "":
		kind = "approved"
	}
	return tx.Key.Tag("account", []byte(kind), []byte(c.Agent), []byte(c.For))[:24], budget
}

// count puts a stored detail last in the account that c has now, and leaves to Erase the older ones that no longer fit.
func (tx *Tx) count(c *call.Call, seq int64) error {
	var size, eraseAt int64
	err := tx.scan([]any{&size, &eraseAt}, `SELECT length(sealed), erase_at FROM details WHERE seq = ?`, seq)
	if err != nil || size <= smallDetail {
		return err
	}
	usual := time.Duration(tx.store.usualRetention.Load())
	if c.State.Sent() && usual > 0 && eraseAt > micros(tx.Now.Add(usual)) {
		return tx.exec(`DELETE FROM large_details WHERE seq = ?`, seq)
	}
	account, budget := tx.accountOf(c)
	const latest = `SELECT total FROM large_details WHERE account = ? ORDER BY total DESC LIMIT 1`
	total, err := value[int64](tx.Reader, latest, account)
	if err != nil {
		return err
	}
	total += size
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
