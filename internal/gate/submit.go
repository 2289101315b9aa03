package gate

import (
	"context"
	"errors"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// SubmitToolName is the tool through which a model makes a call that it has staged.
const SubmitToolName = "writehold_submit"

// SubmitTool is its definition.
var SubmitTool = Tool{Name: SubmitToolName, Definition: wire.Object{
	{Name: "name", Value: wire.String(SubmitToolName)},
	{Name: "title", Value: wire.String("Submit a staged change")},
	{Name: "description", Value: wire.String("Makes exactly the call that a staging tool prepared, and returns its result. It may be held for a person like any other call. Repeating it does not make the change twice.")},
	{Name: "inputSchema", Value: wire.Value(`{"type":"object","properties":{"id":{"type":"string","description":"The id that the staging tool returned."}},"required":["id"]}`)},
	{Name: "annotations", Value: wire.Value(`{"idempotentHint":true}`)},
}}

// Submit answers a call of SubmitTool. Link returns this endpoint's link to a server, or nil.
func (g *Gate) Submit(ctx context.Context, from call.Origin, request *protocol.Request, link func(server string) *Link) protocol.Reply {
	g.busy.RLock()
	defer g.busy.RUnlock()
	submit := unlinked(from, SubmitToolName)
	id := request.Params.Object("arguments").Text("id")
	if id == "" {
		return g.refuse(submit, call.Refuse(call.CodeInvalidArguments, `it takes {"id": "…"}, the id that a staging tool returned`))
	}
	staged, became, err := findStaged(g.store.Reader, id)
	switch {
	case err != nil:
		return g.refuse(submit, storeFailure(err))
	case staged == nil || staged.Requester != from.Requester:
		return g.refuse(submit, call.Refuse(call.CodeUnknownCall, "this requester has staged no change with that id"))
	}
	l := link(staged.Server)
	if l == nil || !l.ledTo(staged.Instance) {
		return g.refuse(submit, otherInstance())
	}
	if became != nil {
		return l.rejoin(ctx, became, &submit.Call, request)
	}

	arguments, err := g.store.Staged(staged)
	switch {
	case err != nil:
		return g.refuse(submit, storeFailure(err))
	case arguments == nil || !submit.RequestedAt.Before(staged.ExpiresAt):
		return g.refuse(submit, call.Refuse(call.CodeExpired, "the staged change has expired, and has to be staged again"))
	}
	stored := *request
	stored.Params = request.Params.With("arguments", arguments)
	requested := l.newCall(from, staged.Tool)
	requested.Staged = id
	return l.pass(ctx, requested, &stored, staged)
}

func otherInstance() *call.Refusal {
	return call.Refuse(call.CodeUnknownCall, "the change was staged on another launch of the server")
}

// findStaged returns the staged change with that id, if the log has one, and
// the call that it became, unless that came to nothing.
func findStaged(r store.Reader, id string) (staged, became *call.Call, err error) {
	latest, err := r.LatestRecord(id)
	if err != nil || latest == nil || latest.Event != audit.Staged && latest.Event != audit.Submitted {
		return nil, nil, err
	}
	if latest.ForCall == "" {
		return &latest.Call, nil, nil
	}
	if became, err = r.Call(latest.ForCall); err == nil && (became.State == call.NotHappened || !became.State.Sent() && !became.State.Waiting()) {
		became = nil
	}
	return &latest.Call, became, err
}

// drift refuses a submitted call that is no longer the change that was staged.
func (a *attempt) drift() *call.Refusal {
	switch staged := a.staged; {
	case staged == nil:
	case staged.Instance != a.call.Instance:
		return otherInstance()
	case staged.ToolDigest != a.call.ToolDigest:
		return call.Refuse(call.CodeDefinitionChanged, "the tool's definition has changed since the change was staged")
	case (staged.PreviewDigest != "" || a.tool.Preview != nil) && a.preview.Digest(a.link.gate.store.Key, staged.ID) != staged.PreviewDigest:
		return call.Refuse(call.CodeStalePreview, "what it would change is no longer what it was when it was staged, so it has to be staged again")
	}
	return nil
}

// once runs settle, unless the call submits a change that has become a call
// already: it is then that call's twin, whatever the tool and however long ago.
func (a *attempt) once(tx *store.Tx, e *entry, settle func() error) (err error) {
	if a.staged == nil {
		return settle()
	}
	if _, e.twin, err = findStaged(tx.Reader, a.staged.ID); err != nil {
		return err
	}
	if e.twin != nil {
		return tx.Record(meeting(audit.Joined, e.twin, &e.call))
	}
	if err := settle(); err != nil || e.again || e.refusal != nil && e.twin == nil {
		return err
	}
	record := &audit.Record{Event: audit.Submitted, Call: *a.staged, ForCall: e.call.ID}
	if e.twin != nil {
		record.ForCall = e.twin.ID
	}
	return errors.Join(tx.MarkSubmitted(a.staged.ID), tx.Record(record))
}
