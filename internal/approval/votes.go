package approval

import (
	"errors"
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/store"
)

func (k *Case) panel() panel { return panelOf(k.Snapshot.File, k.Call, k.demands()) }

// delegations returns the open ones to a person, or with "" all. If the store cannot say, nobody is a delegate.
func (k *Case) delegations(to string) []*Delegation {
	open, _ := openDelegations(k.reader, k.Snapshot, to)
	return open
}

// Deciders returns the listed approvers who may answer any of the call's demands now, also as delegates, sorted.
func (k *Case) Deciders() (names []string) {
	for _, need := range k.withDelegates(k.panel().count(nil, call.Now()).Needs) {
		names = append(names, need.Eligible...)
		for _, d := range need.Delegates {
			names = append(names, d.To)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Judges reports whether m may answer any of the call's demands now, in their own right or as a delegate.
func (k *Case) Judges(m config.Member) bool {
	p, now := k.panel(), call.Now()
	return p.judges(m, now) || m.Approver && p.hears(m, k.delegations(m.Name), now)
}

// SeatOf returns for whom m would answer now.
func (k *Case) SeatOf(m config.Member) Seat {
	theirs := k.delegations(m.Name)
	if len(theirs) == 0 {
		return Seat{}
	}
	all, _ := k.approvals(k.reader) // without them the seat is still one of theirs
	others := slices.DeleteFunc(all.votes, func(v vote) bool { return v.signer.Name == m.Name })
	if v, _ := k.panel().choose(m, theirs, others, call.Now()); v.by != nil {
		return Seat{v.by.From, v.by.ID}
	}
	return Seat{}
}

// withDelegates adds to each of the call's needs those who may answer it for somebody else.
func (k *Case) withDelegates(needs []Need) []Need {
	p, now := k.panel(), call.Now()
	for _, d := range k.delegations("") {
		delegate := k.Snapshot.File.Listed(d.To)
		delegate.Approver = true // one without an entry is, if they can sign in
		for i := range needs {
			if p.lets(delegate, d, now) && p.admits(d.giver, p.demands[i], now) {
				needs[i].Delegates = append(needs[i].Delegates, d.DelegationTerms)
			}
		}
	}
	return needs
}

// approvals are the stored decisions that approve exactly one call.
type approvals struct {
	votes      []vote      // that hold today
	statements []statement // of those
	frozen     []string    // whose votes would, if they were not frozen
}

func (k *Case) approvals(r store.Reader) (all approvals, err error) {
	decisions, err := r.Decisions(k.Call.ID)
	if err != nil {
		return all, fmt.Errorf("reading the decisions: %w", err)
	}
	for _, d := range decisions {
		switch s, v, err := k.verified(d); {
		case errors.Is(err, errUnread):
			return all, err
		case s.Verdict != Approve || !s.SignedAt.Before(k.Call.ExpiresAt):
		case errors.Is(err, authority.ErrFrozen):
			all.frozen = append(all.frozen, v.owner().Name)
		case err == nil:
			all.votes, all.statements = append(all.votes, v), append(all.statements, s)
		}
	}
	return all, nil
}

// Tally verifies the stored decisions against today's approvers, and counts those that approve exactly this call.
func (k *Case) Tally(r store.Reader) (Tally, error) {
	all, err := k.approvals(r)
	if err != nil {
		return Tally{}, err
	}
	t := k.panel().count(all.votes, call.Now())
	t.Send, t.Frozen = k.sentOnApproval(), all.frozen
	for _, s := range all.statements {
		if s.Send { // also from a delegate whose vote adds nothing to its owner's
			t.Send, t.SendBy = true, append(t.SendBy, s.Approver)
		}
		if slices.Contains(t.Approvers, s.Approver) && s.SignedAt.After(t.Latest) {
			t.Latest = s.SignedAt
		}
	}
	return t, nil
}
