package gate

import (
	"cmp"
	"context"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/reading"
)

// ownRead returns a read that the policy makes on the call's account. It takes the
// path of any call. The policy gives previews and probes only to a Kind that is a Reader.
func (a *attempt) ownRead(tool string, arguments wire.Value) *Request {
	return &Request{
		Kind: a.request.Kind.(Reader).Read(), From: a.Call.Origin, Server: a.Call.Server, Tool: tool,
		Params: wire.Object{{Name: "arguments", Value: arguments}}, roots: a.found.paths.Roots,
	}
}

// Read takes a read that a Kind needs for the call down the path, as a preview or a probe of it.
// Only r's Kind, Tool and Params count. A Kind makes one at a time.
func (s *Subject) Read(ctx context.Context, r Request) Result {
	read := &Request{Kind: r.Kind, From: s.Call.Origin, Server: s.Call.Server, Tool: r.Tool, Params: r.Params}
	if s.Call.State == call.Uncertain {
		read.probeOf = &s.Call
	} else {
		read.previewOf = &s.Call
	}
	result := s.attempt.gate.attemptUntilDone(ctx, read)
	if why := call.Refuse(result.Call.Code, result.Call.Reason); why.Temporary() {
		s.attempt.found.unanswered = why
	}
	return result
}

// judgeOwnRead makes sure that a preview or a probe is no way round the gate. Rules about
// what agents may read do not apply to it, unless it carries the model's words outside or stores a credential.
func (a *attempt) judgeOwnRead(ctx context.Context) *call.Refusal {
	c, purpose := &a.Call, purposeOf(&a.Call)
	switch {
	case c.Instance != cmp.Or(a.request.previewOf, a.request.probeOf).Instance:
		return call.Refuse(call.CodePolicyChanged, "the server's command, address or settings have changed")
	case c.Class != call.Read:
		return call.Refuse(call.CodePolicyDenied, "a "+purpose+" must be a read")
	case c.PreviewOf != "" && a.readsDeniedCredential(ctx):
		return call.Refuse(call.CodePolicyDenied, "it would read a credential file, which the rules deny")
	case !c.Governed():
		if refusal := a.refusedByFleet(ctx); refusal != nil {
			return refusal
		}
		a.verdict.Verdict, c.Verdict, c.By = call.Allow, call.Allow, []string{purpose}
		return nil
	}
	a.gatherFacts(ctx)
	a.known.Facts.PreviewFailed = false // a preview has no preview
	refusal := a.decide(ctx)
	if refusal == nil && !a.mayPass() {
		return call.Refuse(call.CodePolicyDenied, "an external read serves as a "+purpose+" only where a rule allows it")
	}
	return refusal
}

func (a *attempt) readsDeniedCredential(ctx context.Context) bool {
	a.gatherFacts(ctx)
	return a.Tool.Read(a.known.Facts).Has(reading.ReadsCredentials) && a.Tool.Decide(a.known.Facts).Verdict == call.Deny
}

func (a *attempt) refusedByFleet(ctx context.Context) *call.Refusal {
	if !a.Tool.HasBaseline() {
		return nil
	}
	a.gatherFacts(ctx)
	return check.FleetRefusal(&a.known)
}

func purposeOf(ownRead *call.Call) string {
	if ownRead.ProbeOf != "" {
		return call.ByBeingProbe
	}
	return call.ByBeingPreview
}
