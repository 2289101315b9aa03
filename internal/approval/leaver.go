package approval

import (
	"errors"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/store"
)

// EndCallsOf ends the waiting calls of a leaver's agents, and returns their ids. Undos of their calls go on.
func (s Service) EndCallsOf(l config.Leaver) (ended []string, err error) {
	waiting, err := s.Store.WaitingCalls()
	var endings []ending
	why := call.Refuse(call.CodePolicyChanged, "the person for whom its agent acts has been removed")
	for _, c := range waiting {
		if l.Is(c.For) && c.Undoes == "" {
			endings, ended = append(endings, ending{id: c.ID, why: why}), append(ended, c.ID)
		}
	}
	if err != nil || endings == nil {
		return nil, err
	}
	if err := s.invalidate(endings...); err != nil {
		return nil, err
	}
	return ended, nil
}

// EndApprovalsOf takes a leaver's approvals off the calls that still wait, so that they would not count even if
// the name came back. An approved call that then falls short ends. It returns the ids of those, and of the others.
func (s Service) EndApprovalsOf(l config.Leaver) (ended, waiting []string, err error) {
	calls, err := s.Store.WaitingCalls()
	for _, c := range calls {
		decisions, readErr := s.Store.Decisions(c.ID)
		decisions = slices.DeleteFunc(decisions, func(d store.Decision) bool {
			var signed statement
			inTheirPlace := json.Unmarshal([]byte(d.Statement), &signed) == nil && l.Is(signed.For)
			return !l.Is(d.Approver) && !inTheirPlace
		})
		if len(decisions) == 0 {
			err = errors.Join(err, readErr)
			continue
		}
		switch stands, dropErr := s.drop(c.ID, decisions); {
		case dropErr != nil:
			err = errors.Join(err, dropErr)
		case stands:
			waiting = append(waiting, c.ID)
		default:
			ended = append(ended, c.ID)
		}
	}
	return ended, waiting, err
}

// drop forgets decisions on a call, and reports whether it still waits.
func (s Service) drop(id string, decisions []store.Decision) (stands bool, err error) {
	snapshot, err := s.Authority.Refresh()
	if err != nil {
		return false, err
	}
	err = s.Store.Update(func(tx *store.Tx) error {
		c, err := tx.CurrentCall(id)
		if err != nil || !c.State.Waiting() {
			return err
		}
		k, err := Open(tx.Reader, snapshot, c)
		if err != nil {
			return err
		}
		for _, d := range decisions {
			err = errors.Join(err, tx.DropDecision(id, d.Approver))
		}
		tally, tallyErr := k.Tally(tx.Reader)
		if err := errors.Join(err, tallyErr); err != nil {
			return err
		}
		stands = c.State == call.Pending || tally.Met()
		if stands {
			tx.Wake()
			return tx.RewriteMessages(id)
		}
		return tx.Move(c, call.Invalidated, call.CodePolicyChanged, "somebody who approved it has been removed")
	})
	return stands, err
}
