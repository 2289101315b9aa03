package cli

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/ui/notify"
)

func (a *app) notifyTestCommand(*cobra.Command) runFunc {
	return a.withPolicy(func(ctx context.Context, snapshot *authority.Snapshot, named []string) error {
		settings, names := snapshot.File.Notify, named
		if len(names) == 0 {
			names = notify.Names(settings)
		}
		results := make([]error, len(names))
		var sending sync.WaitGroup
		for i, name := range names {
			sending.Go(func() { results[i] = notify.Test(ctx, settings, name) })
		}
		sending.Wait()
		return a.printTests(names, results, len(named) == 0)
	})
}

func (a *app) printTests(names []string, results []error, desktopOptional bool) error {
	t, sent, failed := a.table(), 0, 0
	for i, err := range results {
		switch {
		case err == nil:
			sent++
			t.row(names[i], "sent")
		case desktopOptional && errors.Is(err, notify.ErrNoDesktop):
			t.row(names[i], "skipped: "+err.Error())
		default:
			failed++
			t.row(names[i], "failed: "+err.Error())
		}
	}
	if err := t.end(); err != nil {
		return err
	}
	if failed > 0 {
		return fmt.Errorf("%s failed", phrase.Count(failed, "channel"))
	}
	if sent == 0 {
		return errors.New("nobody would be told that a call waits; add a channel under notify.channels, and run `writehold apply`")
	}
	return nil
}
