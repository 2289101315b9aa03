package gate

import (
	"context"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/writer"
)

// fetchPreview reads what the call would change. The read is one of the
// policy's own, so rules about what agents may read do not apply to it. If
// it could not be made, or got no answer, the refusal says so.
func (a *attempt) fetchPreview(ctx context.Context) (p preview.Preview, unfetched *call.Refusal) {
	if a.tool.Creates(a.arguments) {
		return preview.Preview{Missing: true}, nil
	}
	read, err := a.previewRead()
	if err != nil {
		return p, nil
	}
	refusal := read.admit(ctx)
	if refusal == nil && read.conn != a.conn {
		refusal = call.Refuse(call.CodeUpstreamUnavailable, "the server restarted")
	}
	if refusal == nil {
		refusal = read.admitOwn(ctx, "preview")
	}
	if refusal != nil {
		read.refuse(refusal)
		return p, refusal
	}
	reply, failure, _ := read.exchange(ctx)
	switch {
	case failure != nil && failure.Code == call.CodeInvalidResult:
		return p, nil
	case failure != nil:
		return p, call.Refuse(call.CodeUpstreamUnavailable, "it did not answer")
	}
	p, _ = preview.Of(a.tool, a.arguments, reply)
	return p, nil
}

// cutShort refuses a call whose preview failed because its requester left.
// People would otherwise be asked about a call that a rule might have allowed.
func (a *attempt) cutShort(ctx context.Context) *call.Refusal {
	if a.facts.PreviewFailed && ctx.Err() != nil {
		return turnFailure(writer.ErrCancelled)
	}
	return nil
}

// previewRead returns the read that gives the call's preview, not yet admitted.
func (a *attempt) previewRead() (*attempt, error) {
	arguments, err := a.tool.PreviewArguments(a.arguments)
	if err != nil {
		return nil, err
	}
	read := a.ownRead(a.tool.Preview.Tool, arguments)
	read.call.PreviewOf = a.call.ID
	return read, nil
}

// ownRead returns a read that the policy makes on the call's account, not yet admitted.
func (a *attempt) ownRead(tool string, arguments wire.Value) *attempt {
	return &attempt{link: a.link, call: a.link.newCall(a.call.Origin, tool), request: protocol.Request{
		Method: toolsCall, Client: a.request.Client, RootsChanges: a.request.RootsChanges, Params: wire.Object{{Name: "arguments", Value: arguments}},
	}}
}

// admitOwn makes sure that a preview or a probe is no way round the gate.
func (a *attempt) admitOwn(ctx context.Context, purpose string) *call.Refusal {
	s := a.link.gate.store
	switch {
	case a.call.Class != call.Read:
		return call.Refuse(call.CodePolicyDenied, "a "+purpose+" must be a read")
	case !a.call.Governed():
		a.call.Verdict, a.call.By = call.Allow, []string{purpose}
		if err := s.Ready(); err != nil {
			return storeFailure(err)
		}
		return nil
	}
	// An external read carries the model's words outside, so it gets no favours.
	a.decide(a.newFacts(ctx))
	if a.consult(ctx); a.call.Verdict != call.Allow {
		return call.Refuse(call.CodePolicyDenied, "an external read serves as a "+purpose+" only where a rule allows it")
	}
	a.identify(call.NewID())
	a.call.State = call.Sending
	if !a.withinRate() {
		return call.Refuse(call.CodeLimitExceeded, "an external read serves as a "+purpose+" only within its limits")
	}
	if err := s.Update(func(tx *store.Tx) error { return tx.Record(new(a.record(string(call.Sending)))) }); err != nil {
		return storeFailure(err)
	}
	return nil
}
