package trial

import (
	"slices"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/store"
)

// A Concern is a reason to think twice before a policy allows a past call.
type Concern struct {
	Kind   ConcernKind `json:"kind"`
	Who    []string    `json:"who,omitempty"`   // rejected it, or approved its undo
	Reason string      `json:"reason,omitzero"` // in their own words, or the call's risks
}

// A ConcernKind says what is of concern in a call.
type ConcernKind string

// The kinds of concern.
const (
	Rejected ConcernKind = "rejected" // or its approval was taken back
	Undone   ConcernKind = "undone"
	Risky    ConcernKind = "risky"
)

var gravestFirst = []ConcernKind{Rejected, Undone, Risky}

// String is such as "rejected by dana: not on a Friday". It may hold anything that a person or a model wrote.
func (c *Concern) String() string {
	text := string(c.Kind)
	if len(c.Who) > 0 {
		text += " by " + phrase.List(c.Who, len(c.Who), "")
	}
	if c.Reason != "" {
		text += ": " + c.Reason
	}
	return text
}

// ConcernOf returns the gravest concern about a call, or nil.
func ConcernOf(r store.Reader, k *approval.Case) (*Concern, error) {
	concern, err := recordedConcern(r, k.Call)
	if err != nil || concern != nil && concern.Kind != Risky {
		return concern, err
	}
	var risks []string
	for _, risk := range k.Description().Risks {
		risks = append(risks, risk.Text)
	}
	if risks == nil {
		return concern, nil
	}
	return &Concern{Kind: Risky, Reason: "it " + phrase.List(slices.Compact(risks), 3, "more")}, nil
}

// recordedConcern needs no payload.
func recordedConcern(r store.Reader, c *call.Call) (*Concern, error) {
	// An undo is withdrawn when somebody only looks at it, which says nothing against such a write.
	if c.State == call.Rejected || c.State == call.Withdrawn && c.Undoes == "" {
		return &Concern{Rejected, c.Approvers, c.Reason}, nil
	}
	if c.Undoable {
		undo, err := r.UndoOf(c.ID)
		if err != nil {
			return nil, err
		}
		switch {
		case undo == nil:
		case undo.TookEffect():
			return &Concern{Kind: Undone, Who: undo.Approvers}, nil
		case undo.Spends():
			return &Concern{Undone, undo.Approvers, "the undo was sent, and its outcome is not known"}, nil
		}
	}
	if c.Risky {
		return &Concern{Kind: Risky}, nil
	}
	return nil, nil
}
