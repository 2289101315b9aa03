package call

import "fmt"

// A Witness is who or what reported an outcome.
type Witness string

// The witnesses. Only the last three appear on the record, as settled_by.
const (
	FromSender     Witness = "sender"    // the process that sent the call
	FromRequester  Witness = "requester" // of an intent, in its report
	FromNobody     Witness = "nobody"    // the sender died, or the report never came
	FromPerson     Witness = "person"
	FromProbe      Witness = "probe"
	FromLateAnswer Witness = "late_answer"
)

// An Outcome is what a witness says became of a call that was claimed.
type Outcome struct {
	State State
	Refusal
	Witness  Witness
	Answered bool   // it is the server's own answer, and not the lack of one
	Behind   string // as in a Call
}

// TookEffect reports whether the outcome says that the write was made.
func (o Outcome) TookEffect() bool { return o.State == Succeeded || o.State == Happened }

// For returns the outcome as it applies to c. A call that changes nothing is never uncertain.
func (o Outcome) For(c *Call) Outcome {
	if o.State != Uncertain || c.Governed() && !c.Own() {
		return o
	}
	o.State, o.Code = Failed, CodeUpstreamUnavailable
	if o.Answered || c.Intent {
		o.Code = ""
	}
	return o
}

// A Bearing is what an outcome does to a call, given what is known of it already.
type Bearing int

// The bearings.
const (
	Impossible Bearing = iota // the call is in no state to have this outcome
	Redundant                 // it says nothing new
	Decides                   // the call enters the outcome's state
	Noted                     // it settles nothing, and is kept for whoever looks
	Disproves                 // the call took effect, although a person had said that it did not
)

// BearingOf returns what o does to c, and o in the words that go on the record.
func (c *Call) BearingOf(o Outcome) (Bearing, Outcome) {
	o = o.For(c)
	switch {
	case o.Witness == FromPerson && (c.State == Uncertain || c.Disproved && o.State == Happened):
		return Decides, o
	case o.Witness == FromPerson:
		return Impossible, o
	case c.State == o.State:
		return Redundant, o
	case c.State == Sending, c.State == Forwarded:
		return Decides, o
	case c.State != Uncertain && c.State != Happened && c.State != NotHappened:
		return Impossible, o
	}

	// The call was given up on before this outcome came.
	switch {
	case c.State == Uncertain && o.Witness == FromSender: // it was only cut off from the store
		return Decides, o
	case o.Witness == FromSender:
		o.Reason = fmt.Sprintf("its sender was cut off from the store, and saw it end as %s", o.State)
	case o.Witness == FromRequester: // it gains from ending the doubt, so its report is only noted
		o.Reason = fmt.Sprintf("the agent reported the outcome late, as %s", o.State)
	case c.State == Uncertain && o.TookEffect():
		o.State, o.Code = Happened, ""
		return Decides, o
	}
	if c.TrueState() == NotHappened && o.TookEffect() {
		return Disproves, o
	}
	return Noted, o
}

// NeedsResolving reports whether a person has to say what became of the call.
func (c *Call) NeedsResolving() bool { return c.State == Uncertain || c.Disproved }

// TrueState is the call's state, but Happened for one that was wrongly resolved.
func (c *Call) TrueState() State {
	if c.Disproved {
		return Happened
	}
	return c.State
}
