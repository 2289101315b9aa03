package gate

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/store"
)

const (
	// probeLimit bounds one probe, with any start of its server.
	probeLimit = 30 * time.Second
	// firstProbeGap follows the first probe, and each later wait is four times the one before.
	firstProbeGap = 2 * time.Second
	// probePatience is how long a requester stays for the first probe.
	probePatience = 5 * time.Second
)

// A sighting is what a probe says of a call's write.
type sighting int

const (
	unanswered sighting = iota
	undecided           // the condition does not fit the answer, or would hold for any call
	unmet
	met
)

// probe looks for the write of a's call, by a read of the policy's own.
func (a *attempt) probe(ctx context.Context) (sighting, call.Evidence) {
	ctx, cancel := context.WithTimeout(ctx, probeLimit)
	defer cancel()
	if a.Tool.Reconcile == nil {
		return a.probeByKind(ctx)
	}
	c, args, reconcile := &a.Call, a.known.Facts.Args, a.Tool.Reconcile
	e := call.Evidence{At: call.Now(), Tool: reconcile.Tool, When: reconcile.When}
	arguments, err := a.Tool.ProbeArguments(args, c.ID)
	if err != nil {
		e.Finding = "was not asked: " + err.Error()
		return unanswered, e
	}
	e.Arguments = arguments
	read := a.ownRead(reconcile.Tool, arguments)
	read.probeOf = c
	result := a.gate.attemptUntilDone(ctx, read)
	switch {
	case result.Refusal != nil:
		e.Finding = "could not be asked: " + result.Refusal.Reason
		return unanswered, e
	case result.Call.Code != "":
		e.Finding = "gave no usable answer: " + result.Call.Reason
		return unanswered, e
	}

	answer := result.read
	e.Result, e.Error = answer.Raw, answer.Error
	shows, failed := a.Tool.ShowsWrite(args, c.ID, answer.Value, e.Error)
	switch {
	case failed, answer.Raw == nil && e.Error == "":
		e.Finding = "gave an answer that the condition cannot be applied to"
		return undecided, e
	case !shows:
		e.Finding = "does not show the write, which is no proof that it did not happen"
		return unmet, e
	}
	if !a.Tool.NeedsBaseline() {
		if anyID, _ := a.Tool.ShowsWrite(args, call.NewID(), answer.Value, e.Error); anyID {
			e.Finding = "meets the condition, but would do so for a call that was never made"
			return undecided, e
		}
	}
	e.Finding = "shows the write"
	return met, e
}

func (a *attempt) probeByKind(ctx context.Context) (sighting, call.Evidence) {
	kind, probes := a.request.Kind.(Prober)
	if !probes {
		return unanswered, call.Evidence{At: call.Now(), Finding: "was not asked"}
	}
	a.Args = a.known.Facts.Args
	proved, e, err := kind.Probe(ctx, &a.Subject)
	e.At = call.Now()
	switch {
	case err != nil:
		e.Finding = "could not be asked: " + a.gate.Credentials.Hide(err.Error())
		return unanswered, e
	case proved:
		return met, e
	}
	return unmet, e
}

// takeBaseline probes before a call is claimed. A condition that holds already,
// or may, will prove nothing afterwards. Whatever it finds, the call goes ahead.
func (a *attempt) takeBaseline(ctx context.Context) {
	if a.Call.Class == call.Read || !a.Tool.NeedsBaseline() {
		return
	}
	a.identify(call.NewID())
	if found, _ := a.probe(ctx); found == unmet {
		a.found.baseline = a.condition()
	}
}

// keepBaseline need not wait for the disk: without a baseline, a person decides.
func (a *attempt) keepBaseline() {
	if baseline := a.found.baseline; baseline != "" {
		c := a.Call
		a.gate.Store.Later(func(tx *store.Tx) error { return tx.PutBaseline(&c, baseline) })
	}
}

// condition names this call's probe as the policy has it now, so that a baseline does not serve for another.
func (a *attempt) condition() string {
	return a.gate.Store.Key.Tag("baseline", []byte(a.Call.ID), fmt.Appendf(nil, "%q", *a.Tool.Reconcile))
}

// reconcile probes the uncertain calls that are due, one at a time on each
// instance. A process that lacks the instance leaves them to one that has it.
func (g *Gate) reconcile(ctx context.Context, snapshot *authority.Snapshot, inHand *sync.Map) error {
	calls, err := g.Store.CallsToProbe(call.Now())
	byInstance := map[string][]*call.Call{}
	for _, c := range calls {
		if c.State == call.Uncertain && c.Class != call.Read && snapshot.Policy.For(c).HasProbe() {
			byInstance[c.Instance] = append(byInstance[c.Instance], c)
		}
	}
	for instance, calls := range byInstance {
		g.goOnce(inHand, instance, func() {
			for _, c := range calls {
				if err := g.reconcileOne(ctx, c); err != nil {
					g.Warn(fmt.Sprintf("call %s could not be reconciled: %v", c.ID, err))
				}
			}
		})
	}
	return err
}

// reconcileOne settles c if its probe shows the write. Not seeing a write never
// settles anything: it may still be on its way.
func (g *Gate) reconcileOne(ctx context.Context, c *call.Call) error {
	request, done := g.standInFor(c, true)
	if request == nil {
		return nil
	}
	defer done()
	a := &attempt{gate: g, request: request, Subject: Subject{Call: *c}}
	if a.route() != nil || a.Call.Instance != c.Instance || !a.Tool.HasProbe() || ctx.Err() != nil {
		return nil
	}
	var number int
	var baseline string
	err := g.Store.Update(func(tx *store.Tx) (err error) {
		number, baseline, err = tx.TakeProbe(c, 2*probeLimit)
		return err
	})
	if err != nil || number == 0 {
		return err
	}
	k, err := approval.Load(g.Store.Reader, a.known.Snapshot, c)
	if err != nil {
		return err
	}
	a.known.Facts = k.Facts
	if a.Tool.CallID != "" {
		delete(k.Facts.Args, a.Tool.CallID)
	}

	found, evidence := a.probe(ctx)
	proven := found == met && (!a.Tool.NeedsBaseline() || baseline == a.condition())
	if found == met && !proven {
		evidence.Finding = "meets the condition, but it may have done so before the call was sent"
	}
	text, err := json.Marshal(evidence)
	if err != nil {
		return errors.New("its evidence cannot be kept") // err may quote a payload
	}
	sealed := g.Store.SealEvidence(c, text, time.Duration(a.Tool.Retain))
	return g.Store.Update(func(tx *store.Tx) error {
		err := tx.EndProbe(c, number, sealed, found != unanswered, firstProbeGap<<(2*(number-1)))
		if err != nil || !proven || a.known.Snapshot.Overtaken(tx) {
			return err
		}
		c, err := tx.Call(c.ID)
		if err != nil || c.State != call.Uncertain && c.State != call.NotHappened {
			return err
		}
		outcome := call.Outcome{State: call.Happened, Witness: call.FromProbe}
		outcome.Reason = "a read of " + evidence.Tool + " showed the write"
		return tx.Finish(c, outcome, store.Detail{})
	})
}

// awaitProbe stays a moment for the first probe of a call that has just become
// uncertain. It returns the call if that, or anything else, has settled it.
func (g *Gate) awaitProbe(ctx context.Context, c *call.Call) *call.Call {
	ctx, cancel := context.WithTimeout(ctx, probePatience)
	defer cancel()
	for {
		changed := g.Store.Changed()
		evidence, _ := g.Store.Evidence(c) // before the state, since one commit writes both
		switch latest, err := g.Store.Call(c.ID); {
		case err == nil && latest.SettledBy != "":
			return latest
		case err != nil || evidence != nil:
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}
