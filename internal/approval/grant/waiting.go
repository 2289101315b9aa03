package grant

import (
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/store"
)

// Waiting is the calls that wait for people, and that a grant covers.
type Waiting struct {
	Answered []*approval.Case // in the order asked. Each takes a use when it is sent
	Left     int              // further ones, for which it has no use left
}

// Heading introduces the list of the answered calls.
func (w Waiting) Heading() string {
	text := "It also answers " + phrase.Count(len(w.Answered), "waiting call")
	if w.Left > 0 {
		text += fmt.Sprintf(", and has too few uses for %d more", w.Left)
	}
	return text
}

// Rows returns the answered calls as a list has them.
func (w Waiting) Rows() (rows []approval.Summary) {
	for _, k := range w.Answered {
		rows = append(rows, k.Row())
	}
	return rows
}

// Waiting returns what a grant will answer when it has all of its signatures.
// That leaves out the call that it is made from, which is decided by itself.
func (s Service) Waiting(v *View) (Waiting, error) {
	snapshot, err := s.Authority.Refresh()
	if err != nil {
		return Waiting{}, err
	}
	return s.waiting(snapshot, v)
}

func (s Service) waiting(snapshot *authority.Snapshot, v *View) (w Waiting, err error) {
	if v.State != Unsigned || v.Exception != nil {
		return w, nil
	}
	calls, err := s.Store.WaitingCalls()
	if err != nil {
		return w, err
	}
	slices.SortFunc(calls, call.ByOrderAsked)
	for _, c := range calls {
		// Its own causes include those that only the other calls give, such as a twin or a limit.
		if c.State != call.Pending || c.Overdue(call.Now()) || c.ID == v.From || !v.isFor(c) || !v.answersAll(c.By) {
			continue
		}
		k, err := approval.Open(s.Store.Reader, snapshot, c)
		if err != nil || k.Objection() != nil {
			continue // it stays where it is, for a person to look at
		}
		ask := askOf(k)
		switch {
		case ask.grantable() != nil || !v.covers(ask):
		case len(w.Answered) < v.Uses-v.Used:
			w.Answered = append(w.Answered, k)
		default:
			w.Left++
		}
	}
	return w, nil
}

// answer lets the calls be sent that still wait, now that v is live. This is no approval:
// the gate judges each again as it would a new call, and only then spends a use.
func (w Waiting) answer(tx *store.Tx, v *View) (answered []string, err error) {
	for _, k := range w.Answered {
		c, err := tx.CurrentCall(k.Call.ID)
		if err != nil {
			return nil, err
		}
		signed := approval.TallyOf(k.Snapshot.File, k.Decision.Demands, v.For, v.Approvers).Met()
		if c.State != call.Pending || !signed {
			continue
		}
		c.Grant, c.Approvers, c.DecidedAt, c.CollectBy = v.ID, v.Approvers, tx.Now, tx.Now.Add(k.Decision.Collect)
		if err := tx.Move(c, call.Approved, "", ""); err != nil {
			return nil, err
		}
		answered = append(answered, c.ID)
	}
	return answered, nil
}
