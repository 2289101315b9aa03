package approval

import (
	"slices"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
)

// A panel is all that says who may answer one call: its demands, their escalations, and whose call it is.
// It does no I/O, and is the only place where a call's votes are counted.
type panel struct {
	file    *config.File
	person  string // for whom its agent acts
	demands []call.Demand
	served  bool

	// An escalation counts the time between these. Held is zero if it never was, and decided until it is.
	held, decided time.Time
}

func panelOf(file *config.File, c *call.Call, demands []call.Demand) panel {
	p := panel{file: file, person: c.For, demands: demands, served: c.Served, decided: c.DecidedAt}
	if c.WasHeld() {
		p.held = c.RequestedAt
	}
	return p
}

// escalatesAt returns when a demand gains approvers, or zero if it never does.
func (p panel) escalatesAt(d call.Demand) time.Time {
	if len(d.Approvers) == 0 || len(d.Escalate.Approvers) == 0 || p.held.IsZero() {
		return time.Time{}
	}
	when := p.held.Add(time.Duration(d.Escalate.After))
	if !p.decided.IsZero() && p.decided.Before(when) {
		return time.Time{}
	}
	return when
}

// approvers returns the names and groups that a demand has at a moment.
func (p panel) approvers(d call.Demand, at time.Time) []string {
	if when := p.escalatesAt(d); when.IsZero() || at.Before(when) {
		return d.Approvers
	}
	return slices.Concat(d.Approvers, d.Escalate.Approvers)
}

// admits reports whether m may answer a demand in their own right.
func (p panel) admits(m config.Member, d call.Demand, at time.Time) bool {
	return p.file.Admits(m, p.approvers(d, at), p.person)
}

// judges reports whether m may answer any of the demands in their own right.
func (p panel) judges(m config.Member, at time.Time) bool {
	return slices.ContainsFunc(p.demands, func(d call.Demand) bool { return p.admits(m, d, at) })
}

// isBystander reports whether m is an approver who is not, and could not be, the person for whom the agent acts.
func (p panel) isBystander(m config.Member) bool { return p.file.Admits(m, nil, p.person) }

// lets reports whether a delegation lets m answer. It passes on only its giver's own right, so it cannot chain.
// Neither of the two may be the call's own person, even where the policy lists `operator`.
func (p panel) lets(m config.Member, d *Delegation, at time.Time) bool {
	return d.Idle == "" && at.Before(d.Until) && m.Name == d.To && (p.served || d.giver.Login == nil) &&
		p.isBystander(m) && p.isBystander(d.giver) && p.judges(d.giver, at)
}

// hears reports whether m may answer, in their own right or by one of the delegations.
func (p panel) hears(m config.Member, delegations []*Delegation, at time.Time) bool {
	return p.judges(m, at) || slices.ContainsFunc(delegations, func(d *Delegation) bool { return p.lets(m, d, at) })
}

// A vote is one person's signature, in their own right or in that of one other.
type vote struct {
	signer config.Member
	by     *Delegation // nil in their own right
	at     time.Time
}

// owner returns whose vote it is.
func (v vote) owner() config.Member {
	if v.by != nil {
		return v.by.giver
	}
	return v.signer
}

func (p panel) takes(v vote) bool {
	if v.by != nil {
		return p.lets(v.signer, v.by, v.at)
	}
	return p.judges(v.signer, v.at)
}

// count sets approving votes against the demands. Nobody has a part in two of those that count, as signer or as owner.
// People's own votes come first, and then the earlier ones, so that a further vote never undoes what was met.
func (p panel) count(votes []vote, now time.Time) (t Tally) {
	var own, delegated, counted []vote
	for _, v := range votes {
		if v.by == nil {
			own = append(own, v)
		} else {
			delegated = append(delegated, v)
		}
	}
	slices.SortStableFunc(delegated, func(a, b vote) int { return a.at.Compare(b.at) })
	var spent []config.Member
	isSpent := func(m config.Member) bool {
		return slices.ContainsFunc(spent, func(other config.Member) bool {
			return m.Name == other.Name || m.SameAccount(other)
		})
	}
	for _, v := range slices.Concat(own, delegated) {
		if !p.takes(v) || isSpent(v.signer) || isSpent(v.owner()) {
			continue
		}
		spent, counted = append(spent, v.signer, v.owner()), append(counted, v)
		t.Approvers = append(t.Approvers, v.signer.Name)
		if v.by != nil {
			t.DecidedFor = withDelegate(t.DecidedFor, v.signer.Name, v.by.From)
		}
	}
	for _, d := range p.demands {
		need := p.need(d, now)
		need.DecidedFor = t.DecidedFor
		for _, v := range counted {
			if p.admits(v.owner(), d, v.at) {
				need.Signed = append(need.Signed, v.signer.Name)
			}
		}
		t.Needs = append(t.Needs, need)
	}
	return t
}

func withDelegate(all call.DecidedFor, delegate, giver string) call.DecidedFor {
	if giver == "" {
		return all
	}
	if all == nil {
		all = call.DecidedFor{}
	}
	all[delegate] = giver
	return all
}

// need returns a demand as it stands now, before anybody has signed.
func (p panel) need(d call.Demand, now time.Time) Need {
	need := NeedOf(p.file, config.Demand{Approvers: p.approvers(d, now), Quorum: d.Quorum}, p.person)
	if when := p.escalatesAt(d); !when.IsZero() {
		first := NeedOf(p.file, config.Demand(d), p.person).Who()
		added := NeedOf(p.file, config.Demand{Approvers: d.Escalate.Approvers}, p.person).Who()
		added = slices.DeleteFunc(added, func(who string) bool { return slices.Contains(first, who) })
		if len(added) > 0 {
			need.Escalation = Added{added, when, !now.Before(when)}
		}
	}
	return need
}

// choose returns the vote of m's that takes the call furthest beside the others', or false if they have none.
// Where it makes no difference they vote in their own right.
func (p panel) choose(m config.Member, theirs []*Delegation, others []vote, now time.Time) (best vote, found bool) {
	most := 0
	for _, by := range slices.Concat([]*Delegation{nil}, theirs) {
		v := vote{m, by, now}
		if !p.takes(v) {
			continue
		}
		progress := 0
		for _, need := range p.count(append(slices.Clip(others), v), now).Needs {
			progress += min(len(need.Signed), max(1, need.Quorum))
		}
		if !found || progress > most {
			best, found, most = v, true, progress
		}
	}
	return best, found
}
