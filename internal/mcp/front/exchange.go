package front

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

// An exchange is one JSON-RPC request of a host and its reply. It is answered
// exactly once.
type exchange struct {
	conn    *conn
	out     outlet
	session *legacySession // nil for a modern request
	id      wire.Value
	hostID  string
	header  http.Header // of a modern HTTP request

	request       protocol.Request
	version       string // as its _meta declares it, if at all
	modern        bool
	progressToken wire.Value

	ctx       context.Context // nil if the request was refused on arrival
	cancel    context.CancelFunc
	abandoned atomic.Bool // the host cancelled, or left, before the reply was written

	reply   protocol.Reply
	status  int         // on HTTP, if the reply does not imply it
	members []*exchange // set in place of all the above when this is a batch's reply
}

func (x *exchange) refused() bool { return x.ctx == nil && x.reply.Error != nil }

// start runs x on another goroutine, unless its reply is known.
func (x *exchange) start() {
	if x.refused() {
		x.run()
	} else {
		x.conn.core.start(x)
	}
}

// run serves x. If it parks, run returns long after x was answered; if it
// resumes a parked request, run may return before.
func (x *exchange) run() {
	if x.refused() {
		x.answer(x.reply)
		return
	}
	defer x.conn.core.running.Add(-1)
	switch {
	case x.modern:
		x.serveModern()
	case x.session != nil:
		x.session.serve(x)
	default:
		x.answer(protocol.Empty) // a ping is for writehold, and is not passed on
	}
}

// mayPark reports whether x could be answered while its flight goes on.
func (x *exchange) mayPark() bool {
	if x.modern {
		return slices.Contains(takeRounds, x.request.Method) && len(x.request.Client.Capabilities) > len("{}")
	}
	return x.request.Params.Get("task").Kind() == '{'
}

var takeRounds = []string{"tools/call", "prompts/get", "resources/read"}

// answer sends the reply and tells its sender what became of it.
func (x *exchange) answer(reply protocol.Reply) {
	x.reply = reply
	if b, ok := x.out.(*batch); ok {
		b.deliver(x) // receipts follow when the whole batch is written
	} else if x.abandoned.Load() {
		x.out.skip()
		x.giveReceipt(false)
	} else {
		x.giveReceipt(x.out.deliver(x))
	}
}

func (x *exchange) appendReply(dst []byte) []byte {
	if x.members == nil {
		return wire.Message{ID: x.id, Result: x.reply.Result, Error: x.reply.Error}.Append(dst)
	}
	separator := byte('[')
	for _, member := range x.members {
		dst, separator = member.appendReply(append(dst, separator)), ','
	}
	return append(dst, ']')
}

func (x *exchange) awaitsReceipt() bool {
	return x.reply.Receipt != nil || slices.ContainsFunc(x.members, (*exchange).awaitsReceipt)
}

// endCancellable is called just before the reply is written. A cancellation from then
// on is too late; some hosts send one after every call.
func (x *exchange) endCancellable() {
	for _, member := range x.members {
		member.endCancellable()
	}
	if x.ctx != nil {
		x.conn.mu.Lock()
		delete(x.conn.inFlight, x)
		x.conn.mu.Unlock()
	}
}

// giveReceipt tells the Backend whether the host got the reply. If it asked for no
// receipt, written may be false for a reply that is only still queued.
func (x *exchange) giveReceipt(written bool) {
	if !written {
		x.endCancellable()
	}
	x.reply.GiveReceipt(written && !x.abandoned.Load())
}
