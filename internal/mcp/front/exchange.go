package front

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/writehold/writehold/internal/lib/budget"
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
	header  http.Header    // of a modern HTTP request
	ticket  *budget.Ticket // nil on stdio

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
	defer x.ticket.Release()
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
		return protocol.MayAsk(x.request.Method) && len(x.request.Client.Capabilities) > len("{}")
	}
	return x.request.Params.Get("task").Kind() == '{'
}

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

const (
	batchVersion = "2025-03-26" // the only revision with batches
	maxBatch     = 100
)

// A batch is the outlet of a batch's members. It sends their replies as one array.
type batch struct {
	outlet
	members []*exchange

	mu       sync.Mutex
	answered int
}

// receiveBatch reports whether out will get a deliver or a skip.
func (c *conn) receiveBatch(ctx context.Context, frame []byte, out outlet) bool {
	frames, refusal := c.splitBatch(frame)
	if refusal.Error != nil {
		(&exchange{out: out, reply: refusal}).run()
		return true
	}
	b := &batch{outlet: out}
	for _, frame := range frames {
		m, err := wire.Parse(frame)
		if x := c.receive(ctx, m, err, b); x != nil {
			b.members = append(b.members, x)
		}
	}
	for _, x := range b.members {
		x.start()
	}
	return len(b.members) > 0
}

func (c *conn) splitBatch(frame []byte) (frames []wire.Value, refusal protocol.Reply) {
	if s := c.legacy.Load(); s == nil || s.negotiated().Version != batchVersion {
		return nil, protocol.Failure(wire.CodeInvalidRequest, "only revision "+batchVersion+" has batches; send each message by itself")
	}
	frames, err := wire.ParseArray(frame)
	if err != nil {
		return nil, protocol.Unreadable(err)
	}
	if len(frames) == 0 || len(frames) > maxBatch {
		return nil, protocol.Failure(wire.CodeInvalidRequest, fmt.Sprintf("a batch must have 1 to %d messages", maxBatch))
	}
	return frames, protocol.Reply{}
}

func (b *batch) deliver(*exchange) (written bool) {
	b.mu.Lock()
	b.answered++
	last := b.answered == len(b.members)
	b.mu.Unlock()
	if !last {
		return false
	}
	whole := &exchange{}
	for _, x := range b.members {
		if !x.abandoned.Load() {
			whole.members = append(whole.members, x)
		}
	}
	if whole.members == nil {
		b.skip()
	} else {
		written = b.outlet.deliver(whole)
	}
	for _, x := range b.members {
		x.giveReceipt(written && !x.abandoned.Load())
	}
	return written
}
