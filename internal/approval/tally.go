package approval

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
)

// A Need is one demand on a call, and how far it has been met.
type Need struct {
	Quorum   int      `json:"quorum"`
	Eligible []string `json:"eligible"`
	Groups   []string `json:"groups,omitempty"`  // the issuer's, whose members may answer too
	KnownAt  string   `json:"known_at,omitzero"` // but only those whose entry says who they are at this issuer
	Signed   []string `json:"signed"`

	DecidedFor call.DecidedFor   `json:"decided_for,omitempty"`
	Delegates  []DelegationTerms `json:"delegates,omitempty"` // under which others may answer; set only in a View
	Escalation Added             `json:"escalation,omitzero"`
}

// Added says whom an escalation adds to a need, and when.
type Added struct {
	Who  []string  `json:"approvers"`
	At   time.Time `json:"at"`
	Done bool      `json:"done"` // so the need's own lists have them
}

// later says who is yet to be added, if anybody is.
func (a Added) later() []string {
	if a.Who == nil || a.Done {
		return nil
	}
	return []string{"from " + phrase.Time(a.At) + " also " + names(a.Who)}
}

func (n Need) delegates() (who []string) {
	for _, d := range n.Delegates {
		who = append(who, d.To+" for "+d.From)
	}
	return who
}

// NeedOf returns a demand on a call for a person, as it stands before anybody has signed.
func NeedOf(file *config.File, d config.Demand, actingFor string) Need {
	n := Need{Quorum: d.Quorum, Eligible: file.Eligible(d.Approvers, actingFor), Groups: file.EligibleGroups(d.Approvers)}
	if issuer := file.UnlinkedAt(actingFor); issuer != nil && len(n.Groups) > 0 && !slices.Contains(d.Approvers, config.Operator) {
		n.KnownAt = issuer.Name
	}
	return n
}

// Who says in words who may answer.
func (n Need) Who() []string {
	who := slices.Clone(n.Eligible)
	for _, group := range n.Groups {
		if n.KnownAt != "" {
			group += " (those whose entry has an oidc at " + n.KnownAt + ")"
		}
		who = append(who, "the group "+group)
	}
	return who
}

// String says who is needed and who of them has approved: "2 of dana, lena; dana approved".
func (n Need) String() string {
	if len(n.Who()) == 0 {
		return "somebody whom the policy does not have: " +
			"the person for whom the agent acts may answer only as `operator`"
	}
	text := fmt.Sprintf("%d of %s", max(1, n.Quorum), strings.Join(n.Who(), ", "))
	if delegates := n.delegates(); delegates != nil {
		text += " (or " + strings.Join(delegates, ", ") + ")"
	}
	for _, later := range n.Escalation.later() {
		text += "; " + later
	}
	if len(n.Signed) > 0 {
		text += "; " + strings.Join(n.DecidedFor.Names(n.Signed), ", ") + " approved"
	}
	return text
}

// Met reports whether enough people have signed.
func (n Need) Met() bool { return len(n.Signed) >= max(1, n.Quorum) }

// A Tally is the valid approvals of a call.
type Tally struct {
	Needs      []Need
	Approvers  []string
	DecidedFor call.DecidedFor
	Latest     time.Time // when the last of them was signed
	Send       bool      // it is sent without its requester, by the policy or because one of them asked
	SendBy     []string  // those who asked
	Frozen     []string  // who have approved it, and do not count while they are frozen
}

// Met reports whether every demand is met.
func (t Tally) Met() bool {
	return len(t.Needs) > 0 && !slices.ContainsFunc(t.Needs, func(n Need) bool { return !n.Met() })
}

// Eligible returns the listed approvers who may answer any of the needs, sorted.
func (t Tally) Eligible() (names []string) {
	for _, need := range t.Needs {
		names = append(names, need.Eligible...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// TallyOf sets listed approvers, whose signatures have been verified, against demands on a person's calls.
func TallyOf(file *config.File, demands []config.Demand, actingFor string, signers []string) Tally {
	t := Tally{Approvers: signers}
	for _, demand := range demands {
		need := Need{Quorum: demand.Quorum, Eligible: file.Eligible(demand.Approvers, actingFor)}
		need.Signed = slices.DeleteFunc(slices.Clone(need.Eligible), func(name string) bool { return !slices.Contains(signers, name) })
		t.Needs = append(t.Needs, need)
	}
	return t
}
