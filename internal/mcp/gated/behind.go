package gated

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// This file is about a server that is itself a writehold. Any server that lists WaitTool may say
// that it holds a call, since all that it gains is to be asked for the outcome. Only one that
// the policy calls a gateway is believed when it says that a call has ended unsent.

// waitMember, in writehold's _meta, is the longest that the gateway in front will wait for people.
const waitMember = "wait_ms"

func withWait(meta wire.Object, wait time.Duration) wire.Object {
	return meta.With(waitMember, wire.Int(wait.Milliseconds()))
}

// allowedWait returns the Wait of a request. It can only be shorter than the policy's.
func allowedWait(r *protocol.Request) time.Duration {
	ms, err := strconv.ParseUint(string(r.Params.Object("_meta").Object(MetaKey).Get(waitMember)), 10, 32)
	if err != nil {
		return gate.PolicyWait
	}
	return time.Duration(ms) * time.Millisecond
}

// heldAs returns the id under which the server holds the call, if this request only asks for its outcome.
func (x *exchange) heldAs(d *gate.Dispatch) string {
	if d.Call.State == call.Forwarded {
		return d.Call.Behind
	}
	return x.collects
}

func waitParams(id string, d *gate.Dispatch) wire.Object {
	params := wire.Object{
		{Name: "name", Value: wire.String(WaitToolName)},
		{Name: "arguments", Value: wire.Single("id", wire.String(id)).Value()},
	}
	if !d.Claimed() {
		return params
	}
	return withCallMeta(params, withWait(correlation(&d.Call), d.Wait))
}

// outcomeBehind says what a gateway's reply means. Plain is what it would mean from any other server.
func (x *exchange) outcomeBehind(d *gate.Dispatch, reply protocol.Reply, plain call.Outcome) call.Outcome {
	meta, heldAs := reply.Result.Object("_meta").Object(MetaKey), x.heldAs(d)
	id, state, code := meta.Text("id"), call.State(meta.Text("state")), call.Code(meta.Text("code"))
	if heldAs != "" && reply.Result == nil && (!plain.Answered || plain.State == call.Uncertain) {
		lost := call.Refusal{Code: call.CodeUpstreamUnavailable, Reason: plain.Reason}
		lost.Detail = "It could not be asked for the outcome: " + plain.Error() + "."
		return stillHeld(d, heldAs, lost)
	}
	if !reply.Result.True("isError") || !call.IsID(id) || code != "" && !gate.IsCode(code) {
		return plain
	}

	said := call.Refusal{Code: code, Reason: "the gateway behind this one answered " + string(code)}
	said.Detail = "It says: " + ReadAnswer(reply).Error
	o := call.Outcome{State: call.Failed, Refusal: said, Behind: id}
	otherID := heldAs != "" && id != heldAs // the request for the outcome was itself refused
	switch {
	case code == call.CodeOutcomeUncertain, code == call.CodeRestored, code == call.CodeUnknownCall && otherID:
		o.State, o.Code, o.Answered = call.Uncertain, call.CodeOutcomeUncertain, true
	case otherID:
		return stillHeld(d, heldAs, said)
	case state.Waiting(), state == call.Forwarded:
		return stillHeld(d, id, said)
	case state == call.Succeeded, state == call.Happened: // it has no result to give
		o.State = call.Succeeded
	case code == "" || meta.True("sent"):
		return plain
	case x.route.snapshot.File.Servers[d.Call.Server].Gateway || !d.Claimed():
		o.State = call.NotSent
	default:
		o.Answered = true
	}
	if code == "" {
		o.Refusal = call.Refusal{}
	}
	return o
}

// stillHeld is the outcome of a call that the gateway behind has not ended.
func stillHeld(d *gate.Dispatch, id string, why call.Refusal) call.Outcome {
	o := call.Outcome{State: call.Forwarded, Refusal: why, Behind: id}
	if why.Code == call.CodeApprovalPending {
		o.Reason = "the gateway behind this one holds it as call " + id
	}
	switch {
	case !d.Claimed(): // a plain read is not stored, so heldReads remembers it
		o.State, o.Code = call.NotSent, call.CodeApprovalPending
	case d.Undo != nil: // nobody would come back for it
		o.State, o.Code = call.Uncertain, call.CodeOutcomeUncertain
	}
	return o
}

// maxHeldReads bounds heldReads. An agent whose read is forgotten is told to make it again, which collects it too.
const maxHeldReads = 256

// heldReads are the plain reads that a gateway behind this one holds, by their id here.
type heldReads struct {
	mu    sync.Mutex
	reads []*heldRead
}

type heldRead struct {
	call   call.Call
	params wire.Object
}

// note remembers c if it is such a read.
func (h *heldReads) note(c *call.Call, params wire.Object) {
	if c.Seq != 0 || c.Code != call.CodeApprovalPending {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.reads) == maxHeldReads {
		h.reads = h.reads[1:]
	}
	h.reads = append(h.reads, &heldRead{*c, wire.ObjectOf(params.Without("_meta").Value())})
}

func (h *heldReads) find(from call.Origin, id string) *heldRead {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, read := range h.reads {
		if read.call.ID == id && read.call.Requester == from.Requester && from.MayCollect(read.call.Origin) {
			return read
		}
	}
	return nil
}

// collectRead has a held read judged and recorded again, and asks the gateway behind for its result.
func (l *Link) collectRead(ctx context.Context, from call.Origin, read *heldRead, r *protocol.Request) protocol.Reply {
	request, x := l.newRequest(from, read.call.Tool, r)
	request.Params, x.collects = read.params, read.call.Behind
	request.OnlyRead = call.Refuse(call.CodePolicyChanged, "the policy no longer lets the call pass as a read")
	result := l.gate.Call(ctx, request)
	l.servers.heldReads.note(result.Call, read.params)
	return x.toolReply(result)
}
