package store

import (
	"time"

	"github.com/writehold/writehold/internal/call"
)

// CallsIn returns some of the calls in one open state, oldest first.
func (r Reader) CallsIn(state call.State, offset, limit int) ([]*call.Call, error) {
	// The inner query reads only the index, so calls that are passed over are never parsed.
	return r.calls(`c.seq IN (SELECT c.seq FROM calls c WHERE `+isOpen+` AND c.state = ? ORDER BY +c.seq LIMIT ? OFFSET ?) ORDER BY c.seq`,
		string(state), limit, offset)
}

// A CallSummary is what is known of an open call without reading its record.
type CallSummary struct {
	ID           string
	LastSeq      int64
	State        call.State
	WaitingUntil time.Time
	Decisions    int
}

// OpenSummaries returns one for each open call, oldest first.
func (r Reader) OpenSummaries() ([]CallSummary, error) {
	return list(r, func(c *CallSummary) []any {
		return []any{&c.ID, &c.LastSeq, &c.State, timeColumn{&c.WaitingUntil}, &c.Decisions}
	},
		`SELECT c.id, c.last_seq, c.state, c.waiting_until, (SELECT count(*) FROM decisions d WHERE d.call_id = c.id)
		FROM calls c WHERE `+isOpen+` ORDER BY +c.seq`)
}

// OpenCallsFrom returns the open calls that entered their state at record seq or later.
func (r Reader) OpenCallsFrom(seq int64) ([]*call.Call, error) {
	return r.calls(isOpen+` AND c.last_seq >= ?`, seq)
}
