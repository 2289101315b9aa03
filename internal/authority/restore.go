package authority

import (
	"crypto/rand"
	"fmt"

	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// FreezeRestored freezes every act of a store that tx is restoring.
//
// The store will come again to the positions that it had reached after its
// backup. So the restore gets an id, which every later statement must name:
// what was signed for those positions before, such as an unfreeze, has no force.
func FreezeRestored(tx *store.Tx) error {
	epoch, err := tx.Epoch()
	s := emptySnapshot(tx.Key.Public(), false)
	for err == nil && s.Epoch < epoch {
		s, err = s.next(tx.Reader)
	}
	if err != nil {
		return fmt.Errorf("a statement of the backup has no force: %w", err)
	}
	all := Freeze{Reason: "the store was restored from a backup", Since: tx.Now}
	e := &entry{Statement: s.place(statement{Event: audit.Frozen, Freezes: []Freeze{all}, Restores: rand.Text()}).text()}
	if _, err := s.after(e); err != nil {
		return err
	}
	return write(tx, epoch+1, e, nil)
}
