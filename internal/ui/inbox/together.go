package inbox

import (
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
)

// A togetherPage shows the calls that its address names. Those that it also names under "skip" are unticked.
type togetherPage struct {
	Open    []choice  // that wait for this person, in the order asked
	Ticked  []*Detail // of those
	Settled []*Detail // the others, with what has become of them
	Hidden  int       // how many are not this person's to see
}

type choice struct {
	*Detail
	Ticked bool
}

func (s *server) togetherPage(v *visit) (string, any, error) {
	query := v.URL.Query()
	ids := slices.Compact(slices.Sorted(slices.Values(query["id"])))
	if len(ids) > approval.MaxTogether {
		return "", nil, fmt.Errorf("choose at most %d calls to decide together", approval.MaxTogether)
	}
	if err := s.lookAtAll(v, ids); err != nil {
		return "", nil, err
	}
	var p togetherPage
	var all []*Detail
	for _, id := range ids {
		d, err := s.open(v, id)
		if err != nil {
			p.Hidden++
			continue
		}
		all = append(all, d)
	}
	slices.SortFunc(all, func(a, b *Detail) int { return call.ByOrderAsked(a.Call, b.Call) })
	for _, d := range all {
		if !d.Decides || d.Signed || d.State != call.Pending {
			p.Settled = append(p.Settled, d)
			continue
		}
		d.layOut(nil)
		like, err := s.like(v, d.Call)
		if err != nil {
			return "", nil, err
		}
		d.Like = like
		ticked := !slices.Contains(query["skip"], d.ID)
		p.Open = append(p.Open, choice{d, ticked})
		if ticked {
			p.Ticked = append(p.Ticked, d)
		}
	}
	return "together", p, nil
}

// lookAtAll has the gateways look at the calls again, so that the page can warn of those that have changed.
func (s *server) lookAtAll(v *visit, ids []string) error {
	if v.Header.Get("Inbox-Refresh") != "" {
		return nil // the answers wake the page, which would then ask again
	}
	var calls []*call.Call
	for _, id := range ids {
		c, err := s.Store.Call(id)
		if err == nil && v.Sees(c) {
			calls = append(calls, c)
		}
	}
	return s.Look(v.Context(), approval.PageLookPatience, calls...)
}

// Row returns the call as a list has it.
func (d *Detail) Row() approval.Summary {
	if d.Case == nil {
		return d.Summary
	}
	return d.Case.Row()
}

// Outcomes says in a sentence what has become of the settled calls.
func (p togetherPage) Outcomes() string {
	var views []*approval.View
	for _, d := range p.Settled {
		views = append(views, d.View)
	}
	return approval.Outcomes(views)
}

// OffersSend reports whether some ticked call has no agent waiting, and all could be sent without one.
func (p togetherPage) OffersSend() bool {
	return slices.ContainsFunc(p.Ticked, func(d *Detail) bool { return !d.AgentWaiting && !d.PolicySends }) &&
		!slices.ContainsFunc(p.Ticked, func(d *Detail) bool { return d.NeedsAgent })
}

// GoesOn reports whether some ticked call's change is longer than its one page here.
func (p togetherPage) GoesOn() bool {
	return slices.ContainsFunc(p.Ticked, func(d *Detail) bool { return d.Sheet.Pages > 1 })
}
