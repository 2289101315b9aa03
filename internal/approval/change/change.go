// Package change works out what a call would change, as plain data that a
// terminal and an HTML template can both show. It does no I/O.
//
// Every string in a Change is ready for display: it is one line, and whatever
// would hide, reorder or control text is spelt out between ⟨ and ⟩. HTML must
// still escape it, and keep its white space.
package change

import (
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/phrase"
)

// A Kind says which parts of a Change are set.
type Kind string

// The kinds of change.
const (
	KindText      Kind = "text"      // Hunks
	KindFields    Kind = "fields"    // Fields
	KindTable     Kind = "table"     // Fields, none of them changed, then Columns and Rows
	KindFiles     Kind = "files"     // Fields, then a list as Columns and Rows, then Files; any may be empty
	KindArguments Kind = "arguments" // nothing: Notes say why, and the raw arguments must be shown
)

// A Change is what a call would do. Whatever shows one must show its Summary,
// Notes, Arguments and Omitted, whichever its Kind.
type Change struct {
	Kind    Kind     `json:"kind"`
	Summary string   `json:"summary"`
	Notes   []string `json:"notes,omitempty"`
	New     bool     `json:"new,omitzero"` // what it writes does not exist yet
	// Arguments are those of the call that the rest does not account for, such
	// as the file's path.
	Arguments []Argument `json:"arguments,omitempty"`

	Hunks   []Hunk `json:"hunks,omitempty"`
	Added   int    `json:"added,omitzero"`
	Removed int    `json:"removed,omitzero"`

	Fields []Field `json:"fields,omitempty"`

	Columns []string   `json:"columns,omitempty"`
	Rows    [][]string `json:"rows,omitempty"`

	Files []File `json:"files,omitempty"`

	// Omitted says what Head left out. Whatever calls Head says how to see it.
	Omitted string `json:"omitted,omitzero"`
}

// An Argument is one value that the call sends.
type Argument struct {
	Path  string `json:"path"`
	Value string `json:"value"`
}

// A File is the diff of one of several files.
type File struct {
	Path    string `json:"path"`
	Summary string `json:"summary"` // such as "New file, 3 lines", or why there is no diff
	Hunks   []Hunk `json:"hunks,omitempty"`
}

// A Hunk is a run of changed lines, with a few unchanged ones around them.
type Hunk struct {
	Lines []Line `json:"lines"`
}

// A LineKind says what becomes of a line.
type LineKind string

// The kinds of line.
const (
	Context LineKind = "context"
	Added   LineKind = "added"
	Removed LineKind = "removed"
)

// A Line is one line of a text.
type Line struct {
	Kind LineKind `json:"kind"`
	Old  int      `json:"old,omitzero"`  // its number before, from 1; 0 if it is added
	New  int      `json:"new,omitzero"`  // its number after; 0 if it is removed
	Text string   `json:"text"`          // may hold tabs
	Note string   `json:"note,omitzero"` // what the eye would miss, such as "no newline at the end"
}

// A Field is one value of a record. A side on which it is absent is empty.
type Field struct {
	Path    string `json:"path"`
	Before  string `json:"before,omitzero"`
	After   string `json:"after,omitzero"`
	Changed bool   `json:"changed"`
}

// FieldsHeading sets the fields apart from the arguments above them, if there are
// any. Without it, a draft's field could be taken for something that is sent.
func (c *Change) FieldsHeading() string {
	switch {
	case len(c.Arguments) == 0:
		return ""
	case c.Kind == KindTable, c.Kind == KindFiles:
		return "In the preview"
	}
	return "Before and after"
}

// maxValue is how many bytes of one line or value Head keeps.
const maxValue = 2000

// Head returns the start of c: at most limit each of lines, fields, rows, files and
// arguments, with very long ones shortened. Its Omitted says what is missing.
func Head(c *Change, limit int) *Change {
	head, h := *c, &shortener{}
	head.Arguments = first(h, c.Arguments, limit, "more argument", func(a Argument) Argument {
		return Argument{h.cut(a.Path), h.cut(a.Value)}
	})
	if len(c.Fields) > limit && c.Kind == KindFields {
		head.Fields = slices.DeleteFunc(slices.Clone(c.Fields), func(f Field) bool { return !f.Changed })
		h.omit(len(c.Fields)-len(head.Fields), "unchanged field")
	}
	head.Fields = first(h, head.Fields, limit, "more field", func(f Field) Field {
		return Field{h.cut(f.Path), h.cut(f.Before), h.cut(f.After), f.Changed}
	})
	cells := func(row []string) []string { return first(h, row, len(row), "", h.cut) }
	head.Columns, head.Rows = cells(c.Columns), first(h, c.Rows, limit, "more row", cells)

	h.lines = limit
	head.Hunks = h.hunks(c.Hunks)
	head.Files = first(h, c.Files, limit, "more file", func(f File) File {
		return File{h.cut(f.Path), f.Summary, h.hunks(f.Hunks)}
	})
	h.omit(h.changedLeftOut, "more changed line")
	h.omit(h.shortened, "shortened value")
	if h.omitted != nil {
		head.Omitted = "Not shown in full: " + strings.Join(h.omitted, ", ")
	}
	return &head
}

type shortener struct {
	omitted   []string
	shortened int

	lines          int // how many more may be kept, of all files together
	changedLeftOut int
}

func (h *shortener) hunks(hunks []Hunk) (kept []Hunk) {
	for _, hunk := range hunks {
		var lines []Line
		for _, l := range hunk.Lines {
			if h.lines > 0 {
				l.Text = h.cut(l.Text)
				lines, h.lines = append(lines, l), h.lines-1
			} else if l.Kind != Context {
				h.changedLeftOut++
			}
		}
		if lines != nil {
			kept = append(kept, Hunk{lines})
		}
	}
	return kept
}

func first[T any](h *shortener, items []T, limit int, noun string, shorten func(T) T) (kept []T) {
	for _, item := range items[:min(limit, len(items))] {
		kept = append(kept, shorten(item))
	}
	h.omit(len(items)-len(kept), noun)
	return kept
}

func (h *shortener) omit(n int, noun string) {
	if n > 0 {
		h.omitted = append(h.omitted, phrase.Count(n, noun))
	}
}

func (h *shortener) cut(text string) string {
	if len(text) <= maxValue {
		return text
	}
	h.shortened++
	end := runeStart(text, maxValue)
	return fmt.Sprintf("%s⟨%d more bytes⟩", text[:end], len(text)-end)
}
