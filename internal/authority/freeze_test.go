package authority

import (
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/record/audit"
)

func TestAStatementFromBeforeARestoreHasNoPlaceAfterIt(t *testing.T) {
	backedUp := emptySnapshot("store", false)
	backedUp.revisions = 1
	freeze := func(s *Snapshot, restores string) *Snapshot {
		next, err := s.after(&entry{Statement: s.positioned(statement{Event: audit.Frozen, Freezes: []Freeze{{}}, Restores: restores}).text()})
		if err != nil {
			t.Fatal(err)
		}
		return next
	}
	// The old store, and a first restore of the same backup, have both been at this position.
	restored := freeze(backedUp, "second")
	for _, lost := range []*Snapshot{freeze(backedUp, ""), freeze(backedUp, "first")} {
		for _, event := range []string{audit.Unfrozen, audit.PolicyApplied, audit.ServerTrusted} {
			_, err := restored.after(&entry{Statement: lost.positioned(statement{Event: event}).text()})
			if err == nil || !strings.Contains(err.Error(), "another place") {
				t.Errorf("%s from before the restore gives %v", event, err)
			}
		}
	}
}
