// Package change works out what a call would change, as plain data that a
// terminal and an HTML template can both show. It does no I/O.
//
// Every string in a Change is ready for display: it is one line, and whatever
// would hide, reorder or control text is spelt out between ⟨ and ⟩. HTML must
// still escape it, and keep its white space.
package change

// A Kind says which parts of a Change are set.
type Kind string

// The kinds of change.
const (
	KindText      Kind = "text"      // Hunks
	KindFields    Kind = "fields"    // Fields
	KindTable     Kind = "table"     // Fields, none of them changed, then Columns and Rows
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

	// Omitted says what Head left out. Whatever calls Head says how to see it.
	Omitted string `json:"omitted,omitzero"`
}

// An Argument is one value that the call sends.
type Argument struct {
	Path  string `json:"path"`
	Value string `json:"value"`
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
	case c.Kind == KindTable:
		return "In the preview"
	}
	return "Before and after"
}
