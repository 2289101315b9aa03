package gate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/store"
)

// Errors of Report.
var (
	ErrOutcome = errors.New("the outcome must be succeeded, failed or uncertain; " +
		"a call that was claimed and then not made has failed")
	ErrUnreportable = errors.New("the intent takes no such report")
)

// Report records what its requester says became of a claimed intent, and returns the call as it
// then stands. Saying the same again changes nothing. The requester may be lying, so it
// cannot say not_sent, which would give back a limit and a once_per key.
func (g *Gate) Report(c *call.Call, state call.State) (*call.Call, error) {
	g.busy.RLock()
	defer g.busy.RUnlock()
	if !slices.Contains([]call.State{call.Succeeded, call.Failed, call.Uncertain}, state) {
		return nil, ErrOutcome
	}
	snapshot, err := g.Authority.Current()
	if err != nil {
		return nil, err
	}
	outcome := call.Outcome{State: state, Witness: call.FromRequester, Answered: true}
	outcome.Reason = "reported by the agent"
	if state == call.Uncertain {
		outcome.Refusal = *call.Refuse(call.CodeOutcomeUncertain,
			"the agent's report leaves open whether it took effect")
	}
	if state == call.Succeeded {
		c.Reservation = g.reservationOf(snapshot, c)
	}
	ended, err := g.recordOutcome(c, applyErrorsSetting(snapshot.Policy.For(c), c, outcome), store.Detail{})
	if errors.Is(err, store.ErrMoved) {
		return nil, fmt.Errorf("%w: it is %s", ErrUnreportable, ended.State)
	}
	return ended, err
}

// reservationOf works out a call's reservation again, since another process may have claimed it.
// If its payloads cannot be read, the values that it deals with are not noted as seen.
func (g *Gate) reservationOf(snapshot *authority.Snapshot, c *call.Call) *call.Reservation {
	if !c.Reserves {
		return nil
	}
	k, err := approval.Load(g.Store.Reader, snapshot, c)
	if err != nil {
		return c.Reservation
	}
	checked := k.Checked()
	checked.FindNeeds(g.Store.Reader)
	return checked.Needs.Reservation(nil)
}

// recordOutcome records an outcome that arrives outside the request which made the call.
// It returns the call as it then stands.
func (g *Gate) recordOutcome(c *call.Call, outcome call.Outcome, reply store.Detail) (now *call.Call, err error) {
	var disproves bool
	err = g.Store.Update(func(tx *store.Tx) (err error) {
		if now, err = tx.Call(c.ID); err != nil {
			return err
		}
		before := *now
		now.Reservation = c.Reservation
		if err := tx.Finish(now, outcome, reply); err != nil {
			return err
		}
		disproves = now.Disproved && !before.Disproved
		if before.State == call.Sending && now.State.Ended() {
			return tx.MarkReceived(now, tx.Now) // whoever reports an outcome cannot have missed it
		}
		return nil
	})
	if err == nil && disproves {
		who := map[call.Witness]string{call.FromLateAnswer: "its server", call.FromRequester: "its requester"}
		g.Warn(fmt.Sprintf("call %s was resolved as not_happened, but %s has now answered that it succeeded",
			c.ID, who[outcome.Witness]))
	}
	return now, err
}
