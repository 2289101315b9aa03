package store

import (
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
)

// A Detail is one encrypted payload of a call, ready to be stored.
type Detail struct {
	sealed []byte
	retain time.Duration
}

// SealRequest encrypts a call's request. It is done before the transaction,
// so that a large payload does not hold up other writes.
func (r Reader) SealRequest(c *call.Call, request []byte, retain time.Duration) Detail {
	return Detail{r.Key.Seal(requestLabel(c), request), retain}
}

// SealReply encrypts a server's reply to a call.
func (r Reader) SealReply(c *call.Call, reply []byte, retain time.Duration) Detail {
	return Detail{r.Key.Seal(replyLabel(c), reply), retain}
}

// SealDrift encrypts the preview whose difference from the stored one ends a waiting call.
func (r Reader) SealDrift(c *call.Call, preview []byte, retain time.Duration) Detail {
	return Detail{r.Key.Seal(driftLabel(c), preview), retain}
}

func driftLabel(c *call.Call) string   { return "last preview of call " + c.ID }
func requestLabel(c *call.Call) string { return "request of call " + c.ID }
func replyLabel(c *call.Call) string   { return "reply to call " + c.ID }

// Keep stores a detail with the record of c's latest Move. A zero Detail stores nothing.
func (tx *Tx) Keep(c *call.Call, d Detail) error { return tx.keepAt(c.LastSeq, d) }

func (tx *Tx) keepAt(seq int64, d Detail) error {
	if d.sealed == nil {
		return nil
	}
	const insert = `INSERT INTO details (seq, erase_at, sealed) VALUES (?, ?, ?)`
	return tx.exec(insert, seq, micros(tx.Now.Add(d.retain)), d.sealed)
}

const selectDetail = `SELECT sealed FROM details WHERE seq = ?`

// Request returns what SealRequest was given, or nil once it has been erased.
func (r Reader) Request(c *call.Call) ([]byte, error) {
	if c.SealedRequest != nil {
		return r.open(requestLabel(c), c.SealedRequest)
	}
	return r.sealed(requestLabel(c), selectDetail, c.Seq)
}

// Reply returns what SealReply was given, or nil if there is none or it has been erased.
func (r Reader) Reply(c *call.Call) ([]byte, error) {
	if c.LastSeq == c.Seq || c.State == call.Invalidated {
		return nil, nil
	}
	return r.sealed(replyLabel(c), selectDetail, c.LastSeq)
}

// Drift returns what SealDrift was given, or nil if there is none or it has been erased.
func (r Reader) Drift(c *call.Call) ([]byte, error) {
	if c.State != call.Invalidated {
		return nil, nil
	}
	return r.sealed(driftLabel(c), selectDetail, c.LastSeq)
}

// The request of a call that is still open is needed to send or resolve it.
const dueDetails = `SELECT d.seq FROM details d LEFT JOIN calls c ON c.seq = d.seq
	WHERE d.erase_at <= ? AND (c.seq IS NULL OR NOT ` + isOpen + `)`

func (s *Store) eraseDetails(now time.Time) error {
	for {
		var due int64
		if err := s.scan([]any{&due}, dueDetails+` LIMIT 1`, micros(now)); err != nil || due == 0 {
			return err
		}
		// A thousand at a time, so that calls get their turn in between.
		if err := s.Update(func(tx *Tx) error {
			erased, err := tx.change(`DELETE FROM details WHERE seq IN (`+dueDetails+` LIMIT 1000)`, micros(now))
			if err != nil || erased == 0 {
				return err
			}
			return tx.Record(&audit.Record{Event: audit.DetailsErased, Call: call.Call{Reason: fmt.Sprintf("%d payloads were past their retention", erased)}})
		}); err != nil {
			return err
		}
	}
}
