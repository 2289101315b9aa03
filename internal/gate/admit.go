package gate

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/lib/wire"
)

// route finds where the call goes, and what the policy says of its tool.
func (a *attempt) route() (refusal *call.Refusal) {
	g, c := a.gate, &a.Call
	look := g.Authority.Current
	if a.Held { // a stale snapshot would end the call before any transaction could notice
		look = g.Authority.Refresh
	}
	a.asidesSeen = g.Authority.RefreshedAt()
	snapshot, refusal := g.inForce(look)
	if refusal != nil {
		return refusal
	}
	c.ModeCause = call.CauseNoWriteCredential // unless the kind knows better
	a.launch, refusal = a.request.Kind.Route(snapshot, c)
	if refusal == Superseded {
		return a.route()
	}
	if refusal != nil {
		return refusal
	}
	c.Revision, c.Mode = snapshot.Revision, c.ModeCause.Mode()
	a.Tool, a.Labels, a.attempt = snapshot.Policy.For(c), a.runLabels, a
	a.known.Call, a.known.Tool, a.known.Snapshot = c, a.Tool, snapshot
	return nil
}

// admit runs what comes before any rule: is the server trusted, and is the call well formed?
func (a *attempt) admit(ctx context.Context) *call.Refusal {
	c := &a.Call
	if len(c.Tool) > maxText {
		return call.Refuse(call.CodeUnknownTool, fmt.Sprintf("the tool's name is over the limit of %d bytes", maxText))
	}
	if refusal := a.route(); refusal != nil {
		return refusal
	}
	c.Class, c.Effects = a.Tool.Class, a.Tool.Effects
	if refusal := check.ReadsFrozen(a.known.Snapshot, c.Requester, c.Server); refusal != nil {
		return refusal
	}
	args, refusal := a.decodeArguments()
	if refusal != nil {
		return refusal
	}
	if a.Tool.CallID != "" {
		delete(args, a.Tool.CallID) // nothing that judges the call sees its id: no rule, twin, grant or limit
	}
	a.locate()
	a.known.Facts = check.NewFacts(c, a.Tool, args, preview.Preview{}, &a.found.paths, c.RequestedAt)
	c.Class, c.Effects = a.Tool.ClassOfText(a.known.Facts)
	a.Args, a.LeastClass = args, c.Class
	if refusal := a.refuseMisfit(); refusal != nil {
		return refusal
	}
	if c.Governed() {
		c.Twin = a.twinDigest()
	}
	if refusal := cmp.Or(a.admitUndo(), a.fillCallID()); refusal != nil {
		return refusal
	}
	if refusal := a.request.Kind.Admit(ctx, &a.Subject); refusal != nil {
		return refusal
	}
	return a.refuseMisfit()
}

// decodeArguments parses the arguments strictly. A lone surrogate sets Misfit, since parsers read one differently.
func (a *attempt) decodeArguments() (map[string]any, *call.Refusal) {
	args, err := wire.DecodeObject(a.arguments())
	if err == nil {
		return args, nil
	}
	args, otherErr := wire.DecodeObject(wire.Mend(a.arguments()))
	if otherErr != nil {
		const malformed = "the arguments are not one strict JSON object"
		return nil, call.Refuse(call.CodeInvalidArguments, malformed).Because(otherErr)
	}
	const half = "the arguments hold half of a character, such as an emoji that was cut in two"
	a.Misfit = call.Refuse(call.CodeInvalidArguments, half).Because(err)
	return args, nil
}

// refuseMisfit lets arguments that miss their schema go on only if nothing will be decided on them.
// The arguments of a preview or a probe must always fit, since decisions rest on its answer.
func (a *attempt) refuseMisfit() *call.Refusal {
	c := &a.Call
	if a.Misfit == nil {
		return nil
	}
	c.Schema = call.SchemaMissed
	if c.Own() || c.Intent || a.request.staging || a.Tool.LooksInto(c, a.known.Facts.Args) {
		return a.Misfit
	}
	return nil
}

// fillCallID puts the call's id into the argument that the policy names, over anything that the model wrote there.
func (a *attempt) fillCallID() *call.Refusal {
	name := a.Tool.CallID
	if name == "" {
		return nil
	}
	for other := range a.Args {
		if wire.Fold(other) == wire.Fold(name) {
			return call.Refuse(call.CodeInvalidArguments,
				"an argument differs only by case from the one that writehold fills in")
		}
	}
	id := call.NewID()
	if !a.request.staging { // a staged change gets the id of the call that submits it
		a.Params = a.Params.With("arguments", wire.Splice(a.arguments(), name, wire.String(id)))
	}
	a.identify(id)
	a.Args = maps.Clone(a.Args)
	a.Args[name] = id
	return nil
}
