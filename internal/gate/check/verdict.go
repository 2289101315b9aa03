package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/secret/credential"
)

// These checks give the policy's verdict on the call itself.

// notRemoved spares undos and probes, which clear up after a leaver.
func notRemoved(k *Case) *finding {
	if k.Call.Undoes != "" || k.Call.Own() || !k.Snapshot.File.IsRemoved(k.Call.For) {
		return nil
	}
	return deny(call.ByRemoved, call.CodePolicyDenied, "The person for whom this agent acts has been removed.")
}

func withinAutonomy(k *Case) *finding {
	if !k.Tool.Exceeds(k.Call.Agent, k.Call.Class) {
		return nil
	}
	reason := fmt.Sprintf("This agent's autonomy is %s, and this call goes beyond that.", k.Snapshot.File.AutonomyOf(k.Call.Agent))
	return deny(call.ByAutonomy, call.CodeAutonomyExceeded, reason)
}

func byRules(k *Case) *finding {
	d := &k.rules
	if d.Verdict == call.Allow {
		return nil
	}
	f := &finding{verdict: d.Verdict, by: d.By, reason: d.Reason}
	if d.Verdict == call.Deny {
		reason := "the policy denies it (" + strings.Join(d.By, ", ") + "): " + d.Reason
		f.refusal = call.Refuse(call.CodePolicyDenied, strings.TrimSuffix(reason, ": "))
	}
	return f
}

func supervised(k *Case) *finding {
	if !k.Call.Class.Acts() || k.Snapshot.File.AutonomyOf(k.Call.Agent) != config.Supervised {
		return nil
	}
	return askInPerson(call.BySupervised, "This agent is supervised, so each of its writes needs approval.")
}

// argumentsChecked leaves to a person the arguments that their schema could not check, if anything rests on them.
func argumentsChecked(k *Case) *finding {
	if k.Call.Schema != call.SchemaUnusable || !k.Tool.LooksInto(k.Call, k.Facts.Args) {
		return nil
	}
	return askInPerson(call.BySchema, "Its arguments could not be checked, because the tool's own schema is faulty.")
}

func onceKeyKnown(k *Case) *finding {
	if _, known := k.Tool.OnceKey(k.Facts); known {
		return nil
	}
	return askInPerson(call.ByOncePer, "This call's once_per key cannot be worked out, so it may repeat an earlier call.")
}

// afterUntrustedInput holds what a run that may have been misled should not do alone.
func afterUntrustedInput(k *Case) *finding {
	c := k.Call
	risky := k.reachesOutside() || c.Effects.Has(call.Destructive)
	switch {
	case !risky || !k.Facts.Carries(call.Untrusted) || k.rules.DespiteUntrusted:
		return nil
	case c.Class != call.Read:
		return ask(call.ByUntrusted, "This run has read untrusted content, and this call reaches outside or destroys something.")
	case k.Facts.Carries(call.Private):
		return ask(call.ByUntrusted, "This run has read both untrusted and private content, and this call reaches outside.")
	}
	return nil
}

func carriesCredential(k *Case) *finding {
	mode := k.Snapshot.File.Guardrails.Credentials
	if mode == config.GuardrailOff || !k.reachesOutside() {
		return nil
	}
	found := slices.Concat(k.Facts.Guards.Held, credential.Find(k.Facts.Args))
	if len(found) == 0 {
		return nil
	}
	reason := "Its arguments hold what looks like " + found[0].Kind + ", and this tool reaches outside."
	f := guardrail(call.Verdict(mode), reason, "see "+found[0].Place)
	f.credentials = found
	return f
}

func externalOpinion(k *Case) *finding {
	switch opinion := k.Facts.Guards.Check; {
	case opinion.Failed:
		return guardrail(call.Deny, "The external check gave no verdict.", opinion.Reason)
	case opinion.Verdict == call.Deny:
		return guardrail(call.Deny, "The external check refused it.", opinion.Reason)
	case opinion.Verdict == call.Ask && k.Call.RunsInside() && k.Call.Effects.Has(call.External):
		return nil // it is asked again about what the call sends
	case opinion.Verdict == call.Ask:
		return guardrail(call.Ask, "The external check wants a person to look.", "")
	}
	return nil
}

// guardrail asks unless it denies. Detail is for the requester alone.
func guardrail(verdict call.Verdict, reason, detail string) *finding {
	if verdict != call.Deny {
		return askInPerson(call.ByGuardrail, reason)
	}
	f := deny(call.ByGuardrail, call.CodeGuardrail, reason)
	f.refusal.Detail = detail
	return f
}

// frozen covers a held call if either the policy of its time or today's makes it an act.
func frozen(k *Case) *finding {
	if refusal := ReadsFrozen(k.Snapshot, k.Call.Requester, k.Call.Server); refusal != nil {
		return &finding{refusal: refusal}
	}
	acts := k.Call.Class.Acts() || k.held() && k.Earlier.Class.Acts()
	if !acts || !k.Snapshot.Frozen(k.Call.Requester, k.Call.Server) {
		return nil
	}
	return &finding{refusal: call.Frozen(false)}
}

// Frozen reports whether a freeze stops the call.
func Frozen(k *Case) bool { return frozen(k) != nil }

// FreezeRefusal is what that check says of the call, or nil.
func FreezeRefusal(k *Case) *call.Refusal {
	if f := frozen(k); f != nil {
		return f.refusal
	}
	return nil
}

// ReadsFrozen is the part of that check which comes before anything touches a server or a kept result.
func ReadsFrozen(snapshot *authority.Snapshot, r call.Requester, server string) *call.Refusal {
	if !snapshot.ReadsFrozen(r, server) {
		return nil
	}
	return call.Frozen(true)
}
