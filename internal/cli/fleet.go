package cli

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/fleet/overview"
	"github.com/writehold/writehold/internal/lib/phrase"
)

const noLaptops = "No laptop is listed. Each joins with `writehold join`."

// maxCell keeps one laptop's long name from widening a column for a thousand.
const maxCell = 40

const screenful = 40 // rows

// laptopSource adds the flags of a command that shows laptops, and returns what lists those that go by a name.
func (a *app) laptopSource(command *cobra.Command) func(ctx context.Context, name string) ([]overview.Laptop, error) {
	a.jsonFlag(command)
	source := a.readOnlySource(command)
	silence := command.Flags().String("silent-after", "24h",
		"show a laptop as silent if it has not reported for this `time`")
	return func(ctx context.Context, name string) ([]overview.Laptop, error) {
		q := overview.Query{Name: name}
		if err := q.SilentAfter.UnmarshalText([]byte(*silence)); err != nil || q.SilentAfter <= 0 {
			return nil, usageError("--silent-after takes a length of time, such as 12h or 3d")
		}
		return ask(ctx, source, overview.List, q)
	}
}

func (a *app) fleetCommand(command *cobra.Command) runFunc {
	list := a.laptopSource(command)
	onlyProblems := command.Flags().Bool("problems", false, "leave out the laptops that are ok or idle")
	return func(ctx context.Context, _ []string) error {
		laptops, err := list(ctx, "")
		if err != nil {
			return err
		}
		summary, none := overview.Summary(laptops), noLaptops
		if *onlyProblems && len(laptops) > 0 {
			none = summary
			laptops = slices.DeleteFunc(laptops, func(l overview.Laptop) bool {
				return l.Status == overview.OK || l.Status == overview.Idle
			})
		}
		headings := []string{
			"STATUS", "PERSON", "MACHINE", "VERSION", "BASELINE", "LAST WORD", "SERVERS", "HOOKS", "PROBLEMS",
		}
		err = printList(a, laptops, none, headings, func(t table, l overview.Laptop) {
			t.row(string(l.Status), phrase.Clip(l.Person, maxCell), phrase.Clip(l.Machine, maxCell),
				phrase.Clip(l.Version, maxCell/2), l.BaselineText(), humanize.Time(l.HeardAt),
				l.ServersText(), l.HooksText(), cmp.Or(firstOf(l.Notes(), 2), "-"))
		})
		if len(laptops) > screenful && !*onlyProblems {
			summary += " For only those that need a look, add --problems."
		}
		if err == nil && !a.asJSON && len(laptops) > 0 {
			a.say("\n%s", summary)
		}
		return err
	}
}

// firstOf names the first few items, and counts the rest.
func firstOf(items []string, few int) string {
	shown := slices.Clone(items[:min(len(items), few)])
	for i, item := range shown {
		shown[i] = phrase.Clip(item, 2*maxCell)
	}
	if len(items) > few {
		shown = append(shown, "and "+strconv.Itoa(len(items)-few)+" more")
	}
	return join(shown)
}

func (a *app) fleetShowCommand(command *cobra.Command) runFunc {
	list := a.laptopSource(command)
	return func(ctx context.Context, args []string) error {
		laptops, err := list(ctx, args[0])
		if err != nil {
			return err
		}
		if a.asJSON {
			return a.printJSON(laptops)
		}
		for _, l := range laptops {
			if err := a.printLaptop(l); err != nil {
				return err
			}
		}
		return nil
	}
}

func (a *app) printLaptop(l overview.Laptop) error {
	a.heading("%s, of %s: %s", l.Machine, l.Person, l.Status)
	if explanation := l.Explanation(); explanation != "" {
		a.flow("  ", explanation)
	}
	for _, note := range l.Notes() {
		a.flow("  ! ", note)
	}
	a.say("")
	t := a.table()
	t.field("Id", l.ID)
	t.field("Version", l.Version)
	t.field("Baseline", l.BaselineText())
	t.field("Joined", phrase.Time(l.JoinedAt))
	t.field("Last word", phrase.Time(l.HeardAt))
	if !l.LeftAt.IsZero() {
		t.field("Left", phrase.Time(l.LeftAt))
	}
	t.field("Records", strconv.FormatInt(l.Records, 10))
	if err := t.end(); err != nil || len(l.Hooks)+len(l.Servers) == 0 {
		return err
	}
	a.say("")
	t = a.table("  APP", "TOOLS", "PACKAGE OR HOST", "GATE")
	for _, h := range l.Hooks {
		t.row("  "+h.App, "its own", "-", h.Gating.Text())
	}
	for _, s := range l.Servers {
		t.row("  "+cmp.Or(s.App, "-"), s.Name, cmp.Or(s.Package, s.Host, "-"), s.Gating.Text())
	}
	return t.end()
}

func (a *app) fleetServersCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	source := a.readOnlySource(command)
	return func(ctx context.Context, _ []string) error {
		servers, err := ask(ctx, source, overview.Inventory, struct{}{})
		if err != nil {
			return err
		}
		headings := []string{"PACKAGE OR HOST", "LAPTOPS", "UNGATED", "USED BY", "UNGATED BY"}
		return printList(a, servers, "No MCP server is known.", headings, func(t table, s overview.Server) {
			t.row(phrase.Clip(s.Source(), 2*maxCell), strconv.Itoa(s.Laptops), strconv.Itoa(s.Ungated),
				firstOf(s.Users(), 3), cmp.Or(firstOf(s.UngatedPeople, 3), "-"))
		})
	}
}

func (a *app) fleetForgetCommand(command *cobra.Command) runFunc {
	source := a.readOnlySource(command)
	return func(ctx context.Context, args []string) error {
		l, err := ask(ctx, source, overview.Forget, args[0])
		if err == nil {
			a.flow("", "Forgot "+l.Machine+", of "+l.Person+". If it reports again, it is listed again.")
		}
		return err
	}
}
