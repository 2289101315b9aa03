package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/record/evidence"
)

func (a *app) checkpointCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	source := a.overseeing(command)
	return a.onRecord(a.openExisting, func(ctx context.Context, _ []string) error {
		head, err := ask(ctx, source, admin.Checkpoint, struct{}{})
		if err != nil {
			return err
		}
		// It is kept as proof against the store, so it has to be one.
		if _, err := audit.OpenCheckpoint(head.Note, head.PublicKey); err != nil {
			return fmt.Errorf("the checkpoint does not verify: %w", err)
		}
		return printAs(a, head, func(head admin.SignedHead) error {
			_, err := io.WriteString(a.out, head.Note)
			return err
		})
	})
}

func (a *app) exportCommand(command *cobra.Command) runFunc {
	flags := command.Flags()
	flags.SortFlags = false
	format, period := flags.String("format", "jsonl", "the output `format`: jsonl or csv"), periodFlags(command)
	conditions := make([]evidence.Condition, len(evidence.Fields()))
	for i, field := range evidence.Fields() {
		conditions[i].Field = field
		flags.StringArrayVar(&conditions[i].Globs, field.Name, nil, "print only the records of "+field.About)
	}
	source := a.overseeing(command)
	return func(ctx context.Context, _ []string) error {
		if *format != "jsonl" && *format != "csv" {
			return usageError("--format takes jsonl or csv")
		}
		filter := evidence.Filter{Period: *period}
		filter.Conditions = slices.DeleteFunc(conditions, func(c evidence.Condition) bool { return c.Globs == nil })
		if err := checkPeriod(*period); err != nil {
			return err
		}
		return a.onRecord(a.openExisting, func(ctx context.Context, _ []string) error {
			missing, err := ask(ctx, source, admin.Gaps, struct{}{})
			if err != nil && a.remote != nil { // here, a store that is in trouble is exported all the same
				return err
			}
			if len(missing.Archives) > 0 {
				through := missing.Archives[len(missing.Archives)-1].Through
				a.warn(fmt.Sprintf("records up to %d are in archives, which `writehold audit verify` lists", through))
			}
			return download(ctx, source, admin.Export, admin.Selection{Filter: filter, CSV: *format == "csv"}, a.out)
		})(ctx, nil)
	}
}

func (a *app) reportCommand(command *cobra.Command) runFunc {
	format := command.Flags().String("format", "markdown", "the output `format`: markdown or html")
	a.jsonFlag(command)
	period := periodFlags(command)
	source := a.overseeing(command)
	return func(ctx context.Context, _ []string) error {
		if *format != "markdown" && *format != "html" {
			return usageError("--format takes markdown or html")
		}
		if err := checkPeriod(*period); err != nil {
			return err
		}
		if a.remote == nil {
			if _, err := a.inForce(ctx); err != nil {
				return err
			}
		}
		order := admin.ReportOrder{Period: *period, Format: *format}
		if !a.asJSON {
			return download(ctx, source, admin.Report, order, a.out)
		}
		order.Format = "json"
		var text bytes.Buffer
		if err := download(ctx, source, admin.Report, order, &text); err != nil {
			return err
		}
		return a.printJSON(jsontext.Value(text.Bytes()))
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
		return a.sayIfDone(sender.Flush(ctx), "Every receiver is up to date.")
	})
}

// A timeFlag is a flag that takes a date, a time, or how long ago.
type timeFlag struct{ *time.Time }

func (timeFlag) Type() string { return "when" }

func (timeFlag) String() string { return "" }

func (m timeFlag) Set(text string) error {
	var ago config.Duration
	if ago.UnmarshalText([]byte(text)) == nil {
		*m.Time = time.Now().Add(-time.Duration(ago))
		return nil
	}
	for _, written := range []string{text, text + " 00:00"} {
		if t, ok := phrase.ParseTime(written, time.Local); ok {
			*m.Time = t
			return nil
		}
	}
	return errors.New("write a date like 2027-01-31, a time like 2027-01-31T09:00:00Z, or an age like 90d")
}

func periodFlags(command *cobra.Command) *evidence.Period {
	p := new(evidence.Period)
	command.Flags().Var(timeFlag{&p.Since}, "since", "start at this date, time or age, such as 2027-01-01 or 30d")
	command.Flags().Var(timeFlag{&p.Until}, "until", "stop just before this date, time or age")
	return p
}

func checkPeriod(p evidence.Period) error {
	if !p.Until.IsZero() && !p.Since.Before(p.Until) {
		return usageError("--since must come before --until, which is itself left out")
	}
	return nil
}
