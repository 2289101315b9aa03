package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/store"
)

func labelText(l call.RunLabel) string {
	return fmt.Sprintf("%s, from %s (call %s)", l.Label, l.Tool, l.Call)
}

func (a *app) labelsCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	return a.withPolicy(func(context.Context, *authority.Snapshot, []string) error {
		runs, err := a.store.LabelledRuns(time.Time{})
		if err != nil {
			return err
		}
		headings := []string{"RUN", "AGENT", "FOR", "LATEST", "LABEL"}
		return printList(a, runs, "No run has a label.", headings, func(t table, run *store.LabelledRun) {
			for _, l := range run.Labels {
				t.row(run.ID, run.Agent, run.For, phrase.Time(run.Since), labelText(l))
			}
		})
	})
}

func (a *app) clearLabelsCommand(command *cobra.Command) runFunc {
	signing := a.signing(command)
	return a.withPolicy(func(_ context.Context, snapshot *authority.Snapshot, args []string) error {
		run, err := approval.FindLabelledRun(a.store.Reader, args[0])
		if err != nil {
			return err
		}
		a.say("%s", escape.Line(fmt.Sprintf("Run %s, of %s for %s", run.ID, run.Agent, run.For)))
		for _, l := range run.Labels {
			a.say("  %s", escape.Line(labelText(l)))
		}
		signer, err := signing.sign("Clear these labels?", snapshot.File, approval.Clearers(snapshot.File, run))
		if err != nil {
			return err
		}
		tally, err := a.approvals().ClearLabels(run, signer)
		if err != nil {
			return err
		}
		if tally.Met() {
			a.say("Cleared. Calls that are waiting still wait.")
		} else {
			a.say("Signed, and not yet cleared.%s", approval.Unmet(tally.Needs))
		}
		return nil
	})
}
