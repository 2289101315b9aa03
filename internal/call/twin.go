package call

import "time"

// A Relation is what a new call has to do with its latest twin.
type Relation int

// The relations.
const (
	Unrelated  Relation = iota // it is a new call
	Joins                      // it waits with the twin, and gets its outcome
	Delivering                 // the twin's outcome is being handed over; look again in a moment
	Repeats                    // it gets the twin's rejection, or the outcome that may have been missed
	Blocked                    // it is refused until the twin is resolved
	Doubles                    // it is a new call, but a person must confirm that two are meant
)

// DoubleWindow is how soon after an external or destructive call its twin asks.
const DoubleWindow = 2 * time.Minute

// clockSlack is more than the clocks of a store's processes differ by.
const clockSlack = 5 * time.Second

// TwinTerms are the parts of the policy that bear on twins.
type TwinTerms struct {
	Repeatable bool
	Replay     time.Duration // how long a missed outcome is kept for a twin
}

// RelationTo says what c, a call just requested, has to do with twin. The
// twin's Owner must be empty unless that process is alive.
func (c *Call) RelationTo(twin *Call, terms TwinTerms, now time.Time) Relation {
	switch {
	case twin.State.Waiting(), twin.State == Forwarded:
		return Joins
	case twin.State == Rejected:
		if now.Before(twin.ExpiresAt) && twin.PreviewDigest == c.PreviewDigest {
			return Repeats
		}
		return Unrelated
	case twin.Code == CodeRestored && !terms.Repeatable:
		return Doubles // it may have been sent after the backup was made
	case !twin.State.Sent(), terms.Repeatable:
		return Unrelated
	case twin.State == Sending:
		return Joins
	case twin.State == Uncertain:
		return Blocked
	case twin.TrueState() == NotHappened:
		return Doubles
	}

	if twin.SendNow { // nobody was there, so its requester has as long again as its approvers had
		terms.Replay = max(terms.Replay, twin.ExpiresAt.Sub(twin.RequestedAt))
	}
	age, received := now.Sub(twin.ChangedAt), !twin.ReceivedAt.IsZero()
	switch {
	case !received && twin.Owner != "":
		return Delivering
	case !received && age < terms.Replay:
		return Repeats
	case !received && twin.TrueState() == Happened:
		return Doubles // all that its requester ever heard is that it was uncertain
	case received && twin.ReceivedAt.Sub(now) > clockSlack:
		return Doubles // the clock has been set back, so nobody can tell which came first
	case received && c.RequestedAt.Before(twin.ReceivedAt):
		return Joins // it was made before anyone knew the outcome, and only reached the store late
	case age < DoubleWindow && (c.Effects.Has(External) || c.Effects.Has(Destructive)):
		return Doubles
	}
	return Unrelated
}

// TakenBack reports whether c has been withdrawn, and might still have been sent by now if it had not.
func (c *Call) TakenBack(now time.Time) bool {
	return c.State == Withdrawn && (now.Before(c.ExpiresAt) || now.Before(c.CollectBy))
}
