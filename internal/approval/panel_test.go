package approval

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
)

var colleagues = []string{"ana", "ben", "cyd", "dov", "eva", "fay"}

// A meeting is a random call, with random delegations and at most one vote from each person.
type meeting struct {
	panel
	votes []vote
	now   time.Time
}

func randomMeeting(seed uint64) meeting {
	r, start := rand.New(rand.NewPCG(seed, 0)), time.Unix(1e9, 0)
	one := func() string { return colleagues[r.IntN(len(colleagues))] }
	some := func(most int) (names []string) {
		for range r.IntN(most + 1) {
			names = append(names, one())
		}
		return names
	}
	moment := func() time.Time { return start.Add(time.Duration(r.IntN(10)) * time.Hour) }
	file := &config.File{Approvers: map[string]config.Approver{}}
	for _, name := range colleagues {
		file.Approvers[name] = config.Approver{}
	}
	if r.IntN(4) == 0 {
		delete(file.Approvers, one()) // somebody has left
	}
	m := meeting{panel: panel{file: file, person: one(), held: start}, now: start.Add(10 * time.Hour)}
	for range 1 + r.IntN(2) {
		d := call.Demand{Approvers: some(4), Quorum: 1 + r.IntN(3)}
		d.Escalate = call.Escalation{After: call.Delay(moment().Sub(start)), Approvers: some(2)}
		if d.Approvers != nil && r.IntN(5) == 0 {
			d.Approvers = append(d.Approvers, config.Operator)
		}
		m.demands = append(m.demands, d)
	}
	for _, i := range r.Perm(len(colleagues))[:r.IntN(len(colleagues)+1)] {
		v := vote{signer: file.Listed(colleagues[i]), at: moment()}
		if from := one(); r.IntN(2) == 0 && from != v.signer.Name {
			terms := DelegationTerms{From: from, To: v.signer.Name, Until: moment().Add(4 * time.Hour)}
			if r.IntN(8) == 0 {
				terms.To = one() // it is somebody else's
			}
			v.by = &Delegation{DelegationTerms: terms, giver: file.Listed(from)}
		}
		m.votes = append(m.votes, v)
	}
	slices.SortFunc(m.votes, func(a, b vote) int { return a.at.Compare(b.at) })
	return m
}

// entitled says from the docs alone whether a person may answer a demand in their own right.
func (m meeting) entitled(name string, d call.Demand, at time.Time) bool {
	_, listed := m.file.Approvers[name]
	escalated := at.Sub(m.held) >= time.Duration(d.Escalate.After) && slices.Contains(d.Escalate.Approvers, name)
	if name == m.person {
		return listed && slices.Contains(d.Approvers, config.Operator)
	}
	return listed && (d.Approvers == nil || slices.Contains(d.Approvers, name) || escalated)
}

func (m meeting) check() error {
	tally := m.count(m.votes, m.now)
	parts := map[string]int{}
	for _, name := range tally.Approvers {
		parts[name]++
		if giver := tally.DecidedFor[name]; giver != "" {
			parts[giver]++
		}
	}
	for name, n := range parts {
		if n > 1 {
			return fmt.Errorf("%s has a part in %d votes", name, n)
		}
	}
	for i, need := range tally.Needs {
		d, ownVotes := m.demands[i], 0
		for _, v := range m.votes {
			name, counted := v.signer.Name, slices.Contains(need.Signed, v.signer.Name)
			_, listed := m.file.Approvers[name]
			switch {
			case v.by == nil && counted != m.entitled(name, d, v.at):
				return fmt.Errorf("the own vote of %s: counted is %t", name, counted)
			case v.by == nil && counted:
				ownVotes++
			case !counted:
			case name == m.person || v.by.From == m.person:
				return fmt.Errorf("the requester %s counts through a delegation", m.person)
			case !listed || v.by.To != name || !v.at.Before(v.by.Until) || !m.entitled(v.by.From, d, v.at):
				return fmt.Errorf("%s counts for %s without a right", name, v.by.From)
			case tally.DecidedFor[name] != v.by.From:
				return fmt.Errorf("the tally does not say that %s decided for %s", name, v.by.From)
			}
		}
		if need.Quorum != d.Quorum || len(need.Signed) < ownVotes {
			return fmt.Errorf("the need %v does not keep its quorum or its own votes", need)
		}
	}
	if last := len(m.votes) - 1; last >= 0 && m.count(m.votes[:last], m.now).Met() && !tally.Met() {
		return fmt.Errorf("the approval of %s undid the others", m.votes[last].signer.Name)
	}
	return nil
}

func TestNoDelegationOrEscalationLowersAQuorum(t *testing.T) {
	metByDelegates := 0
	for seed := range uint64(5000) {
		m := randomMeeting(seed)
		if err := m.check(); err != nil {
			t.Fatalf("seed %d: %v\n%+v", seed, err, m)
		}
		if tally := m.count(m.votes, m.now); tally.Met() && tally.DecidedFor != nil {
			metByDelegates++
		}
	}
	if metByDelegates < 100 {
		t.Errorf("only %d calls were approved with a delegate's vote, which shows too little", metByDelegates)
	}
}

func TestADelegateVotesWhereTheCallNeedsIt(t *testing.T) {
	file := &config.File{Approvers: map[string]config.Approver{"ana": {}, "ben": {}, "cyd": {}, "dov": {}}}
	p := panel{file: file, person: "eva", demands: []call.Demand{
		{Approvers: []string{"ana", "ben"}, Quorum: 1}, {Approvers: []string{"cyd"}, Quorum: 1},
	}}
	now := time.Now()
	terms := DelegationTerms{From: "cyd", To: "ana", Until: now.Add(time.Hour)}
	cyds := &Delegation{DelegationTerms: terms, giver: file.Listed("cyd")}
	alone, _ := p.choose(file.Listed("ana"), []*Delegation{cyds}, nil, now)
	if alone.by != nil || p.count([]vote{alone}, now).Met() {
		t.Error("ana should vote as herself, and not meet both demands")
	}
	bens := vote{signer: file.Listed("ben"), at: now}
	second, _ := p.choose(file.Listed("ana"), []*Delegation{cyds}, []vote{bens}, now)
	if second.by != cyds || !p.count([]vote{bens, second}, now).Met() {
		t.Error("once ben has approved, ana should vote for cyd")
	}
}
