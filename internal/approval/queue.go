package approval

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/store"
)

// An Item is one thing that waits for a person. Exactly one of Call,
// Definitions and Launch is set.
type Item struct {
	Key         string // the same for as long as the item is: a call's id, or a digest of what is to be signed
	Call        *Summary
	Definitions *Definitions
	Launch      *catalog.Refused
}

// Definitions are all that one server offers and nobody has accepted.
type Definitions struct {
	Server string
	Tools  []*catalog.Tool
}

// AllNew reports whether none of them replaces an accepted definition.
func (d Definitions) AllNew() bool {
	return !slices.ContainsFunc(d.Tools, func(t *catalog.Tool) bool { return t.Status != catalog.New })
}

// Offered returns the definitions as the server offers them.
func (d Definitions) Offered() (definitions []*pin.Definition) {
	for _, t := range d.Tools {
		definitions = append(definitions, t.Offered)
	}
	return definitions
}

// A Queue is one page of what waits for a person.
type Queue struct {
	Items []Item
	Total int // on all pages
}

// Queue returns up to limit items from offset on: launches that wait for trust,
// unaccepted definitions, then uncertain, pending and approved calls, each oldest first.
func (s Service) Queue(offset, limit int) (Queue, error) {
	items, err := s.ServerItems()
	if err != nil {
		return Queue{}, err
	}
	return s.queueAfter(items, offset, limit)
}

var queueOrder = []call.State{call.Uncertain, call.Pending, call.Approved}

func pageOf(items []Item, offset, limit int) Queue {
	return Queue{Items: items[min(offset, len(items)):min(offset+limit, len(items))], Total: len(items)}
}

// queueAfter is Queue with the given items ahead of the calls.
func (s Service) queueAfter(items []Item, offset, limit int) (Queue, error) {
	counts, err := s.Store.OpenCounts()
	if err != nil {
		return Queue{}, err
	}
	q := pageOf(items, offset, limit)
	for _, state := range queueOrder {
		skip := max(0, offset-q.Total)
		q.Total += counts[string(state)]
		if skip >= counts[string(state)] || len(q.Items) == limit {
			continue
		}
		calls, err := s.Store.CallsIn(state, skip, limit-len(q.Items))
		if err != nil {
			return Queue{}, err
		}
		for _, c := range calls {
			q.Items = append(q.Items, Item{Key: c.ID, Call: new(Summarize(c))})
		}
	}
	return q, nil
}

// SearchQueue returns the first calls of the queue that they may see and that have every word.
func (a Access) SearchQueue(search Search, limit int) (rows []Summary, more bool, err error) {
	const batch = 500
	for _, state := range queueOrder {
		for skip, full := 0, true; full; skip += batch {
			calls, err := a.service.Store.CallsIn(state, skip, batch)
			if err != nil {
				return nil, false, err
			}
			full = len(calls) == batch
			for _, c := range slices.DeleteFunc(calls, func(c *call.Call) bool { return !a.Sees(c) }) {
				row, found := a.service.Find(a.Snapshot, c, search)
				if found && len(rows) == limit {
					return rows, true, nil
				}
				if found {
					rows = append(rows, row)
				}
			}
		}
	}
	return rows, false, nil
}

// ServerItems returns the part of the queue that is for admins: launches and definitions.
func (s Service) ServerItems() (items []Item, err error) {
	snapshot, err := s.Authority.Refresh()
	if err != nil {
		return nil, err
	}
	launches, err := catalog.ForAdmins(s.Store, snapshot)
	if err != nil {
		return nil, err
	}
	for _, l := range launches {
		items = append(items, Item{Key: l.ID, Launch: l})
	}
	for _, server := range snapshot.Servers() {
		tools, err := catalog.Waiting(s.Store, snapshot, server)
		if err != nil {
			return nil, err
		}
		var digests []string
		for _, t := range tools {
			digests = append(digests, t.Offered.Digest)
		}
		if len(tools) > 0 {
			key := s.ServerKey(server) + s.Store.Key.Tag("definitions", []byte(strings.Join(digests, " ")))
			items = append(items, Item{Key: key, Definitions: &Definitions{server, tools}})
		}
	}
	return slices.Clip(items), nil
}

// ServerKey stands for a server in an address. The key of its definitions begins with it.
func (s Service) ServerKey(server string) string { return s.Store.Key.Tag("server", []byte(server)) }

// Trust signs trust in the launch that the signer was shown, within its folder
// or everywhere. It starts nothing and pins nothing: once a gateway has started
// the server, its tools arrive as definitions to accept.
func (s Service) Trust(shown *catalog.Refused, everywhere bool, signer signature.Signer) error {
	folder := shown.Folder
	if everywhere && shown.Relative {
		return errors.New("this command names a file in its folder, so in another folder it would run other code; trust it in this one")
	} else if everywhere {
		folder = ""
	}
	if err := s.Authority.Trust(signer, shown.Server, shown.Shape, folder, nil); err != nil {
		return err
	}
	return s.Dismiss(shown)
}

// Dismiss takes a launch off the queue until a gateway refuses it again. It
// allows nothing, so it needs no signature.
func (s Service) Dismiss(l *catalog.Refused) error {
	return s.Store.Update(func(tx *store.Tx) error { return tx.DropLaunch(l.ID) })
}

// An Index remembers who is asked about each open call, so that a long queue is
// not read and judged again for each look at it. The zero value is ready for concurrent use.
type Index struct {
	mu       sync.Mutex
	revision string             // under which they were worked out
	byRecord map[int64]audience // by a call's LastSeq
}

// An audience is all that says who sees a call.
type audience struct {
	call    *call.Call
	demands []call.Demand
	key     string // equal for equal audiences
}

func newAudience(c *call.Call, demands []call.Demand) audience {
	key := fmt.Sprintf("%q %#v %t %t %t", c.For, demands, c.Served, c.WasHeld(), c.NeedsResolving())
	escalates := func(d call.Demand) bool { return d.Escalate.Approvers != nil }
	if slices.ContainsFunc(demands, escalates) || !c.State.Waiting() {
		key = c.ID // its own times have a say
	}
	return audience{c, demands, key}
}

// OpenSummaries returns the open calls that they may see, oldest first. One that has
// just moved may be left out.
func (a Access) OpenSummaries(x *Index) ([]store.CallSummary, error) {
	open, err := a.service.Store.OpenSummaries()
	if err != nil || a.SeesAll() {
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
			sees[to.key] = a.among(to.call, to.demands)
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
		kept[c.LastSeq] = newAudience(c, a.demandsToday(c))
	}
	return nil
}
