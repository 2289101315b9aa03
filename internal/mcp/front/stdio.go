package front

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
)

// grace is how long requests may go on after the end of input, so that a
// script that pipes them in gets its answers.
const grace = 5 * time.Second

// StdioOptions say who the host on stdio is.
type StdioOptions struct {
	Server    string // "" for all servers, merged
	Requester call.Requester
	RunID     string
	// Draining, if set, reports that the context is about to end, when calls under way have.
	Draining func() bool
}

// ServeStdio serves one host on the process's standard input and output, until
// the input ends, the host stops reading, or ctx ends.
func ServeStdio(ctx context.Context, backend Backend, options StdioOptions) error {
	in, restoreIn := pollable(os.Stdin)
	defer restoreIn()
	out, restoreOut := pollable(os.Stdout)
	defer restoreOut()
	return ServeStream(ctx, backend, options, in, out)
}

// ServeStream is ServeStdio on any pair of streams. A read or write may still
// be blocked when it returns; closing the streams ends it.
func ServeStream(ctx context.Context, backend Backend, options StdioOptions, in io.Reader, out io.Writer) error {
	ctx, hostGone := context.WithCancel(ctx)
	defer hostGone()
	core := newCore(backend)
	c := core.newConn(Endpoint{options.Server, options.Requester}, options.RunID)
	box := newOutbox(lineFraming, func(text []byte) error {
		_, err := out.Write(text)
		if err != nil {
			hostGone()
		}
		return err
	})
	box.moreComing = func() bool { return core.running.Load() > 1 }
	c.stream = box

	ended := make(chan error, 1)
	go func() { ended <- c.readLines(ctx, in, box) }()
	var err error
	select {
	case err = <-ended:
	case <-ctx.Done():
	}
	close(core.ending)
	if s := c.legacy.Load(); s != nil {
		s.hangUp()
	}
	waitUntil(ctx, grace, func() bool { return c.inFlightCount() == 0 && box.idle() })
	if options.Draining != nil && options.Draining() {
		<-ctx.Done() // hosts close the input first, and then send a signal
	}
	c.close()
	core.shutDown()
	return err
}

func (c *conn) readLines(ctx context.Context, in io.Reader, box *outbox) error {
	err := wire.ReadLines(in, func(line []byte, skipped *wire.TooLargeError) {
		if skipped == nil {
			c.receiveFrame(ctx, line, box)
		} else if x := c.receiveFault(skipped.Partial, skipped, box); x != nil {
			x.start()
		}
		box.awaitRoom()
	})
	if err != nil {
		return fmt.Errorf("reading from the host: %w", err)
	}
	return nil
}
