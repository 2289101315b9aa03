package gated

import (
	"context"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/upstream"
	"github.com/writehold/writehold/internal/secret/lease"
)

// Execute makes the call's one request.
func (x *exchange) Execute(ctx context.Context, d *gate.Dispatch) gate.Answer {
	request := x.outgoing(d)
	request.Room = x.room(ctx, d)
	if !d.Claimed() {
		reply, err := x.conn.Do(ctx, request, d.SendBy())
		return x.answer(d, reply, err)
	}
	x.route.writes.RLock()
	defer x.route.writes.RUnlock()
	if host, ok := request.Caller.(protocol.Rejoiner); ok && !d.Tool.Repeatable {
		host.AllowRejoin() // a twin would join this call, and wait for an answer that only it can give
	}
	proceed := d.Proceed()
	request.MayAnswer = func() error { return asError(proceed()) }
	if late, pinned := d.Late, x.pinned; late != nil {
		request.Late = func(reply protocol.Reply) {
			late(gate.Answer{Outcome: outcomeOf(reply, nil, pinned), Reply: stored(reply)})
		}
	}

	if d.Params.True(notificationMark) && d.Call.Method != "" {
		return x.answer(d, protocol.Reply{}, x.conn.Notify(ctx, request.Method, request.Params))
	}
	source := x.credential(d.Subject)
	if source == nil {
		reply, err := x.conn.Do(ctx, request, d.SendBy())
		return x.answer(d, reply, err)
	}
	preparing, cancel := context.WithDeadline(ctx, d.PrepareBy())
	defer cancel()
	credential, err := x.lease.Claimed(preparing, source, d.Call, d.Params)
	if err != nil {
		return x.answer(d, protocol.Reply{}, err)
	}
	d.Call.Credential = credential.Record
	reply, err := x.sendWith(ctx, preparing, d, credential, request)
	answer := x.answer(d, reply, err)
	answer.Release = credential.Release
	return answer
}

// room returns what charges the server's answer to the host's request. A read can be made again,
// so its answer may be dropped. Any other is the call's outcome, and waits until there is room.
func (x *exchange) room(ctx context.Context, d *gate.Dispatch) func(size int, mayWait bool) error {
	ticket := budget.From(ctx)
	if ticket == nil {
		return nil
	}
	answer := ticket.Answer()
	if !d.Claimed() && x.heldAs(d) == "" || x.parent != nil {
		return func(size int, mayWait bool) error { return answer.Fit(ctx, size, mayWait) }
	}
	return func(size int, _ bool) error {
		answer.Insist(size)
		return nil
	}
}

// outgoing returns what the server is sent: the gate's params, and for a claimed tool call its id to quote.
func (x *exchange) outgoing(d *gate.Dispatch) *protocol.Request {
	host := x.request
	request := &protocol.Request{
		Method: toolsCall, Params: d.Params, Client: host.Client, Caller: host.Caller,
		WantsProgress: host.WantsProgress, RootsChanges: host.RootsChanges,
		RelayRounds: d.Call.Method != "" || !d.Claimed() && x.parent == nil, // each round comes back as a call of its own
	}
	if id := x.heldAs(d); id != "" {
		request.Params, request.RelayRounds = waitParams(id, d), false
		return request
	}
	var ours wire.Object
	switch {
	case d.Call.Method != "" && d.Held:
		request.Method, request.Params = d.Call.Method, methodParams(d.Params)
	case d.Call.Method != "":
		request.Method, request.Params = d.Call.Method, host.Params
	case d.Claimed() && x.parent == nil:
		ours = correlation(&d.Call)
		if x.toGateway { // it answers a hold at once, so that nothing is kept waiting for a send that has not begun
			ours = withWait(ours, 0)
		}
	case host.Params.Get("inputResponses") != nil:
		request.Params = d.Params.With("inputResponses", host.Params.Get("inputResponses"))
	}
	if d.Call.Confined() { // no answer of the agent's passes unseen, since it might be a list of roots
		request.Params, request.RelayRounds = request.Params.Without("inputResponses"), false
	}
	request.Params = withCallMeta(request.Params, ours)
	if x.pinned != nil {
		request.Describe(x.pinned.Pin.Object)
	}
	return request
}

// answer keeps the server's reply for the host, and tells the gate what it means.
func (x *exchange) answer(d *gate.Dispatch, reply protocol.Reply, err error) gate.Answer {
	x.reply = reply
	answer := gate.Answer{Outcome: outcomeOf(reply, err, x.pinned), TurnedAway: turnedAway(err)}
	if x.parent == nil && d.Call.Method == "" && (x.toGateway || x.heldAs(d) != "") {
		answer.Outcome = x.outcomeBehind(d, reply, answer.Outcome)
	}
	switch {
	case err != nil:
		if refusal := x.route.login.refusalFor(err); refusal != nil && answer.State != call.Uncertain {
			answer.Refusal, answer.TurnedAway = *refusal, false
		}
	case answer.State == call.Forwarded:
	case x.parent != nil:
		answer.Read = ReadAnswer(reply)
	case d.Claimed():
		answer.Reply = stored(reply)
		if d.Call.Undoable && d.Tool.SaysHowToUndo() {
			answer.Read = ReadAnswer(reply)
		}
	}
	return answer
}

func stored(reply protocol.Reply) []byte {
	return wire.Message{Result: reply.Result, Error: reply.Error}.Append(nil)
}

func asError(refusal *call.Refusal) error {
	if refusal == nil {
		return nil
	}
	return refusal
}

// Credential makes exchange a gate.Credentialed. Admit has obtained the read credential.
func (x *exchange) Credential(s *gate.Subject) gate.Obtain {
	return x.lease.Ahead(x.credential(s), s.Call, s.Params)
}

// credential returns where a call gets a credential of its own, or nil if it goes with the read credential.
func (x *exchange) credential(s *gate.Subject) *lease.Source {
	switch sources := x.route.instance.Credentials; {
	case s.LeastClass == call.Read, s.Call.Method != "":
		return nil
	case s.LeastClass == call.Stage:
		return sources.Stage
	default:
		return sources.Write
	}
}

// sendWith sends a request with a credential of its own. When it returns, nothing that it
// started has the credential any more. An error that is a *call.Refusal means that the request was not made.
func (x *exchange) sendWith(
	ctx, preparing context.Context, d *gate.Dispatch, credential *lease.Credential, request *protocol.Request,
) (reply protocol.Reply, err error) {
	latest := d.PrepareBy()
	if expiry := credential.Record.ExpiresAt; !expiry.IsZero() && expiry.Before(latest) {
		latest = expiry
	}
	conn, pass := x.conn, credential.Pass
	request.ChangeToken = credential.ChangeToken
	switch {
	case credential.ChangeToken != nil: // it allows one request, and is nobody's identity
		pass = nil
	case conn.Stateful():
		// A session belongs to whoever opened it: a server would refuse another
		// identity on it, or act as the first, or keep the second for the reads that follow.
		session := conn.Beside(pass)
		defer session.Close()
		if conn, err = session.Connect(preparing); err != nil {
			return reply, call.Refuse(call.CodeUpstreamUnavailable, "the server could not be reached with the call's own credential").Because(err)
		}
		if refusal := x.checkPin(preparing, conn, &d.Call); refusal != nil {
			return reply, refusal
		}
		pass = nil
	}
	sendBy, refusal := d.Prepared(latest)
	if refusal != nil {
		return reply, refusal
	}
	return conn.DoWith(ctx, pass, request, sendBy)
}

// checkPin makes sure that a connection which was opened for one call offers the definition
// that the call was judged under.
func (x *exchange) checkPin(ctx context.Context, conn *upstream.Conn, c *call.Call) *call.Refusal {
	list, err := catalog.List(ctx, conn, x.link.options.Client)
	if err != nil {
		return call.Refuse(call.CodeUpstreamUnavailable, "the server did not list its tools").Because(err)
	}
	snapshot, refusal := x.link.gate.InForce() // the route's may be older than a pin made at first sight
	if refusal != nil {
		return refusal
	}
	changed := call.Refuse(call.CodeDefinitionChanged, "with the call's own credential, the server does not offer the definition that was reviewed")
	refusal = changed
	definitions, _, _ := catalog.Parse(list.Tools) // one that cannot be pinned is not offered
	for _, offered := range definitions {
		if offered.Name != c.Tool {
			continue
		}
		t, err := catalog.Compare(x.link.gate.Store, snapshot, c.Server, offered)
		if err != nil {
			return gate.StoreFailure(err)
		}
		if t.Status != catalog.Pinned || t.Pin.Digest != c.ToolDigest {
			return changed
		}
		refusal = nil
	}
	return refusal
}
