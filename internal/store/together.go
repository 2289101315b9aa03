package store

import "github.com/writehold/writehold/internal/call"

// ApprovedWith returns the calls that were approved in the same step as c, and have no outcome yet.
func (r Reader) ApprovedWith(c *call.Call) (others []*call.Call, err error) {
	open, err := r.calls(isOpen+` AND c.state IN ('approved', 'sending') AND c.seq <> ?`, c.Seq)
	for _, other := range open {
		if other.DecidedAt.Equal(c.DecidedAt) {
			others = append(others, other)
		}
	}
	return others, err
}

// MarkCollecting makes this process the owner of an approved call, to say that it is about to send it.
// The call's next change of state ends that.
func (tx *Tx) MarkCollecting(c *call.Call) error {
	return tx.exec(`UPDATE calls SET owner = ? WHERE seq = ? AND state = 'approved'`, tx.store.self, c.Seq)
}

// MarkNotCollecting takes back a MarkCollecting, unless another process has replaced it.
func (tx *Tx) MarkNotCollecting(c *call.Call) error {
	const update = `UPDATE calls SET owner = '' WHERE seq = ? AND state = 'approved' AND owner = ?`
	return tx.exec(update, c.Seq, tx.store.self)
}

// SentSince returns the calls to c's instance that have left since c was held, and are not known
// to have failed. It looks only among the store's latest thousand calls.
func (r Reader) SentSince(c *call.Call) ([]*call.Call, error) {
	return r.calls(`c.seq IN (SELECT seq FROM calls ORDER BY seq DESC LIMIT 1000)
		AND c.instance = ? AND c.last_seq > ? AND c.state IN ('sending', 'succeeded', 'happened')`, c.Instance, c.Seq)
}
