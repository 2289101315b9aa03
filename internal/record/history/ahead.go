package history

import (
	"runtime"
	"sync"

	"github.com/writehold/writehold/internal/store"
)

// A taken is what came of one line.
type taken struct {
	row    *Row // nil if the query does not pick it
	opened int  // bytes
	err    error
}

const (
	// leastShare is how many lines are worth a goroutine.
	leastShare = 100
	// maxAhead bounds the bytes of requests that are decrypted before it is known that the page needs them.
	maxAhead = 1 << 20
)

// takeAhead takes the first of some lines, and more as far as the page has room for their rows.
// Opening a call is most of what a long list costs, so that is shared among the cores.
func (s *scan) takeAhead(lines []store.Line, room int) []taken {
	n := 1
	for size := lines[0].Request; n < min(len(lines), room) && size+lines[n].Request <= maxAhead; n++ {
		size += lines[n].Request
	}
	results, shares := make([]taken, n), max(min(runtime.GOMAXPROCS(0), n/leastShare, 4), 1)
	take := func(own *scan, share int) {
		for i := share * n / shares; i < (share+1)*n/shares; i++ {
			own.opened = 0
			row, err := own.take(lines[i])
			results[i] = taken{row, own.opened, err}
		}
	}
	var others sync.WaitGroup
	for share := 1; share < shares; share++ {
		others.Go(func() { take(newScan(s.service, s.snapshot, s.Query), share) })
	}
	take(s, 0)
	others.Wait()
	return results
}
