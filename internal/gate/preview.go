package gate

import (
	"cmp"
	"context"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
)

// fetchPreview reads what the call would change, and notes whether that is what it was
// when the call was staged or held. If the read could not be made or got no answer, the refusal says so.
func (a *attempt) fetchPreview(ctx context.Context) (refusal *call.Refusal) {
	args := a.known.Facts.Args
	a.found.preview = preview.Preview{Missing: a.Tool.Creates(args)}
	if read := a.previewRead(); read != nil {
		read.previewOf = &a.Call
		switch result := a.gate.pass(ctx, read); {
		case result.Refusal != nil:
			refusal = result.Refusal
		case result.Call.Code == "":
			a.found.preview, _ = preview.Of(a.Tool, args, result.read) // one that does not fit has failed
		case result.Call.Code != call.CodeInvalidResult:
			refusal = call.Refuse(call.CodeUpstreamUnavailable, "it did not answer")
		}
	}
	if earlier := a.known.Earlier; earlier != nil {
		a.known.PreviewChanged = a.found.preview.Digest(a.gate.Store.Key, earlier.ID) != earlier.PreviewDigest
	}
	return refusal
}

// previewRead returns the read that gives the call's preview, or nil if none is to be made.
func (a *attempt) previewRead() *Request {
	args := a.known.Facts.Args
	arguments, err := a.Tool.PreviewArguments(args)
	if err != nil || a.Tool.Creates(args) {
		return nil
	}
	return a.ownRead(a.Tool.Preview.Tool, arguments)
}

// ownRead returns a read that the policy makes on the call's account. It takes the
// path of any call. The policy gives previews and probes only to a Kind that is a Reader.
func (a *attempt) ownRead(tool string, arguments wire.Value) *Request {
	return &Request{
		Kind: a.request.Kind.(Reader).Read(), From: a.Call.Origin, Server: a.Call.Server, Tool: tool,
		Params: wire.Object{{Name: "arguments", Value: arguments}}, roots: a.found.paths.Roots,
	}
}

// judgeOwnRead makes sure that a preview or a probe is no way round the gate. Rules about
// what agents may read do not apply to it, unless it carries the model's words outside.
func (a *attempt) judgeOwnRead(ctx context.Context) *call.Refusal {
	c, purpose := &a.Call, purposeOf(&a.Call)
	switch {
	case c.Instance != cmp.Or(a.request.previewOf, a.request.probeOf).Instance:
		return call.Refuse(call.CodePolicyChanged, "the server is now launched differently")
	case c.Class != call.Read:
		return call.Refuse(call.CodePolicyDenied, "a "+purpose+" must be a read")
	case !c.Governed():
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

func purposeOf(ownRead *call.Call) string {
	if ownRead.ProbeOf != "" {
		return call.ByBeingProbe
	}
	return call.ByBeingPreview
}
