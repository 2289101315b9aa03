package cli

import (
	"bufio"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/mcp/launch"
)

// say prints a line. Whatever a model or server put into it cannot act on the terminal.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.out, escape.Block(fmt.Sprintf(format, args...)))
}

func jsonFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("json", false, "print JSON")
}

func (a *app) printJSON(value any) error {
	text, err := json.Marshal(value, json.Deterministic(true), jsontext.WithIndent("  "), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err == nil {
		_, err = fmt.Fprintln(a.out, escape.Block(string(text)))
	}
	return err
}

// A table prints aligned columns. No cell can break out of its line or column.
type table struct {
	buffer  *bufio.Writer
	columns *tabwriter.Writer
}

func (a *app) table(headings ...string) table {
	buffer := bufio.NewWriter(a.out)
	t := table{buffer, tabwriter.NewWriter(buffer, 0, 0, 2, ' ', 0)}
	if len(headings) > 0 {
		t.row(headings...)
	}
	return t
}

// printList prints items as JSON or as a table, or else the sentence that says there are none.
func printList[T any](a *app, items []T, asJSON bool, none string, headings []string, add func(table, T)) error {
	if asJSON {
		return a.printJSON(items)
	}
	if len(items) == 0 {
		a.say("%s", none)
		return nil
	}
	t := a.table(headings...)
	for _, item := range items {
		add(t, item)
	}
	return t.end()
}

func (t table) row(cells ...string) {
	for i, cell := range cells {
		cells[i] = escape.Line(cell)
	}
	fmt.Fprintln(t.columns, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
}

// field prints a name and its value, if there is one.
func (t table) field(name, value string) {
	if value != "" {
		t.row("  "+name, value)
	}
}

func (t table) end() error {
	t.columns.Flush()
	return t.buffer.Flush()
}

func clock(t time.Time) string { return t.Local().Format(time.DateTime) }

// until says how far off a deadline is.
func until(deadline time.Time) string {
	left := max(0, deadline.Sub(call.Now())).Round(time.Second)
	if left < 2*time.Minute {
		return left.String()
	}
	return strings.TrimSuffix(left.Round(time.Minute).String(), "0s")
}

func join[T ~string](words []T) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = string(word)
	}
	return strings.Join(texts, ", ")
}

// launch prints what a signer has to know of a launch.
func (t table) launch(shape launch.Shape) {
	t.field("Launch", shape.String())
	t.field("Runs in", shape.Cwd)
	t.field("Variables", join(shape.Env))
	t.field("Headers", join(shape.Headers))
	t.field("Sandbox", shape.Sandbox.String())
}
