package catalog

import (
	"slices"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/store"
)

// dismissalLife stands for "for good". A definition that changes again is another one, and comes back.
const dismissalLife = 50 * 365 * 24 * time.Hour

func dismissal(s *store.Store, server string, t *Tool) store.Mark {
	return s.MarkOf("dismissed definition", server, t.Offered.Digest)
}

// Dismiss takes a definition off the queue. It stays unaccepted, so this needs no signature.
func Dismiss(s *store.Store, server string, t *Tool) error {
	return s.Update(func(tx *store.Tx) error {
		tx.Wake()
		_, err := tx.SetMark(dismissal(s, server, t), dismissalLife)
		return err
	})
}

// Waiting returns the unaccepted definitions of a server that nobody has dismissed.
func Waiting(s *store.Store, snapshot *authority.Snapshot, server string) ([]*Tool, error) {
	tools, err := Unaccepted(s, snapshot, server)
	return slices.DeleteFunc(tools, func(t *Tool) bool { return t.Dismissed }), err
}
