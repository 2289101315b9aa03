package gate

import (
	"context"
	"slices"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/writer"
)

const toolsCall = "tools/call"

// The requests besides tools/call that may reach a server. Fetches bring
// content to the model, so they are recorded and rules can deny them.
var (
	fetches   = []string{"resources/read", "prompts/get"}
	plumbing  = []string{"ping", "resources/list", "resources/templates/list", "resources/subscribe", "resources/unsubscribe", "prompts/list", "completion/complete", "logging/setLevel"}
	protected = []string{toolsCall, "tools/list", "initialize", "server/discover"}
)

// passes reports whether the policy lets through a method that writehold does not know.
func (r *route) passes(server, method string) bool {
	return !slices.ContainsFunc(protected, lookalikeOf(method)) && !slices.ContainsFunc(fetches, lookalikeOf(method)) && r.snapshot.Policy.Passes(server, method)
}

// Forward takes a request that is not a tools/call through the gate.
func (l *Link) Forward(ctx context.Context, from call.Origin, request *protocol.Request) protocol.Reply {
	l.gate.busy.RLock()
	defer l.gate.busy.RUnlock()
	for first := true; ; first = false {
		a := &attempt{link: l, request: *request, call: l.newCall(from, ""), first: first}
		a.request.RelayRounds = true
		if refusal := a.admitMethod(ctx); refusal != nil {
			a.refuse(refusal)
			a.call.State = call.Denied
			return refusalError(&a.call, refusal)
		}
		if slices.Contains(plumbing, request.Method) {
			a.request.Params = withCallMeta(a.request.Params, nil)
			reply, err := a.conn.Do(ctx, &a.request, never)
			if err == nil {
				return reply
			}
			if !first || !turnedAway(err) {
				return protocol.Failure(wire.CodeInternal, l.explain(call.Refuse(call.CodeUpstreamUnavailable, "it did not answer").Because(err)).Error())
			}
			continue
		}
		reply, failure, done := a.exchange(ctx)
		if failure != nil {
			return refusalError(&a.call, failure)
		}
		if done {
			return reply
		}
	}
}

func (a *attempt) admitMethod(ctx context.Context) (refusal *call.Refusal) {
	c, method, s := &a.call, a.request.Method, a.link.gate.store
	if a.route, refusal = a.link.resolve(); refusal != nil {
		return refusal
	}
	a.route.describe(c)
	unknown := !slices.Contains(plumbing, method) && !slices.Contains(fetches, method)
	if unknown && !a.route.passes(c.Server, method) {
		return call.Refuse(call.CodeUnknownMethod, "writehold does not pass this method on")
	}
	if unknown {
		if refusal = a.admitUnknown(); refusal != nil {
			return refusal
		}
	}
	if slices.Contains(fetches, method) {
		var err error
		if a.arguments, err = wire.DecodeObject(a.digested()); err != nil {
			return call.Refuse(call.CodeInvalidArguments, "the params are not strict JSON").Because(err)
		}
		a.tool, c.Class = a.route.snapshot.Policy.Method(c.Server, method), call.Read
		if a.decide(a.newFacts(ctx)); c.Verdict != call.Allow {
			c.Verdict = call.Deny
			return a.denial()
		}
	}
	if a.conn, refusal = a.route.connect(ctx); refusal != nil {
		return refusal
	}
	err := s.Ready()
	if err == nil && unknown {
		// Nobody knows what it does, so it is recorded first and never repeated.
		a.identify(call.NewID())
		a.first, c.Verdict, c.By, c.State = false, call.Allow, []string{"methods"}, call.Sending
		var stale bool
		err = s.Update(func(tx *store.Tx) error {
			if stale = a.route.snapshot.Overtaken(tx); stale {
				return nil
			}
			return tx.Record(new(a.record(string(call.Sending))))
		})
		if err == nil && stale { // a freeze or a new policy may have come while the server started
			c.Verdict, c.By, c.State = "", nil, ""
			if _, err = a.link.gate.authority.Refresh(); err == nil {
				return a.admitMethod(ctx)
			}
		}
	}
	if err != nil {
		return storeFailure(err)
	}
	return nil
}

// NotifyRootsChanged tells the server that its host has other roots.
func (l *Link) NotifyRootsChanged(ctx context.Context, params wire.Object) {
	r, refusal := l.resolve()
	if refusal != nil {
		return
	}
	if conn, refusal := r.connect(ctx); refusal == nil {
		conn.Notify(ctx, protocol.RootsChanged, params) // a notification has nobody to report a failure to
	}
}

// Notify passes on any other notification of a host, if the policy lists its
// method. It is then checked and recorded like a request outside MCP.
func (l *Link) Notify(ctx context.Context, from call.Origin, method string, params wire.Object) {
	l.gate.busy.RLock()
	defer l.gate.busy.RUnlock()
	if r, refusal := l.resolve(); refusal != nil || !r.passes(l.options.Server, method) {
		return
	}
	a := &attempt{link: l, request: protocol.Request{Method: method, Params: params}, call: l.newCall(from, "")}
	if refusal := a.admitMethod(ctx); refusal != nil {
		a.refuse(refusal)
		return
	}
	err := a.conn.Notify(ctx, method, withCallMeta(params, nil))
	end := writer.Judge(protocol.Reply{}, err, func(wire.Object) error { return nil })
	if end.State == call.Uncertain { // no stored call stands behind it for a person to resolve
		end.State, end.Code = call.Failed, call.CodeUpstreamUnavailable
	}
	a.call.State, a.call.Code, a.call.Reason = end.State, end.Code, end.Reason
	l.gate.store.RecordLater(new(a.record(audit.Read)))
}

// Unrouted records and refuses a call to a tool that belongs to no server.
func (g *Gate) Unrouted(_ context.Context, from call.Origin, tool string) protocol.Reply {
	g.busy.RLock()
	defer g.busy.RUnlock()
	return g.refuse(unlinked(from, tool), call.Refuse(call.CodeUnknownTool, "no server offers such a tool"))
}
