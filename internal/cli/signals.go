package cli

import (
	"context"
	"os/signal"

	"github.com/writehold/writehold/internal/server"
)

func untilSignal(ctx context.Context) (_ context.Context, stop func()) {
	return signal.NotifyContext(ctx, server.StopSignals()...)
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
