package gate

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/store"
)

// OriginOf returns where a request of requester on HTTP comes from, but for what its host says of itself.
func (g *Gate) OriginOf(ctx context.Context, requester call.Requester) call.Origin {
	from := call.Origin{Requester: requester}
	if caller := bearer.From(ctx); caller != nil {
		from.Groups, from.RunID, from.Pipeline = caller.Groups, caller.Run, caller.Pipeline
	}
	if from.RunID == "" {
		from.RunID = g.runOf(requester)
	}
	return from
}

// runs remembers the runs of requesters on HTTP, which have no process to go by.
type runs struct {
	mu      sync.Mutex
	current map[call.Requester]servedRun
	resumed atomic.Value // the last conversation whose run is known to have its labels
}

type conversation struct {
	call.Requester
	run, id string
}

type servedRun struct {
	id    string
	noted time.Time // when the store last heard that it is active
}

// runOf returns the run of a requester on HTTP. The store keeps it, so it is the
// same in every session and gateway. It is empty if the store cannot say.
func (g *Gate) runOf(requester call.Requester) string {
	g.runs.mu.Lock()
	defer g.runs.mu.Unlock()
	run, now := g.runs.current[requester], call.Now()
	if now.Sub(run.noted) < time.Minute {
		return run.id
	}
	if err := g.Store.Update(func(tx *store.Tx) (err error) {
		run.id, err = tx.ContinueRun(requester)
		return err
	}); err != nil {
		return ""
	}
	g.runs.current[requester] = servedRun{run.id, now}
	return run.id
}

// Resume gives a run the labels of the run in which its conversation was last heard of, since the model
// still has all that it read there. A requester that lies about its conversation can only gain labels.
func (g *Gate) Resume(from call.Origin) error {
	if from.Host.Conversation == "" || from.RunID == "" {
		return nil
	}
	this := conversation{from.Requester, from.RunID, from.Host.Conversation}
	if g.runs.resumed.Load() == this {
		return nil // a gateway mostly serves one conversation, and its reads need not wait for the store
	}
	last, err := g.Store.RunOfConversation(from)
	if err == nil && last != from.RunID {
		err = g.Store.Update(func(tx *store.Tx) error { return tx.MoveConversation(from) })
	}
	if err == nil {
		g.runs.resumed.Store(this)
	}
	return err
}
