package store

import (
	"errors"
	"strconv"

	"github.com/writehold/writehold/internal/store/statekey"
)

// Cursor returns the last record that a receiver is known to have. It is
// sealed, so that nobody can advance it to keep records from being sent. One
// that was altered counts as 0, and everything is sent again.
func (r Reader) Cursor(receiver string) (int64, error) {
	text, err := r.sealed("cursor of "+receiver, `SELECT sealed FROM cursors WHERE name = ?`, receiver)
	if text == nil && (err == nil || errors.Is(err, statekey.ErrSealBroken)) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(string(text), 10, 64)
}

// PutCursor notes that a receiver has the log up to seq.
func (tx *Tx) PutCursor(receiver string, seq int64) error {
	return tx.exec(`INSERT INTO cursors (name, sealed) VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET sealed = excluded.sealed`,
		receiver, tx.Key.Seal("cursor of "+receiver, strconv.AppendInt(nil, seq, 10)))
}
