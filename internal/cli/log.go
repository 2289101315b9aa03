package cli

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/record/audit"
)

func (a *app) logCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	limit := command.Flags().UintP("limit", "n", 100,
		"the `number` of records to list; writehold audit export prints them all")
	machine := command.Flags().String("machine", "",
		"list only the records of the joined laptop with this `name` or id")
	source := a.overseeing(command)
	return a.onRecord(a.openLog, func(ctx context.Context, _ []string) (err error) {
		var lines []string
		if *machine == "" {
			lines, err = ask(ctx, source, admin.Log, *limit)
		} else {
			lines, err = ask(ctx, source, admin.LaptopLog, admin.LaptopRecords{Machine: *machine, Limit: *limit})
		}
		if err != nil {
			return err
		}
		return a.printRecords(lines, false)
	})
}

func (a *app) traceCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	source := a.overseeing(command)
	return a.onRecord(a.openLog, func(ctx context.Context, args []string) error {
		lines, err := ask(ctx, source, admin.Trace, args[0])
		if err != nil {
			return err
		}
		return a.printRecords(lines, true)
	})
}

// openLog is openCurrent for a command that needs no policy. It skips reading the
// statements, which is slow in a store with many revisions.
func (a *app) openLog(ctx context.Context) error {
	if a.trustConfig { // an edit of the file goes on the record first
		return a.openCurrent(ctx)
	}
	if err := a.openExisting(ctx); err != nil {
		return err
	}
	a.sweep()
	return nil
}

func (a *app) printRecords(lines []string, ofOneCall bool) error {
	if a.asJSON {
		values := make([]wire.Value, len(lines))
		for i, line := range lines {
			values[i] = wire.Value(line)
		}
		return a.printJSON(values)
	}
	t := a.table()
	for i, line := range lines {
		e, err := audit.ParseEntry([]byte(line))
		if err != nil {
			return errors.New("a record cannot be read; run `writehold audit verify`")
		}
		seq, subject := strconv.FormatInt(e.Seq, 10), e.Subject()
		if !ofOneCall {
			t.row(seq, phrase.Time(e.Time), e.Event, e.ID, subject, recordText(e))
			continue
		}
		if i == 0 {
			about := a.table()
			about.row(subject + "  " + e.ID)
			about.field("Asked by", e.Agent+", for "+e.For)
			about.field("Run", e.RunID)
			about.field("Host says", hostText(e.Host))
			about.field("Shown", string(e.Shown))
			about.field("Revision", phrase.Short(e.Revision))
			about.row()
			about.end()
		}
		t.row(seq, phrase.Time(e.Time), e.Event, recordText(e))
	}
	return t.end()
}

// recordText says in a few words what is particular to a record.
func recordText(e *audit.Entry) string {
	var parts []string
	switch state := call.State(e.Event); {
	case e.Event == audit.Read:
		parts = append(parts, string(cmp.Or(call.State(e.Code), e.State)))
	case e.Machine != "":
		parts = append(parts, e.For+" on "+e.Machine)
	case e.Event == audit.Opened:
		return "by " + e.Viewer.Name + " (" + e.Viewer.Via + ")"
	case e.Event == audit.Joined || e.Event == audit.Replayed:
		return hostText(e.Host)
	case state == call.Pending, state == call.Sending && len(e.Approvers) == 0:
		parts = append(parts, string(e.Verdict)+" by "+approval.CausesText(&e.Call))
		if e.Risky {
			parts = append(parts, "risky")
		}
	case e.Event == audit.Frozen:
		for _, f := range authority.FreezesIn(e.Statement) {
			parts = append(parts, strings.TrimSuffix(f.Scope()+": "+f.Reason, ": "))
		}
	case e.Event == audit.Decision:
		// Its code is that of the call as it stood.
	case e.ID == "" && e.Server == "" && e.Revision != "":
		parts = append(parts, "revision "+phrase.Short(e.Revision))
	case e.Code != "" && string(e.Code) != e.Event:
		parts = append(parts, string(e.Code))
	}
	if credit := approval.Credit(e); credit != "" {
		parts = append(parts, credit)
	}
	if e.Reason != "" {
		parts = append(parts, e.Reason)
	}
	return strings.Join(parts, "; ")
}
