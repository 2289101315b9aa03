package gate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// A requester has so many refusals of one cause recorded in a row, and earns another in each refusalInterval.
// Those beyond are only counted, so that an agent which may change nothing cannot fill the disk either.
const (
	refusalsInARow  = 5000
	refusalInterval = 10 * time.Second
	// countInterval is how often those counts are recorded.
	countInterval = time.Minute
)

// floods keeps the allowance of each requester that has been refused lately.
type floods struct {
	mu       sync.Mutex
	of       map[call.Requester]*flood
	recorded time.Time // the counts
}

type flood struct {
	wholeAt map[string]time.Time // when its allowance for each cause is whole again
	counted map[call.Code]int
}

// admits reports whether a refusal gets a record of its own. If not, it is counted.
func (f *floods) admits(c *call.Call, code call.Code, now time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.of == nil {
		f.of = map[call.Requester]*flood{}
	}
	own := f.of[c.Requester]
	if own == nil {
		own = &flood{wholeAt: map[string]time.Time{}, counted: map[call.Code]int{}}
		f.of[c.Requester] = own
	}
	cause := c.RefusalCause(code)
	owed := max(0, own.wholeAt[cause].Sub(now))
	if owed >= refusalsInARow*refusalInterval {
		own.counted[code]++
		return false
	}
	own.wholeAt[cause] = now.Add(owed + refusalInterval)
	return true
}

// record puts the counts on the record, if that is due or the process is ending.
func (f *floods) record(s *store.Store, ending bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	if !ending && now.Sub(f.recorded) < countInterval {
		return
	}
	f.recorded = now
	for requester, own := range f.of {
		var counts []string
		for _, code := range slices.Sorted(maps.Keys(own.counted)) {
			counts = append(counts, fmt.Sprintf("%d %s", own.counted[code], code))
		}
		clear(own.counted)
		if counts != nil {
			reason := "these refusals were too many to record one by one: " + strings.Join(counts, ", ")
			c := call.Call{Origin: call.Origin{Requester: requester}, Reason: reason}
			s.RecordIfRoom(&audit.Record{Event: audit.RefusalsCounted, Call: c})
		}
		maps.DeleteFunc(own.wholeAt, func(_ string, at time.Time) bool { return at.Before(now) })
		if len(own.wholeAt) == 0 {
			delete(f.of, requester)
		}
	}
}

// recordsRefusal reports whether a new call that is refused gets a record. An undo always does.
func (a *attempt) recordsRefusal(c *call.Call, code call.Code) bool {
	return a.Undo != nil || a.gate.floods.admits(c, code, time.Now())
}
