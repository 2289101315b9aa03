package gated

import (
	"context"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/gate/check"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/policy"
)

var (
	// plumbing passes to any trusted server without being a call.
	plumbing = []string{
		"ping", "resources/list", "resources/templates/list", "resources/subscribe", "resources/unsubscribe",
		"prompts/list", "completion/complete", "logging/setLevel",
	}
	// ours are the methods that no glob in a server's methods stands for, in any letter case.
	ours = []string{toolsCall, "tools/list", "initialize", "server/discover", "resources/read", "prompts/get"}
)

// never is the send-by time of a request that is harmless however late it leaves.
var never time.Time

// notificationMark is set in the stored params of a method that expects no answer.
const notificationMark = "notification"

// passes reports whether the policy lets through a method that writehold does not know.
func (r *route) passes(server, method string) bool {
	return !slices.ContainsFunc(ours, lookalikeOf(method)) && r.snapshot.Policy.Passes(server, method)
}

// Forward takes a request that is not a tools/call through the gate. A fetch is a read.
// Nobody knows what a method outside MCP does, so it is an act.
func (l *Link) Forward(ctx context.Context, from call.Origin, r *protocol.Request) protocol.Reply {
	request, x := l.newMethodRequest(from, r)
	if !slices.Contains(plumbing, r.Method) {
		return x.methodReply(l.gate.Call(ctx, request))
	}
	plain := *r
	plain.Params, plain.RelayRounds = withCallMeta(r.Params, nil), true
	for first := true; ; first = false {
		route, refusal := l.resolve()
		if refusal == nil { // a shared link does not know whose request this is
			refusal = check.ReadsFrozen(route.snapshot, from.Requester, l.options.Server)
		}
		if refusal == nil {
			x.conn, refusal = route.connect(ctx)
		}
		if err := l.gate.Store.Ready(); refusal == nil && err != nil {
			refusal = gate.StoreFailure(err)
		}
		if refusal != nil {
			return x.methodReply(l.gate.Refuse(request, refusal))
		}
		reply, err := x.conn.Do(ctx, &plain, never)
		if err == nil {
			return reply
		}
		if refusal := route.login.refusalFor(err); refusal != nil {
			return x.methodReply(l.gate.Refuse(request, refusal))
		}
		if !first || !turnedAway(err) {
			return protocol.Failure(wire.CodeInternal, l.explain(call.Refuse(call.CodeUpstreamUnavailable, "it did not answer").Because(err)).Error())
		}
	}
}

// newMethodRequest gives a method the form of a tool call, whose arguments are its params.
func (l *Link) newMethodRequest(from call.Origin, r *protocol.Request) (*gate.Request, *exchange) {
	x := &exchange{link: l, request: r}
	request := &gate.Request{Kind: x, From: from, Server: l.options.Server, Tool: r.Method, Method: true, Wait: gate.PolicyWait}
	request.Params = wire.Object{{Name: "arguments", Value: r.Params.Without("_meta").Value()}}
	if meta := r.Params.Get("_meta"); meta != nil {
		request.Params = request.Params.With("_meta", meta)
	}
	if policy.IsFetch(r.Method) {
		request.OnlyRead = call.Refuse(call.CodePolicyDenied, "nobody can be asked about a fetch")
	}
	return request, x
}

// methodParams undoes newMethodRequest.
func methodParams(stored wire.Object) wire.Object {
	params := stored.Object("arguments")
	if meta := stored.Get("_meta"); meta != nil {
		params = params.With("_meta", meta)
	}
	return params
}

func (x *exchange) admitMethod(ctx context.Context, s *gate.Subject) *call.Refusal {
	c := &s.Call
	if !policy.IsFetch(c.Method) && !x.route.passes(c.Server, c.Method) {
		return call.Refuse(call.CodeUnknownMethod, "writehold does not pass this method on")
	}
	listedOnly := c.Method == "resources/read" && s.Tool.ListedOnly(policy.Facts{Labels: s.Labels})
	for first := true; ; first = false {
		conn, refusal := x.route.connect(ctx)
		x.conn = conn
		if refusal != nil || !listedOnly {
			return refusal
		}
		// A labelled run could carry data out in a URI of its own making.
		switch listed, err := x.uriIsListed(ctx); {
		case listed:
			return nil
		case err == nil:
			c.By = []string{call.ByUntrusted}
			return call.Refuse(call.CodeGuardrail, "this run has read both untrusted and private content, so it may read only the resources that the server lists")
		case !first || !turnedAway(err):
			return call.Refuse(call.CodeUpstreamUnavailable, "the server did not list its resources").Because(err)
		}
	}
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
// method. It is then a call like a request outside MCP, which nobody waits for.
func (l *Link) Notify(ctx context.Context, from call.Origin, method string, params wire.Object) {
	if r, refusal := l.resolve(); refusal != nil || !r.passes(l.options.Server, method) {
		return
	}
	request, _ := l.newMethodRequest(from, &protocol.Request{Method: method, Params: params})
	request.Params, request.Wait = request.Params.With(notificationMark, wire.Bool(true)), 0
	if result := l.gate.Call(ctx, request); result.Receipt != nil {
		result.Receipt(true)
	}
}
