package call

import (
	"slices"

	"github.com/writehold/writehold/internal/secret/credential"
)

// A Label says what kind of content a run has been given.
type Label string

// The labels.
const (
	Untrusted Label = "untrusted" // someone else may have written it, to mislead the agent
	Private   Label = "private"   // it should not leave
)

// A RunLabel is a label that a run carries, and the call that brought it.
type RunLabel struct {
	Label Label  `json:"label"`
	Call  string `json:"call_id"`
	Tool  string `json:"tool"` // server.tool, or server.method
}

// Labels are those of one run, sorted.
type Labels []RunLabel

// Names returns the labels without their calls.
func (l Labels) Names() (names []Label) {
	for _, carried := range l {
		names = append(names, carried.Label)
	}
	return names
}

// Without returns those whose label is not among the others.
func (l Labels) Without(others Labels) (rest Labels) {
	for _, one := range l {
		if !slices.ContainsFunc(others, func(other RunLabel) bool { return other.Label == one.Label }) {
			rest = append(rest, one)
		}
	}
	return rest
}

// Guards are what only the gate could find out about a call. They are kept with
// its payload, so that it can be judged again.
type Guards struct {
	Held   []credential.Finding `json:"held,omitempty"`   // where its arguments have a credential that writehold holds
	Check  Opinion              `json:"check,omitzero"`   // of the external check
	Lifted []string             `json:"lifted,omitempty"` // the deny rules that an exception lifts for its run
}

// An Opinion is the external check's answer. It is zero if nobody was asked.
type Opinion struct {
	Verdict Verdict `json:"verdict"`
	Reason  string  `json:"reason,omitzero"` // the check's own text, which may quote a payload
	Failed  bool    `json:"failed,omitzero"` // there was no usable answer, and Reason says why
}
