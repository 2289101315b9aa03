package change

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/width"
)

// Text lays out all of c for a terminal. Long lines are wrapped behind a mark,
// so that no part of one can pass for a line of its own. Every line is indented.
func Text(c *Change, width int) string { return render(c, width, false) }

// ColorText is Text with removals in red and additions in green.
func ColorText(c *Change, width int) string { return render(c, width, true) }

// A style is the parameter of an SGR escape.
type style string

const (
	plain  style = ""
	bold   style = "1"
	red    style = "31"
	green  style = "32"
	yellow style = "33"
)

const (
	minRoom  = 16 // for text, however narrow the terminal
	maxLabel = 32 // a longer path does not widen its column
)

type screen struct {
	strings.Builder
	width int
	color bool
}

func render(c *Change, width int, color bool) string {
	s := &screen{width: width, color: color}
	if c.Summary != "" {
		s.line(bold, "", c.Summary)
	}
	for _, note := range c.Notes {
		s.line(yellow, "", note)
	}
	arguments := make([]Field, len(c.Arguments))
	for i, a := range c.Arguments {
		arguments[i] = Field{Path: "args." + a.Path, After: a.Value}
	}
	s.fields(arguments, "")
	s.fields(c.Fields, c.FieldsHeading())
	s.table(c.Columns, c.Rows)
	s.hunks(c.Hunks)
	for i, f := range c.Files {
		if i == 0 || f.Hunks != nil || c.Files[i-1].Hunks != nil {
			s.WriteByte('\n')
		}
		s.line(bold, "▸ ", f.Path+"  ⟨"+f.Summary+"⟩")
		s.hunks(f.Hunks)
	}
	if c.Omitted != "" {
		s.WriteByte('\n')
		s.line(yellow, "", c.Omitted)
	}
	return s.String()
}

// line writes text after a gutter, on as many rows as it takes.
func (s *screen) line(st style, gutter, text string) {
	text = strings.ReplaceAll(text, "\t", "    ")
	for {
		end := fitting(text, max(minRoom, s.width-2-cells(gutter)))
		row := strings.TrimRight("  "+gutter, " ")
		if end > 0 {
			row = "  " + gutter + text[:end]
		}
		if s.color && st != plain {
			row = "\x1b[" + string(st) + "m" + row + "\x1b[0m"
		}
		s.WriteString(row + "\n")
		text = text[end:]
		if text == "" {
			return
		}
		gutter = strings.Repeat(" ", max(0, cells(gutter)-2)) + "↪ "
	}
}

func (s *screen) hunks(hunks []Hunk) {
	if len(hunks) == 0 {
		return
	}
	highest := 0
	for _, l := range hunks[len(hunks)-1].Lines {
		highest = max(highest, l.Old, l.New)
	}
	digits := len(strconv.Itoa(highest))
	number := func(n int) string { return fmt.Sprintf("%*s", digits, strings.TrimPrefix(strconv.Itoa(n), "0")) }
	s.WriteByte('\n')
	for i, hunk := range hunks {
		if i > 0 {
			s.line(plain, "", "⋮")
		}
		for _, l := range hunk.Lines {
			sign, st := "   ", plain
			switch l.Kind {
			case Added:
				sign, st = " + ", green
			case Removed:
				sign, st = " - ", red
			}
			if l.Note != "" {
				l.Text += "  ⟨" + l.Note + "⟩"
			}
			s.line(st, number(l.Old)+" "+number(l.New)+sign, l.Text)
		}
	}
}

func (s *screen) fields(fields []Field, heading string) {
	if len(fields) == 0 {
		return
	}
	s.WriteByte('\n')
	if heading != "" {
		s.line(plain, "", heading)
	}
	widest := 0
	for _, f := range fields {
		if n := cells(f.Path); n <= maxLabel {
			widest = max(widest, n)
		}
	}
	for _, f := range fields {
		write := func(st style, sign, value string) {
			if cells(f.Path) > maxLabel {
				s.line(st, sign, f.Path+"  "+value)
			} else {
				s.line(st, sign+pad(f.Path, widest+2), value)
			}
		}
		if !f.Changed {
			write(plain, "  ", f.After)
			continue
		}
		if f.Before != "" {
			write(red, "- ", f.Before)
		}
		if f.After != "" {
			write(green, "+ ", f.After)
		}
	}
}

// table writes aligned columns, or one row after another if they do not fit.
func (s *screen) table(columns []string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	all := append([][]string{columns}, rows...)
	widths, total := make([]int, len(columns)), 2
	for i := range columns {
		for _, row := range all {
			widths[i] = max(widths[i], cells(row[i]))
		}
		total += widths[i] + 2
	}
	if total > s.width {
		for n, row := range rows {
			var fields []Field
			for i, cell := range row {
				if cell != "" {
					fields = append(fields, Field{Path: columns[i], After: cell})
				}
			}
			s.fields(fields, "row "+strconv.Itoa(n+1))
		}
		return
	}
	s.WriteByte('\n')
	st := bold
	for _, row := range all {
		var text strings.Builder
		for i, cell := range row {
			text.WriteString(pad(cell, widths[i]+2))
		}
		s.line(st, "  ", strings.TrimRight(text.String(), " "))
		st = plain
	}
}

func pad(text string, to int) string { return text + strings.Repeat(" ", max(0, to-cells(text))) }

func cells(text string) (n int) {
	for _, r := range text {
		n += cellsOf(r)
	}
	return n
}

// fitting returns how many bytes of text fit in so many cells.
func fitting(text string, room int) int {
	for i, r := range text {
		room -= cellsOf(r)
		if room < 0 {
			return i
		}
	}
	return len(text)
}

func cellsOf(r rune) int {
	if r >= utf8.RuneSelf {
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			return 2
		}
	}
	return 1
}
