package trial

import (
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
)

// needsOf returns who would have to approve a call, and nil unless it asks.
func needsOf(file *config.File, o *outcome) (needs []approval.Need) {
	if o.Verdict != call.Ask {
		return nil
	}
	for _, demand := range o.result.Demands {
		needs = append(needs, approval.NeedOf(file, demand, o.For))
	}
	return needs
}

// checkNeeds refuses a misspelt name, which would stand for nobody.
func checkNeeds(file *config.File, want []config.Demand) error {
	for _, demand := range want {
		known := file.ApproverNames()
		for _, name := range demand.Approvers {
			if !slices.Contains(known, name) {
				fix := config.DidYouMean(name, known, "check the name")
				return fmt.Errorf("the policy has no approver or group %q; %s", name, fix)
			}
		}
	}
	return nil
}

// needsExactly reports whether the call needs all that a case expects, if it says, and nothing more.
func needsExactly(file *config.File, o *outcome, want []config.Demand) bool {
	if want == nil {
		return true
	}
	needs := needsOf(file, o)
	expected := make([]bool, len(needs))
	for _, demand := range want {
		found := false
		for i, need := range needs {
			if fits(file, demand, need, o.For) {
				found, expected[i] = true, true
			}
		}
		if !found {
			return false
		}
	}
	return !slices.Contains(expected, false)
}

// fits compares people and not spellings, so a group equals a list of its members.
// No expectation fits a need that too few people could answer.
func fits(file *config.File, want config.Demand, need approval.Need, actingFor string) bool {
	tooFew := len(need.Groups) == 0 && len(need.Eligible) < need.Quorum
	if tooFew || want.Quorum != 0 && want.Quorum != need.Quorum {
		return false
	}
	if want.Approvers == nil {
		return true
	}
	// A group leaves out the person for whom the agent acts. A case that names them says that they may answer.
	people := file.Eligible(want.Approvers, actingFor)
	for _, name := range want.Approvers {
		if _, listed := file.Approvers[name]; listed && !slices.Contains(people, name) {
			people = append(people, name)
		}
	}
	slices.Sort(people)
	return slices.Equal(people, need.Eligible) && slices.Equal(file.EligibleGroups(want.Approvers), need.Groups)
}

// needing words several demands, and is "" for none.
func needing[D any](demands []D, text func(D) string) string {
	if len(demands) == 0 {
		return ""
	}
	texts := make([]string, len(demands))
	for i, demand := range demands {
		texts[i] = text(demand)
	}
	return "needing " + strings.Join(texts, " and also ")
}

func demandText(d config.Demand) string {
	who := strings.Join(d.Approvers, ", ")
	switch {
	case d.Approvers == nil:
		return fmt.Sprint("a quorum of ", d.Quorum)
	case d.Quorum == 0:
		return who
	}
	return fmt.Sprintf("%d of %s", d.Quorum, who)
}
