package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// stopSignals are those that ask a command to stop. Listening for SIGHUP would
// undo nohup, which has it ignored.
func stopSignals() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{os.Interrupt, syscall.SIGTERM}
	}
	return []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP}
}

func untilSignal(ctx context.Context) (_ context.Context, stop func()) {
	return signal.NotifyContext(ctx, stopSignals()...)
}

// interruptible runs work so that Ctrl-C ends what it has started.
func interruptible(ctx context.Context, work func(context.Context)) error {
	ctx, stop := untilSignal(ctx)
	defer stop()
	work(ctx)
	if ctx.Err() != nil {
		return errStopped
	}
	return nil
}
