package gate

import (
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/store"
)

const (
	// prepareWithin is how long a call's own credential and process may take.
	prepareWithin = time.Minute
	// timeToLeave is what a prepared call should have left of its claim.
	timeToLeave = store.SendWithin / 3
)

// A claim is the right to execute one call, once. Nothing in it changes but stopped.
type claim struct {
	gate    *Gate
	turn    *turn // nil for a preview or a probe
	call    call.Call
	sendBy  time.Time
	epoch   int64                        // of the snapshot under which it was made
	stopped atomic.Pointer[call.Refusal] // the first that Proceed gave
}

// claim moves c to sending and records that. It returns nil, having done nothing, if another
// write guards what it touches, or if this process has been taken for dead or is shutting down.
//
// If the transaction commits the caller must execute the call, and if not, abandon the claim.
// A crash in between leaves a claim without a live owner, which any process finds uncertain.
func (g *Gate) claim(tx *store.Tx, t *turn, c *call.Call) (*claim, error) {
	if g.drain.stopClaiming.Load() {
		return nil, nil
	}
	if ours, err := t.stands(tx); err != nil || !ours {
		return nil, err
	}
	c.Owner = g.self
	if err := tx.Move(c, call.Sending, "", ""); err != nil {
		return nil, err
	}
	if err := t.claimed(tx); err != nil {
		return nil, err
	}
	epoch, err := tx.Epoch()
	return &claim{gate: g, turn: t, call: *c, sendBy: tx.SendBy(), epoch: epoch}, err
}

// is reports whether a stored call is still as this claim left it.
func (cl *claim) is(c *call.Call) bool {
	return c.State == cl.call.State && c.Owner == cl.call.Owner && c.ChangedAt.Equal(cl.call.ChangedAt)
}

// abandon gives up a claim whose commit reported failure. It may have persisted
// all the same, and then the record must say that nothing was sent. Cl may be nil.
func (cl *claim) abandon() {
	if cl == nil {
		return
	}
	cl.gate.Store.Later(func(tx *store.Tx) error {
		c, err := tx.Call(cl.call.ID)
		if err != nil || !cl.is(c) {
			return err
		}
		why := call.Refuse(call.CodeStoreUnavailable, "the store failed just before the call was to be sent")
		return tx.Finish(c, call.Outcome{State: call.NotSent, Refusal: *why, Witness: call.FromSender}, store.Detail{})
	})
}

// A Dispatch is a call that a Kind must now make. On a claimed one it notes the Credential that it obtains.
type Dispatch struct {
	*Subject
	// Late, if set, takes the answer to a call that was given up on. It holds on to nothing of the request.
	Late func(Answer)
	// Wait is how long a gateway behind this one may wait for its people before it answers.
	Wait time.Duration

	claim *claim // nil for a plain read
}

// Claimed reports whether the call is anything but a plain read.
func (d *Dispatch) Claimed() bool { return d.claim != nil }

// SendBy returns when the call must have left, so that a laptop that wakes does not
// send it late. It is zero for a plain read, which is harmless however late it leaves.
func (d *Dispatch) SendBy() time.Time {
	if d.claim == nil {
		return time.Time{}
	}
	return d.claim.sendBy
}

// PrepareBy returns how long a claimed call may take to get a credential and a connection of its own.
func (d *Dispatch) PrepareBy() time.Time {
	if cl := d.claim; cl.turn == nil || !cl.turn.holds { // a turn holds if a preview or a path may go stale
		return cl.sendBy.Add(prepareWithin - store.SendWithin)
	}
	return d.claim.sendBy
}

// Prepared returns when a call that has been prepared must leave by, which is no later than
// latest. If preparing has used up its claim, it gets more time only by finding that nobody has
// taken this process for dead, and that nothing has been signed or frozen since.
func (d *Dispatch) Prepared(latest time.Time) (sendBy time.Time, refusal *call.Refusal) {
	cl := d.claim
	if refusal := cl.proceed(); refusal != nil {
		return sendBy, refusal
	}
	if !latest.After(cl.sendBy) {
		return latest, nil
	}
	if time.Until(cl.sendBy.Round(0)) > timeToLeave {
		return cl.sendBy, nil
	}
	var stands bool
	err := cl.gate.Store.Update(func(tx *store.Tx) error {
		c, err := tx.Call(cl.call.ID)
		epoch, _ := tx.Epoch()
		sendBy, stands = tx.SendBy(), err == nil && cl.is(c) && epoch == cl.epoch
		return err
	})
	switch {
	case err != nil:
		return sendBy, call.Refuse(call.CodeStoreUnavailable,
			"the store could not confirm the call once the server had started").Because(err)
	case !stands:
		return sendBy, call.Refuse(call.CodePolicyChanged, "what the call was judged on changed while the server started")
	case latest.Before(sendBy):
		return latest, nil
	}
	return sendBy, nil
}

// Proceed returns the check that must pass before anything more is sent for a claimed call, such as
// the answer to a server's question. It is safe for concurrent use, also after Execute has returned.
func (d *Dispatch) Proceed() func() *call.Refusal { return d.claim.proceed }

// proceed runs the checks again if anything has been signed or frozen since the claim.
func (cl *claim) proceed() *call.Refusal {
	g := cl.gate
	snapshot, refusal := g.inForce(g.Authority.Refresh)
	if refusal == nil && !cl.call.Own() && cl.overtakenBy(snapshot) {
		if k, err := approval.Open(g.Store.Reader, snapshot, &cl.call); err != nil {
			refusal = StoreFailure(err)
		} else {
			refusal = k.Decision.Refusal
		}
	}
	if refusal != nil {
		cl.stopped.CompareAndSwap(nil, refusal)
	}
	return refusal
}

func (cl *claim) overtakenBy(s *authority.Snapshot) bool {
	return s.Epoch != cl.epoch || s.Revision != cl.call.Revision || len(s.Unrecorded()) > 0
}
