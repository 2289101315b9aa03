package inbox

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A page holds about sheetBytes, where no row counts for less than leastRow.
// Longer values than pieceBytes go on in further rows, so all of any change can be read.
const (
	sheetBytes = 150_000
	leastRow   = 100
	pieceBytes = 4000
)

// A sheet is one page of a change.
type sheet struct {
	Page, Pages int
	Link        string // to this sheet, but for the page's number

	Arguments []change.Field
	Heading   string // of what follows the arguments
	Fields    []change.Field
	Columns   []string
	Rows      [][]string
	Lines     []line

	used int
}

// A line is one row of a diff: Lead, then what differs from its counterpart, then Tail.
type line struct {
	Kind                change.LineKind // empty for the gap between hunks
	Old, New            int
	Lead, Changed, Tail string
	Note                string
	Continued           bool
}

// fileHeading is the kind of the line that names one of several files.
const fileHeading change.LineKind = "file"

// takes counts a row, and reports whether it is on this page.
func (s *sheet) takes(size int) bool {
	s.Pages = s.used/sheetBytes + 1
	s.used += max(size, leastRow)
	return s.Pages == s.Page
}

// addChange leaves out the arguments that stand above it, word for word.
func (s *sheet) addChange(c *change.Change, above []fact) {
	for _, a := range c.Arguments {
		if !slices.Contains(above, fact{strings.TrimPrefix(a.Path, "args."), a.Value}) {
			s.addField(&s.Arguments, change.Field{Path: a.Path, After: a.Value})
		}
	}
	if len(s.Arguments) > 0 {
		s.Heading = c.FieldsHeading()
	}
	for _, f := range c.Fields {
		s.addField(&s.Fields, f)
	}
	s.Columns = c.Columns
	for _, row := range c.Rows {
		size := 0
		for _, cell := range row {
			size += len(cell) + len("<td></td>")
		}
		if s.takes(size) {
			s.Rows = append(s.Rows, row)
		}
	}
	s.addHunks(c.Hunks)
	for _, f := range c.Files {
		heading, before := line{Kind: fileHeading, Lead: f.Path, Note: f.Summary}, len(s.Lines)
		starts := s.takes(len(f.Path) + len(f.Summary))
		s.addHunks(f.Hunks)
		if starts || len(s.Lines) > before { // a file that goes on from the page before is named again
			s.Lines = slices.Insert(s.Lines, before, heading)
		}
	}
	highlight(s.Lines)
}

func (s *sheet) addHunks(hunks []change.Hunk) {
	for i, hunk := range hunks {
		if i > 0 && s.takes(0) {
			s.Lines = append(s.Lines, line{})
		}
		for _, l := range hunk.Lines {
			s.addLine(l)
		}
	}
}

// addArguments is for a call that has no diff.
func (s *sheet) addArguments(arguments wire.Value) {
	members, _ := wire.ParseObject(arguments)
	for _, m := range members {
		text := unquoted(m.Value)
		if text == "" {
			text = indented(m.Value)
		}
		s.addField(&s.Fields, change.Field{Path: escape.Line(m.Name), After: text})
	}
}

// addJSON shows a payload as it is.
func (s *sheet) addJSON(payload wire.Value) {
	n := 0
	for text := range strings.SplitSeq(indented(payload), "\n") {
		n++
		s.addLine(change.Line{Kind: change.Context, New: n, Text: text})
	}
}

func (s *sheet) addField(to *[]change.Field, f change.Field) {
	if !f.Changed {
		f.Before = ""
	}
	for first := true; first || f.Before != "" || f.After != ""; first = false {
		row := f
		row.Before, f.Before = cut(f.Before)
		row.After, f.After = cut(f.After)
		f.Path = "…"
		if s.takes(len(row.Path) + len(row.Before) + len(row.After)) {
			*to = append(*to, row)
		}
	}
}

func (s *sheet) addLine(l change.Line) {
	row := line{Kind: l.Kind, Old: l.Old, New: l.New}
	for first := true; first || l.Text != ""; first = false {
		row.Lead, l.Text = cut(l.Text)
		if l.Text == "" {
			row.Note = l.Note
		}
		row.Continued = !first
		if s.takes(len(row.Lead)) {
			s.Lines = append(s.Lines, row)
		}
	}
}

func cut(text string) (piece, rest string) {
	end := min(len(text), pieceBytes)
	for end < len(text) && end > pieceBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end], text[end:]
}

// highlight marks the words that differ, where some lines are replaced by as many.
func highlight(lines []line) {
	var removed []line
	for start, end := 0, 0; start < len(lines); start = end {
		for end < len(lines) && lines[end].Kind == lines[start].Kind {
			end++
		}
		run := lines[start:end]
		if run[0].Kind == change.Added && len(run) == len(removed) {
			for i := range run {
				highlightPair(&removed[i], &run[i])
			}
		}
		removed = nil
		if run[0].Kind == change.Removed {
			removed = run
		}
	}
}

func highlightPair(before, after *line) {
	const breaks = " \t(),;:=\"'/[]{}"
	a, b := before.Lead, after.Lead
	lead, tail := 0, 0
	for i := 0; i < min(len(a), len(b)) && a[i] == b[i]; i++ {
		if strings.IndexByte(breaks, a[i]) >= 0 {
			lead = i + 1
		}
	}
	for i := 1; i <= min(len(a), len(b))-lead && a[len(a)-i] == b[len(b)-i]; i++ {
		if strings.IndexByte(breaks, a[len(a)-i]) >= 0 {
			tail = i
		}
	}
	if strings.TrimSpace(a[:lead]+a[len(a)-tail:]) == "" {
		return // they have nothing in common
	}
	for _, l := range []*line{before, after} {
		l.Lead, l.Changed, l.Tail = l.Lead[:lead], l.Lead[lead:len(l.Lead)-tail], l.Lead[len(l.Lead)-tail:]
	}
}
