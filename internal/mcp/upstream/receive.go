package upstream

import (
	"bytes"
	"errors"
	"time"

	"github.com/writehold/writehold/internal/lib/budget"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// receive handles one frame from the server. stream is the request on whose own
// HTTP response it came, or nil. It waits for nothing but room for a large answer.
func (c *Conn) receive(frame []byte, stream *exchange) {
	budget.Yield(len(frame))
	for _, text := range wire.SplitBatch(wire.TrimFrame(frame)) {
		if len(text) > 0 {
			c.receiveOne(text, stream)
		}
	}
}

func (c *Conn) receiveOne(text []byte, stream *exchange) {
	message, err := wire.Parse(c.session.options.Held.HideInJSON(text))
	switch {
	case errors.Is(err, wire.ErrTooDeep) && meantAsMessage(text, err):
		c.discard(message, errUnreadable.because(err), stream)
	case err != nil && meantAsMessage(text, err):
		c.discard(message, errUnreadable, stream)
	case err != nil:
	case message.IsRequest():
		c.answer(message, stream)
	case message.IsNotification():
		c.receiveNotification(message.Method, message.Params, stream)
	default:
		x := c.awaiting(message.ID)
		if err := c.room(x, len(text), stream != nil || !c.session.options.Shared); err != nil {
			x.fail(err)
		} else {
			x.complete(protocol.Reply{Result: message.Result, Error: message.Error}, nil)
		}
	}
}

// meantAsMessage tells a broken message from a banner, a keep-alive or a JSON
// log line, which may well have an "id" of its own.
func meantAsMessage(text []byte, parseErr error) bool {
	if errors.Is(parseErr, wire.ErrInvalidMessage) {
		object := wire.ObjectOf(text)
		return object.Get("jsonrpc") != nil || object.Get("id") != nil && object.Get("result") != nil
	}
	return text[0] == '{' && (bytes.Contains(text, []byte(`"jsonrpc"`)) || bytes.HasPrefix(text, []byte(`{"result"`)))
}

// discard fails whatever waits on a message that cannot be used. partial holds
// its id and method, as far as they could be read.
func (c *Conn) discard(partial wire.Message, why error, stream *exchange) {
	switch {
	case partial.IsRequest():
		c.refuse(partial, wire.CodeInvalidRequest, "the request is malformed or over the size limit")
	case partial.IsNotification():
	case stream != nil:
		stream.fail(why)
	case partial.ID != nil:
		c.awaiting(partial.ID).fail(why)
	default:
		c.onlyRequest().fail(why)
	}
}

// onlyRequest returns the one request that is due an answer, if there is just one.
func (c *Conn) onlyRequest() (only *exchange) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, x := range c.pending {
		if x.acknowledged != nil || x.lingers.Load() {
			continue
		}
		if only != nil {
			return nil
		}
		only = x
	}
	return only
}

func (c *Conn) receiveNotification(method string, params wire.Object, stream *exchange) {
	subscription := params.Object("_meta").Get(protocol.MetaSubscriptionID)
	to := c.session.options.Host
	switch method {
	case "notifications/progress":
		to, params = c.progressed(params.Get("progressToken")), params.Without("progressToken")
	case "notifications/cancelled":
		c.withdrawn(params.Get("requestId"))
		return
	case "notifications/subscriptions/acknowledged":
		if x := c.awaiting(subscription); x != nil && x.acknowledged != nil {
			x.acknowledged(params.Object("notifications"))
		}
		return
	case "notifications/tasks/status", "notifications/tasks":
		if k := c.callOfTask(params.Text("taskId")); k != nil {
			k.task.pollNow()
		}
		return
	case "notifications/tools/list_changed":
		c.epoch.Add(1)
		c.session.announceTools()
		return
	case "notifications/prompts/list_changed", "notifications/resources/list_changed", "notifications/resources/updated":
	default:
		to, _ = c.attribute(params, stream)
	}
	if to != nil {
		to.Notify(method, withoutMeta(params, protocol.MetaSubscriptionID))
	}
}

// progressed restarts the clock of the call that token names, and returns its
// Caller if that wants to know.
func (c *Conn) progressed(token wire.Value) protocol.Caller {
	c.mu.Lock()
	defer c.mu.Unlock()
	k := c.calls[ownID(token)]
	if k == nil || k.request == nil || !k.request.WantsProgress {
		return nil
	}
	k.silentSince = time.Now()
	return k.caller()
}

// withdrawn handles a server's cancellation: of its own request if it is legacy,
// and of one of our subscriptions if it is modern.
func (c *Conn) withdrawn(id wire.Value) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if q := c.questions[string(id)]; q != nil {
		q.withdraw(errCancelled)
	} else if x := c.pending[ownID(id)]; x != nil && x.acknowledged != nil {
		x.complete(protocol.Empty, nil)
	}
}
