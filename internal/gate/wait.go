package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// WaitToolName is the tool through which a model comes back for a held call.
const WaitToolName = "writehold_wait"

// WaitTool is its definition.
var WaitTool = Tool{Name: WaitToolName, Definition: wire.Object{
	{Name: "name", Value: wire.String(WaitToolName)},
	{Name: "title", Value: wire.String("Wait for a held call")},
	{Name: "description", Value: wire.String("Waits for a person's decision on a call that answered approval_pending, and returns that call's result. Call it again while it answers approval_pending.")},
	{Name: "inputSchema", Value: wire.Value(`{"type":"object","properties":{"id":{"type":"string","description":"The id in the approval_pending answer."}},"required":["id"]}`)},
	{Name: "annotations", Value: wire.Value(`{"destructiveHint":false,"idempotentHint":true,"openWorldHint":false}`)},
}}

// Wait answers a call of WaitTool. Link returns this endpoint's link to a server, or nil.
func (g *Gate) Wait(ctx context.Context, from call.Origin, request *protocol.Request, link func(server string) *Link) protocol.Reply {
	g.busy.RLock()
	defer g.busy.RUnlock()
	wait := unlinked(from, WaitToolName)
	id := request.Params.Object("arguments").Text("id")
	if id == "" {
		return g.refuse(wait, call.Refuse(call.CodeInvalidArguments, `it takes {"id": "…"}, the id in the approval_pending answer`))
	}
	c, err := g.current(id)
	switch {
	case errors.Is(err, store.ErrUnknownCall), err == nil && (c.Requester != from.Requester || c.Intent):
		return g.refuse(wait, call.Refuse(call.CodeUnknownCall, "this requester has no call with that id"))
	case err != nil:
		return g.refuse(wait, storeFailure(err))
	}

	l := link(c.Server)
	if c.State.Waiting() && (l == nil || !l.ledTo(c.Instance)) {
		return g.refuse(wait, call.Refuse(call.CodeUnknownCall, fmt.Sprintf(
			"call %s is waiting on another launch of the server %q, and only the connection that made it can collect it", c.ID, c.Server)))
	}
	if l == nil {
		l = &Link{gate: g, closed: true} // the call is past sending, so no server is needed
	}
	return l.rejoin(ctx, c, &wait.Call, request)
}

// rejoin follows c for a later request of its requester.
func (l *Link) rejoin(ctx context.Context, c, later *call.Call, request *protocol.Request) protocol.Reply {
	l.gate.store.RecordIfRoom(meeting(audit.Joined, c, later))
	w := &waiter{link: l, from: later.Origin, request: request, arrived: later.RequestedAt, until: later.RequestedAt.Add(l.gate.waitFor(c))}
	return w.follow(ctx, c)
}

// meeting is the record of a later request that shares c's fate.
func meeting(event string, c, later *call.Call) *audit.Record {
	record := &audit.Record{Event: event, Call: *c}
	record.Origin, record.RequestedAt = later.Origin, later.RequestedAt
	return record
}

// waitFor returns how long today's policy keeps a request for c open.
func (g *Gate) waitFor(c *call.Call) time.Duration {
	if snapshot, err := g.authority.Current(); err == nil && c.State.Waiting() {
		if k, err := approval.Open(g.store.Reader, snapshot, c); err == nil {
			return k.Decision.Wait
		}
	}
	return config.DefaultWait
}
