package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/record/evidence"
	"github.com/writehold/writehold/internal/setup"
)

func (a *app) archiveCommand(command *cobra.Command) runFunc {
	var before time.Time
	signing := a.signing(command)
	command.Flags().Var(timeFlag{&before}, "before",
		"archive the records from before this date, time or age, such as 1y")
	return func(ctx context.Context, args []string) error {
		if before.IsZero() {
			return usageError("say which records with --before, such as --before 1y")
		}
		snapshot, err := a.inForce(ctx)
		if err != nil {
			return err
		}
		cut, err := evidence.PlanArchive(a.store, snapshot, before)
		if err != nil {
			return err
		}
		if cut.HeldBackBy != "" {
			a.warn(fmt.Sprintf("records after %d stay, since %s has yet to get them; see `writehold status`", cut.Through, cut.HeldBackBy))
		}
		if cut.Through == cut.After {
			a.say("There are no more records to archive, and no file was made.")
		} else {
			span := fmt.Sprintf("records %d to %d", cut.After+1, cut.Through)
			signer, err := signing.signAsAdmin(fmt.Sprintf("Move %s to %s?", span, args[0]), snapshot.File)
			if err != nil {
				return err
			}
			if err := evidence.Archive(a.store, a.authority, signer, cut, args[0]); err != nil {
				return fmt.Errorf("no record was deleted: %w", err)
			}
			a.say("Archived %s in %s, signed by %s. Keep that file: it is their only copy.", span, args[0], signer.Approver)
		}
		snapshot, err = a.authority.Refresh()
		if err != nil {
			return err
		}
		removed, err := evidence.Prune(a.store, snapshot, call.Now())
		if err != nil {
			return fmt.Errorf("only %s left the store; run this again to carry on: %w", phrase.Count(removed, "record"), err)
		}
		a.say("%s left the store.", phrase.Count(removed, "record"))
		if err := a.store.Shrink(ctx); err != nil {
			return fmt.Errorf("the store's file has not shrunk: %w", err)
		}
		if size, err := a.store.Size(); err == nil && size.WaitsForCompact() {
			a.say("%s", setup.CompactAdvice(size))
		}
		return nil
	}
}
