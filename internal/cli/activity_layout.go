package cli

import (
	"fmt"
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/record/activity"
)

const (
	narrowestActivity = 60  // columns
	pipedActivity     = 120 // columns
	usualDepth        = 6   // lines for each list of a digest
)

// An activityLayout turns an activity into lines, which cannot act on the terminal.
type activityLayout struct {
	*activity.Activity
	width   int
	shorten func(string) string // see nearby
}

// whole has the digest of all, and each run with its own digest and its calls.
func (l activityLayout) whole() []string {
	lines := l.top(usualDepth)
	for _, run := range l.Runs {
		lines = append(lines, "", runHeading(run))
		if len(l.Runs) > 1 {
			lines = append(append(lines, l.digest(run.Digest, usualDepth)...), "")
		}
		lines = append(lines, callLines(run.Lines, l.shorten)...)
	}
	return lines
}

// digests has each run's digest, with nothing left out.
func (l activityLayout) digests() []string {
	lines := l.period()
	for _, run := range l.Runs {
		lines = append(append(lines, "", runHeading(run)), l.digest(run.Digest, math.MaxInt)...)
	}
	return lines
}

// screen is whole if that fits, and otherwise the digest of all with as many runs and latest calls as do.
func (l activityLayout) screen(height int) []string {
	if l.Digest.Calls < height {
		if whole := l.whole(); l.rows(whole...) <= height {
			return whole
		}
	}
	const hint = "--calls lists every call, --digest all that each run touched."
	var top, headings []string
	for _, run := range l.Runs {
		headings = append(headings, runHeading(run))
	}
	room := 0
	for depth := usualDepth; depth > 0 && (top == nil || room < l.rows(headings[:min(len(headings), 2)]...)); depth-- {
		top = append(l.top(depth), "")
		room = height - l.rows(top...) - l.rows(hint)
	}
	shown := len(headings)
	for shown > 1 && l.rows(headings[:shown]...) > room-min(len(headings)-shown, 1) {
		shown = min(shown-1, max(room, 1))
	}
	room -= l.rows(headings[:shown]...) + min(len(headings)-shown, 1)
	lines := top
	for i, run := range l.Runs[:shown] {
		share := max(room/(shown-i), 0)
		latest := callLines(run.Lines[max(len(run.Lines)-share, 0):], l.shorten)
		for l.rows(latest...) > share {
			latest = latest[1:]
		}
		lines, room = append(append(lines, headings[i]), latest...), room-l.rows(latest...)
	}
	if shown < len(headings) {
		lines = append(lines, "and "+phrase.Count(len(headings)-shown, "earlier run"))
	}
	return append(lines, hint)
}

// rows returns how much of the screen's height the lines take.
func (l activityLayout) rows(lines ...string) (rows int) {
	for _, line := range lines {
		rows += 1 + max(utf8.RuneCountInString(line)-1, 0)/l.width
	}
	return rows
}

func (l activityLayout) top(depth int) []string {
	return append(l.period(), l.digest(l.Digest, depth)...)
}

func (l activityLayout) period() []string {
	text := l.Digest.Counts() + " in " + phrase.Count(len(l.Runs), "run")
	if !l.Since.IsZero() {
		text += " since " + phrase.Time(l.Since)
	}
	return append([]string{text}, gapsOf(l.Activity)...)
}

// gapsOf says which calls an activity lacks.
func gapsOf(found *activity.Activity) (lines []string) {
	if found.Cut && found.Digest.Calls != usualCalls {
		lines = append(lines, "The gateway looked back only as far as "+phrase.Time(found.Since)+
			"; `writehold audit export` has what came before.")
	} else if found.Cut {
		latest := phrase.Count(found.Digest.Calls, "call")
		lines = append(lines, "These are only the latest "+latest+"; --since 24h has the whole day.")
	}
	if caveat := found.Caveat(); caveat != "" {
		lines = append(lines, caveat)
	}
	return lines
}

// digestMargin is the width of a digest's titles.
const digestMargin = len("  Credentials read  ")

// digest gives each list at most depth lines, and fewer to those that matter less.
func (l activityLayout) digest(d activity.Digest, depth int) (lines []string) {
	for _, section := range d.Sections() {
		most, title := depth, section.Title
		if depth != math.MaxInt {
			most = max(depth/(1+section.Routine), 1)
		}
		for _, filled := range l.fill(section, most) {
			for _, line := range wrap(filled, l.width-digestMargin) {
				lines, title = append(lines, fmt.Sprintf("  %-*s%s", digestMargin-2, title, line)), ""
			}
		}
	}
	if caveat := d.Caveat(); caveat != "" {
		lines = append(lines, "  "+caveat)
	}
	return lines
}

// fill puts as many whole entries on so many lines as fit, and counts the rest. A long entry has a line to itself.
func (l activityLayout) fill(section activity.Section, most int) (lines []string) {
	if section.Entries == nil {
		return []string{section.None}
	}
	line, separator := "", ""
	if section.Folder != "" {
		line, separator = escape.Line("in "+l.shorten(section.Folder+"/")), ": "
	}
	for i, entry := range section.Entries {
		text, room, last := escape.Summary(l.shorten(entry.Text)), l.width-digestMargin, len(lines) == most-1
		if left := len(section.Entries) - i - 1; last && left > 0 {
			room -= len(andMore(left))
		}
		switch {
		case i == 0 || utf8.RuneCountInString(line+separator+text) < room:
			line += separator + text
		case last:
			return append(lines, line+andMore(len(section.Entries)-i))
		default:
			lines, line = append(lines, line+","), text
		}
		separator = ", "
	}
	return append(lines, line)
}

func andMore(n int) string { return fmt.Sprintf(", and %d more", n) }

func runHeading(run *activity.Run) string {
	const layout = "Jan 2 15:04"
	first, last := run.First.Local().Format(layout), run.Last.Local().Format(layout)
	day, clock := last[:len(last)-len("15:04")], last[len(last)-len("15:04"):]
	period := first + " to " + last
	if first == last {
		period = first
	} else if strings.HasPrefix(first, day) {
		period = first + " to " + clock
	}
	who := phrase.List(run.Who, 3, "others")
	return escape.Line(fmt.Sprintf("Run %s  %s, %s, %s", run.ID, who, period, phrase.Count(run.Calls, "call")))
}

// callLines has a line for each call. A cell that is longer than most pushes only its own line aside.
func callLines(calls []activity.Line, shorten func(string) string) []string {
	most := []int{0, len("With its agent"), 28, 48, 32, 0}
	cells, widths := make([][]string, len(calls)), make([]int, len(most))
	for i, l := range calls {
		layout, id := time.TimeOnly, l.ID
		if call.Now().Sub(l.Time) > activity.Day {
			layout = "Jan _2 15:04:05"
		}
		if !l.Governed() && l.State != call.Denied && !l.WasHeld() {
			id = "" // it is long, and leads to nothing more
		}
		about, basis := shorten(l.AboutWithRisk()), strings.TrimSuffix(l.Basis+"; "+l.Undo, "; ")
		cells[i] = []string{l.Time.Local().Format(layout), l.StateText(), l.Subject(), about, basis, id}
		for j, cell := range cells[i] {
			cells[i][j] = escape.Summary(cell)
			widths[j] = max(widths[j], min(utf8.RuneCountInString(cells[i][j]), most[j]))
		}
	}
	lines := make([]string, len(calls))
	for i, row := range cells {
		for j, cell := range row {
			row[j] = cell + strings.Repeat(" ", max(widths[j]-utf8.RuneCountInString(cell), 0))
		}
		lines[i] = "  " + strings.TrimRight(strings.Join(row, "  "), " ")
	}
	return lines
}
