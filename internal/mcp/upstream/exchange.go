package upstream

import (
	"bytes"
	"context"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/changetoken"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// ownRequestLimit bounds a message that no caller waits for.
const ownRequestLimit = 10 * time.Second

// An exchange is one message to the server and, for a request, its answer.
type exchange struct {
	message wire.Message
	modern  bool
	call    *call      // nil if the message serves the connection itself
	sendBy  time.Time  // zero for no limit
	schema  wire.Value // a tool's input schema, for its headers
	// changeToken goes in its own header.
	changeToken string
	// repeatable lets the transport send it again after the server turned it away.
	repeatable bool
	// acknowledged is set on subscriptions/listen, and gets the filter agreed to.
	acknowledged func(filter wire.Object)
	late         func(protocol.Reply) // takes an answer that nobody waits for any more; see late.go

	done    chan outcome                  // holds the first outcome
	written atomic.Pointer[chan struct{}] // if late is set: made as its HTTP request begins to leave, and closed when it has
	lingers atomic.Bool                   // it is pending only for late
}

type outcome struct {
	reply protocol.Reply
	err   error
}

// complete does nothing if x has an outcome already, or is nil because nobody waits for one.
func (x *exchange) complete(reply protocol.Reply, err error) {
	if x == nil {
		return
	}
	select {
	case x.done <- outcome{reply, err}:
	default:
	}
}

func (x *exchange) fail(err error) { x.complete(protocol.Reply{}, err) }

func (x *exchange) completed() bool { return x != nil && len(x.done) > 0 }

// wait prefers an answer to the end of ctx: it may be all that a dying server left.
func (x *exchange) wait(ctx context.Context) (protocol.Reply, error) {
	select {
	case o := <-x.done:
		return o.reply, o.err
	case <-ctx.Done():
	}
	if !x.completed() {
		return protocol.Reply{}, ended(ctx) // done stays open to a late answer
	}
	o := <-x.done
	return o.reply, o.err
}

// roundTrip sends x as a request under a new id. ctx must end when the Conn does.
func (c *Conn) roundTrip(ctx context.Context, x *exchange) (protocol.Reply, error) {
	if err := ended(ctx); err != nil {
		return protocol.Reply{}, failed(false, err)
	}
	id := c.lastID.Add(1)
	x.message.ID, x.done = wire.Int(int64(id)), make(chan outcome, 1)
	c.mu.Lock()
	c.pending[id] = x
	c.mu.Unlock()
	var reply protocol.Reply
	var err error
	if x.late == nil {
		reply, err = c.transport.carry(ctx, x)
	} else {
		reply, err = c.carryWithLateAnswer(ctx, x)
	}
	if !x.lingers.Load() {
		c.forget(id)
	}
	if err != nil && ctx.Err() != nil && deliveryOf(err) == Unknown && c.cancelsByMessage(x) {
		go c.tell(wire.Message{Method: "notifications/cancelled", Params: wire.Single("requestId", x.message.ID)})
	}
	return reply, err
}

func (c *Conn) forget(id uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.pending, id)
}

func (c *Conn) cancelsByMessage(x *exchange) bool {
	method := x.message.Method
	if method == "initialize" || method == "server/discover" || method == "ping" || strings.HasPrefix(method, "tasks/") {
		return false
	}
	_, ownStream := c.transport.(*streamable)
	return !(x.modern && ownStream) // there, closing the stream cancels it
}

// ownRequest makes a request of writehold's own that is safe to repeat. k may be nil.
func (c *Conn) ownRequest(
	ctx context.Context, k *call, client *protocol.Client, method string, params wire.Object,
) (protocol.Reply, error) {
	modern := c.modern()
	if modern {
		params = withMeta(params, c.protocolMeta(client))
	}
	return c.roundTrip(ctx, &exchange{message: wire.Message{Method: method, Params: params}, modern: modern, call: k, repeatable: true})
}

// send sends a notification or a response.
func (c *Conn) send(ctx context.Context, message wire.Message) error {
	_, err := c.transport.carry(ctx, &exchange{message: message, modern: c.modern(), repeatable: true, done: make(chan outcome, 1)})
	return err
}

// tell is send for a message whose loss nobody could act on.
func (c *Conn) tell(message wire.Message) {
	ctx, cancel := context.WithTimeout(c.ctx, ownRequestLimit)
	defer cancel()
	if ctx.Err() == nil {
		c.send(ctx, message)
	}
}

// awaiting returns the request that id names, or nil.
func (c *Conn) awaiting(id wire.Value) *exchange {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pending[ownID(id)]
}

// ownID reads one of our ids or progress tokens, which a server may hand back
// as a string. Anything else is 0, which is never issued.
func ownID(id wire.Value) uint64 {
	n, _ := strconv.ParseUint(string(bytes.Trim(id, `"`)), 10, 64)
	return n
}

// sendRound sends one of k's requests, with a change token of its own if k has them.
func (c *Conn) sendRound(ctx context.Context, k *call, x *exchange, round int) (protocol.Reply, error) {
	if sign := k.request.ChangeToken; sign != nil {
		token, err := sign(round)
		if err != nil {
			return protocol.Reply{}, failed(false, err)
		}
		// A server that quotes its request must not hand the token to the host. Ctx ends with the call.
		context.AfterFunc(ctx, c.session.options.Held.Hold(token))
		if _, local := c.transport.(*stdio); local {
			x.message.Params = withMeta(x.message.Params, wire.Single(changetoken.MetaKey, wire.String(token)))
		} else {
			x.changeToken = token
		}
	}
	return c.roundTrip(ctx, x)
}
