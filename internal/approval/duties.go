package approval

import (
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/store"
)

// Duties returns the ids of the calls that wait for this very person: those that they may resolve,
// and those that they may approve and have not. They may see more, such as their own agents' calls.
func (a Access) Duties(x *Index) (map[string]bool, error) {
	duties := map[string]bool{}
	open, err := a.service.Store.OpenSummaries()
	if err != nil {
		return nil, err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if err := x.cover(a, open); err != nil {
		return nil, err
	}
	judges := map[string]bool{}
	for _, g := range open {
		to, known := x.byRecord[g.LastSeq]
		if _, judged := judges[to.key]; known && !judged {
			judges[to.key] = a.judges(to)
		}
		if !judges[to.key] || g.State != call.Pending && g.State != call.Uncertain {
			continue
		}
		signed, err := a.hasApproved(g)
		if err != nil {
			return nil, err
		}
		if !signed {
			duties[g.ID] = true
		}
	}
	return duties, nil
}

// judges is Case.Permits for an approval, without the payload.
func (a Access) judges(to audience) bool {
	p := panelOf(a.Snapshot.File, to.call, to.demands)
	return (p.served || a.Login == nil) && p.hears(a.Member, a.delegated, call.Now())
}

func (a Access) hasApproved(g store.CallSummary) (bool, error) {
	if g.State != call.Pending || g.Decisions == 0 {
		return false, nil
	}
	c, err := a.service.Store.Call(g.ID)
	if err != nil {
		return false, err
	}
	k, err := Open(a.service.Store.Reader, a.Snapshot, c)
	if err != nil {
		return false, nil // opening the call says why
	}
	tally, err := k.Tally(a.service.Store.Reader) // since a signature may have ceased to count
	return slices.Contains(tally.Approvers, a.Name), err
}

// HasOpened reports whether showing them a call again would add no record, since one stands for this sitting.
func (a Access) HasOpened(id string) bool {
	opened, err := a.service.Store.Marked(a.service.openedMark(id, a.Name, a.Via))
	return opened && err == nil
}
