package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// MaxStaged is how many changes of one agent may wait to be submitted.
const MaxStaged = 200

const (
	stagePrefix = "stage_"
	// How much of a diff the agent is given.
	diffLines, diffWidth = 400, 400
)

// staging returns the tool that stages calls to a pinned one, unless the policy
// asks for none or a pinned tool of the server's own has that name.
func (r *route) staging(server string, inventory *catalog.Inventory, name string) (Tool, bool) {
	target, own, governed := inventory.Tool(name), inventory.Tool(stagePrefix+name), r.snapshot.Policy.Tool(server, name)
	if !governed.Stage || governed.NeverAllowed || target == nil || target.Pin == nil || own != nil && own.Pin != nil {
		return Tool{}, false
	}
	return Tool{Name: stagePrefix + name, Definition: withoutArgument(stagingDefinition(target.Pin), governed.CallID), Stages: name, digest: stagePrefix + target.Pin.Digest}, true
}

// stagingDefinition has the pinned input and wording. It has no output schema, since the answer is writehold's.
func stagingDefinition(d *pin.Definition) wire.Object {
	description := fmt.Sprintf("Prepares a call to %s without making it: nothing changes and nobody is asked. Returns what would change, and an id for %s.\n\n%s",
		d.Name, SubmitToolName, d.Object.Text("description"))
	return wire.Object{
		{Name: "name", Value: wire.String(stagePrefix + d.Name)},
		{Name: "title", Value: wire.String("Stage: " + cmp.Or(d.Title(), d.Name))},
		{Name: "description", Value: wire.String(strings.TrimSpace(description))},
		{Name: "inputSchema", Value: d.Object.Get("inputSchema")},
		{Name: "annotations", Value: wire.Value(`{"destructiveHint":false,"openWorldHint":false}`)},
	}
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

// stage checks a call and keeps it for later. It sends nothing but the preview's
// read, and earns the call nothing: submitting it starts at the top of the path.
func (a *attempt) stage(ctx context.Context) protocol.Reply {
	g, c := a.link.gate, &a.call
	refusal := a.admit(ctx)
	if refusal == nil {
		refusal = a.judge(ctx)
	}
	if refusal == nil {
		refusal = a.denial() // it would only be denied later
	}
	if refusal != nil {
		return a.refuse(refusal)
	}
	a.identify(call.NewID())
	c.Verdict, c.By, c.Staged = "", nil, c.ID
	c.ExpiresAt = call.Now().Add(time.Duration(a.route.snapshot.File.ApprovalFor(c.Server, config.Approval{}).Expires))

	arguments := g.store.SealStaged(c, a.digested())
	err := g.store.Update(func(tx *store.Tx) error {
		waiting, err := tx.StagedCount(c.Agent)
		if err != nil {
			return err
		}
		if waiting >= MaxStaged {
			refusal = call.Refuse(call.CodeLimitExceeded, fmt.Sprintf("this agent has reached the limit of %d staged changes that are not submitted", MaxStaged))
			return nil
		}
		return errors.Join(tx.PutStaged(c, arguments), tx.Record(&audit.Record{Event: audit.Staged, Call: *c}))
	})
	if err != nil {
		refusal = storeFailure(err)
	}
	if refusal != nil {
		return a.refuse(refusal)
	}
	diff, labels := a.diff(ctx)
	if refusal := g.labelRun(c.Origin, labels); refusal != nil {
		return refusalReply(&call.Call{ID: c.ID, State: audit.Staged}, refusal)
	}
	text := fmt.Sprintf("writehold staged this call to %s as %s. Nothing was sent. To make it, call %s with {\"id\": \"%[2]s\"} before %[4]s.\n\n%s",
		c.Tool, c.ID, SubmitToolName, c.ExpiresAt.Format(time.RFC3339), diff)
	return textReply(text, false, callMeta(&call.Call{ID: c.ID, State: audit.Staged}, "", false))
}

// diff says what the call would change, to an agent that could have read as much
// itself, and returns the labels that the read would have brought.
func (a *attempt) diff(ctx context.Context) (string, call.Labels) {
	if a.tool.Preview == nil {
		return "This tool has no preview, so there is no diff.", nil
	}
	read := a.route.snapshot.Policy.Tool(a.call.Server, a.tool.Preview.Tool)
	if read.Redactor != nil || !a.route.snapshot.Policy.MayReadPreview(a.tool, a.facts) || !a.passesAsRead(ctx) {
		return "The diff is not shown, because this agent may not read what it is made from.", nil
	}
	return change.Text(change.Head(change.Of(a.tool, a.digested(), a.preview), diffLines), diffWidth), brought(read, &a.call, toolsCall)
}

// passesAsRead holds the preview's read to what the agent's own would meet after
// the rules: the external check, and the limits, against which it counts.
func (a *attempt) passesAsRead(ctx context.Context) bool {
	if a.tool.Creates(a.arguments) {
		return true // nothing was read
	}
	read, err := a.previewRead()
	if err != nil || read.admit(ctx) != nil {
		return false
	}
	if read.call.Governed() {
		return true // admitOwn has done this
	}
	read.places.Roots, read.askedRoots = a.places.Roots, a.askedRoots
	read.decide(read.newFacts(ctx))
	read.consult(ctx)
	return read.call.Verdict == call.Allow && read.withinRate()
}
