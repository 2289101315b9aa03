package cli

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/mcp/launch"
)

// say prints a line. Whatever a model or server put into it cannot act on the terminal.
func (a *app) say(format string, args ...any) {
	fmt.Fprintln(a.out, escape.Block(fmt.Sprintf(format, args...)))
}

// sayIfDone ends a command: it returns err, and prints the line only if that is nil.
func (a *app) sayIfDone(err error, format string, args ...any) error {
	if err == nil {
		a.say(format, args...)
	}
	return err
}

func (a *app) jsonFlag(command *cobra.Command) {
	command.Flags().BoolVar(&a.asJSON, "json", false, "print JSON")
}

// printAs prints a value as JSON if --json asks for that, and otherwise with printText.
func printAs[T any](a *app, value T, printText func(T) error) error {
	if a.asJSON {
		return a.printJSON(value)
	}
	return printText(value)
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
func printList[T any](a *app, items []T, none string, headings []string, add func(table, T)) error {
	if a.asJSON {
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

const pageWidth = 80

// colorful reports whether standard output shows styles. A Windows console
// shows their escapes as text unless a program switches them on.
func colorful() bool {
	return term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb" && runtime.GOOS != "windows"
}

// heading starts a part of the output.
func (a *app) heading(format string, args ...any) {
	text := escape.Line(fmt.Sprintf(format, args...))
	if colorful() {
		text = "\x1b[1m" + text + "\x1b[0m"
	}
	fmt.Fprintf(a.out, "\n%s\n", text)
}

// section is a heading with a blank line below it.
func (a *app) section(title string) {
	a.heading("%s", title)
	a.say("")
}

// flow prints text after lead, broken between words and indented to lead's
// width. Nothing is cut off, and no text can start a line of its own.
func (a *app) flow(lead, text string) {
	lead = escape.Line(lead)
	margin := utf8.RuneCountInString(lead)
	for _, line := range wrap(escape.Line(text), pageWidth-margin) {
		fmt.Fprintln(a.out, strings.TrimRight(lead+line, " "))
		lead = strings.Repeat(" ", margin)
	}
}

// wrap breaks text between words, into lines that are wider than width only if a word is.
func wrap(text string, width int) (lines []string) {
	line, used := "", -1 // the first word has no space before it
	for word := range strings.SplitSeq(text, " ") {
		length := utf8.RuneCountInString(word)
		if used >= 0 && used+len(" ")+length > width {
			lines, line, used = append(lines, line), "", -1
		} else if used >= 0 {
			line += " "
		}
		line, used = line+word, used+len(" ")+length
	}
	return append(lines, line)
}

// nearby shortens the paths in text that are in the working or the home folder.
func nearby(text string) string { return shortener()(text) }

// shortener returns nearby, for many texts.
func shortener() func(string) string {
	const separator = string(filepath.Separator)
	home, _ := os.UserHomeDir()
	dir, _ := os.Getwd()
	return func(text string) string {
		text = " " + text
		for _, folder := range [][2]string{{dir, "."}, {home, "~"}} {
			if len(folder[0]) > len(`C:\`) && (folder[1] == "~" || !strings.HasPrefix(home+separator, dir+separator)) {
				text = strings.ReplaceAll(text, " "+folder[0]+separator, " "+folder[1]+separator)
			}
		}
		return text[1:]
	}
}

// typedItems splits a list that a person has typed, with commas or spaces.
func typedItems(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }
