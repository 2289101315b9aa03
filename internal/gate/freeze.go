package gate

import (
	"context"
	"time"

	"github.com/writehold/writehold/internal/auth/bearer"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/lib/backoff"
)

// ReadsFrozen is for what passes between a requester and a server without being a call, such as a list.
func (g *Gate) ReadsFrozen(r call.Requester, server string) *call.Refusal {
	snapshot, refusal := g.InForce()
	if refusal != nil {
		return refusal
	}
	return check.ReadsFrozen(snapshot, r, server)
}

// frozenFor says why a freeze keeps c from whoever has come back for it, if one does. The checks judge
// a call as its own requester's, so they would miss a job of its pipeline that a frozen person has started.
func frozenFor(snapshot *authority.Snapshot, from call.Origin, c *call.Call) *call.Refusal {
	refusal := check.ReadsFrozen(snapshot, c.Requester, c.Server)
	if refusal != nil || !c.InPipeline() || !from.InPipeline() || from.Requester == c.Requester {
		return refusal
	}
	wouldSend := c.State == call.Approved || c.State == call.Forwarded
	if wouldSend && c.Class.Acts() && snapshot.Frozen(from.Requester, c.Server) {
		return call.Frozen(false)
	}
	return check.ReadsFrozen(snapshot, from.Requester, c.Server)
}

// streamCheck is how often a stream is asked whether it may go on.
const streamCheck = time.Second

// WhileReadable returns the context of an answer that may have no end of its own.
// It ends when the requester's reads are frozen, or the token in ctx is no longer good.
func (g *Gate) WhileReadable(ctx context.Context, r call.Requester, server string) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := g.EndWhenUnreadable(ctx, r, server, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// EndWhenUnreadable is WhileReadable for a context that is in use already, and that end cancels.
func (g *Gate) EndWhenUnreadable(ctx context.Context, r call.Requester, server string, end func()) (stop func() bool) {
	return time.AfterFunc(streamCheck, func() { // most answers are over by then, and cost no goroutine
		defer end()
		for !bearer.From(ctx).Revoked() {
			if refusal := g.ReadsFrozen(r, server); refusal != nil && refusal.Code == call.CodeFrozen {
				return
			}
			if !backoff.Sleep(ctx, streamCheck) {
				return
			}
		}
	}).Stop
}

// frozenMeanwhile is the last look before a claimed call leaves. A freeze file is written outside any
// transaction, so it can appear while this process is suspended inside the one that made the claim.
func (a *attempt) frozenMeanwhile() *call.Refusal {
	g := a.gate
	if !g.Store.Asides().ChangedSince(a.asidesSeen) {
		return nil
	}
	now, refusal := g.inForce(g.Authority.Refresh)
	if refusal != nil {
		return refusal
	}
	k := a.known
	k.Snapshot = now
	return check.FreezeRefusal(&k)
}
