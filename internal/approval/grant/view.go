package grant

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
)

// A State is where a grant stands that has not ended.
type State string

// The states.
const (
	Unsigned State = "unsigned" // it lacks signatures
	Live     State = "live"
	Lapsed   State = "lapsed" // a change of policy concerns it, or its pin is no longer accepted
)

// A View is all that a person is shown of a grant. Its bounds quote a model's
// text: whatever displays them must make them inert.
type View struct {
	Terms     `json:",embed"`
	State     State           `json:"state"`
	Used      int             `json:"used"`
	Approvers []string        `json:"approvers"`
	Needs     []approval.Need `json:"needs"`

	Answered []string `json:"-"` // the waiting calls that it answered, if Sign has just made it live
}

func (t Terms) view(snapshot *authority.Snapshot, signers []string, h history) *View {
	demands := t.demands(snapshot.File)
	if removal := snapshot.Removed(t.Server, t.Revision); removal != nil {
		demands = t.demands(removal.File) // they say who sees the grant
	}
	tally := approval.TallyOf(snapshot.File, demands, t.For, signers)
	v := &View{Terms: t, State: Unsigned, Used: h.used, Approvers: signers, Needs: tally.Needs}
	if !t.stands(snapshot) || !snapshot.Pinned(t.Server, t.Tool, t.ToolDigest) {
		v.State = Lapsed
	} else if tally.Met() {
		v.State = Live
	}
	return v
}

// Awaited returns those who may sign the grant and have not, sorted.
func (v *View) Awaited() []string {
	return slices.DeleteFunc(approval.Tally{Needs: v.Needs}.Eligible(), func(name string) bool { return slices.Contains(v.Approvers, name) })
}

func (v *View) permits(approver string) error {
	switch {
	case v.State != Unsigned:
		return fmt.Errorf("this grant waits for no signature: it is %s", v.State)
	case slices.Contains(v.Approvers, approver):
		return fmt.Errorf("%s has signed this grant already; it waits for %s", approver, strings.Join(v.Awaited(), " or "))
	case !slices.Contains(v.Awaited(), approver):
		return fmt.Errorf("%s may not approve these calls, and so may not grant them; who may: %s",
			approver, cmp.Or(strings.Join(v.Awaited(), ", "), "nobody, under the policy in force"))
	}
	return nil
}

// AfterSigning says in sentences where a grant stands that has just been given a signature.
func (v *View) AfterSigning() string {
	switch {
	case v.State != Live:
		return "Grant " + v.ID + " is not yet live." + approval.Unmet(v.Needs)
	case v.Answered != nil:
		return fmt.Sprintf("Grant %s is live, and has answered %s.", v.ID, phrase.Count(len(v.Answered), "waiting call"))
	}
	return "Grant " + v.ID + " is live."
}

// A Row is one line of what a signer must read.
type Row struct{ Name, Value string }

// Describe says in words what signing the grant allows.
func (v *View) Describe() []Row {
	if v.Exception != nil {
		return v.describeException()
	}
	asked := "rule " + strings.Join(v.asks(), " or ")
	if slices.Equal(v.asks(), []string{call.ByDefault}) {
		asked = "the default"
	}
	rows := []Row{
		{"Allows", fmt.Sprintf("calls to %s.%s, at most %d, until %s", v.Server, v.Tool, v.Uses, phrase.Time(v.ExpiresAt))},
		{"By", fmt.Sprintf("%s, for %s, where %s would ask", v.Agent, v.For, asked)},
	}
	if slices.Contains(v.Answers, call.ByUntrusted) {
		rows = append(rows, Row{"Even if", "the run has read untrusted content, and so may have been misled"})
	}
	for _, risk := range v.Risks {
		rows = append(rows, Row{"Even if", "the call has the risk " + string(risk)})
	}
	for _, bound := range v.Bounds.each() {
		rows = append(rows, Row{"Only if", bound})
	}
	return append(rows, Row{"Unbounded", v.Bounds.unbounded(v.OnPreview)})
}
