package change

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/patch"
)

var errDamaged = errors.New("the preview is not of the form that this release of writehold makes")

// ofFiles shows what a host's own tool, or a patch, does to files.
func ofFiles(p preview.Preview, _ wire.Object) (*Change, []string, error) {
	var all preview.Files
	if json.Unmarshal(p.Raw, &all) != nil {
		return nil, nil, errDamaged
	}
	c := &Change{Kind: KindFiles, New: len(all.Files) == 1 && all.Files[0].Version == preview.Missing}
	for _, file := range all.Files {
		diff, err := ofFile(file)
		if err != nil {
			return nil, nil, err
		}
		c.Added, c.Removed = c.Added+diff.Added, c.Removed+diff.Removed
		c.Files = append(c.Files, File{Path: visible(file.Path), Summary: visible(diff.Summary), Hunks: diff.Hunks})
		for _, note := range diff.Notes {
			c.Notes = append(c.Notes, visible(file.Path+": "+note))
		}
	}
	extent := countFiles(all.Files)
	c.Summary = fmt.Sprintf("%s: %s added, %d removed", extent, phrase.Count(c.Added, "line"), c.Removed)
	for _, file := range all.Files {
		if file.Why != "" { // the lines are then not all counted
			c.Summary = extent + ", not compared in full"
		}
	}
	return c, all.Covers, nil
}

func countFiles(files []preview.File) string {
	plain := len(slices.DeleteFunc(slices.Clone(files), func(f preview.File) bool { return f.Folder }))
	switch folders := phrase.Count(len(files)-plain, "folder"); plain {
	case len(files):
		return phrase.Count(plain, "file")
	case 0:
		return folders
	default:
		return phrase.Count(plain, "file") + " and " + folders
	}
}

// ofFile returns the diff of one file, whose Summary and Notes are not yet fit to show.
func ofFile(file preview.File) (*Change, error) {
	c := &Change{}
	for _, part := range file.Parts {
		if file.Why != "" && part.Before != "" { // these are pieces of a file, and need not end a line
			part.Before, part.After = wholeLines(part.Before, part.After)
		}
		diff, err := ofText(part.Before, part.After)
		if err != nil {
			return nil, err
		}
		renumber(diff.Hunks, part)
		c.Hunks, c.Added, c.Removed = append(c.Hunks, diff.Hunks...), c.Added+diff.Added, c.Removed+diff.Removed
		if file.Why == "" {
			c.Summary, c.Notes = diff.Summary, diff.Notes
		}
		loses := func(mark string) bool {
			return strings.Contains(part.Before, mark) && !strings.Contains(part.After, mark)
		}
		if patch.Action(file.Action) == patch.Adds && (loses("\ufeff") || loses("\r\n")) {
			c.Notes = append(c.Notes, "Some hosts keep its byte order mark or its CRLF line endings.")
		}
	}
	if len(file.Parts) > 1 && file.Why == "" {
		c.Summary = fmt.Sprintf("%s added, %d removed", phrase.Count(c.Added, "line"), c.Removed)
	}
	c.Summary = summaryOf(file, c)
	if file.Why != "" {
		note := "Not compared with the file, because " + file.Why + "."
		if c.Hunks != nil {
			note += " The lines shown are the call's own text."
		}
		c.Notes = append(c.Notes, note)
	}
	if file.LeadsTo != "" {
		c.Notes = append(c.Notes, "Links take this path to "+file.LeadsTo+".")
	}
	return c, nil
}

func summaryOf(file preview.File, diff *Change) string {
	summary, compared := cmp.Or(diff.Summary, "Edits the file"), file.Why == ""
	switch action := patch.Action(file.Action); {
	case file.Folder && action == patch.Deletes:
		summary = "Removes the folder, if it is empty by then"
	case file.Folder:
		summary = "New folder"
	case action == patch.Moves && compared && file.Parts == nil:
		summary = "Moves to " + file.To
	case action == patch.Deletes && compared:
		summary = "Deletes the file, " + phrase.Count(diff.Removed, "line")
	case action == patch.Deletes:
		summary = "Deletes the file"
	case action == patch.Moves:
		summary = "Moves to " + file.To + "; " + strings.ToLower(summary[:1]) + summary[1:]
	case action == patch.Copies:
		summary = "Is copied to " + file.To + "; " + strings.ToLower(summary[:1]) + summary[1:]
	case file.Version == preview.Missing && compared:
		summary = "New file, " + phrase.Count(diff.Added, "line")
	case action == patch.Adds && !compared:
		summary = "Replaces whatever the file holds"
	}
	if file.Mode != "" {
		summary += "; mode " + strings.TrimPrefix(file.Mode, "100")
	}
	return summary
}

func wholeLines(before, after string) (_, _ string) {
	if strings.HasSuffix(before, "\n") {
		return before, after
	}
	if after != "" {
		after += "\n"
	}
	return before + "\n", after
}

// renumber makes lines count from where the part is, or takes their numbers away if that is not known.
func renumber(hunks []Hunk, part preview.Part) {
	move := func(n, further int) int {
		if n == 0 || part.Line <= 0 {
			return 0
		}
		return n + part.Line - 1 + further
	}
	for _, hunk := range hunks {
		for i, line := range hunk.Lines {
			hunk.Lines[i].Old, hunk.Lines[i].New = move(line.Old, 0), move(line.New, part.Shift)
		}
	}
}

// Parts returns the pieces in which two texts differ, with the lines that are shown around them.
func Parts(before, after string) (parts []preview.Part) {
	before, after, skipped := Middle(before, after)
	old, lines := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
	if len(old)+len(lines) > MaxLines || ending(before) != ending(after) { // ofText has words for these
		return []preview.Part{{Line: skipped + 1, Before: before, After: after}}
	}
	spans := align(old, lines)
	for i := 0; i < len(spans); i++ {
		first := spans[i]
		for i+1 < len(spans) && spans[i+1].Start-spans[i].End <= 2*contextLines {
			i++
		}
		last := spans[i]
		lead, tail := min(contextLines, first.Start), min(contextLines, len(old)-last.End)
		parts = append(parts, preview.Part{
			Line: skipped + first.Start - lead + 1, Shift: first.ReplStart - first.Start,
			Before: strings.Join(old[first.Start-lead:last.End+tail], ""),
			After:  strings.Join(lines[first.ReplStart-lead:last.ReplEnd+tail], ""),
		})
	}
	return parts
}
