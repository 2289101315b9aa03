package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/lib/phrase"
)

func (a *app) compactCommand(*cobra.Command) runFunc {
	return a.withPolicy(func(ctx context.Context, snapshot *authority.Snapshot, _ []string) error {
		before, err := a.store.Size()
		if err != nil {
			return err
		}
		if err := a.approvals().Tidy(ctx, snapshot); err != nil {
			return err
		}
		if a.store.Shared() {
			a.say("What was due has been erased. PostgreSQL uses the space again; VACUUM FULL gives it back.")
			return nil
		}
		if err := a.store.Compact(ctx); err != nil {
			return err
		}
		after, err := a.store.Size()
		if err == nil {
			a.say("The store took %s, and now takes %s.", phrase.Bytes(before.Bytes), phrase.Bytes(after.Bytes))
		}
		return err
	})
}
