package store

import (
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
)

// A Mark names a fact that holds for a while, on every replica.
type Mark string

// MarkOf returns the mark of a fact. Whoever lacks the key can neither read nor forge it.
func (r Reader) MarkOf(purpose string, parts ...string) Mark {
	texts := [][]byte{[]byte(purpose)}
	for _, part := range parts {
		texts = append(texts, []byte(part))
	}
	return Mark(r.Key.Tag("mark", texts...))
}

// Marked reports whether m holds now.
func (r Reader) Marked(m Mark) (bool, error) {
	id, err := value[string](r, `SELECT id FROM marks WHERE id = ? AND expires_at > ?`, string(m), micros(call.Now()))
	return id != "", err
}

// SetMark makes m hold for a time, unless it holds already. Of any number who
// set it at once, one is told that they were first.
func (tx *Tx) SetMark(m Mark, life time.Duration) (first bool, err error) {
	if err := tx.exec(`DELETE FROM marks WHERE expires_at <= ?`, micros(tx.Now)); err != nil {
		return false, err
	}
	rows, err := tx.change(`INSERT INTO marks (id, expires_at) VALUES (?, ?) ON CONFLICT (id) DO NOTHING`, string(m), micros(tx.Now.Add(life)))
	return rows > 0, err
}

// ClearMark ends m.
func (tx *Tx) ClearMark(m Mark) error { return tx.exec(`DELETE FROM marks WHERE id = ?`, string(m)) }

// leftFor is how long it is remembered that somebody's sessions have been ended. None lasts as long.
const leftFor = 366 * 24 * time.Hour

func (r Reader) leftMark(identity string) Mark { return r.MarkOf("left", strings.ToLower(identity)) }

// EndSessions ends the inbox sessions that an identity has begun so far.
func (tx *Tx) EndSessions(identity string) error {
	if err := tx.ClearMark(tx.leftMark(identity)); err != nil {
		return err
	}
	_, err := tx.SetMark(tx.leftMark(identity), leftFor)
	return err
}

// SessionEnded reports whether EndSessions has been called for an identity since a time.
func (r Reader) SessionEnded(identity string, since time.Time) (bool, error) {
	id, err := value[string](r, `SELECT id FROM marks WHERE id = ? AND expires_at >= ?`,
		string(r.leftMark(identity)), micros(since.Add(leftFor)))
	return id != "", err
}
