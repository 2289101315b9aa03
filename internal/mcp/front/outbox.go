package front

import (
	"runtime"
	"sync"

	"github.com/writehold/writehold/internal/lib/wire"
)

// An outlet is where the messages of an exchange go.
type outlet interface {
	// post sends a notification or a request without waiting for the host, and
	// reports whether it could be queued.
	post(m wire.Message) bool
	// deliver sends x's reply. If x awaits a receipt, it waits until it knows
	// whether the reply was written.
	deliver(x *exchange) (written bool)
	// skip stands in for deliver when there is no reply to send.
	skip()
}

const (
	// maxQueued is how far a host may fall behind. Past it, notifications are
	// dropped and replies wait.
	maxQueued = 8 << 20
	// maxSpare is the largest buffer that an outbox keeps for reuse.
	maxSpare = 1 << 20
)

// A framing is the text around each message on a stream.
type framing struct{ before, after string }

var (
	lineFraming  = framing{"", "\n"}
	eventFraming = framing{"event: message\ndata: ", "\n\n"}
)

// An outbox is an outlet on a stream. It has no goroutine of its own: whoever
// finds it idle writes, and what arrives meanwhile shares the next write.
type outbox struct {
	framing framing
	write   func([]byte) error
	// moreComing, if set, reports that more replies are likely to follow at once.
	moreComing func() bool

	mu      sync.Mutex
	changed sync.Cond
	queue   []byte
	spare   []byte
	replies []*exchange // those in queue
	begun   uint64      // how many writes have begun
	written uint64      // how many have succeeded
	writing bool
	closed  bool
}

func newOutbox(framing framing, write func([]byte) error) *outbox {
	o := &outbox{framing: framing, write: write}
	o.changed.L = &o.mu
	return o
}

func (o *outbox) post(m wire.Message) bool {
	return o.enqueue(func(queue []byte) []byte {
		return append(m.Append(append(queue, o.framing.before...)), o.framing.after...)
	})
}

// postText queues text that is not a message.
func (o *outbox) postText(text string) {
	o.enqueue(func(queue []byte) []byte { return append(queue, text...) })
}

func (o *outbox) enqueue(add func([]byte) []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed || len(o.queue) > maxQueued {
		return false
	}
	o.queue = add(o.queue)
	if !o.writing {
		o.writing = true
		go o.drain()
	}
	return true
}

func (o *outbox) skip() {}

func (o *outbox) deliver(x *exchange) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.awaitRoomLocked() {
		return false
	}
	o.queue = append(x.appendReply(append(o.queue, o.framing.before...)), o.framing.after...)
	o.replies = append(o.replies, x)
	turn := o.begun + 1
	if !o.writing {
		o.writing = true
		if o.moreComing != nil && o.moreComing() {
			o.mu.Unlock()
			runtime.Gosched() // replies that are ready join this write
			o.mu.Lock()
		}
		if o.writeLocked() {
			go o.drain()
		}
	}
	for x.awaitsReceipt() && o.written < turn && o.writing {
		o.changed.Wait()
	}
	return o.written >= turn
}

// awaitRoom holds back a reader whose host has stopped reading.
func (o *outbox) awaitRoom() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.awaitRoomLocked()
}

func (o *outbox) awaitRoomLocked() (open bool) {
	for len(o.queue) > maxQueued && !o.closed {
		o.changed.Wait()
	}
	return !o.closed
}

func (o *outbox) drain() {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.writeLocked() {
	}
}

// writeLocked writes the queue, and reports whether the caller must write again.
func (o *outbox) writeLocked() (more bool) {
	text, replies := o.queue, o.replies
	o.queue, o.spare, o.replies = o.spare[:0], nil, nil
	o.begun++
	o.mu.Unlock()
	for _, x := range replies {
		x.endCancellable()
	}
	err := o.write(text)
	o.mu.Lock()
	if err == nil {
		o.written++
	} else {
		for _, x := range o.replies {
			x.endCancellable()
		}
		o.closed, o.queue, o.replies = true, nil, nil
	}
	if cap(text) <= maxSpare {
		o.spare = text
	}
	o.writing = len(o.queue) > 0
	o.changed.Broadcast()
	return o.writing
}

// idle reports whether everything queued has been written or given up.
func (o *outbox) idle() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return !o.writing
}

// close refuses further messages, and waits for those already queued.
func (o *outbox) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.changed.Broadcast()
	for o.writing {
		o.changed.Wait()
	}
}
