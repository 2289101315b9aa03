package gate

import (
	"cmp"
	"context"
	"fmt"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/tracing"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/writer"
)

// Call takes a tools/call through the gate. Every way out leaves a record.
func (l *Link) Call(ctx context.Context, from call.Origin, tool string, request *protocol.Request) protocol.Reply {
	l.gate.busy.RLock()
	defer l.gate.busy.RUnlock()
	if staging, ok := l.stagingTool(ctx, tool); ok {
		a := &attempt{link: l, request: *request, call: l.newCall(from, staging.Stages), staging: true}
		return a.stage(ctx)
	}
	return l.pass(ctx, l.newCall(from, tool), request, nil)
}

// pass sends a call down the path until it is done. Staged is the change that it submits, if any.
func (l *Link) pass(ctx context.Context, requested call.Call, request *protocol.Request, staged *call.Call) protocol.Reply {
	var pause writer.Pause
	var places call.Places // so that the host is asked for its roots only once
	for tries := 0; ; tries++ {
		a := &attempt{link: l, request: *request, call: requested, staged: staged, first: tries == 0, places: places}
		if reply, done := a.run(ctx); done {
			return reply
		}
		if l.gate.Draining() {
			return a.refuse(shuttingDown())
		}
		places.Roots = a.places.Roots
		// Nothing was recorded or sent, and something that it was judged on has moved.
		if call.Now().Sub(requested.RequestedAt) > writer.Patience || !pause.Wait(ctx) {
			return a.refuse(busy())
		}
	}
}

// run is the path of a call.
func (a *attempt) run(ctx context.Context) (reply protocol.Reply, done bool) {
	// Is the server trusted, the definition pinned, and are the arguments valid?
	if refusal := a.admit(ctx); refusal != nil {
		if a.call.Twin != "" && refusal.Unreachable() {
			return a.enter(ctx, refusal, nil) // what became of its twin matters more than a server that is down
		}
		return a.refuse(refusal), true
	}

	// What do the rules, the guardrails and the agent's autonomy say, given the preview and the run's labels?
	if refusal := a.judge(ctx); refusal != nil {
		return a.refuse(refusal), true
	}
	if a.call.Verdict == call.Allow && !a.call.Governed() && a.withinRate() {
		return a.read(ctx)
	}
	// State and answers lie outside the digest, and rounds of a governed call never come
	// back through here. Answers that nobody asked for are ignored, as MCP says.
	if a.request.Params.Get("requestState") != nil {
		return a.refuse(call.Refuse(call.CodeInvalidArguments, "requestState belongs to no call that is under way")), true
	}
	a.request.Params = a.request.Params.Without("inputResponses")

	// A write that rules or a grant allow on a preview or a path is judged again with the instance to itself.
	var turn *writer.Turn
	if a.mayPass() {
		var err error
		alone := !a.call.Intent && (a.tool.Preview != nil || a.places.Paths != nil) // an intent runs out of our sight
		if turn, err = a.link.gate.writer.Turn(ctx, a.call.Instance, alone); err != nil {
			return a.refuse(turnFailure(err)), true
		}
		defer turn.End()
		if alone {
			if refusal := a.judge(ctx); refusal != nil {
				return a.refuse(refusal), true
			}
		}
		a.takeBaseline(ctx)
	}

	// Twins, once_per and limits, then the record, and then it is denied, held or sent.
	return a.enter(ctx, cmp.Or(a.denial(), a.frozen(a.call.Class), a.drift(), a.cutShort(ctx)), turn)
}

// admit runs the checks that come before any rule.
func (a *attempt) admit(ctx context.Context) (refusal *call.Refusal) {
	c := &a.call
	if raw := a.request.Params.Get("arguments"); raw == nil || raw.Kind() == 'n' {
		a.request.Params = a.request.Params.With("arguments", wire.Value("{}"))
	}
	if a.request.Params.Text("name") != c.Tool {
		a.request.Params = a.request.Params.With("name", wire.String(c.Tool))
	}
	if len(c.Tool) > maxText {
		return call.Refuse(call.CodeUnknownTool, fmt.Sprintf("the tool's name is over the limit of %d bytes", maxText))
	}
	if a.route, refusal = a.link.resolve(); refusal != nil {
		return refusal
	}
	a.route.describe(c)
	a.tool = a.route.snapshot.Policy.Tool(c.Server, c.Tool)
	c.Class, c.Effects = a.tool.Class, a.tool.Effects

	var err error
	if a.arguments, err = wire.DecodeObject(a.request.Params.Get("arguments")); err != nil {
		return call.Refuse(call.CodeInvalidArguments, "the arguments are not one strict JSON object").Because(err)
	}
	a.dropCallID()
	c.Class, c.Effects = a.tool.ClassOf(a.arguments)
	freshness := catalog.ForRead
	if c.Governed() {
		freshness, c.Twin = catalog.ForWrite, a.twin()
	}
	if c.Intent {
		return a.admitIntent()
	}

	if a.conn, a.inventory, refusal = a.route.look(ctx, freshness); refusal == nil && a.inventory.Tool(c.Tool) == nil {
		a.conn, a.inventory, refusal = a.route.look(ctx, catalog.Now) // servers add tools without saying so
	}
	if refusal != nil {
		return refusal
	}
	if a.pinned, refusal = usable(a.inventory, c.Tool, a.tool.Class); refusal != nil {
		return refusal
	}
	c.ToolDigest = a.pinned.Pin.Digest
	tracing.Describe(ctx, c)
	sent, refusal := a.fillCallID()
	if refusal != nil {
		return refusal
	}
	if err := a.pinned.CheckArguments(sent); err != nil {
		return call.Refuse(call.CodeInvalidArguments, "the arguments do not match the tool's schema").Because(err)
	}
	return nil
}

// usable returns a tool if its definition is a reviewed one.
func usable(inventory *catalog.Inventory, name string, class call.Class) (*catalog.Tool, *call.Refusal) {
	switch t := inventory.Tool(name); {
	case t == nil:
		return nil, call.Refuse(call.CodeUnknownTool, "the server offers no such tool")
	case t.Status == catalog.New:
		return nil, call.Refuse(call.CodeDefinitionChanged, "the tool is new, and nobody has reviewed it")
	case t.Status == catalog.Changed, t.Status == catalog.Reworded && class != call.Read:
		return nil, call.Refuse(call.CodeDefinitionChanged, "the tool's definition has changed since it was reviewed")
	case t.Carried && class != call.Read:
		return nil, call.Refuse(call.CodeUpstreamUnavailable, "the server's list broke off before this tool, so its definition cannot be checked")
	default:
		return t, nil
	}
}

// judge fetches the preview, if the tool has one, applies the rules and guardrails, and looks for grants.
// It refuses only if the store kept the preview from being fetched, which is nothing to ask a person about.
func (a *attempt) judge(ctx context.Context) (unfetched *call.Refusal) {
	c := &a.call
	facts := a.newFacts(ctx)
	if a.tool.Preview != nil {
		a.identify(call.NewID())
		if a.preview, unfetched = a.fetchPreview(ctx); unfetched != nil && unfetched.Code == call.CodeStoreUnavailable {
			return unfetched
		}
		c.PreviewDigest = a.preview.Digest(a.link.gate.store.Key, c.ID)
		facts.Preview, facts.PreviewFailed, facts.PreviewMissing = a.preview.Value, a.preview.Failed(), a.preview.Missing
	}
	a.decide(facts)
	a.liftDenial()
	a.consult(ctx)
	a.findGrants()
	return nil
}

func (a *attempt) decide(facts policy.Facts) {
	c := &a.call
	a.facts, a.decision = facts, a.tool.Decide(facts)
	c.Verdict, c.Rules, c.By = a.decision.Verdict, a.decision.Recorded(), a.decision.By
	if shown := a.tool.Shown(facts); len(shown) > 0 {
		c.Shown = shown.Value()
	}
	if scope := a.tool.ScopeOf(facts); len(scope) > 0 {
		c.Scope = scope.Value()
	}
}

// denial returns the refusal for a call that the rules deny, and nil for any other.
func (a *attempt) denial() *call.Refusal {
	refusal := a.decision.Denial()
	if refusal != nil && refusal.Code == call.CodeGuardrail {
		refusal.Detail = a.guardrailDetail()
	}
	return refusal
}
