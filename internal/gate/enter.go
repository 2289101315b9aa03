package gate

import (
	"context"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/writer"
)

// byUncertain is the cause of an ask while another call to the tool is uncertain.
const byUncertain = "uncertain_call"

// An entry is what became of a call in the one transaction that decides and records it.
type entry struct {
	call    call.Call
	refusal *call.Refusal // it was denied
	reasons []string      // for which the gate itself asks
	claim   *writer.Claim // it may be sent
	use     *grant.Use    // of the grant that lets it be sent
	twin    *call.Call    // it is no call of its own, and shares this one's fate
	again   bool          // nothing was done, and it must be judged afresh
}

// enter stores a judged call and carries out the result. A denial, if given,
// stands unless the call turns out to be a twin. Turn is nil unless it may pass.
func (a *attempt) enter(ctx context.Context, denial *call.Refusal, turn *writer.Turn) (reply protocol.Reply, done bool) {
	g := a.link.gate
	if a.identify(call.NewID()); a.call.Twin == "" {
		a.call.Twin = a.twin()
	}
	payload := call.Payload{Params: a.request.Params, Preview: a.preview.Raw, Missing: a.preview.Missing, Places: a.places, Guards: a.facts.Guards, Launch: a.launch()}
	request := g.store.SealRequest(&a.call, payload.Encode(), time.Duration(a.tool.Retain))

	if denial == nil {
		a.findNeeds()
	}
	e := entry{call: a.call, refusal: denial}
	sent := g.store.Expect()
	err := g.store.UpdateCall(a.call.Twin, func(tx *store.Tx) error {
		return a.once(tx, &e, func() error { return a.settle(tx, &e, turn, request) })
	})
	if err == nil && e.claim != nil {
		defer sent()
		return a.send(ctx, e.claim, &e.call), true
	}
	sent()
	if turn != nil {
		turn.End()
	}
	switch {
	case err != nil:
		e.claim.Abandon()
		a.call.ID = "" // the commit may have persisted, and then that id has a history of its own
		return a.refuse(storeFailure(err)), true
	case e.again:
		return reply, false
	case e.twin != nil:
		return a.waiter().follow(ctx, e.twin), true
	case e.refusal != nil:
		return refusalReply(&e.call, e.refusal), true
	}
	return a.waiter().follow(ctx, &e.call), true
}

// settle is the transaction. Deciding and recording are one step, so that
// no twin, label or change of policy can come between them.
func (a *attempt) settle(tx *store.Tx, e *entry, turn *writer.Turn, request store.Detail) (err error) {
	c := &e.call
	if a.route.snapshot.Overtaken(tx) {
		tx.Wake()
		e.again = true
		return nil
	}
	if err := a.confirmLabels(tx, e); err != nil || e.again {
		return err
	}
	if err := a.meetTwin(tx, e); err != nil || e.twin != nil || e.again {
		return err
	}
	if a.mayPass() && c.Class != call.Read && c.Class != call.Stage && !a.tool.Repeatable {
		inDoubt, err := a.doubtful(tx)
		if err != nil {
			return err
		}
		if inDoubt {
			policy.Raise(c, byUncertain)
		}
	}
	if err := a.reserve(tx, e); err != nil {
		return err
	}
	if err := a.applyGrant(tx, e); err != nil {
		return err
	}
	if e.refusal == nil && c.Verdict == call.Ask {
		if e.refusal, err = spareApprovers(tx, c); err != nil {
			return err
		}
	}

	switch {
	case e.refusal != nil:
		c.Verdict, c.Twin = call.Deny, ""
		err = tx.Move(c, call.Denied, e.refusal.Code, e.refusal.Reason)
	case c.Verdict == call.Ask:
		c.Demands, c.ExpiresAt = approval.Demands(a.decision), tx.Now.Add(a.decision.Expires)
		c.WaitingUntil, c.Served = a.waiter().until, a.link.gate.options.Serving
		err = tx.Move(c, call.Pending, call.CodeApprovalPending, e.heldBecause(a.decision))
	case c.Intent:
		err = a.enterIntent(tx, e, turn)
	default:
		if err = e.take(tx, turn); err == nil && e.claim == nil {
			e.again = true
			return nil
		}
	}
	if err != nil {
		return err
	}
	if err := tx.Keep(c, request); err != nil || e.claim == nil {
		return err
	}
	return tx.Label(c.Origin, brought(a.tool, c, toolsCall))
}

// meetTwin applies the rules for a call that has been made before.
func (a *attempt) meetTwin(tx *store.Tx, e *entry) error {
	c := &e.call
	twin, err := tx.LatestTwin(c.Twin)
	if err != nil || twin == nil {
		return err
	}
	terms := call.TwinTerms{Repeatable: a.tool.Repeatable, Replay: a.route.replayWindow(c.Server)}
	if twin.Instance != c.Instance || !twin.State.Sent() {
		if err := e.meetUnheard(tx, terms); err != nil || e.again {
			return err
		}
		if voided, err := tx.VoidedByRestore(c); err != nil {
			return err
		} else if voided && !terms.Repeatable {
			e.askAsTwin()
		}
	}
	if twin.Instance != c.Instance {
		if twin, err = tx.LatestTwinOn(c); err != nil || twin == nil {
			return err
		}
	}
	if err := tx.CatchUp(twin); err != nil {
		return err
	}
	alike := *c
	if c.PreviewDigest != "" {
		alike.PreviewDigest = a.preview.Digest(tx.Key, twin.ID) // digests compare only under one salt
	}
	relation := alike.RelationTo(twin, terms, tx.Now)
	if relation == call.Unrelated && !twin.State.Sent() {
		// A request that came to nothing does not hide the one before it.
		if twin, err = tx.LatestSentTwin(c); err != nil || twin == nil {
			return err
		}
		if c.RelationTo(twin, terms, tx.Now) == call.Doubles {
			relation = call.Doubles
		}
	}

	event := audit.Replayed
	switch relation {
	case call.Unrelated:
		return nil
	case call.Doubles:
		e.askAsTwin()
		return nil
	case call.Delivering:
		e.again = true
		return nil
	case call.Joins:
		event = audit.Joined
	}
	e.twin = twin
	if err := tx.Record(meeting(event, twin, c)); err != nil || !twin.State.Waiting() {
		return err
	}
	if c.PreviewDigest != "" && !a.preview.Failed() && twin.PreviewDigest != "" && a.preview.Digest(tx.Key, twin.ID) != twin.PreviewDigest {
		stale := stalePreview()
		return tx.Move(twin, call.Invalidated, stale.Code, stale.Reason)
	}
	return nil
}

// askAsTwin holds a call that may be an accidental double.
func (e *entry) askAsTwin() {
	if !slices.Contains(e.call.By, policy.ByTwin) {
		policy.Raise(&e.call, policy.ByTwin)
	}
}

// meetUnheard asks about an act that another instance of its server has sent, if
// the outcome may have been missed. After a rotated token that is the same system,
// and on staging it is not. Only a person can tell, so the outcome is never shared.
func (e *entry) meetUnheard(tx *store.Tx, terms call.TwinTerms) error {
	c := &e.call
	if c.Intent || terms.Repeatable || c.Class == call.Read || c.Class == call.Stage {
		return nil
	}
	others, err := tx.UnheardElsewhere(c)
	if err != nil {
		return err
	}
	for _, other := range others {
		if other.Server != c.Server {
			continue
		}
		if err := tx.CatchUp(other); err != nil {
			return err
		}
		switch c.RelationTo(other, terms, tx.Now) {
		case call.Unrelated:
			continue
		case call.Delivering:
			e.again = true
		default:
			e.askAsTwin()
			e.reasons = append(e.reasons, "Call "+other.ID+" sent the same arguments to another instance of this server, and its outcome may have been missed.")
		}
		return nil
	}
	return nil
}

// send dispatches a claimed call: its stored params, and its id for the server to quote.
func (a *attempt) send(ctx context.Context, claim *writer.Claim, c *call.Call) protocol.Reply {
	if c.Intent {
		return a.handOver(c)
	}
	a.route.writes.RLock()
	defer a.route.writes.RUnlock()
	request := a.request
	if host, ok := request.Caller.(protocol.Rejoiner); ok && !a.tool.Repeatable {
		host.AllowRejoin() // a twin would join this call, and wait for an answer that only it can give
	}
	request.Params = withCallMeta(request.Params, correlation(c))
	request.Describe(a.pinned.Pin.Object)
	a.keepBaseline(c)
	recorded := make(chan struct{})
	if c.Governed() {
		request.Late = a.lateAnswer(c.ID, recorded)
	}
	outcome := claim.Send(ctx, writer.Dispatch{
		Conn: a.conn, Request: &request, CheckResult: a.pinned.CheckResult, Retain: time.Duration(a.tool.Retain), DoubtErrors: a.tool.Errors == config.ErrorsUncertain,
		Credential: a.credential(c), CheckPin: a.checkPin,
	})
	close(recorded)
	if outcome.Call.State == call.Uncertain && a.tool.Reconcile != nil {
		if settled := a.link.gate.awaitProbe(ctx, c); settled != nil {
			return a.link.gate.deliverStored(a.tool, settled, c.RequestedAt)
		}
	}
	return a.link.gate.deliver(a.tool, outcome, false)
}
