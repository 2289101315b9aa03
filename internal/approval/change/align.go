package change

import (
	"slices"
	"sort"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// A span says that before[Start:End] is replaced by after[ReplStart:ReplEnd].
type span = lcs.Diff

// align returns the spans in which two lists differ, in order.
//
// Items that each list has once cut the work into small gaps. Within a gap the
// search has a fixed depth, past which it gives larger spans than it must. So
// the time is close to linear, and the spans are always correct.
func align(before, after []string) (spans []span) {
	i, j := 0, 0
	for _, next := range append(anchors(before, after), pair{len(before), len(after)}) {
		if a, b := before[i:next.before], after[j:next.after]; !slices.Equal(a, b) {
			for _, s := range lcs.DiffLines(a, b) {
				spans = append(spans, span{Start: i + s.Start, End: i + s.End, ReplStart: j + s.ReplStart, ReplEnd: j + s.ReplEnd})
			}
		}
		i, j = next.before+1, next.after+1
	}
	return spans
}

// A pair is where one item is in each list.
type pair struct{ before, after int }

// anchors returns the longest run, in both lists' order, of items that each has once.
func anchors(before, after []string) []pair {
	type sighting struct{ inBefore, inAfter, at int32 }
	seen := make(map[string]sighting, len(before))
	for _, item := range before {
		seen[item] = sighting{inBefore: seen[item].inBefore + 1}
	}
	for j, item := range after {
		if s, ok := seen[item]; ok {
			seen[item] = sighting{s.inBefore, s.inAfter + 1, int32(j)}
		}
	}
	var unique []pair
	for i, item := range before {
		if s := seen[item]; s.inBefore == 1 && s.inAfter == 1 {
			unique = append(unique, pair{i, int(s.at)})
		}
	}

	var ends []int // ends[n] is the pair that best ends a run of n+1
	previous := make([]int, len(unique))
	for k, p := range unique {
		n := sort.Search(len(ends), func(n int) bool { return unique[ends[n]].after > p.after })
		if n > 0 {
			previous[k] = ends[n-1]
		}
		if n == len(ends) {
			ends = append(ends, 0)
		}
		ends[n] = k
	}
	if ends == nil {
		return nil
	}
	run := make([]pair, len(ends))
	for n, k := len(run)-1, ends[len(ends)-1]; n >= 0; n, k = n-1, previous[k] {
		run[n] = unique[k]
	}
	return run
}
