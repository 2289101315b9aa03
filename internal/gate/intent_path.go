package gate

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/writer"
)

// route leads to nothing that could be started: the entry in the policy is all the trust there is.
func (v *visit) route(snapshot *authority.Snapshot, name string) (*route, *call.Refusal) {
	server := snapshot.File.Servers[name]
	if !server.Intents {
		return nil, call.Refuse(call.CodeServerUntrusted, "the policy in force has no server of this name that takes intents")
	}
	timeout := cmp.Or(time.Duration(server.Timeout), config.DefaultTimeout)
	return &route{snapshot: snapshot, inPolicy: call.CauseIntents, running: &running{instance: &launch.Instance{ID: v.instance}, timeout: timeout}}, nil
}

// launch tells the approver who will make the call, and where.
func (v *visit) launch() string {
	if v.place == "" {
		return "none: the requester makes this call itself"
	}
	return "none: the requester makes this call itself, and says that it will run in " + v.place
}

// admitIntent stands in for the pin and the schema, which an intent lacks.
func (a *attempt) admitIntent() *call.Refusal {
	folded := make(map[string]bool, len(a.arguments))
	for key := range a.arguments {
		folded[strings.ToLower(strings.ToUpper(key))] = true
	}
	if len(folded) < len(a.arguments) { // a rule would read one, and a program perhaps the other
		return call.Refuse(call.CodeInvalidArguments, "two arguments have names that differ only by case")
	}
	return nil
}

// doubtful reports whether another call to the tool is uncertain. An intent's
// place is its requester's own word, so naming another is no way out of that.
func (a *attempt) doubtful(tx *store.Tx) (bool, error) {
	c := &a.call
	if c.Intent {
		return tx.DoubtfulIntent(c.Server, c.Tool)
	}
	doubts, err := tx.Doubts(c.Tool)
	for instance, twins := range doubts {
		// A rotated token or another folder makes a new instance, which may well reach the same system.
		if instance == c.Instance || slices.Contains(twins, c.Twin) {
			return true, err
		}
	}
	return false, err
}

// passRead lets an allowed plain read go ahead. Its record says that it left, and nobody reports on it.
func (a *attempt) passRead() protocol.Reply {
	c := &a.call
	if refusal := a.labelRead(); refusal != nil {
		return refusalReply(c, refusal)
	}
	a.identify(call.NewReadID(c.RequestedAt))
	c.State, c.Reason = call.Sending, "its requester makes this read itself, and reports no outcome"
	a.link.gate.store.RecordLater(new(a.record(audit.Read)))
	return a.handOver(c)
}

// enterIntent stores an allowed intent. Unless this request claims it, it waits
// as an approved call does: it holds its limits and its once_per key, but no use of a grant.
func (a *attempt) enterIntent(tx *store.Tx, e *entry, turn *writer.Turn) error {
	c := &e.call
	if a.link.visit.Claim {
		return a.takeIntent(tx, e, turn)
	}
	if e.use != nil {
		c.Demands = approval.Demands(a.decision)
	}
	c.CollectBy = tx.Now.Add(a.decision.Collect)
	return tx.Move(c, call.Approved, "", "")
}

// takeIntent claims an intent for its requester, who has until the server's timeout to report.
func (a *attempt) takeIntent(tx *store.Tx, e *entry, turn *writer.Turn) error {
	e.call.ReportBy = tx.Now.Add(a.route.timeout)
	return e.take(tx, turn)
}

// unasked reports whether c is an intent that waits for its claim although nobody was asked.
func unasked(c *call.Call) bool { return c.Intent && c.Verdict == call.Allow }

// stillAllowed takes the place of signatures for such an intent: today's rules, or a grant, must allow it.
func (a *attempt) stillAllowed(k *approval.Case) *call.Refusal {
	a.tool = k.Tool
	a.decide(k.Facts)
	if a.findGrants(); !a.mayPass() {
		return noLongerAllowed()
	}
	return nil
}

func noLongerAllowed() *call.Refusal {
	return call.Refuse(call.CodePolicyChanged, "no rule or grant allows it any longer")
}

// claimIntent is the last step of claimApproved for an intent.
func (a *attempt) claimIntent(tx *store.Tx, c *call.Call, turn *writer.Turn) (*writer.Claim, error) {
	e := entry{call: *c}
	if unasked(c) {
		e.call.Verdict, e.call.By, e.call.Rules, e.call.Grant, e.call.Approvers = a.call.Verdict, a.call.By, a.call.Rules, "", nil
		if err := a.applyGrant(tx, &e); err != nil {
			return nil, err
		}
		if why := noLongerAllowed(); e.call.Verdict != call.Allow {
			return nil, tx.Move(c, call.Invalidated, why.Code, why.Reason)
		}
	}
	err := a.takeIntent(tx, &e, turn)
	a.call = e.call
	return e.claim, err
}

// handOver is what sending is for an intent: the requester gets the stored arguments.
func (a *attempt) handOver(c *call.Call) protocol.Reply {
	return a.link.visit.tell(Standing{ID: c.ID, State: c.State, Next: StepRun, Arguments: a.digested(), Deadline: c.ReportBy})
}

// staysFor reports whether the request has yet to claim an intent, or to wait for people.
func (w *waiter) staysFor(c *call.Call, now time.Time) bool {
	return c.State == call.Approved && w.link.visit.Claim || c.State == call.Pending && now.Before(w.until)
}

// leaveIntent answers a request that has no more to wait for or to claim.
func (w *waiter) leaveIntent(c *call.Call) protocol.Reply {
	if c.State.Sent() && c.State.Ended() && c.ReceivedAt.IsZero() {
		told := call.Now() // a twin made after this moment is made knowing the outcome
		w.link.gate.store.Later(func(tx *store.Tx) error { return tx.MarkReceived(c, told) })
	}
	return w.link.visit.tell(standingOf(c))
}
