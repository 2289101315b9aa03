package upstream

import (
	"context"
	"errors"
	"time"

	"github.com/writehold/writehold/internal/mcp/protocol"
)

// A Conn listens this long for an answer that its caller has stopped waiting
// for, and for this many at once. Each MiB of arguments counts as one more.
const (
	lateLimit = 10 * time.Minute
	maxLate   = 64
)

const writeGrace = time.Second

// carryWithLateAnswer is carry for a request that wants its answer even if it is late.
func (c *Conn) carryWithLateAnswer(ctx context.Context, x *exchange) (protocol.Reply, error) {
	if _, ownStream := c.transport.(*streamable); !ownStream {
		reply, err := c.transport.carry(ctx, x)
		if err != nil && ctx.Err() != nil && deliveryOf(err) == Unknown {
			c.awaitLateAnswer(x, x.done, func() {})
		}
		return reply, err
	}

	// The answer comes on the request's own response, so that has to outlive ctx.
	if err := ended(ctx); err != nil {
		return protocol.Reply{}, failed(false, err)
	}
	open, hangUp := context.WithCancelCause(c.ctx)
	answer := make(chan outcome, 1)
	go func() {
		reply, err := c.transport.carry(open, x)
		hangUp(nil)
		answer <- outcome{reply, err}
	}()
	select {
	case o := <-answer:
		return o.reply, o.err
	case <-ctx.Done():
	}
	// Nothing may leave once this has returned. And a modern server hears of a
	// host's cancellation only by the closing of the stream.
	why := ended(ctx)
	mayStayOpen := !x.modern || errors.Is(why, errSilent)
	if mayStayOpen && x.wasWritten() && len(answer) == 0 && c.awaitLateAnswer(x, answer, func() { hangUp(nil) }) {
		return protocol.Reply{}, failed(true, why)
	}
	hangUp(why)
	o := <-answer
	return o.reply, o.err
}

func (x *exchange) writing() (done func()) {
	written := make(chan struct{})
	x.written.Store(&written)
	return func() { close(written) }
}

// wasWritten reports whether x's HTTP request has been written, and gives one that has begun a moment to finish.
func (x *exchange) wasWritten() bool {
	written := x.written.Load()
	return written != nil && closesWithin(*written, writeGrace)
}

func closesWithin(done <-chan struct{}, d time.Duration) bool {
	select {
	case <-done:
		return true
	case <-time.After(d):
		return false
	}
}

// awaitLateAnswer keeps x pending, if there is room, and hands on its answer if that is final.
func (c *Conn) awaitLateAnswer(x *exchange, answer <-chan outcome, giveUp func()) bool {
	weight := int64(1 + len(x.message.Params.Get("arguments"))>>20)
	if c.lateWeight.Add(weight) > maxLate {
		c.lateWeight.Add(-weight)
		return false
	}
	x.lingers.Store(true)
	go func() {
		var o outcome
		select {
		case o = <-answer:
		case <-time.After(lateLimit):
		case <-c.ctx.Done():
			if len(answer) > 0 { // it answered just before it ended
				o = <-answer
			}
		}
		giveUp()
		c.forget(ownID(x.message.ID))
		c.lateWeight.Add(-weight)
		if o.err == nil && isFinal(o.reply) {
			x.late(o.reply)
		}
	}()
	return true
}

// isFinal tells an outcome from a request for input, or the start of a task.
func isFinal(reply protocol.Reply) bool {
	kind := reply.Result.Text("resultType")
	return reply.Error != nil || reply.Result != nil && (kind == "" || kind == "complete") && reply.Result.Get("task") == nil
}
