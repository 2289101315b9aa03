package approval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/store"
)

// MaxTogether bounds the calls that are decided in one step, so that each can still be read.
const MaxTogether = 50

// A batch is what one person has signed in one step. All of it is stored or none is, and
// the gate sends the calls that one step approves in the order in which they were asked for.
type batch struct {
	decisions []*signedDecision

	companion          Companion // may be nil
	companionSignature signature.Signature
}

// A Submission is one person's signed answer to the call with an id.
type Submission struct {
	ID string
	store.Decision
	UntoldOfSend bool // see Case
}

type signedDecision struct {
	Submission
	answer Answer

	// What the transaction finds.
	reopened *Case
	signer   config.Member
	tally    Tally
}

// A Companion is a statement of another kind, such as a grant, that is signed and stored with decisions.
// Its methods are called in this order, and the last three again if the policy changes meanwhile.
type Companion interface {
	Statement() string
	// Verify does what needs no transaction.
	Verify(*authority.Snapshot, signature.Signature) error
	// Check is the last chance to refuse, and writes nothing.
	Check(*store.Tx) error
	Store(*store.Tx) error
}

// DecideAll is Decide for several cases in one step. Each gets a signature of its own,
// though a passkey is asked only once. Companion may be nil.
func (s Service) DecideAll(shown []*Case, signer signature.Signer, answer Answer, companion Companion) error {
	b, err := sign(shown, signer, answer, companion)
	if err != nil {
		return err
	}
	return s.submit(b)
}

func sign(shown []*Case, signer signature.Signer, answer Answer, companion Companion) (*batch, error) {
	answer = answer.Plain()
	if err := answer.check(); err != nil {
		return nil, err
	}
	b, now := &batch{companion: companion}, call.Now()
	var statements []string
	for _, k := range shown {
		answer.Seat = k.SeatOf(k.Snapshot.MemberOf(signer))
		d := &signedDecision{Submission: Submission{ID: k.Call.ID, UntoldOfSend: k.UntoldOfSend}, answer: answer}
		d.Statement = k.statement(signer.Approver, answer, now)
		b.decisions, statements = append(b.decisions, d), append(statements, d.Statement)
	}
	if err := b.checkExtent(); err != nil {
		return nil, err
	}
	if companion != nil {
		statements = append(statements, companion.Statement())
	}
	signatures, err := signer.SignAll(statements)
	if err != nil {
		return nil, err
	}
	for i, d := range b.decisions {
		d.Signature = signatures[i]
	}
	if companion != nil {
		b.companionSignature = signatures[len(shown)]
	}
	return b, nil
}

func (b *batch) checkExtent() error {
	if len(b.decisions) > MaxTogether || len(b.decisions) == 0 && b.companion == nil {
		return fmt.Errorf("decide from 1 to %d calls at once", MaxTogether)
	}
	for i, d := range b.decisions {
		if slices.ContainsFunc(b.decisions[:i], func(earlier *signedDecision) bool { return earlier.ID == d.ID }) {
			return NothingSigned(d.ID, errors.New("it is named twice"))
		}
	}
	return nil
}

// SubmitAll is Submit for several calls in one step.
func (s Service) SubmitAll(all []Submission) error {
	b, err := received(all)
	if err != nil {
		return err
	}
	return s.submit(b)
}

// received returns the batch of decisions that have just been signed elsewhere.
func received(all []Submission) (*batch, error) {
	b := new(batch)
	for _, decision := range all {
		var signed statement
		if json.Unmarshal([]byte(decision.Statement), &signed) != nil || authority.Attested(decision.Signature) {
			return nil, errors.New("that is not a decision signed by an approver's key")
		}
		// The time of signing says how long an approval lasts, so it is not the signer's to choose.
		if call.Now().Sub(signed.SignedAt).Abs() > MaxSkew {
			return nil, errSkewed
		}
		if err := signed.Answer.check(); err != nil {
			return nil, err
		}
		b.decisions = append(b.decisions, &signedDecision{Submission: decision, answer: signed.Answer})
	}
	return b, b.checkExtent()
}

// submitOne stores a batch of one decision, and returns its call as it then stands and the approvals so far.
func (s Service) submitOne(b *batch) (c *call.Call, tally Tally, err error) {
	err = s.submit(b)
	if d := b.decisions[0]; d.reopened != nil && !errors.Is(err, store.ErrUnavailable) {
		c, tally = d.reopened.Call, d.tally
	}
	return c, tally, err
}

func (s Service) submit(b *batch) error {
	for {
		snapshot, err := s.Authority.Refresh()
		if err == nil && b.companion != nil {
			err = b.companion.Verify(snapshot, b.companionSignature)
		}
		if err != nil {
			return err
		}
		var refused error
		err = s.Store.Update(func(tx *store.Tx) error {
			// A refusal is no error of the transaction, which may have found that a call has ended.
			refused = b.check(tx, snapshot)
			if refused != nil {
				return nil
			}
			return b.store(tx)
		})
		if errors.Is(err, store.ErrUnavailable) && refused == nil {
			// Somebody who is told only that it failed would take the call for still held.
			return fmt.Errorf("%w; the decision may have been kept all the same, so look at the call again", err)
		}
		if err != nil || !errors.Is(refused, errStale) {
			return cmp.Or(err, refused)
		}
	}
}

// check returns why the batch cannot be taken, if it cannot.
func (b *batch) check(tx *store.Tx, snapshot *authority.Snapshot) error {
	if snapshot.Overtaken(tx) {
		return errStale
	}
	for _, d := range b.decisions {
		err := d.check(tx, snapshot)
		if err != nil && (len(b.decisions) > 1 || b.companion != nil) {
			return NothingSigned(d.ID, err)
		}
		if err != nil {
			return err
		}
	}
	if b.companion != nil {
		return b.companion.Check(tx)
	}
	return nil
}

func (d *signedDecision) check(tx *store.Tx, snapshot *authority.Snapshot) error {
	k, err := reopen(tx, snapshot, d.ID)
	if err != nil {
		return err
	}
	d.reopened = k
	d.signer, err = k.check(d.Decision, d.answer.Verdict)
	switch {
	case err != nil:
		return err
	case d.answer.Send && k.needsAgent():
		return errNeedsAgent(k.WhyNeedsAgent())
	case d.UntoldOfSend:
		return k.checkNoSend(tx.Reader, d.answer)
	}
	return nil
}

func (b *batch) store(tx *store.Tx) (err error) {
	for _, d := range b.decisions {
		d.tally, err = d.reopened.take(tx, d.Decision, d.signer, d.answer)
		if err != nil {
			return err
		}
	}
	if b.companion != nil {
		return b.companion.Store(tx)
	}
	return nil
}

// NothingSigned is the error of a batch that one of its calls has stopped.
func NothingSigned(id string, err error) error {
	return fmt.Errorf("nothing was signed, because of call %s: %w", id, err)
}

// FollowAll is Follow for calls that have been decided in one step. They share the patience.
func (s Service) FollowAll(ctx context.Context, ids []string, patience time.Duration) (views []*View, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, id := range ids {
		view, err := s.Follow(ctx, id, patience)
		if err != nil {
			return nil, fmt.Errorf("all was signed, but what became of call %s cannot be read: %w", id, err)
		}
		views = append(views, view)
	}
	return views, nil
}
