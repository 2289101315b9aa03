package call

import (
	"fmt"
	"slices"
	"strings"
)

// A State is where a call stands.
type State string

// The states.
const (
	Denied      State = "denied"
	Pending     State = "pending"
	Rejected    State = "rejected"
	Expired     State = "expired"
	Invalidated State = "invalidated"
	Withdrawn   State = "withdrawn"
	Approved    State = "approved"
	Sending     State = "sending"
	Forwarded   State = "forwarded" // its server is another gateway, which holds it
	Succeeded   State = "succeeded"
	Failed      State = "failed"   // the server's own error; it may have changed something all the same
	NotSent     State = "not_sent" // certain that nothing left
	Uncertain   State = "uncertain"
	Happened    State = "happened"
	NotHappened State = "not_happened"
)

// next is the whole state machine. A state that is not a key is an end.
var next = map[State][]State{
	"":        {Denied, Pending, Approved, Sending}, // only an allowed intent starts as approved
	Pending:   {Approved, Rejected, Expired, Invalidated, Withdrawn},
	Approved:  {Sending, Expired, Invalidated, Withdrawn},
	Sending:   {Succeeded, Failed, NotSent, Uncertain, Forwarded},
	Forwarded: {Succeeded, Failed, NotSent, Uncertain},
	Uncertain: {Happened, NotHappened},
}

// CanBecome reports whether a call may move from s to state.
func (s State) CanBecome(state State) bool { return slices.Contains(next[s], state) }

// CanBecome reports whether c may move to state. Beside what any call can do, one that a rule or
// a grant let through, and that has no approver, can be held for people if its claim finds a cause to ask.
func (c *Call) CanBecome(state State) bool {
	return c.State.CanBecome(state) || c.State == Approved && len(c.Approvers) == 0 && state == Pending
}

// WasHeld reports whether people are or were asked about c. Its verdict does not tell, once a grant has let it go.
func (c *Call) WasHeld() bool { return c.Verdict == Ask || !c.ExpiresAt.IsZero() }

// RefusalCause tells apart the refusals of one requester, so that a flood of one kind hides none of another.
// A requester cannot make up new ones: each is a code, the first rule or check behind it, and whether there were risks.
func (c *Call) RefusalCause(code Code) string {
	return fmt.Sprint(code, c.By[:min(1, len(c.By))], c.Risky)
}

// Ended reports whether s never changes.
func (s State) Ended() bool { return next[s] == nil }

// Waiting reports whether the call is held and may yet be sent.
func (s State) Waiting() bool { return s == Pending || s == Approved }

// Sent reports whether the call left this gateway, or may have.
func (s State) Sent() bool {
	return slices.Contains([]State{Sending, Forwarded, Succeeded, Failed, Uncertain, Happened, NotHappened}, s)
}

// A Refusal is why a call goes no further.
type Refusal struct {
	Code   Code
	Reason string // goes on the record
	Detail string // for the requester alone: it may quote arguments or a server
}

func (r *Refusal) Error() string {
	if r.Detail == "" {
		return r.Reason
	}
	if strings.HasPrefix(r.Detail, r.Reason) { // the reason is the part of it that is fit for the record
		return r.Detail
	}
	return r.Reason + ": " + r.Detail
}

// Unreachable reports whether the server could not be asked, which says nothing about the call.
func (r *Refusal) Unreachable() bool {
	return r.Code == CodeUpstreamUnavailable || r.Code == CodeCredentialUnavailable
}

// Temporary reports whether the cause may pass, so that an approval outlives the refusal.
func (r *Refusal) Temporary() bool {
	return r.Unreachable() || r.Code == CodeStoreUnavailable || r.Code == CodeOverloaded || r.Code == CodeFrozen
}

// Refuse returns a Refusal with no detail.
func Refuse(code Code, reason string) *Refusal { return &Refusal{Code: code, Reason: reason} }

// Frozen returns the refusal of a call that a freeze stops. It does not
// pass on the freeze's reason, since anybody may have written that.
func Frozen(readsToo bool) *Refusal {
	if readsToo {
		return Refuse(CodeFrozen, "this agent's reads and writes are frozen")
	}
	return Refuse(CodeFrozen, "this agent's writes are frozen")
}

// RefusedUnread reports whether the call was refused before its arguments were read, so that its Class may not be
// what they would have given it.
func (c *Call) RefusedUnread() bool {
	untrusted := c.Code == CodeServerUntrusted && c.Class == ""
	frozen := c.Code == CodeFrozen && c.Reason == Frozen(true).Reason
	return c.State == Denied && (untrusted || frozen)
}

// Because adds a cause that must stay off the record.
func (r *Refusal) Because(cause error) *Refusal {
	r.Detail = cause.Error()
	return r
}
