package front

import (
	"context"
	"fmt"
	"sync"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/protocol"
)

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
