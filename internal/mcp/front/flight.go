package front

import (
	"context"
	"crypto/rand"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// A flight is one logical request while the Backend serves it, and that
// request's protocol.Caller.
//
// Usually its first exchange gets the Reply. But when that exchange is answered
// early, with input_required or a task, the flight is parked: it goes on, and
// the Reply goes to a later exchange.
type flight struct {
	first   *exchange // its context is the flight's
	backend Session
	rejoins atomic.Bool // a repetition without a requestState takes over an open round

	mu        sync.Mutex
	current   *exchange   // the exchange that awaits an answer, if any
	questions []*question // what a modern host has yet to answer
	asking    int         // how many Asks a legacy host has yet to answer
	task      *task
	finished  bool            // the Backend has returned
	held      *protocol.Reply // its Reply, if no exchange was there to take it
}

func serveFlight(x *exchange, backend Session) {
	defer x.cancel()
	f := &flight{first: x, backend: backend, current: x}
	x.request.Caller = f
	f.finish(backend.Serve(x.ctx, &x.request))
}

func (f *flight) finish(reply protocol.Reply) {
	f.mu.Lock()
	x, t := f.current, f.task
	f.current, f.finished, f.questions = nil, true, nil
	if x == nil && f.first.ctx.Err() != nil {
		t.cancelLocked()
		f.mu.Unlock()
		reply.GiveReceipt(false)
		return
	}
	if x == nil {
		f.holdLocked(reply)
	} else if !x.modern && x.mayPark() && reply.Error == nil && !x.abandoned.Load() {
		// The host asked for a task, and can read nothing else.
		if created := f.becomeTaskLocked(protocol.LatestLegacy, nil); created != nil {
			f.holdLocked(reply)
			reply = protocol.Reply{Result: created.creationLocked()}
		}
	}
	t.changedLocked()
	f.mu.Unlock()
	if x != nil {
		f.answer(x, reply)
	}
}

// holdLocked keeps a Reply for the host to fetch. If the host does not
// fetch it within receiptTimeout, the Backend is told that it was not received.
func (f *flight) holdLocked(reply protocol.Reply) {
	reply.Receipt = f.first.conn.core.parked.deferReceipt(reply.Receipt)
	f.held = &reply
}

func (f *flight) answer(x *exchange, reply protocol.Reply) {
	if x.modern {
		reply = modernReply(x.request.Method, reply, f.backend.Info())
	}
	x.answer(reply)
}

// answerEarly parks the flight. If a modern host does not get this answer it
// can never come back, so the flight ends.
func (f *flight) answerEarly(x *exchange, result wire.Object) {
	f.answer(x, protocol.Reply{Result: result, Receipt: func(received bool) {
		if !received && x.modern {
			f.first.cancel()
		}
	}})
}

func (f *flight) HostID() string { return f.first.hostID }

func (f *flight) AllowRejoin() { f.rejoins.Store(true) }

func (f *flight) Notify(method string, params wire.Object) {
	f.mu.Lock()
	defer f.mu.Unlock()
	x := f.current
	if x == nil && !f.first.modern {
		x = f.first // a legacy task keeps the token of its request
	}
	if x == nil || x.abandoned.Load() {
		return
	}
	switch {
	case method == "notifications/progress":
		if x.progressToken == nil || f.finished {
			return
		}
		params = params.With("progressToken", x.progressToken)
	case !x.modern:
	case method == "notifications/message" && !wantsLog(x.request.Client, params.Text("level")),
		method == "notifications/resources/updated", strings.HasSuffix(method, "/list_changed"):
		return // a modern host gets these only by asking
	}
	f.postLocked(wire.Message{Method: method, Params: params})
}

// postLocked falls back to a legacy session's stream when the request's own is gone.
func (f *flight) postLocked(m wire.Message) {
	if f.current != nil && f.current.out.post(m) || f.first.modern {
		return
	}
	if f.task != nil && m.Method != "notifications/cancelled" {
		m.Params = f.task.related(m.Params)
	}
	f.first.session.post(m)
}

func (f *flight) Ask(ctx context.Context, inputs ...protocol.Input) ([]protocol.Reply, error) {
	if f.first.modern {
		return f.askInRounds(ctx, inputs)
	}
	f.countAsking(+1)
	defer f.countAsking(-1)
	return f.first.session.ask(ctx, func(m wire.Message) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.postLocked(m)
	}, inputs)
}

func (f *flight) countAsking(change int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.asking += change
	f.task.changedLocked()
}

func (f *flight) Task(version string, described wire.Object) {
	f.mu.Lock()
	if f.task != nil {
		if !f.task.overLocked() {
			f.task.describeLocked(version, described)
			f.task.announceLocked()
		}
		f.mu.Unlock()
		return
	}
	x := f.current
	wantsTask := x != nil && x.mayPark() &&
		(!x.modern || x.request.Method == "tools/call" && takesTasks(x.request.Client))
	if !wantsTask || f.becomeTaskLocked(version, described) == nil {
		f.mu.Unlock()
		return // the host waits for the Reply
	}
	f.current = nil
	creation := f.task.creationLocked()
	f.mu.Unlock()
	f.answerEarly(x, creation)
}

// inputCapabilities names what a host must declare before it is asked.
var inputCapabilities = map[string]string{
	"sampling/createMessage": "sampling",
	"elicitation/create":     "elicitation",
	"roots/list":             "roots",
}

// canAnswer leaves it to a legacy host to refuse a method that MCP does not define.
func canAnswer(client *protocol.Client, method string) bool {
	capability, defined := inputCapabilities[method]
	if !defined {
		return !client.IsModern()
	}
	return client.Declared().Get(capability).Kind() == '{'
}

// inputParams adds the elicitationId that 2025-11-25 requires in URL mode. The
// modern revision dropped it, but some modern hosts still insist.
func inputParams(input protocol.Input) wire.Object {
	if input.Method == "elicitation/create" && input.Params.Text("mode") == "url" {
		return withDefault(input.Params, "elicitationId", wire.String(rand.Text()))
	}
	return input.Params
}

// collect waits for one reply from each channel.
func collect(ctx context.Context, gone <-chan struct{}, answers []chan protocol.Reply) ([]protocol.Reply, error) {
	replies := make([]protocol.Reply, len(answers))
	for i, answer := range answers {
		if len(answer) > 0 { // a host may answer and then leave
			replies[i] = <-answer
			continue
		}
		select {
		case replies[i] = <-answer:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-gone:
			return nil, errHostGone
		}
	}
	return replies, nil
}
