package approval

import (
	"fmt"
	"slices"
	"sync"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/store"
)

// An Index remembers who is asked about each open call, so that a long queue is
// not read and judged again for each look at it. The zero value is ready for concurrent use.
type Index struct {
	mu       sync.Mutex
	revision string             // under which they were worked out
	byRecord map[int64]audience // by a call's LastSeq
}

// An audience is all that says who sees a call.
type audience struct {
	person  string
	demands []call.Demand
	key     string // equal for equal audiences
}

// OpenSummaries returns the open calls that they may see, oldest first. One that has
// just moved may be left out.
func (a Access) OpenSummaries(x *Index) ([]store.CallSummary, error) {
	open, err := a.service.Store.OpenSummaries()
	if err != nil || a.seesAll() {
		return open, err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := x.cover(a, open); err != nil {
		return nil, err
	}
	sees := map[string]bool{}
	return slices.DeleteFunc(open, func(g store.CallSummary) bool {
		to, known := x.byRecord[g.LastSeq]
		if _, judged := sees[to.key]; known && !judged {
			sees[to.key] = a.among(to.person, to.demands)
		}
		return !sees[to.key]
	}), nil
}

// cover drops the calls that have moved on, and reads those that are new.
func (x *Index) cover(a Access, open []store.CallSummary) error {
	if x.revision != a.Snapshot.Revision {
		x.revision, x.byRecord = a.Snapshot.Revision, nil
	}
	kept := make(map[int64]audience, len(open))
	var missing []int64
	for _, g := range open {
		if to, known := x.byRecord[g.LastSeq]; known {
			kept[g.LastSeq] = to
		} else {
			missing = append(missing, g.LastSeq)
		}
	}
	x.byRecord = kept
	if missing == nil {
		return nil
	}
	calls, err := a.service.Store.OpenCallsFrom(slices.Min(missing))
	if err != nil {
		return err
	}
	for _, c := range calls {
		demands := a.demandsToday(c)
		kept[c.LastSeq] = audience{c.For, demands, fmt.Sprintf("%q %#v", c.For, demands)}
	}
	return nil
}
