package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/phrase"
)

// defaultDrain leaves a few of the 30 seconds that Kubernetes gives a pod.
const defaultDrain = 25 * time.Second

func (a *app) addDrainFlag(command *cobra.Command) {
	command.Flags().DurationVar(&a.drainFor, "drain", defaultDrain, "after SIGTERM, the longest `time` to wait for calls that are being sent")
}

// untilDrained returns a context that ends once a signal has come and the gate
// has drained, or a second signal has come. While there is no gate, one is enough.
func (a *app) untilDrained(ctx context.Context, running *atomic.Pointer[gate.Gate]) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, stopSignals()...)
	signalled := func() bool {
		select {
		case <-signals:
			return true
		case <-ctx.Done():
			return false
		}
	}
	go func() {
		defer cancel()
		if !signalled() || running.Load() == nil {
			return
		}
		draining, giveUp := context.WithTimeout(ctx, a.drainFor)
		defer giveUp()
		go func() {
			signalled()
			giveUp()
		}()
		if a.log != nil {
			promptly(func() { a.log.Info("draining", "at_most", a.drainFor.String()) })
		}
		if left := running.Load().Drain(draining); left > 0 {
			promptly(func() {
				a.warn(fmt.Sprintf("stopping with %s unfinished; a write among them is now uncertain, and `writehold pending` lists it", phrase.Count(left, "request")))
			})
		}
	}()
	return ctx, func() {
		cancel()
		signal.Stop(signals)
	}
}

// promptly keeps a log that nobody reads from holding the end of the process up.
func promptly(write func()) {
	written := make(chan struct{})
	go func() {
		defer close(written)
		write()
	}()
	select {
	case <-written:
	case <-time.After(time.Second):
	}
}
