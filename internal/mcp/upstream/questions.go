package upstream

import (
	"context"
	"slices"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

const maxQuestions = 1000 // open at once on one Conn

// A question is a legacy server's request, while it is being answered.
type question struct{ withdraw context.CancelCauseFunc }

// answer puts a server's request to the host that it is meant for.
func (c *Conn) answer(request wire.Message, stream *exchange) {
	if request.Method == "ping" {
		c.respond(request, func(context.Context) protocol.Reply { return protocol.Empty })
		return
	}
	host, waiting := c.attribute(request.Params, stream)
	// Roots asked for on no call's stream may be for the call in flight or for the whole
	// connection. Its caller is asked first, since some hosts can be reached no other way.
	var first protocol.Caller
	if request.Method == "roots/list" && (stream == nil || stream.call.caller() == nil) {
		if len(waiting) > 0 && !c.session.options.Shared {
			first = host
		}
		host = c.session.options.Host
	}
	if host == nil {
		c.refuse(request, wire.CodeInvalidRequest, "writehold cannot tell which host this request is for: "+
			"either no host has a call in flight that could take it, or several have")
		return
	}
	resume := c.pause(waiting...)
	c.respond(request, func(ctx context.Context) protocol.Reply {
		defer resume()
		input := protocol.Input{Method: request.Method, Params: withoutMeta(request.Params, protocol.MetaRelatedTask)}
		var replies []protocol.Reply
		var err error
		if first != nil {
			replies, err = c.ask(ctx, first, input)
		}
		if first == nil || err != nil || replies[0].Error != nil {
			replies, err = c.ask(ctx, host, input)
		}
		if err != nil {
			return protocol.Failure(wire.CodeInternal, "the host did not answer: "+err.Error())
		}
		if err := c.mayPassOn(request.Method, waiting, stream); err != nil {
			return protocol.Failure(wire.CodeInvalidRequest, "writehold: "+err.Error())
		}
		return replies[0]
	})
}

// mayPassOn checks the calls that an answer may set going. A question that came on no
// call's own stream may be for any call in flight, or for one that has been given up on.
func (c *Conn) mayPassOn(method string, waiting []*call, stream *exchange) error {
	if stream != nil && stream.call.caller() != nil {
		return mayAnswer(waiting...)
	}
	if method == "roots/list" && len(waiting) == 0 { // servers ask as they start
		return nil
	}
	if check := c.session.options.MayAnswer; check != nil && (len(waiting) == 0 || c.gaveUp.Load()) {
		if err := check(); err != nil {
			return errWithheld.because(err)
		}
	}
	return mayAnswer(slices.Concat(waiting, c.requestsInFlight())...)
}

func (c *Conn) refuse(request wire.Message, code int, why string) {
	c.respond(request, func(context.Context) protocol.Reply { return protocol.Failure(code, why) })
}

// respond works out and sends a reply off the reader's goroutine. The context
// that decide gets ends if the server cancels its request or goes.
func (c *Conn) respond(request wire.Message, decide func(context.Context) protocol.Reply) {
	ctx, withdraw := context.WithCancelCause(c.ctx)
	id, q := string(request.ID), &question{withdraw}
	c.mu.Lock()
	if earlier := c.questions[id]; earlier != nil {
		earlier.withdraw(errCancelled) // its answer could not be told from this one's
	}
	c.questions[id] = q
	flooded := len(c.questions) > maxQuestions
	c.mu.Unlock()
	if flooded {
		c.end(errFlood)
	}
	go func() {
		if reply := decide(ctx); ctx.Err() == nil {
			c.tell(wire.Message{ID: request.ID, Result: reply.Result, Error: reply.Error})
		}
		withdraw(nil)
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.questions[id] == q {
			delete(c.questions, id)
		}
	}()
}

// attribute returns the host that a message from the server is for, or nil if
// there is none or it could be several, and the calls that may be waiting on it.
func (c *Conn) attribute(params wire.Object, stream *exchange) (protocol.Caller, []*call) {
	if k := c.callOfTask(params.Object("_meta").Object(protocol.MetaRelatedTask).Text("taskId")); k != nil {
		return k.caller(), []*call{k}
	}
	if stream != nil && stream.lingers.Load() {
		return nil, nil // its host has had its answer
	}
	if stream != nil && stream.call != nil && stream.call.request != nil {
		return stream.call.caller(), []*call{stream.call}
	}
	options := &c.session.options
	var calls []*call
	if stream == nil {
		calls = c.requestsInFlight()
	}
	switch {
	case len(calls) == 0 && options.Shared:
		return nil, nil
	case len(calls) == 0:
		return options.Host, nil
	}
	var newest *call
	for _, k := range calls {
		if k.caller() != nil && (newest == nil || k.id > newest.id) {
			newest = k
		}
	}
	if newest == nil || slices.ContainsFunc(calls, func(k *call) bool { return !sameHost(k, newest, options.Shared) }) {
		return nil, nil
	}
	return newest.caller(), calls
}

// sameHost reports whether what is meant for k may be shown to the host of chosen.
func sameHost(k, chosen *call, shared bool) bool {
	if k.caller() == nil {
		return !shared // writehold's own request, which on a shared server may be on another's behalf
	}
	a, aKnown := k.caller().(protocol.HostIdentifier)
	b, bKnown := chosen.caller().(protocol.HostIdentifier)
	return k == chosen || aKnown && bKnown && a.HostID() == b.HostID()
}

func (c *Conn) requestsInFlight() []*call {
	c.mu.Lock()
	defer c.mu.Unlock()
	var calls []*call
	for _, k := range c.calls {
		if k.request != nil {
			calls = append(calls, k)
		}
	}
	return calls
}

func (c *Conn) callOfTask(id string) *call {
	if id == "" {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, k := range c.calls {
		if k.task != nil && k.task.id == id {
			return k
		}
	}
	return nil
}
