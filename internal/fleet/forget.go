package fleet

import (
	"cmp"
	"errors"
	"time"

	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// Forget takes a laptop off the list and erases its report. Its key and its place in its log stay, so that
// one which was only asleep goes on getting the baseline and freezes, and sends no record twice.
func Forget(s *store.Store, id, by string) error {
	return s.Update(func(tx *store.Tx) error {
		l, err := rowOf(tx.Reader, id)
		if l == nil {
			return cmp.Or(err, errors.New("no laptop has that id"))
		}
		l.Forgotten, l.Report, l.ReportedAt, l.Fault = true, Report{}, time.Time{}, ""
		return l.keep(tx, l.record(audit.LaptopForgotten, "by "+cmp.Or(by, "somebody with the store's key")))
	})
}
