package gate

import (
	"errors"
	"fmt"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// Replace records that a requester made the call in r, which was never judged, in the place of the intent
// with that id. Judged is that intent, or nil for a plain read, which is not stored. It has then failed.
func (g *Gate) Replace(id string, judged *call.Call, r *Request) (*call.Call, error) {
	g.busy.RLock()
	defer g.busy.RUnlock()
	a := g.begin(r)
	a.Call.Tool = phrase.Clip(a.Call.Tool, maxText)
	if refusal := a.route(); refusal != nil {
		return nil, fmt.Errorf("%w: %s", ErrUnreportable, refusal.Reason)
	}
	c := &a.Call
	a.identify(call.NewID())
	// Nothing has read its arguments, so it counts as the worst that its tool can be.
	c.Class, c.Effects = a.Tool.Class, a.Tool.Effects
	c.Reason = "the agent ran this without asking, in place of the call that was checked"
	err := g.Store.Update(func(tx *store.Tx) error {
		record := &audit.Record{Event: audit.RanUnjudged, Call: *c, ForCall: phrase.Clip(id, maxText)}
		return errors.Join(tx.RecordUnjudged(record, store.Detail{}), tx.Label(c.Origin, labelsFrom(a.Tool, c)))
	})
	if err != nil || judged == nil || judged.State != call.Sending {
		return judged, err
	}
	outcome := call.Outcome{State: call.Failed, Witness: call.FromRequester, Answered: true}
	outcome.Reason = "it did not run: its input was changed after it was checked, and call " + c.ID + " ran unjudged"
	return g.recordOutcome(judged, outcome, store.Detail{})
}
