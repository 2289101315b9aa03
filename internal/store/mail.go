package store

import (
	"context"
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/call"
)

// mailLife is how long a message waits for a replica that is out of touch.
const mailLife = time.Minute

// Mail is encrypted because a host's answer to a server's question is a payload.
func mailLabel(id int64) string { return fmt.Sprintf("mail %d", id) }

func (r Reader) lastMail() (int64, error) {
	return value[int64](r, `SELECT coalesce(max(id), 0) FROM mail`)
}

// Post sends a message to the other processes that read mail.
func (s *Store) Post(message []byte) error {
	return s.Update(func(tx *Tx) error {
		last, err := tx.lastMail()
		if err != nil {
			return err
		}
		id := max(last+1, micros(tx.Now))
		tx.Wake()
		return tx.exec(`INSERT INTO mail (id, sender, sealed) VALUES (?, ?, ?)`, id, s.self, tx.Key.Seal(mailLabel(id), message))
	})
}

// ReadMail delivers what others post, once and in order, until ctx ends. It
// begins with what they posted in the last moments.
func (s *Store) ReadMail(ctx context.Context, deliver func(message []byte)) {
	s.Watch()
	for last := int64(0); ; {
		changed := s.Changed()
		var again <-chan time.Time
		if err := s.each(func(row scanner) error {
			var sealed []byte
			err := row.Scan(&last, &sealed)
			if message, broken := s.Key.Open(mailLabel(last), sealed); err == nil && broken == nil {
				deliver(message)
			}
			return err
		}, `SELECT id, sealed FROM mail WHERE id > ? AND sender <> ? ORDER BY id`, last, s.self); err != nil {
			again = time.After(retryInterval)
		}
		select {
		case <-changed:
		case <-again:
		case <-ctx.Done():
			return
		}
	}
}

func (s *Store) eraseMail() error {
	return s.eraseAny(`FROM mail WHERE id < ?`, micros(call.Now().Add(-mailLife)))
}
