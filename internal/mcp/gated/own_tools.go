package gated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/store"
)

// The tools through which a model comes back for a held call, and makes one that it has staged.
const (
	WaitToolName   = catalog.WaitTool
	SubmitToolName = catalog.SubmitTool
)

// Their definitions.
var (
	WaitTool = ownTool(WaitToolName, "Wait for a held call",
		"Waits for a person's decision on a call that answered approval_pending, and returns that call's result. "+
			"Call it again while it answers approval_pending.",
		idSchema("The id in the approval_pending answer."), `{"destructiveHint":false,"idempotentHint":true,"openWorldHint":false}`)
	SubmitTool = ownTool(SubmitToolName, "Submit a staged change",
		"Makes exactly the call that a staging tool prepared, and returns its result. "+
			"It may be held for a person like any other call. Repeating it does not make the change twice.",
		idSchema("The id that the staging tool returned."), `{"idempotentHint":true}`)
)

func ownTool(name, title, description string, input wire.Value, annotations string) wire.Object {
	return wire.Object{
		{Name: "name", Value: wire.String(name)},
		{Name: "title", Value: wire.String(title)},
		{Name: "description", Value: wire.String(description)},
		{Name: "inputSchema", Value: input},
		{Name: "annotations", Value: wire.Value(annotations)},
	}
}

func idSchema(description string) wire.Value {
	return fmt.Appendf(nil, `{"type":"object","properties":{"id":{"type":"string","description":%q}},"required":["id"]}`, description)
}

// Wait answers a call of WaitTool. Link returns this endpoint's link to a server, or nil.
func (s *Servers) Wait(ctx context.Context, from call.Origin, r *protocol.Request, link func(server string) *Link) protocol.Reply {
	id := r.Params.Object("arguments").Text("id")
	if id == "" {
		return s.refuse(from, WaitToolName, call.Refuse(call.CodeInvalidArguments, `it takes {"id": "…"}, the id in the approval_pending answer`))
	}
	if read := s.heldReads.find(from, id); read != nil && link(read.call.Server) != nil {
		return link(read.call.Server).collectRead(ctx, from, read, r)
	}
	c, err := s.Gate.Find(from, id)
	switch {
	case errors.Is(err, gate.ErrForgotten):
		return s.refuse(from, WaitToolName, call.Refuse(call.CodeRestored, err.Error()))
	case errors.Is(err, store.ErrUnknownCall), err == nil && (c.Intent || c.Method != ""):
		return s.refuse(from, WaitToolName,
			call.Refuse(call.CodeUnknownCall, "this agent has made no call with that id"))
	case err != nil:
		return s.refuse(from, WaitToolName, gate.StoreFailure(err))
	}
	l := link(c.Server) // a call that is past sending needs none
	if (c.State.Waiting() || c.State == call.Forwarded) && (l == nil || !l.ledTo(c.Instance)) {
		return s.refuse(from, WaitToolName, call.Refuse(call.CodeUnknownCall, fmt.Sprintf(
			"call %s is waiting on another launch of the server %q, and only the connection that made it can collect it", c.ID, c.Server)))
	}
	request, x := l.newRequest(from, WaitToolName, r)
	return x.toolReply(s.Gate.Follow(ctx, request, c))
}

// Submit answers a call of SubmitTool. Link is as for Wait.
func (s *Servers) Submit(ctx context.Context, from call.Origin, r *protocol.Request, link func(server string) *Link) protocol.Reply {
	id := r.Params.Object("arguments").Text("id")
	if id == "" {
		return s.refuse(from, SubmitToolName, call.Refuse(call.CodeInvalidArguments, `it takes {"id": "…"}, the id that a staging tool returned`))
	}
	staged, became, err := s.Gate.FindStaged(from, id)
	switch {
	case err != nil:
		return s.refuse(from, SubmitToolName, gate.StoreFailure(err))
	case staged == nil:
		return s.refuse(from, SubmitToolName,
			call.Refuse(call.CodeUnknownCall, "this agent has staged no change with that id"))
	}
	l := link(staged.Server)
	if l == nil || !l.ledTo(staged.Instance) {
		return s.refuse(from, SubmitToolName, call.Refuse(call.CodeUnknownCall, "the change was staged on another launch of the server"))
	}
	request, x := l.newRequest(from, SubmitToolName, r)
	if became != nil {
		return x.toolReply(s.Gate.Follow(ctx, request, became))
	}
	return x.toolReply(s.Gate.Submit(ctx, request, staged))
}

const stagePrefix = catalog.StagePrefix

// stage answers a call of a staging tool.
func (l *Link) stage(ctx context.Context, from call.Origin, tool string, r *protocol.Request) protocol.Reply {
	request, x := l.newRequest(from, tool, r)
	result, diff := l.gate.Stage(ctx, request)
	if result.Refusal != nil {
		return x.toolReply(result)
	}
	c := result.Call
	text := fmt.Sprintf("writehold staged this call to %s as %s. Nothing was sent. "+
		"To make it, call %s with {\"id\": \"%[2]s\"} before %[4]s.\n\n%s",
		c.Tool, c.ID, SubmitToolName, c.ExpiresAt.Format(time.RFC3339), diff)
	return textReply(text, false, callMeta(c, "", false))
}

// staging returns the tool that stages calls to a pinned one, unless the policy
// asks for none or a pinned tool of the server's own has that name.
func (r *route) staging(server string, inventory *catalog.Inventory, name string) (Tool, bool) {
	target, own, governed := inventory.Tool(name), inventory.Tool(stagePrefix+name), r.snapshot.Policy.Tool(server, name)
	if !governed.Stage || governed.NeverAllowed || target == nil || target.Pin == nil || own != nil && own.Pin != nil {
		return Tool{}, false
	}
	definition := withoutArgument(stagingDefinition(target.Pin), governed.CallID)
	return Tool{Name: stagePrefix + name, Definition: definition, Stages: name, digest: stagePrefix + target.Pin.Digest}, true
}

// stagingDefinition has the pinned input and wording. It has no output schema, since the answer is writehold's.
func stagingDefinition(d *pin.Definition) wire.Object {
	description := fmt.Sprintf("Prepares a call to %s without making it: nothing changes and nobody is asked. "+
		"Returns what would change, and an id for %s.\n\n%s",
		d.Name, SubmitToolName, d.Object.Text("description"))
	return ownTool(stagePrefix+d.Name, "Stage: "+cmp.Or(d.Title(), d.Name), strings.TrimSpace(description),
		d.Object.Get("inputSchema"), `{"destructiveHint":false,"openWorldHint":false}`)
}

// stagingTool returns the tool of that name, if it is one of writehold's that stage.
func (l *Link) stagingTool(ctx context.Context, name string) (Tool, bool) {
	target, ok := strings.CutPrefix(name, stagePrefix)
	if !ok {
		return Tool{}, false
	}
	r, refusal := l.resolve()
	if refusal != nil {
		return Tool{}, false
	}
	_, inventory, refusal := r.look(ctx, catalog.ForRead)
	if refusal != nil {
		return Tool{}, false
	}
	return r.staging(l.options.Server, inventory, target)
}
