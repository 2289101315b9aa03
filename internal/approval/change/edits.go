package change

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/patch"
)

// Edits are what a call does to some lines of some files, wherever in those files the lines are.
// Unlike a Change they hold the exact text, and are for comparing and not for display.
type Edits []editedFile

type editedFile struct {
	name         string
	rest         string // all else that is known of the file, which has to stay as it is
	replacements []replacement
}

// A replacement puts some lines in the place of others. The lines around it are listed from the nearest outwards.
type replacement struct {
	removed, added []string
	above, below   []string
}

// edge stands for the start or the end of a file. No line is empty, since lines keep their endings.
const edge = ""

// EditsOf returns the edits that a call would make, or nil if it does anything else or has no exact diff.
func EditsOf(tool *policy.Tool, arguments wire.Value, p preview.Preview) Edits {
	switch {
	case p.Raw == nil:
		return nil
	case p.Builtin.Kind == preview.KindFiles:
		return builtinEdits(p)
	case p.Builtin.Kind != "" || tool.Preview == nil || tool.Preview.Edits == "":
		return nil
	}
	args, err := wire.DecodeObject(arguments)
	if err != nil {
		return nil
	}
	sides, sidesErr := tool.Sides(policy.Facts{Args: args, Preview: p.Value})
	lookup, lookupErr := tool.PreviewArguments(args)
	if sidesErr != nil || lookupErr != nil {
		return nil
	}
	if sides.Before == nil {
		sides.Before = p.Raw
	}
	before, after, err := applyEdits(sides.Before, sides.Edits)
	if err != nil {
		return nil
	}
	before, after, _ = Middle(before, after)
	return Edits{{name: string(lookup), replacements: replacements(before, after)}}
}

func builtinEdits(p preview.Preview) (edits Edits) {
	var all preview.Files
	if json.Unmarshal(p.Raw, &all) != nil {
		return nil
	}
	for _, file := range all.Files {
		edited := editedFile{name: file.Path}
		exists := file.Version != preview.Missing
		if patch.Action(file.Action) == patch.Updates && exists && file.Why == "" && len(file.Parts) == 1 {
			edited.replacements = replacements(file.Parts[0].Before, file.Parts[0].After)
			file.Version, file.Parts = "", nil
		}
		rest, err := json.Marshal([]any{file, all.Covers, p.Builtin})
		if err != nil {
			return nil
		}
		edited.rest = string(rest)
		edits = append(edits, edited)
	}
	return edits
}

func replacements(before, after string) (found []replacement) {
	old, lines := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
	around := func(outwards []string) []string {
		if len(outwards) < contextLines {
			return append(outwards, edge)
		}
		return outwards
	}
	for _, s := range align(old, lines) {
		above := slices.Clone(old[max(0, s.Start-contextLines):s.Start])
		slices.Reverse(above)
		found = append(found, replacement{
			removed: old[s.Start:s.End], added: lines[s.ReplStart:s.ReplEnd],
			above: around(above), below: around(slices.Clone(old[s.End:min(len(old), s.End+contextLines)])),
		})
	}
	return found
}

// Match reports whether now removes and adds exactly the lines that e does, between the same lines.
// The lines around may differ only by what the edits that were made in between removed and added.
func (e Edits) Match(now, between Edits) bool {
	return e != nil && slices.EqualFunc(e, now, func(was, is editedFile) bool {
		touched := between.linesOf(was.name)
		same := func(a, b replacement) bool {
			return slices.Equal(a.removed, b.removed) && slices.Equal(a.added, b.added) &&
				sameNeighbours(a.above, b.above, touched) && sameNeighbours(a.below, b.below, touched)
		}
		return was.name == is.name && was.rest == is.rest && slices.EqualFunc(was.replacements, is.replacements, same)
	})
}

// linesOf returns the lines that e removes from a file or adds to it.
func (e Edits) linesOf(name string) map[string]bool {
	lines := map[string]bool{}
	for _, file := range e {
		if file.name != name {
			continue
		}
		for _, r := range file.replacements {
			for _, line := range slices.Concat(r.removed, r.added) {
				lines[line] = true
			}
		}
	}
	return lines
}

// sameNeighbours compares two runs of lines as far as both go, leaving out the touched ones.
func sameNeighbours(a, b []string, touched map[string]bool) bool {
	isTouched := func(line string) bool { return touched[line] }
	a, b = slices.DeleteFunc(slices.Clone(a), isTouched), slices.DeleteFunc(slices.Clone(b), isTouched)
	both := min(len(a), len(b))
	return slices.Equal(a[:both], b[:both])
}
