// Package patch reads the patches that agents send: the format that starts with
// "*** Begin Patch", and unified diffs. It does no I/O.
package patch

import (
	"fmt"
	"strings"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/reading"
)

// A Patch is what a patch would do. One that is not understood still lists every file that it seems to name.
type Patch struct {
	reading.Reading
	Edits []Edit
}

// An Action is what an Edit does to its file. It is also the verb of a summary.
type Action string

// The actions.
const (
	Adds    Action = "adds" // over any file that is there
	Updates Action = "edits"
	Deletes Action = "deletes"
	Moves   Action = "moves"
	Copies  Action = "copies"
)

// An Edit is the part of a patch that is about one file.
type Edit struct {
	Action Action
	Path   string // as written, without a unified diff's a/ or b/
	To     string // where the file is moved or copied
	Hunks  []Hunk
	Mode   string // its new mode in octal, if the patch gives one
	Binary bool   // the patch does not give its content as text
}

// A Hunk is a run of lines to find and change.
type Hunk struct {
	Lines []Line
	Start int    // the number of its first old line, if the patch says
	After string // a line that comes before it, if the patch names one
	AtEnd bool   // it is at the end of the file

	padded bool // a blank line follows it, which Codex takes for one of its lines if it can
}

// A Line has no line ending.
type Line struct {
	Sign      byte // '+', '-', or ' ' if it stays
	Text      string
	NoNewline bool // it ends a file that has no final newline
}

// Read works out what a patch would do if it were applied at place.
func Read(text string, place reading.Place) *Patch {
	p := &Patch{}
	p.Changes = true
	lines := strings.Split(strings.TrimSuffix(text, "\n"), "\n")
	if isMarked(lines) {
		p.readMarked(lines)
	} else {
		p.readUnified(lines)
	}
	if len(p.Edits) == 0 {
		p.Risks = nil
		p.Add(reading.NotUnderstood, "has a patch in which no file could be found")
	}
	for _, edit := range p.Edits {
		p.list(edit, place)
	}
	p.Summary = summary(p.Edits)
	return p
}

// puzzled notes the first line that could not be read. Those after it often only follow from it.
func (p *Patch) puzzled(index int, what string) {
	if p.Understood() {
		p.Add(reading.NotUnderstood, fmt.Sprintf("has a patch whose line %d %s", index+1, what))
	}
}

func (p *Patch) list(edit Edit, place reading.Place) {
	note := func(path string, use reading.Use) {
		p.Files = append(p.Files, reading.File{Path: place.Path(path), Use: use})
	}
	switch edit.Action {
	case Adds, Updates:
		note(edit.Path, reading.Writes)
	case Deletes:
		note(edit.Path, reading.Deletes)
	case Moves:
		note(edit.Path, reading.Reads) // what it holds can then be read under another name
		note(edit.Path, reading.Deletes)
		note(edit.To, reading.Writes)
	case Copies:
		note(edit.Path, reading.Reads)
		note(edit.To, reading.Writes)
	}
}

// maxNamed is how many files of one action a summary names.
const maxNamed = 3

func summary(edits []Edit) string {
	names, seen := map[Action][]string{}, map[string]bool{}
	var actions []Action
	for _, edit := range edits {
		name := phrase.Clip(edit.Path, 100)
		if edit.To != "" {
			name += " to " + phrase.Clip(edit.To, 100)
		}
		if names[edit.Action] == nil {
			actions = append(actions, edit.Action)
		}
		if key := string(edit.Action) + edit.Path + "\n" + edit.To; !seen[key] {
			names[edit.Action], seen[key] = append(names[edit.Action], name), true
		}
	}
	var parts []string
	for _, action := range actions {
		parts = append(parts, string(action)+" "+phrase.List(names[action], maxNamed, "other files"))
	}
	if parts == nil {
		return "applies a patch"
	}
	return phrase.List(parts, len(parts), "")
}
