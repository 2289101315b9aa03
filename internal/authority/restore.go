package authority

import (
	"crypto/rand"
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// FreezeRewound freezes every act of a store that is being restored, or has lost its end.
//
// The store will come again to positions that it had reached before. So the
// freeze gets an id, which every later statement must name: what was signed for
// those positions the first time, such as an unfreeze, has no force.
func FreezeRewound(tx *store.Tx, reason string) error {
	epoch, err := tx.Epoch()
	s := emptySnapshot(tx.Key.Public(), false)
	for err == nil && s.Epoch < epoch {
		s, err = s.next(tx.Reader)
	}
	if err != nil {
		return fmt.Errorf("a stored statement has no force: %w", err)
	}
	all := Freeze{Reason: reason, Since: tx.Now}
	e := &entry{Statement: s.positioned(statement{Event: audit.Frozen, Freezes: []Freeze{all}, Restores: rand.Text()}).text()}
	if _, err := s.after(e); err != nil {
		return err
	}
	return write(tx, epoch+1, e, nil)
}

// A LostEnd is a time when the store was found to have lost its latest records.
type LostEnd struct {
	Reason string
	Frozen bool // no admin has lifted its freeze yet
}

// LostEnds returns them from the record, oldest first. A freeze's reason would not do, since anybody may write one.
func (s *Snapshot) LostEnds(r store.Reader) (ends []LostEnd, err error) {
	losses, err := r.Losses()
	for _, loss := range losses {
		if loss.Event == store.LostEnd {
			frozen := slices.ContainsFunc(s.freezes, func(f Freeze) bool { return f.Since.Equal(loss.Time) })
			ends = append(ends, LostEnd{loss.Reason, frozen})
		}
	}
	return ends, err
}
