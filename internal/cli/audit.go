package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/record/evidence"
	"github.com/writehold/writehold/internal/record/report"
)

func (a *app) checkpointCommand(command *cobra.Command) runFunc {
	command.Long = `Prints a C2SP checkpoint: the size and root of the tree over every record so far.

Kept where this machine cannot change it, it lets "audit verify --checkpoint" show
that the log was cut off or rewritten, even by someone who holds the store's key.`
	asJSON := jsonFlag(command)
	return func(ctx context.Context, _ []string) error {
		if err := a.openStore(ctx, false); err != nil {
			return err
		}
		tree, err := a.store.Tree()
		if err != nil {
			return fmt.Errorf("nothing was signed: %w", err)
		}
		key, note := a.store.Key.InForce().Public(), tree.Checkpoint(a.store.Key)
		if !*asJSON {
			_, err = io.WriteString(a.out, note)
			return err
		}
		noteKey, err := audit.NoteKey(key)
		return cmp.Or(err, a.printJSON(map[string]any{"records": tree.Seq, "root": tree.Root(), "note": note, "public_key": a.store.Key.Public(), "verifier_key": noteKey}))
	}
}

func (a *app) exportCommand(command *cobra.Command) runFunc {
	command.Long = `Prints every record that is not in an archive, and then a checkpoint: a file that
"audit verify" checks on any machine.

With a filter, or as CSV, it prints the records in the store that match, and signs
nothing. A filter takes * and ?, and may be repeated to match any of several.`
	command.Example = `  writehold audit export > record.jsonl
  writehold audit export --since 2027-01-01 --tool 'ledger.post_*' --event decision --format csv`
	flags := command.Flags()
	flags.SortFlags = false
	format, period := flags.String("format", "jsonl", "jsonl or csv"), periodFlags(command)
	fields := evidence.Fields()
	globs := make([][]string, len(fields))
	for i, field := range fields {
		flags.StringArrayVar(&globs[i], field.Name, nil, "only the records of "+field.About)
	}
	return func(ctx context.Context, _ []string) error {
		if *format != "jsonl" && *format != "csv" {
			return usageError("--format takes jsonl or csv")
		}
		filter := evidence.Filter{Period: *period}
		for i, field := range fields {
			if globs[i] != nil {
				filter.Conditions = append(filter.Conditions, evidence.Condition{Field: field, Globs: globs[i]})
			}
		}
		if err := cmp.Or(checkPeriod(*period), a.openStore(ctx, false)); err != nil {
			return err
		}
		// An export is wanted most when the store is in trouble, so neither failure stops it.
		a.store.Sweep()
		var archived int64
		if signed, err := evidence.Signed(a.store); err == nil && signed.ArchivedThrough() > 0 {
			archived = signed.ArchivedThrough()
			a.warn(fmt.Sprintf("records up to %d are in archives, which `writehold audit verify` lists", archived))
		}
		if *format == "jsonl" && filter.Period == (evidence.Period{}) && filter.Conditions == nil {
			return evidence.Export(a.store, archived, a.out)
		}
		return evidence.Select(a.store, filter, *format == "csv", a.out)
	}
}

func (a *app) reportCommand(command *cobra.Command) runFunc {
	command.Example = "  writehold audit report --since 2027-01-01 --until 2027-04-01 --format html > q1.html"
	format := command.Flags().String("format", "markdown", "markdown or html")
	asJSON, period := jsonFlag(command), periodFlags(command)
	return func(ctx context.Context, _ []string) error {
		write, known := map[string]func(*report.Report, io.Writer) error{"markdown": (*report.Report).Markdown, "html": (*report.Report).HTML}[*format]
		if !known {
			return usageError("--format takes markdown or html")
		}
		if err := checkPeriod(*period); err != nil {
			return err
		}
		snapshot, err := a.inForce(ctx)
		if err != nil {
			return err
		}
		r, err := report.Make(a.store, snapshot, *period)
		if err != nil {
			return err
		}
		if *asJSON {
			return a.printJSON(r)
		}
		return write(r, a.out)
	}
}

func (a *app) sendCommand(*cobra.Command) runFunc {
	return a.withPolicy(func(ctx context.Context, snapshot *authority.Snapshot, _ []string) error {
		if snapshot.File.Evidence == (config.Evidence{}) {
			return errors.New("the policy in force sends nothing; add a file or a webhook under evidence:, and run `writehold apply`")
		}
		if _, err := a.store.Enlist(); err != nil {
			return err
		}
		sender := evidence.Sender{Store: a.store, Authority: a.authority, Warn: a.warn}
		if err := sender.Flush(ctx); err != nil {
			return err
		}
		a.say("Every receiver is up to date.")
		return nil
	})
}
