package gated

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/schema"
	"github.com/writehold/writehold/internal/mcp/tracing"
	"github.com/writehold/writehold/internal/mcp/upstream"
	"github.com/writehold/writehold/internal/secret/lease"
)

const toolsCall = "tools/call"

// An exchange is one request of a host, as a gate.Kind.
type exchange struct {
	link    *Link
	request *protocol.Request // the host's. What is sent for a call is always the gate's Params
	parent  *exchange         // on whose account it reads, if it is a preview or a probe

	route  *route
	conn   *upstream.Conn
	pinned *catalog.Tool // nil for a method
	reply  protocol.Reply
	lease  lease.Own

	toGateway bool   // the server lists writehold's own tools
	collects  string // the id under which that gateway holds a read that this request has come back for

	progressAt time.Time
	progress   int
}

// newRequest returns the gate's request for a host's, and the exchange that serves it.
func (l *Link) newRequest(from call.Origin, tool string, r *protocol.Request) (*gate.Request, *exchange) {
	x := &exchange{link: l, request: r}
	request := &gate.Request{Kind: x, From: from, Tool: tool, Params: r.Params, Wait: allowedWait(r), AskedAt: r.ReadAt}
	if l != nil {
		request.Server = l.options.Server
	}
	// State and answers lie outside the digest. The rounds of a claimed call never come back
	// through here, and MCP says to ignore answers that nobody asked for.
	if r.Params.Get("requestState") != nil {
		request.OnlyRead = call.Refuse(call.CodeInvalidArguments, "requestState belongs to no call that is under way")
	}
	if r.Params.Get("inputResponses") != nil {
		request.Params = r.Params.Without("inputResponses")
	}
	return request, x
}

// Call takes a tools/call through the gate.
func (l *Link) Call(ctx context.Context, from call.Origin, tool string, r *protocol.Request) protocol.Reply {
	if staging, ok := l.stagingTool(ctx, tool); ok {
		return l.stage(ctx, from, staging.Stages, r)
	}
	request, x := l.newRequest(from, tool, r)
	result := l.gate.Call(ctx, request)
	l.servers.heldReads.note(result.Call, r.Params)
	return x.toolReply(result)
}

// Unrouted records and refuses a call to a tool that belongs to no server.
func (s *Servers) Unrouted(from call.Origin, tool string) protocol.Reply {
	return s.refuse(from, tool, call.Refuse(call.CodeUnknownTool, "no server offers such a tool"))
}

func (s *Servers) refuse(from call.Origin, tool string, refusal *call.Refusal) protocol.Reply {
	return new(exchange).toolReply(s.Gate.Refuse(&gate.Request{From: from, Tool: tool}, refusal))
}

func (x *exchange) Route(snapshot *authority.Snapshot, c *call.Call) (launch string, refusal *call.Refusal) {
	r, refusal := x.link.routeUnder(snapshot)
	if refusal != nil {
		return "", refusal
	}
	x.route, c.Fingerprint, c.Instance = r, r.trust.Fingerprint, r.instance.ID
	c.ModeCause = x.link.servers.reach.Of(snapshot.File, c.Server)
	return r.launch, nil
}

// Admit makes sure that the server offers a definition that has been reviewed, and checks the arguments by it.
func (x *exchange) Admit(ctx context.Context, s *gate.Subject) *call.Refusal {
	c := &s.Call
	if refusal := x.lacksCredential(ctx, s); refusal != nil {
		return refusal
	}
	if c.Method != "" {
		return x.admitMethod(ctx, s)
	}
	freshness := catalog.ForRead
	if s.Held {
		freshness = catalog.Now
	} else if c.Governed() {
		freshness = catalog.ForWrite
	}
	conn, inventory, refusal := x.route.look(ctx, freshness)
	if refusal == nil && inventory.Tool(c.Tool) == nil && !s.Held {
		conn, inventory, refusal = x.route.look(ctx, catalog.Now) // servers add tools without saying so
	}
	if refusal != nil {
		return refusal
	}
	pinned := inventory.Tool(c.Tool)
	if s.Held && pinned == nil {
		return call.Refuse(call.CodeDefinitionChanged, "the server no longer offers the definition that the approvers were shown")
	}
	if refusal := checkReviewed(pinned, s.Tool.Class); refusal != nil {
		return refusal
	}
	x.conn, x.pinned, x.toGateway, c.ToolDigest = conn, pinned, inventory.Gateway, pinned.Pin.Digest
	if s.Held {
		return nil // its arguments have fitted that definition
	}
	if c.PreviewOf != "" && conn != x.parent.conn {
		return call.Refuse(call.CodeUpstreamUnavailable, "the server restarted")
	}
	tracing.Describe(ctx, c)
	err := pinned.CheckArguments(s.Args, s.Tool.LooksAt)
	if _, unusable := errors.AsType[*schema.UnusableError](err); unusable {
		c.Schema = call.SchemaUnusable
	} else if err != nil {
		s.Misfit = call.Refuse(call.CodeInvalidArguments, "the arguments do not match the tool's schema").Because(err)
	}
	return nil
}

// lacksCredential refuses a call that is sure to lack its caller's authority, so that no approval is spent on it.
func (x *exchange) lacksCredential(ctx context.Context, s *gate.Subject) *call.Refusal {
	c := &s.Call
	if s.Held {
		if c.Served && x.route.usesStoreLogin(ctx, c.Server) {
			return call.Refuse(call.CodeCredentialUnavailable, "it was asked of `serve`, which alone has its person's login")
		}
		read := x.route.instance.Credentials.Read
		if refusal := cmp.Or(read.LacksCaller(ctx, c.Requester), x.credential(s).Unready(ctx, c.Requester)); refusal != nil {
			return refusal
		}
	}
	if !s.Held && !c.Governed() {
		return nil // connecting is check enough
	}
	if l := x.route.login; l != nil && l.person != "" && l.person != x.route.snapshot.File.PersonBehind(c.Requester) {
		return call.Refuse(call.CodeCredentialUnavailable, "it was asked for another person, whose login it must use")
	}
	return x.route.checkLogin(ctx, true)
}

// checkReviewed refuses a tool unless its definition is a reviewed one.
func checkReviewed(t *catalog.Tool, class call.Class) *call.Refusal {
	switch {
	case t == nil:
		return call.Refuse(call.CodeUnknownTool, "the server offers no such tool")
	case t.Status == catalog.New:
		return call.Refuse(call.CodeDefinitionChanged, "the tool is new, and nobody has reviewed it")
	case t.Status == catalog.Changed, t.Status == catalog.Reworded && class != call.Read:
		return call.Refuse(call.CodeDefinitionChanged, "the tool's definition has changed since it was reviewed")
	case t.Carried && class != call.Read:
		return call.Refuse(call.CodeUpstreamUnavailable, "the server's list broke off before this tool, so its definition cannot be checked")
	}
	return nil
}

// Read returns the exchange for a preview or a probe. It has no Caller, so the host hears nothing of it.
func (x *exchange) Read() gate.Kind {
	return &exchange{link: x.link, parent: x, request: &protocol.Request{Client: x.request.Client, RootsChanges: x.request.RootsChanges}}
}

// Progress keeps the host from timing out.
func (x *exchange) Progress(c *call.Call) {
	if !x.request.WantsProgress || x.request.Caller == nil || time.Since(x.progressAt) < gate.ProgressInterval*9/10 {
		return
	}
	message := "Waiting for a person to approve call " + c.ID
	if c.State == call.Sending {
		message = "Waiting for the server to answer call " + c.ID
	}
	// Progress must only grow, so these stay below anything that the server will report.
	x.progressAt, x.progress = time.Now(), x.progress+1
	x.request.Caller.Notify("notifications/progress", wire.Object{
		{Name: "progress", Value: strconv.AppendFloat(nil, float64(x.progress)/1e6, 'f', -1, 64)},
		{Name: "message", Value: wire.String(message)},
	})
}
