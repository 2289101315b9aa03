package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
)

// Denial returns the refusal for a decision that denies, and nil for any other.
func (d Decision) Denial() *call.Refusal {
	switch {
	case d.Verdict != call.Deny:
		return nil
	case slices.Contains(d.By, ByGuardrail):
		return call.Refuse(call.CodeGuardrail, d.Reason)
	case slices.Contains(d.By, ByAutonomy):
		return call.Refuse(call.CodeAutonomyExceeded, d.Reason)
	}
	reason := "the policy denies it (" + strings.Join(d.By, ", ") + ")"
	if d.Reason != "" {
		reason += ": " + d.Reason
	}
	return call.Refuse(call.CodePolicyDenied, reason)
}

// ByTwin is the cause of an ask for a call that may be an accidental double.
const ByTwin = "recent_twin"

// Raise turns an allow into an ask, for a cause that lies in other calls.
func Raise(c *call.Call, cause string) {
	if c.Verdict == call.Allow {
		c.Verdict, c.By = call.Ask, []string{cause}
	} else if c.Verdict == call.Ask {
		c.By = append(slices.Clip(c.By), cause)
	}
}

// Tighten applies once_per and the limits to a call that is not denied. Holder
// is the other call that has its key, if any, and over are the charges that do
// not fit. It returns a refusal, or else its reasons for asking.
func Tighten(c, holder *call.Call, over []Charge) (refusal *call.Refusal, reasons []string) {
	if holder != nil {
		c.Repeats = holder.ID
		if holder.State != call.Failed {
			c.By = []string{ByOncePer}
			return Duplicate(holder), nil
		}
		Raise(c, ByOncePer)
		reasons = append(reasons, fmt.Sprintf("Call %s had the same once_per key and failed, which does not show that it changed nothing.", holder.ID))
	}
	for _, charge := range over {
		c.OverLimits, reasons = append(c.OverLimits, charge.Limit.Name), append(reasons, charge.Reason())
	}
	if i := slices.IndexFunc(over, Charge.Denies); i >= 0 {
		c.By = []string{ByLimit}
		return call.Refuse(call.CodeLimitExceeded, over[i].Reason()), nil
	}
	if over != nil {
		Raise(c, ByLimit)
	}
	return nil, reasons
}

// Duplicate is the refusal of a call whose once_per key the first call has.
func Duplicate(first *call.Call) *call.Refusal {
	return call.Refuse(call.CodeDuplicate, fmt.Sprintf("call %s (%s) has the same once_per key, which may be acted on only once", first.ID, first.State))
}
