package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy"
)

// These checks compare a call with other calls.

// notSpent reads the log and not the call's row. Signatures stay valid, so if somebody
// sets the row back to approved, only the log prevents a second send.
func notSpent(k *Case, _ Result, h History) (*finding, error) {
	if !k.held() {
		return nil, nil
	}
	if spent, err := h.IsSpent(k.Call.ID); err != nil || !spent {
		return nil, err
	}
	return refuse(call.CodeDuplicate, "the record shows that it has been sent before, or has ended"), nil
}

// stillAllowed ends a call that was stored as allowed, if the rule or grant that allowed it has gone.
// One that was held, and then answered by a grant, goes back to waiting.
func stillAllowed(k *Case, soFar Result, _ History) (*finding, error) {
	if !k.held() || k.Approval != nil || !soFar.Unanswered || k.Earlier.Verdict == call.Ask {
		return nil, nil
	}
	return refuse(call.CodePolicyChanged, "no rule or grant allows it any longer"), nil
}

// SameArguments is the MayRepeat of a call that repeats its twin.
func SameArguments(twin *call.Call) string { return "Call " + twin.ID + " had the same arguments." }

func recentTwin(k *Case, _ Result, _ History) (*finding, error) {
	if k.MayRepeat == "" {
		return nil, nil
	}
	return ask(call.ByTwin, k.MayRepeat), nil
}

// twinHappened ends an approved repeat of a call that was thought not to have happened,
// and has since turned out to have happened.
func twinHappened(k *Case, _ Result, h History) (*finding, error) {
	if !k.approved() || k.Repeatable() || slices.Contains(k.Earlier.By, call.ByUncertain) {
		return nil, nil
	}
	twin, err := h.LatestSentTwin(k.Call)
	if err != nil || twin == nil || twin.TrueState() != call.Happened || twin.LastSeq < k.Call.Seq {
		return nil, err
	}
	return refuse(call.CodeDuplicate, "call "+twin.ID+" had the same arguments, and has turned out to have taken effect"), nil
}

// otherCallUncertain holds an act while nobody knows what an earlier call to its tool did,
// since the agent may be trying again with other arguments.
func otherCallUncertain(k *Case, _ Result, h History) (*finding, error) {
	c := k.Call
	if !c.Class.Acts() || k.Repeatable() {
		return nil, nil
	}
	doubts, err := h.Doubts(c.Tool)
	for _, other := range doubts {
		// An intent's instance is whatever its requester says, so naming another must not avoid the check.
		sameSystem := other.Instance == c.Instance || c.Intent && other.Server == c.Server
		// A rotated token makes a new instance of the same system, so the very same call asks on any.
		if sameSystem && !other.Disproved || other.Twin == c.Twin {
			return ask(call.ByUncertain, "When this call was held, call "+other.ID+" to the same tool had yet to be resolved."), nil
		}
	}
	return nil, err
}

func oncePer(k *Case, _ Result, h History) (f *finding, err error) {
	if k.Needs.OnceKey == "" {
		return nil, nil
	}
	holder, err := h.KeyHolder(k.Needs.OnceKey, k.Call)
	if err != nil || holder == nil {
		return nil, err
	}
	unseen := k.approved() && k.Earlier.Repeats != holder.ID
	if holder.State != call.Failed || unseen {
		reason := fmt.Sprintf("call %s (%s) has the same once_per key, which may be acted on only once", holder.ID, holder.TrueState())
		f = deny(call.ByOncePer, call.CodeDuplicate, reason)
	} else {
		f = ask(call.ByOncePer, "Call "+holder.ID+" had the same once_per key and failed, which does not show that it changed nothing.")
	}
	f.repeats = holder.ID
	return f, nil
}

func withinLimits(k *Case, _ Result, h History) (f *finding, err error) {
	var over, reasons []string
	for _, charge := range k.Needs.Charges {
		fits, err := fits(k, charge, h)
		if err != nil {
			return nil, err
		}
		if fits {
			continue
		}
		over, reasons = append(over, charge.Limit.Name), append(reasons, charge.Reason())
		unseen := k.approved() && !slices.Contains(k.Earlier.OverLimits, charge.Limit.Name)
		if f == nil && (charge.Denies() || unseen) {
			f = deny(call.ByLimit, call.CodeLimitExceeded, charge.Reason())
		}
	}
	if over == nil {
		return nil, nil
	}
	if f == nil {
		f = ask(call.ByLimit, strings.Join(reasons, " "))
	}
	f.overLimits = over
	return f, nil
}

func fits(k *Case, charge policy.Charge, h History) (bool, error) {
	c := k.Call
	if !charge.Known() {
		return false, nil
	}
	var held string
	if c.Reserves {
		held = c.ID
	}
	used, own, err := h.Used(charge.Budget, held)
	if err != nil {
		return false, err
	}
	// An approved call keeps the room that it reserved, if it needs no more and the limit is
	// no lower. Calls that people have since let over the limit do not push it out.
	reserved := own != nil && k.approved() && !charge.Denies() && !slices.Contains(c.OverLimits, charge.Limit.Name) &&
		own.Amount.Cmp(charge.Amount) >= 0 && own.Max.Cmp(charge.Max) <= 0
	return reserved || charge.Fits(used), nil
}
