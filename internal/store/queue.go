package store

import (
	"errors"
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
func (r Reader) OpenSummaries() (summaries []CallSummary, err error) {
	err = r.each(func(row scanner) error {
		var g CallSummary
		var state string
		var waiting int64
		err := row.Scan(&g.ID, &g.LastSeq, &state, &waiting, &g.Decisions)
		g.State, g.WaitingUntil = call.State(state), fromMicros(waiting)
		summaries = append(summaries, g)
		return err
	}, `SELECT c.id, c.last_seq, c.state, c.waiting_until, (SELECT count(*) FROM decisions d WHERE d.call_id = c.id)
		FROM calls c WHERE `+isOpen+` ORDER BY +c.seq`)
	return summaries, err
}

// OpenCallsFrom returns the open calls that entered their state at record seq or later.
func (r Reader) OpenCallsFrom(seq int64) ([]*call.Call, error) {
	return r.calls(isOpen+` AND c.last_seq >= ?`, seq)
}

// maxLaunches bounds the refused launches that are kept; the oldest make room.
const maxLaunches = 100

// A SealedLaunch is what was kept of a refused launch.
type SealedLaunch struct {
	ID   string
	Text []byte
}

// Launches returns the refused launches, oldest first.
func (r Reader) Launches() (launches []SealedLaunch, err error) {
	err = r.each(func(row scanner) error {
		var l SealedLaunch
		err := row.Scan(&l.ID, &l.Text)
		if text, openErr := r.Key.Open("launch "+l.ID, l.Text); err == nil && openErr == nil {
			launches = append(launches, SealedLaunch{l.ID, text})
		}
		return err
	}, `SELECT id, sealed FROM launches ORDER BY seen_at, id`)
	return launches, err
}

// PutLaunch keeps a refused launch, encrypted because a host may have expanded a secret into it.
func (tx *Tx) PutLaunch(l SealedLaunch) error {
	rows, err := tx.change(`INSERT INTO launches (id, seen_at, sealed) VALUES (?, ?, ?) ON CONFLICT (id) DO NOTHING`,
		l.ID, micros(tx.Now), tx.Key.Seal("launch "+l.ID, l.Text))
	if rows == 0 {
		return err
	}
	tx.Wake()
	return errors.Join(err, tx.exec(`DELETE FROM launches WHERE id NOT IN (SELECT id FROM launches ORDER BY seen_at DESC, id LIMIT ?)`, maxLaunches))
}

// DropLaunch forgets a refused launch.
func (tx *Tx) DropLaunch(id string) error {
	tx.Wake()
	return tx.exec(`DELETE FROM launches WHERE id = ?`, id)
}
