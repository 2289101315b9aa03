package upstream

import (
	"errors"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/mcp/upstream/httpconn"
)

const (
	maxBatch = 64 << 10
	// writeSlice is how long one write waits on a child that is not reading.
	// Frames can be withdrawn between writes.
	writeSlice = 20 * time.Millisecond
	// stuckWrite is how long withdraw waits on a pipe that has no deadlines, as
	// on Windows, before it closes the pipe.
	stuckWrite = 5 * time.Second
)

// cutLineEnd ends a line that was cut short. No JSON text can end this way, so the
// child cannot take the part for the whole.
const cutLineEnd = "!\n"

// A frame is one line on its way to a child.
type frame struct {
	exchange *exchange
	written  atomic.Bool // wholly

	// Guarded by outbox.writing.
	rest    []byte
	started bool
}

// An outbox writes frames to a pipe in order, many in one write when they queue.
// It has no goroutine of its own unless there is a backlog.
type outbox struct {
	pipe   *os.File
	broken func() // called when the pipe can no longer be written
	open   atomic.Int64

	mu       sync.Mutex
	queue    []*frame
	flushing bool

	writing sync.Mutex
	backlog []*frame
	batch   []byte
}

// put queues f. The caller must withdraw it in the end, written or not.
func (o *outbox) put(f *frame) {
	busy := o.open.Add(1) > 1
	o.mu.Lock()
	o.queue = append(o.queue, f)
	first := !o.flushing
	o.flushing = true
	o.mu.Unlock()
	if !first {
		return
	}
	if !busy && len(f.rest) <= maxBatch && runtime.GOOS != "windows" && !o.flush() {
		return
	}
	go func() {
		for more := true; more; more = o.flush() {
			if busy {
				runtime.Gosched() // let other callers' frames join this write
			}
		}
	}()
}

// withdraw ensures that no more of f is written, and reports whether any of it was.
func (o *outbox) withdraw(f *frame) (sent bool) {
	o.open.Add(-1)
	if f.written.Load() {
		return true
	}
	if runtime.GOOS == "windows" {
		defer time.AfterFunc(stuckWrite, func() { o.pipe.Close() }).Stop()
	}
	o.writing.Lock()
	defer o.writing.Unlock()
	if f.started && len(f.rest) > 0 {
		f.rest = []byte(cutLineEnd)
	} else {
		f.rest = nil
	}
	return f.started
}

// flush makes one write, and reports whether there is more to do.
func (o *outbox) flush() (more bool) {
	o.writing.Lock()
	defer o.writing.Unlock()
	o.mu.Lock()
	o.backlog = append(o.backlog, o.queue...)
	clear(o.queue)
	o.queue = o.queue[:0]
	o.mu.Unlock()

	deadline := o.dropLate()
	if len(o.backlog) > 0 {
		o.pipe.SetWriteDeadline(deadline)
		n, err := o.pipe.Write(o.nextBatch())
		o.advance(n)
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			o.backlog = nil // their senders learn why when the Conn ends
			o.broken()
		}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.flushing = len(o.backlog)+len(o.queue) > 0
	return o.flushing
}

// dropLate drops the frames that may no longer start, and returns the time at
// which the next write must stop waiting.
func (o *outbox) dropLate() time.Time {
	deadline := time.Now().Add(writeSlice)
	o.backlog = slices.DeleteFunc(o.backlog, func(f *frame) bool {
		sendBy := f.exchange.sendBy
		switch {
		case f.started || sendBy.IsZero():
		case httpconn.Late(sendBy):
			f.rest = nil
			f.exchange.fail(errLate)
		case sendBy.Round(0).Before(deadline):
			deadline = sendBy.Round(0)
		}
		return len(f.rest) == 0
	})
	return deadline
}

func (o *outbox) nextBatch() []byte {
	if first := o.backlog[0].rest; len(o.backlog) == 1 || len(first) > maxBatch {
		return first
	}
	o.batch = o.batch[:0]
	for _, f := range o.backlog {
		if len(o.batch)+len(f.rest) > maxBatch {
			break
		}
		o.batch = append(o.batch, f.rest...)
	}
	return o.batch
}

// advance accounts for n bytes written.
func (o *outbox) advance(n int) {
	whole := 0
	for ; n > 0; whole++ {
		f := o.backlog[whole]
		taken := min(n, len(f.rest))
		f.started, f.rest, n = true, f.rest[taken:], n-taken
		if len(f.rest) > 0 {
			break
		}
		f.written.Store(true)
		if !f.exchange.message.IsRequest() {
			f.exchange.complete(protocol.Empty, nil)
		}
	}
	o.backlog = slices.Delete(o.backlog, 0, whole)
}
