package approval

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// MaxReason is the most bytes in an approver's reason.
const MaxReason = 2000

// A Service takes people's decisions, from whichever channel.
type Service struct {
	Store     *store.Store
	Authority *authority.Authority
}

// Takes returns why c cannot take the verdict in its present state, if it cannot.
func Takes(c *call.Call, verdict Verdict) error {
	state := c.State
	switch resolves := verdict == Happened || verdict == NotHappened; {
	case resolves && state == call.Sending && c.Intent:
		return errors.New("the agent was told to go ahead and may yet run it; " +
			"wait for its report, or for the server's timeout")
	case verdict == Approve && state == call.Approved && c.Intent:
		return errors.New("this call needs no further approval: it waits for the agent to run it")
	case resolves && state == call.Sending:
		return errors.New("a live process is still sending this call, so it may yet happen; wait for its outcome, or end that process")
	case verdict == NotHappened && c.Disproved:
		return errors.New("this call has since been shown to have taken effect, so it can only be resolved as having happened")
	case resolves && !c.NeedsResolving():
		return fmt.Errorf("only an uncertain call can be resolved, and this one is %s", state)
	case !resolves && !state.Waiting():
		return fmt.Errorf("this call does not wait for a decision: it is %s", strings.TrimSuffix(string(state)+" ("+c.Reason+")", " ()"))
	}
	return nil
}

// Permits returns why m may not give the verdict, if they may not.
func (k *Case) Permits(m config.Member, verdict Verdict) error {
	return k.permits(m, verdict, k.Judges(m))
}

// permits is Permits for somebody of whom it is known whether they may answer one of the demands.
func (k *Case) permits(m config.Member, verdict Verdict, judges bool) error {
	own := m.Approver && k.Snapshot.File.Is(m, k.Call.For)
	switch {
	case m.Login != nil && !k.Call.Served:
		return errNotServed
	case judges, own && verdict == Reject:
		return nil
	case own:
		return fmt.Errorf("%s may not decide this call: the agent acts for them, and the policy does not list `operator`", m.Name)
	}
	var who []string
	for _, need := range k.withDelegates(k.panel().count(nil, call.Now()).Needs) {
		who = slices.Concat(who, need.Who(), need.delegates(), need.Escalation.later())
	}
	slices.Sort(who)
	return fmt.Errorf("%s may not decide this call; who may: %s", m.Name, cmp.Or(strings.Join(slices.Compact(who), ", "), "nobody, under the policy in force"))
}

// Decide signs an answer to the case that the signer was shown and stores it.
// It returns the call as it then stands, and the approvals so far.
func (s Service) Decide(shown *Case, signer signature.Signer, answer Answer) (c *call.Call, tally Tally, err error) {
	b, err := sign([]*Case{shown}, signer, answer, nil)
	if err != nil {
		return nil, tally, err
	}
	return s.submitOne(b)
}

// Plain drops what does not belong to the verdict, such as a reason that was typed for a rejection and then cancelled.
func (a Answer) Plain() Answer {
	if a.Verdict == Approve {
		return Answer{Verdict: Approve, Send: a.Send, Seat: a.Seat}
	}
	return Answer{Verdict: a.Verdict, Reason: a.Reason, Seat: a.Seat}
}

func (a Answer) check() error {
	switch {
	case !slices.Contains([]Verdict{Approve, Reject, Happened, NotHappened}, a.Verdict):
		return errors.New("that is not a verdict")
	case a != a.Plain():
		return errors.New("an approval takes no reason, and only an approval can ask for sending")
	case len(a.Reason) > MaxReason:
		return fmt.Errorf("the reason is over the limit of %d bytes", MaxReason)
	}
	return nil
}

// MaxSkew is how far the clock of somebody who signs elsewhere may be from this one.
const MaxSkew = 2 * time.Minute

var errSkewed = fmt.Errorf("it was not signed within %s of the gateway's time; check your clock", MaxSkew)

// Submit is Decide for a statement about a call that has just been signed elsewhere.
func (s Service) Submit(one Submission) (*call.Call, Tally, error) {
	b, err := received([]Submission{one})
	if err != nil {
		return nil, Tally{}, err
	}
	return s.submitOne(b)
}

var errStale = errors.New("the policy changed meanwhile")

// reopen loads a case inside a transaction, having ended it if it can no longer be sent.
func reopen(tx *store.Tx, snapshot *authority.Snapshot, id string) (*Case, error) {
	if snapshot.Overtaken(tx) {
		return nil, errStale
	}
	c, err := tx.Call(id)
	if err != nil {
		return nil, err
	}
	k, err := Open(tx.Reader, snapshot, c)
	if err != nil {
		return nil, err
	}
	if err := tx.CatchUp(c); err != nil {
		return nil, err
	}
	if objection := k.Objection(); objection != nil && c.State.Waiting() {
		return k, tx.Move(c, call.Invalidated, objection.Code, objection.Reason)
	}
	return k, nil
}

// check returns who signed a decision, if it is sound and the call can take it.
func (k *Case) check(decision store.Decision, verdict Verdict) (config.Member, error) {
	_, v, err := k.verified(decision)
	m := v.signer
	if err == nil && v.by != nil && !call.Now().Before(v.by.Until) { // whatever the signer's clock says
		err = errNoDelegation
	}
	if err = cmp.Or(Takes(k.Call, verdict), err); err != nil {
		return m, err
	}
	if verdict == Approve && k.Call.State == call.Approved && !call.Now().Before(k.Call.ExpiresAt) {
		// So late a signature would not count, and would replace one that does.
		return m, errors.New("the time for signing has passed; the approval stands, and the call is sent if its agent comes back in time")
	}
	return m, nil
}

// take stores and records a sound decision, and moves the call if it settles it.
func (k *Case) take(tx *store.Tx, decision store.Decision, m config.Member, answer Answer) (Tally, error) {
	c := k.Call
	record := &audit.Record{Event: audit.Decision, Call: *c, Statement: decision.Statement, Signatures: []signature.Signature{decision.Signature}}
	record.Approvers, record.Reason = []string{decision.Approver}, answer.Reason
	record.DecidedFor = withDelegate(nil, decision.Approver, answer.For)
	// An approval taken back before it was used, or a request taken back by its own person.
	withdraws := answer.Verdict == Reject && (c.State == call.Approved || !k.Judges(m))
	if withdraws {
		record.Code = call.CodeWithdrawn
	}
	if err := errors.Join(tx.PutDecision(c.ID, decision), tx.Record(record)); err != nil {
		return Tally{}, err
	}
	if answer.Verdict == Approve {
		return k.approve(tx)
	}
	c.Approvers, c.DecidedFor, c.DecidedAt = record.Approvers, record.DecidedFor, tx.Now
	switch {
	case answer.Verdict == Happened, answer.Verdict == NotHappened:
		outcome := call.Outcome{State: call.State(answer.Verdict), Witness: call.FromPerson, Refusal: call.Refusal{Reason: answer.Reason}}
		return Tally{}, tx.Finish(c, outcome, store.Detail{})
	case withdraws:
		return Tally{}, tx.Move(c, call.Withdrawn, call.CodeWithdrawn, answer.Reason)
	}
	return Tally{}, tx.Move(c, call.Rejected, call.CodeRejected, answer.Reason)
}

func (k *Case) approve(tx *store.Tx) (Tally, error) {
	c := k.Call
	tally, err := k.Tally(tx.Reader)
	if err != nil {
		return tally, err
	}
	if !tally.Met() {
		tx.Wake() // the call does not move, but its other approvers have news
		return tally, tx.RewriteMessages(c.ID)
	}
	if c.State == call.Pending {
		c.Approvers, c.DecidedAt, c.CollectBy = tally.Approvers, tx.Now, tally.Latest.Add(k.Decision.Collect)
		c.DecidedFor = tally.DecidedFor
		err = tx.Move(c, call.Approved, "", "")
	}
	if err == nil && tally.Send {
		err = tx.MarkSendNow(c)
	}
	return tally, err
}

// Review ends the waiting calls that a change of policy, trust or pins has
// overtaken. The gate would refuse them anyway; this tells everyone at once.
func (s Service) Review() error {
	snapshot, err := s.Authority.Refresh()
	if err != nil {
		return err
	}
	waiting, err := s.Store.WaitingCalls()
	if err != nil {
		return err
	}
	const perCommit = 200 // few syncs for a long queue, and calls get their turn in between
	for some := range slices.Chunk(waiting, perCommit) {
		var overtaken []ending
		for _, c := range some {
			if k, err := Open(s.Store.Reader, snapshot, c); err == nil {
				if objection := k.Objection(); objection != nil {
					overtaken = append(overtaken, ending{id: c.ID, why: objection})
				} else if err := s.stopSending(k); err != nil {
					return err
				}
			}
		}
		if len(overtaken) > 0 {
			if err := s.invalidate(overtaken...); err != nil {
				return err
			}
		}
	}
	return nil
}

// Invalidate ends a waiting call, unless it has moved on. Drift may be zero; see Store.SealDrift.
func (s Service) Invalidate(c *call.Call, why *call.Refusal, drift store.Detail) error {
	return s.invalidate(ending{c.ID, why, drift})
}

type ending struct {
	id    string
	why   *call.Refusal
	drift store.Detail
}

func (s Service) invalidate(endings ...ending) error {
	return s.Store.Update(func(tx *store.Tx) error {
		for _, e := range endings {
			c, err := tx.CurrentCall(e.id)
			if err == nil && c.State.Waiting() {
				err = errors.Join(tx.Move(c, call.Invalidated, e.why.Code, e.why.Reason), tx.Keep(c, e.drift))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}
