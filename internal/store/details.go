package store

import (
	"time"

	"github.com/writehold/writehold/internal/call"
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
func (tx *Tx) Keep(c *call.Call, d Detail) error { return tx.keepAt(c, c.LastSeq, d) }

func (tx *Tx) keepAt(c *call.Call, seq int64, d Detail) error {
	if d.sealed == nil {
		return nil
	}
	const insert = `INSERT INTO details (seq, erase_at, sealed) VALUES (?, ?, ?)`
	err := tx.exec(insert, seq, micros(tx.Now.Add(d.retain)), d.sealed)
	if err != nil || len(d.sealed) <= smallDetail {
		return err
	}
	return tx.count(c, seq)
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
