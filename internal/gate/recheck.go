package gate

import (
	"cmp"
	"context"
	"errors"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/writer"
)

// release checks an approved call all over again, and sends it. Of the request
// that came for it only the host's side is used: what leaves is what was stored.
//
// It is not done if the call has moved on or must be looked at again.
func (l *Link) release(ctx context.Context, c *call.Call, from *protocol.Request) (reply protocol.Reply, done bool) {
	g := l.gate
	a := &attempt{link: l, call: *c, request: protocol.Request{
		Method: toolsCall, Client: from.Client, Caller: from.Caller, WantsProgress: from.WantsProgress,
	}}
	turn, refusal := a.recheck(ctx)
	if turn != nil {
		defer turn.End()
	}
	if refusal != nil {
		if refusal.Unreachable() || refusal.Code == call.CodeStoreUnavailable || refusal.Code == call.CodeFrozen {
			return refusalReply(c, refusal), true // the approval stands until its deadline
		}
		if err := g.approvals.Invalidate(c, refusal); err != nil {
			return refusalReply(c, storeFailure(err)), true
		}
		return reply, false
	}

	a.takeBaseline(ctx)
	var claim *writer.Claim
	err := g.store.Update(func(tx *store.Tx) (err error) {
		claim, err = a.claimApproved(tx, turn)
		return err
	})
	if err != nil {
		claim.Abandon()
		return refusalReply(c, storeFailure(err)), true
	}
	if claim == nil {
		return reply, false
	}
	if c.Intent {
		return a.handOver(&a.call), true
	}
	return a.send(ctx, claim, c), true
}

func stalePreview() *call.Refusal {
	return call.Refuse(call.CodeStalePreview, "what it would change is no longer what the approvers were shown")
}

// recheck takes nothing from the store on trust.
func (a *attempt) recheck(ctx context.Context) (turn *writer.Turn, refusal *call.Refusal) {
	g, c := a.link.gate, &a.call

	// The same instance, still trusted.
	if a.route, refusal = a.link.resolve(); refusal != nil {
		return nil, refusal
	}
	if a.route.instance.ID != c.Instance {
		return nil, call.Refuse(call.CodePolicyChanged, "the server is now launched differently")
	}

	// Under run the agent can read the store's key, so nothing that it attests counts, whatever the record says.
	c.Served = c.Served && g.options.Serving

	// The person may have left a group since they asked.
	if caller := bearer.From(ctx); caller != nil {
		c.Groups = caller.Groups
	}

	// The stored bytes, which today's policy does not deny and today's approvers have signed.
	k, err := approval.Open(g.store.Reader, a.route.snapshot, c)
	if errors.Is(err, approval.ErrAltered) || errors.Is(err, approval.ErrErased) {
		return nil, call.Refuse(call.CodeInvalidArguments, err.Error())
	}
	if err != nil {
		return nil, storeFailure(err)
	}
	if objection := k.Objection(); objection != nil {
		return nil, objection
	}
	if refusal = a.stillApproved(k); refusal != nil {
		return nil, refusal
	}
	a.tool, a.request.Params, a.arguments = k.Tool, k.Payload.Params, k.Facts.Args

	// No freeze, which covers the call if either the old policy or today's makes it an act.
	if today, _ := k.Tool.ClassOf(a.arguments); today.Acts() {
		c.Class = today
	}
	if refusal = a.stillFrozen(); refusal != nil {
		return nil, refusal
	}
	if refusal = a.recheckExceptions(k.Facts, k.Decision); refusal != nil {
		return nil, refusal
	}
	a.facts = k.Facts
	a.findNeeds()

	// The secrets that obtain its credential, and the caller's token if it takes that. Without them the approval is not spent.
	if refusal = cmp.Or(a.route.instance.Credentials.Read.LacksCaller(ctx, c.Requester), a.credential(c).Unready(ctx, c.Requester)); refusal != nil {
		return nil, refusal
	}

	// The same definition, paths and preview, with no other write in between.
	alone := !c.Intent && (c.PreviewDigest != "" || k.Payload.Places.Paths != nil)
	if turn, err = g.writer.Turn(ctx, c.Instance, alone); err != nil {
		return nil, turnFailure(err)
	}
	if c.Intent {
		return turn, recheckPlaces(k.Payload.Places)
	}
	if a.conn, a.inventory, refusal = a.route.look(ctx, catalog.Now); refusal != nil {
		return turn, refusal
	}
	if a.pinned, refusal = usable(a.inventory, c.Tool, k.Tool.Class); refusal != nil && refusal.Code != call.CodeUnknownTool {
		return turn, refusal
	}
	if refusal != nil || a.pinned.Pin.Digest != c.ToolDigest {
		return turn, call.Refuse(call.CodeDefinitionChanged, "the server no longer offers the definition that the approvers were shown")
	}
	if refusal = recheckPlaces(k.Payload.Places); refusal != nil {
		return turn, refusal
	}
	return turn, a.recheckPreview(ctx)
}

// stillApproved verifies the signatures, and what they allow.
func (a *attempt) stillApproved(k *approval.Case) *call.Refusal {
	g, c := a.link.gate, &a.call
	if unasked(c) {
		return a.stillAllowed(k)
	}
	tally, err := k.Tally(g.store.Reader)
	if err != nil {
		return storeFailure(err)
	}
	if !tally.Met() {
		return call.Refuse(call.CodePolicyChanged, "it lacks valid signatures from the approvers that the policy now demands")
	}
	if c.CollectBy.After(tally.Latest.Add(k.Decision.Collect)) && !call.Now().Before(tally.Latest.Add(k.Decision.Collect)) {
		return call.Refuse(call.CodePolicyChanged, "its approval is older than the policy now allows")
	}
	if a.request.Caller == nil && !tally.Send && !c.Intent {
		return call.Refuse(call.CodeUpstreamUnavailable, "no approver asked for it to be sent without its requester")
	}
	return nil
}

func (a *attempt) recheckPreview(ctx context.Context) *call.Refusal {
	c := &a.call
	if c.PreviewDigest == "" {
		return nil
	}
	if a.tool.Preview == nil {
		return call.Refuse(call.CodePolicyChanged, "the policy changed, and the preview that the approvers saw cannot be fetched again")
	}
	switch p, unfetched := a.fetchPreview(ctx); {
	case unfetched != nil && (unfetched.Unreachable() || unfetched.Code == call.CodeStoreUnavailable):
		return call.Refuse(call.CodeUpstreamUnavailable, "the preview could not be fetched again")
	case p.Digest(a.link.gate.store.Key, c.ID) == c.PreviewDigest:
		return nil
	case unfetched != nil && unfetched.Code == call.CodeLimitExceeded:
		return call.Refuse(call.CodeLimitExceeded, "its preview must be fetched again, and is over a limit")
	}
	return stalePreview()
}

// claimApproved spends the approval. Of all the processes that get this far, one finds it unspent.
func (a *attempt) claimApproved(tx *store.Tx, turn *writer.Turn) (*writer.Claim, error) {
	if a.route.snapshot.Overtaken(tx) || a.frozen(a.call.Class) != nil {
		tx.Wake()
		return nil, nil
	}
	c, err := tx.CurrentCall(a.call.ID)
	if err != nil || c.State != call.Approved || c.LastSeq != a.call.LastSeq {
		return nil, err
	}
	if stand, err := a.exceptionsStand(tx); !stand {
		return nil, err // the next recheck says what follows
	}
	// Its signatures stay valid, so only the log stands between a row that
	// somebody has set back and a second send.
	spent, err := tx.IsSpent(c.ID)
	if err != nil {
		return nil, err
	}
	if spent {
		return nil, tx.Move(c, call.Invalidated, call.CodeDuplicate, "the record shows that it has been sent before, or has ended")
	}
	refusal, err := a.reserveApproved(tx, c)
	if err != nil {
		return nil, err
	}
	if refusal != nil {
		return nil, tx.Move(c, call.Invalidated, refusal.Code, refusal.Reason)
	}
	c.Weaken(a.route.cause()) // the process that sends it may not be the one that held it
	if c.Intent {
		return a.claimIntent(tx, c, turn)
	}
	return turn.Claim(tx, c)
}
