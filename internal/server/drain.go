package server

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/writehold/writehold/internal/gate"
	"github.com/writehold/writehold/internal/lib/phrase"
)

// StopSignals are those that ask a command to stop. Listening for SIGHUP would
// undo nohup, which has it ignored.
func StopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

// untilDrained returns a context that ends once a signal has come and the gate
// has drained, or a second signal has come. While there is no gate, one is enough.
func (g *gateway) untilDrained(ctx context.Context, running *atomic.Pointer[gate.Gate]) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, StopSignals()...)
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
		draining, giveUp := context.WithTimeout(ctx, g.Drain)
		defer giveUp()
		go func() {
			signalled()
			giveUp()
		}()
		if g.log != nil {
			promptly(func() { g.log.Info("draining", "at_most", g.Drain.String()) })
		}
		if left := running.Load().Drain(draining); left > 0 {
			promptly(func() {
				g.Warn("stopping with " + phrase.Count(left, "request") + " unfinished; " +
					"a write among them is now uncertain, and `writehold pending` lists it")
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
