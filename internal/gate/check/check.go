// Package check holds every reason for which a call is held or refused, in one table.
//
// The table runs when a call is made, again when a held call is claimed, and in
// `policy test`, `explain` and `replay`. Checks change nothing: the caller gathers
// a Case, and acts on the Result. A check can only tighten the verdict.
package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/secret/credential"
)

// A check has one of two functions. Either returns nil if it has no objection.
type check struct {
	name string
	// ofCall needs only the Case. It may be slow, and runs before the transaction.
	ofCall func(*Case) *finding
	// ofHistory looks at other calls, inside the transaction that records this one.
	ofHistory func(k *Case, soFar Result, h History) (*finding, error)
}

// table is in order. The first refusal is the one that the requester hears.
var table = []check{
	{name: "instance", ofCall: sameInstance},
	{name: "sandbox", ofCall: sameSandbox},
	{name: "trust", ofCall: stillTrusted},
	{name: "definition", ofCall: sameDefinition},

	{name: "fleet", ofCall: byFleet},
	{name: "person", ofCall: notRemoved},
	{name: "autonomy", ofCall: withinAutonomy},
	{name: "rules", ofCall: byRules},
	{name: "supervised", ofCall: supervised},
	{name: "undo", ofCall: undoInDoubt},
	{name: "schema", ofCall: argumentsChecked},
	{name: "once_key", ofCall: onceKeyKnown},
	{name: "untrusted_input", ofCall: afterUntrustedInput},
	{name: "credentials", ofCall: carriesCredential},
	{name: "external_check", ofCall: externalOpinion},

	{name: "tool_entry", ofCall: sameToolEntry},
	{name: "approval", ofCall: validApproval},
	{name: "freeze", ofCall: frozen},
	{name: "paths", ofCall: samePaths},
	{name: "unchanged", ofCall: unchangedSince},
	{name: "preview", ofCall: samePreview},

	{name: "spent", ofHistory: notSpent},
	{name: "undone", ofHistory: notUndone},
	{name: "still_allowed", ofHistory: stillAllowed},
	{name: "recent_twin", ofHistory: recentTwin},
	{name: "twin_happened", ofHistory: twinHappened},
	{name: "uncertain_call", ofHistory: otherCallUncertain},
	{name: "once_per", ofHistory: oncePer},
	{name: "limit", ofHistory: withinLimits},
	{name: "approvers", ofHistory: spareApprovers},
}

// Names returns the names of the checks, in their order.
func Names() (names []string) {
	for _, c := range table {
		names = append(names, c.name)
	}
	return names
}

// A finding is one check's objection.
type finding struct {
	verdict  call.Verdict  // Ask or Deny; empty for a refusal that is not the policy's verdict, such as a freeze
	by       []string      // the causes of that verdict
	reason   string        // for approvers and the record, so it holds no value from the call
	refusal  *call.Refusal // nil if a person may still let the call through
	inPerson bool          // no grant answers it

	// What the Result passes on.
	rules       []call.RuleResult
	credentials []credential.Finding
	repeats     string
	overLimits  []string
}

func ask(cause, reason string) *finding {
	return &finding{verdict: call.Ask, by: []string{cause}, reason: reason}
}

func askInPerson(cause, reason string) *finding {
	return &finding{verdict: call.Ask, by: []string{cause}, reason: reason, inPerson: true}
}

func deny(cause string, code call.Code, reason string) *finding {
	return &finding{verdict: call.Deny, by: []string{cause}, reason: reason, refusal: call.Refuse(code, reason)}
}

func refuse(code call.Code, reason string) *finding {
	return &finding{refusal: call.Refuse(code, reason)}
}

// A Result is what the checks say of a call.
type Result struct {
	policy.Decision               // the rules', as the other checks have tightened it
	Refusal         *call.Refusal // nil unless the call goes no further

	Credentials []credential.Finding // in the arguments. Their places are a payload

	// Weigh sets these.
	Unanswered bool     // it asks, and no grant or approval answers that
	Repeats    string   // the other call that has its once_per key
	OverLimits []string // the limits that it does not fit
}

// Judge runs the checks that need only the call itself.
func Judge(k *Case) Result {
	k.rules = k.Tool.Decide(k.Facts)
	r := Result{Decision: k.rules}
	r.Verdict = call.Allow
	for i := 0; i < len(table) && r.Verdict != call.Deny; i++ {
		run := table[i].ofCall
		if run == nil {
			continue
		}
		found := run(k)
		if found != nil && found.verdict == call.Deny && k.held() {
			found.refusal = deniedSinceHeld(found.by, k.rules.Excepted)
		}
		r.tighten(found)
	}
	return r
}

// deniedSinceHeld says why a call that was not denied when it was held is denied now.
func deniedSinceHeld(by, takeExceptions []string) *call.Refusal {
	for _, cause := range by {
		if call.IsFleetCause(cause) {
			return call.Refuse(call.CodePolicyChanged, call.ByText(cause)+" now denies it")
		}
		if !slices.Contains(takeExceptions, cause) {
			return call.Refuse(call.CodePolicyChanged, "the policy now denies it")
		}
	}
	return call.Refuse(call.CodePolicyDenied, "the policy denies it, and the exception that it was held under has ended")
}

// Weigh runs the rest of the checks on a Result of Judge, and then applies what people have said.
//
// A grant answers the causes that it names, which are all among those that Judge finds.
// An approval answers every cause, except a limit, a once_per key or a twin's effect that its approvers were not shown.
func Weigh(k *Case, r Result, h History) (Result, error) {
	r.Unanswered = r.Verdict == call.Ask && !k.Granted && !k.approved()
	for i := 0; i < len(table) && r.Refusal == nil; i++ {
		run := table[i].ofHistory
		if run == nil {
			continue
		}
		found, err := run(k, r, h)
		if err != nil {
			return r, err
		}
		r.tighten(found)
		r.Unanswered = r.Unanswered || found != nil && !k.approved()
	}
	r.Unanswered = r.Unanswered && r.Refusal == nil
	if k.Granted && r.Refusal == nil && !r.Unanswered {
		r.Verdict, r.By = call.Allow, []string{call.ByGrant}
	}
	return r, nil
}

// tighten applies a finding. It is the only place in which a verdict becomes stricter, and it never relaxes one.
func (r *Result) tighten(f *finding) {
	if f == nil {
		return
	}
	if r.Refusal == nil {
		r.Refusal = f.refusal
	}
	switch {
	case f.verdict == call.Deny, f.verdict == call.Ask && r.Verdict == call.Allow:
		r.Verdict, r.By, r.Reason = f.verdict, f.by, f.reason
	case f.verdict == call.Ask:
		for _, cause := range f.by {
			if !slices.Contains(r.By, cause) {
				r.By = append(slices.Clip(r.By), cause)
			}
		}
		r.Reason = strings.TrimSpace(cmp.Or(r.Reason, "A rule asks about this call.") + " " + f.reason)
	}
	r.Rules = append(slices.Clip(r.Rules), f.rules...)
	r.InPerson = r.InPerson || f.inPerson
	r.Credentials = append(r.Credentials, f.credentials...)
	r.OverLimits = append(r.OverLimits, f.overLimits...)
	r.Repeats += f.repeats
}
