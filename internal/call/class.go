package call

import "slices"

// A Class says what a tool can change. The empty Class is a tool that the
// policy does not name, which is treated as an act.
type Class string

// The classes, from least to most strict.
const (
	Read  Class = "read"  // changes nothing
	Stage Class = "stage" // prepares a change and commits nothing
	Act   Class = "act"
)

// Acts reports whether a call of this class may commit a change.
func (c Class) Acts() bool { return c != Read && c != Stage }

// Least returns the class of the two that may change less.
func (c Class) Least(other Class) Class {
	if other == Read || other == Stage && c != Read {
		return other
	}
	return c
}

// An Effect says how far a tool reaches.
type Effect string

// The effects.
const (
	Mutating    Effect = "mutating"
	External    Effect = "external"
	Destructive Effect = "destructive"
)

// Effects is a sorted set of effects.
type Effects []Effect

// Has reports whether the set holds effect.
func (e Effects) Has(effect Effect) bool { return slices.Contains(e, effect) }

// With returns the set with more effects.
func (e Effects) With(more ...Effect) Effects {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(e, more))))
}

// A Verdict is what the policy says of a call.
type Verdict string

// The verdicts.
const (
	Allow Verdict = "allow"
	Ask   Verdict = "ask"
	Deny  Verdict = "deny"
)

// A RuleResult is what one rule that names a call's tool said of the call.
type RuleResult struct {
	Name   string `json:"name"`
	Result string `json:"result"` // a Verdict if it matched, else NoMatch or RuleError
}

// The results of a rule that gave no verdict of its own.
const (
	NoMatch   = "no_match"
	RuleError = "error"
)

// A Requester is an agent and the person it acts for.
type Requester struct {
	Agent string `json:"agent,omitzero"`
	For   string `json:"acting_for,omitzero"`
}
