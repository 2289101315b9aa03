package gate

import (
	"context"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/writer"
)

// never is the send-by time of a request that is harmless however late it leaves.
var never time.Time

// read sends an allowed call that changes nothing, and records it a moment later.
func (a *attempt) read(ctx context.Context) (reply protocol.Reply, done bool) {
	if err := a.link.gate.store.Ready(); err != nil {
		return a.refuse(storeFailure(err)), true
	}
	if a.call.Intent {
		return a.passRead(), true
	}
	a.request.RelayRounds = true // each round is only another read
	reply, failure, done := a.exchange(ctx)
	if failure != nil {
		return refusalReply(&a.call, failure), done
	}
	reply.Result = withCallMeta(reply.Result, nil)
	return reply, done
}

// exchange makes a request that changes nothing and queues its record. It is
// not done if the request was turned away and deserves a new connection.
func (a *attempt) exchange(ctx context.Context) (reply protocol.Reply, failure *call.Refusal, done bool) {
	c := &a.call
	forAgent := !c.Own()
	if forAgent {
		if failure, done = a.admitURI(ctx); failure != nil || !done {
			return reply, failure, done
		}
		if failure = a.labelRead(); failure != nil {
			return reply, failure, true
		}
	}
	checkResult := func(wire.Object) error { return nil }
	if a.pinned != nil {
		checkResult = a.pinned.CheckResult
		a.request.Describe(a.pinned.Pin.Object)
	}
	a.request.Params = withCallMeta(a.request.Params, nil)
	reply, err := a.conn.Do(ctx, &a.request, never)
	if a.first && turnedAway(err) && ctx.Err() == nil {
		return reply, nil, false
	}
	end := writer.Judge(reply, err, checkResult)
	if end.State == call.Uncertain {
		if end.State, end.Code = call.Failed, ""; err != nil {
			end.Code = call.CodeUpstreamUnavailable
		}
	}
	a.identify(call.NewReadID(c.RequestedAt))
	c.State, c.Code, c.Reason = end.State, end.Code, end.Reason
	a.link.gate.store.RecordLater(new(a.record(audit.Read)))
	if forAgent {
		redact(a.tool, &reply, &end.Detail)
	}
	if end.Code != "" {
		return reply, &end.Refusal, true
	}
	return reply, nil, true
}
