package report

import (
	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
)

// A story is one call's records so far. Counting stories, and not records, is what makes the totals add up.
type story struct {
	counts bool       // its first record is in the period
	judged *call.Call // as of the record with its verdict; nil if nothing of it has needed parsing
	latest call.Call  // only how it stands: its State, Code, Grant and Disproved
	held   bool
	deeds  approval.Deeds
}

// isOfCall reports whether a record with this event adds to a call's story.
func isOfCall(event string) bool {
	return isState(call.State(event)) || event == audit.Read || event == audit.RanUnjudged ||
		event == audit.Decision || event == audit.AnsweredLate
}

func isState(s call.State) bool {
	return s.Sent() || call.State("").CanBecome(s) || call.Pending.CanBecome(s) || call.Sending.CanBecome(s)
}

// follow adds a record to its call's story, whatever the period: a call may end long after it was made.
func (t *tally) follow(line []byte) error {
	event := string(audit.EventOf(line))
	if !isOfCall(event) {
		return nil
	}
	id, state := string(audit.CallOf(line)), call.State(event)
	s, only := t.stories[id], event == audit.Read || event == audit.RanUnjudged
	switch {
	case s != nil:
	case only || call.State("").CanBecome(state):
		s = &story{counts: t.Holds(line)}
		t.stories[id] = s
	default:
		return nil // its call has ended
	}
	// Most records are these, and need no parse.
	plain := state == call.Succeeded || state == call.Failed || !s.counts && (only || state == call.Sending)
	if plain {
		s.latest.State = state
	} else {
		e, err := parse(line)
		if err != nil {
			return err
		}
		s.add(e)
	}
	// A call that was resolved as not having happened may yet prove to have.
	if only || s.latest.State.Ended() && s.latest.State != call.NotHappened {
		t.close(id)
	}
	return nil
}

func (s *story) add(e *audit.Entry) {
	s.deeds = s.deeds.With(e)
	switch {
	case e.Event == audit.Decision:
		return
	case e.Event == audit.AnsweredLate:
		s.latest.Disproved = s.latest.Disproved || e.Disproved
		return
	case s.judged == nil, !s.held && (e.State == call.Pending || e.State == call.Sending):
		s.judged = &e.Call // an intent that was allowed is judged again at its claim
	}
	s.held = s.held || e.State == call.Pending
	s.latest = call.Call{State: e.State, Code: e.Code, Grant: e.Grant, Disproved: e.Disproved}
}

func (t *tally) close(id string) {
	s := t.stories[id]
	delete(t.stories, id)
	if s.counts {
		t.countCall(s)
	}
	for _, d := range s.deeds {
		t.countDeed(s.judged, d)
	}
}

// closeAll counts the calls that the log leaves open.
func (t *tally) closeAll() {
	for id := range t.stories {
		t.close(id)
	}
}
