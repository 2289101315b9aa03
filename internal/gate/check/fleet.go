package check

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy"
)

// byFleet applies the baseline of the company that this laptop has joined. No grant answers what it asks.
func byFleet(k *Case) *finding {
	if !k.Tool.HasBaseline() {
		return nil
	}
	k.findLaunch()
	d, err := k.Tool.DecideForFleet(k.Facts)
	if err != nil {
		return deny(call.ByBaseline, call.CodePolicyDenied, err.Error())
	}
	f := &finding{rules: d.Recorded()}
	if d.Verdict != call.Allow {
		f.verdict, f.by, f.reason, f.inPerson = d.Verdict, d.By, d.Reason, true
	}
	switch {
	case d.Verdict == call.Deny:
		names := strings.ReplaceAll(strings.Join(d.By, ", "), call.FleetPrefix, "")
		reason := "the company's baseline denies it (" + names + "): " + d.Reason
		f.refusal = call.Refuse(call.CodePolicyDenied, strings.TrimSuffix(reason, ": "))
	case k.Snapshot.FrozenByCompany() && k.Tool.ActsForFleet(k.Facts):
		f.refusal = call.Frozen(false)
		f.refusal.Reason += " by the company"
	case d.Verdict == call.Ask && d.Reason == "":
		f.reason = "The company's baseline asks about this call."
	}
	return f
}

// FleetRefusal is that check alone, for a preview or a probe, to which the laptop's own rules do not apply.
// Nobody is asked about one and no limit counts it, so it must be no write that the baseline asks about or counts.
func FleetRefusal(k *Case) *call.Refusal {
	f := byFleet(k)
	if f == nil {
		return nil
	}
	counts := func(c policy.Charge) bool { return call.IsFleetCause(c.Limit.Name) }
	if f.refusal == nil && (f.verdict == call.Ask || slices.ContainsFunc(k.Tool.Charges(k.Facts), counts)) &&
		k.Tool.ActsForFleet(k.Facts) {
		return call.Refuse(call.CodePolicyDenied, "it may be a write, which the company's baseline asks about or counts")
	}
	return f.refusal
}

// findLaunch lets a baseline's rules know the call's server, unless a trial has made that up.
func (k *Case) findLaunch() {
	if k.Tool.HasBaseline() && k.Facts.Launch == nil {
		k.Facts.Launch = func() (policy.Launch, bool) { return k.Snapshot.LaunchOf(k.Call, k.Facts.Args) }
	}
}
