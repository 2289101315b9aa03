package gate

import (
	"context"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/store"
)

// answerLooks tells the people who have just opened a waiting call whether it could still be sent.
func (t *tender) answerLooks(ctx context.Context) error {
	questions, err := t.Store.Questions()
	taken := make(map[string]time.Time, len(questions))
	for _, q := range questions {
		taken[q.Call] = t.looked[q.Call]
		if _, busy := t.looking.Load(q.Call); busy || q.AskedAt.Equal(taken[q.Call]) {
			continue
		}
		taken[q.Call] = q.AskedAt
		t.goOnce(&t.looking, q.Call, func() {
			c, err := t.Store.Call(q.Call)
			if err != nil || !c.State.Waiting() || !t.Begin() {
				return
			}
			defer t.End()
			found := t.look(ctx, c)
			t.Store.Later(func(tx *store.Tx) error { return tx.AnswerLook(c.ID, found) })
		})
	}
	t.looked = taken
	return err
}

// look makes the checks of a claim that need the call's server or this machine's disk. It ends no call,
// since anybody who may see a call can ask for it, and what has changed may change back.
func (g *Gate) look(ctx context.Context, c *call.Call) store.Finding {
	if !g.handlesUnasked(c) {
		return store.FoundNoServer
	}
	request, done := g.standInFor(c, true)
	if request == nil {
		return store.FoundNoServer
	}
	defer done()
	if c.Undoes != "" {
		return store.FoundNothing // its preview may come true only at its turn
	}
	if g.ReadsFrozen(c.Requester, c.Server) != nil {
		return store.FoundNothing
	}
	a := &attempt{gate: g, request: request, Subject: Subject{Call: *c, Held: true}}
	a.reopen(ctx) // which refuses a call that lacks its approvals
	switch {
	case a.known.Earlier == nil: // it could not be opened
		return store.FoundNothing
	case c.State == call.Approved && (c.SendNow || c.WaitingUntil.After(call.Now())): // its sender is looking just now
		return store.FoundNothing
	case check.PathsChanged(a.found.paths):
		return store.FoundChanged
	case c.PreviewDigest == "", a.previewSpends(), request.Kind.Admit(ctx, &a.Subject) != nil:
		return store.FoundNothing
	case a.previewAgain(ctx) == nil && a.known.PreviewChanged:
		return store.FoundChanged
	}
	return store.FoundNothing
}

// previewSpends reports whether the call's preview is an external read, which may use up a limit that the claim needs.
func (a *attempt) previewSpends() bool {
	if a.Tool.Preview == nil {
		return false
	}
	return a.known.Snapshot.Policy.Tool(a.Call.Server, a.Tool.Preview.Tool).Effects.Has(call.External)
}

// sealDrift encrypts a held call's new preview, if that has changed, so that its approvers can be shown how.
func (a *attempt) sealDrift() store.Detail {
	if !a.known.PreviewChanged {
		return store.Detail{}
	}
	return a.driftOf(&a.Call)
}

// driftOf encrypts this attempt's preview as the last one of a held call.
func (a *attempt) driftOf(held *call.Call) store.Detail {
	var last call.Payload
	a.found.preview.KeepIn(&last)
	return a.gate.Store.SealDrift(held, last.Encode(), time.Duration(a.Tool.Retain))
}
