package gate

import (
	"cmp"
	"context"
	"errors"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/lib/budget"
)

// reopen is admit and judge for a held call, on what was stored with it. It takes
// nothing from the store on trust, and contacts no server.
func (a *attempt) reopen(ctx context.Context) *call.Refusal {
	g, stored := a.gate, a.Call
	// Under `writehold run` the agent can read the store's key and forge a record. So a record's claim that the
	// call came through `serve` counts only if this process is a `serve` too.
	stored.Served = stored.Served && g.Serving
	if caller := bearer.From(ctx); caller != nil && caller.Requester == stored.Requester {
		stored.Groups = caller.Groups // the person may have left a group since they asked
	}
	if refusal := a.route(); refusal != nil {
		return refusal
	}
	k, err := approval.Open(g.Store.Reader, a.known.Snapshot, &stored)
	if errors.Is(err, approval.ErrAltered) || errors.Is(err, approval.ErrErased) {
		return call.Refuse(call.CodeInvalidArguments, err.Error())
	}
	if err != nil {
		return StoreFailure(err)
	}
	if err := budget.From(ctx).Fit(ctx, len(k.Payload.Params.Get("arguments"))); err != nil {
		return call.Refuse(call.CodeOverloaded, err.Error())
	}
	a.known, a.Params, a.Args = k.Checked(), k.Payload.Params, k.Facts.Args
	a.Call.Class, a.Call.Effects, a.Call.Groups = a.known.Call.Class, a.known.Call.Effects, stored.Groups
	if a.Undo == nil {
		a.Call.Sandbox = g.Sandbox
	}
	a.known.Call, a.LeastClass = &a.Call, a.Call.Class.Least(stored.Class)

	a.known.Approval, err = a.approvalOf(k)
	if err != nil {
		return StoreFailure(err)
	}
	refusal := cmp.Or(a.decide(ctx), a.verdict.Refusal)
	a.found.paths = k.Payload.Paths // so that a grant's folder is checked again, as a rule's is
	if refusal == nil || refusal.Temporary() {
		return cmp.Or(k.Objection(), refusal)
	}
	return refusal
}

// approvalOf returns the signatures that a held call rests on, or nil if it rests on a rule or a grant.
func (a *attempt) approvalOf(k *approval.Case) (*check.Approval, error) {
	c := k.Call
	unattended := a.request.unattended && (!a.request.forPipeline || k.WhyNeedsAgent() != "")
	if (c.Intent || c.Undoes != "") && c.Verdict == call.Allow { // only these are stored without anybody being asked
		return nil, nil
	}
	tally, err := k.Tally(a.gate.Store.Reader)
	if err != nil || c.Grant != "" && !tally.Met() && !unattended {
		return nil, err
	}
	return &check.Approval{
		Met: tally.Met(), Approvers: tally.Approvers, Latest: tally.Latest, DecidedFor: tally.DecidedFor,
		Unattended: unattended && !tally.Send,
		Suspended:  tally.Frozen != nil,
	}, nil
}

// lookAgain finds out whether a held call's definition, paths and preview are what they were.
func (a *attempt) lookAgain(ctx context.Context) *call.Refusal {
	if refusal := a.request.Kind.Admit(ctx, &a.Subject); refusal != nil {
		return refusal
	}
	a.known.PathsChanged = check.PathsChanged(a.found.paths)
	look := a.previewAgain
	if a.Undo != nil {
		look = a.lookAgainAtUndo
	}
	if refusal := look(ctx); refusal != nil {
		return refusal
	}
	return cmp.Or(a.decide(ctx), a.verdict.Refusal)
}
