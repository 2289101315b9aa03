package local

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/patch"
)

// MaxEdited is the most files, or parts of a patch, that a preview takes.
const MaxEdited = 1000

// A replacement is one edit of a host's edit tool. An empty OldText makes a new file.
type replacement struct {
	Path    string `json:"path"`
	OldText string `json:"oldText"`
	NewText string `json:"newText"`
	All     bool   `json:"all"` // wherever OldText is
	// TakesNewline says that an empty NewText also removes a line ending after OldText, as in Claude Code.
	TakesNewline bool `json:"takesNewline"`
}

// ofWrite previews putting text in the place of a file. Covers names the arguments that hold only that text.
func (m machine) ofWrite(path, text string, covers []string) preview.Preview {
	d := &disk{machine: m}
	return ofFiles(covers, d.write(m.Path(path), text))
}

// ofReplacements previews replacements, which are made in order.
func (m machine) ofReplacements(replacements []replacement, covers []string) preview.Preview {
	paths, byPath := groupByPath(m.Place, replacements)
	if len(paths) > MaxEdited {
		return tooManyFiles()
	}
	d := &disk{machine: m}
	files := make([]preview.File, len(paths))
	for i, path := range paths {
		var own []preview.Part
		for _, r := range byPath[path] {
			own = append(own, preview.Part{Before: r.OldText, After: r.NewText})
		}
		files[i] = d.edit(path, own, func(text string) (string, error) { return replace(text, byPath[path]) })
		if files[i].Why != "" && slices.ContainsFunc(byPath[path], func(r replacement) bool { return r.All }) {
			covers = nil // only the arguments then say which text is replaced everywhere
		}
	}
	return ofFiles(covers, files...)
}

// ofPatch previews a patch.
func (m machine) ofPatch(p *patch.Patch, covers []string) preview.Preview {
	if !p.Understood() {
		return preview.Failure("the patch was not wholly understood")
	}
	if len(p.Edits) > MaxEdited {
		return tooManyFiles()
	}
	d := &disk{machine: m}
	var files []preview.File
	for _, edit := range p.Edits {
		file := d.patch(edit)
		files = append(files, file)
		if edit.To == "" {
			continue
		}
		// What is in the way is lost, and nothing may appear there after approval.
		if target := d.edit(m.Path(edit.To), nil, empty); target.Version != preview.Missing && m.here {
			target.Action = string(patch.Deletes)
			files = append(files, target)
		}
	}
	return ofFiles(covers, files...)
}

func ofFiles(covers []string, files ...preview.File) preview.Preview {
	return preview.Builtin(policy.BuiltinPreview{Kind: preview.KindFiles}, preview.Files{Files: files, Covers: covers})
}

func tooManyFiles() preview.Preview {
	return preview.Failure(fmt.Sprintf("it names more than the limit of %d files", MaxEdited))
}

func empty(string) (string, error) { return "", nil }

func (d *disk) patch(edit patch.Edit) (file preview.File) {
	path := d.Path(edit.Path)
	var own []preview.Part
	for _, hunk := range edit.Hunks {
		before, after := hunk.Sides()
		own = append(own, preview.Part{Before: before, After: after})
	}
	switch {
	case edit.Binary:
		file = d.edit(path, nil, func(string) (string, error) { return "", errBinaryPatch })
	case edit.Action == patch.Adds:
		file = d.write(path, added(edit))
	case edit.Action == patch.Deletes:
		file = d.edit(path, own, empty)
	default:
		file = d.edit(path, own, func(text string) (string, error) { return applyInLF(text, edit.Apply) })
	}
	if edit.Action != patch.Adds {
		file.Action = string(edit.Action)
	}
	if edit.Action != patch.Adds && file.Version == preview.Missing && file.Why == "" {
		file.Parts, file.Why = own, errNoFile.Error()
	}
	if edit.To != "" {
		file.To = d.Short(d.Path(edit.To))
	}
	file.Mode = edit.Mode
	return file
}

func (d *disk) write(path, text string) preview.File {
	file := d.edit(path, []preview.Part{{After: text}}, func(string) (string, error) { return text, nil })
	file.Action = string(patch.Adds)
	return file
}

var errNoFile = errors.New("the file does not exist")

// edit compares a file with what apply makes of it. If it cannot, it gives own, which is the call's own text.
func (d *disk) edit(path string, own []preview.Part, apply func(string) (string, error)) preview.File {
	now := d.read(path)
	file := preview.File{
		Path: d.Short(path), Action: string(patch.Updates), LeadsTo: now.leadsTo, Version: now.version,
		Parts: own, Why: now.why,
	}
	if d.again(filepath.Clean(path), now.leadsTo) && file.Why == "" {
		file.Why = "an earlier part of the same call changes it"
	}
	if file.Why != "" {
		return file
	}
	after, err := apply(now.text)
	switch {
	case err != nil && now.missing():
		file.Why = errNoFile.Error()
	case err != nil:
		file.Why = err.Error()
	default:
		before, after, skipped := change.Middle(now.text, after) // so that no more of the file is stored than is shown
		file.Parts = []preview.Part{{Line: skipped + 1, Before: before, After: after}}
	}
	return file
}

// again notes that the call changes a file, and reports whether it has done so before, by any name.
func (d *disk) again(path, leadsTo string) bool {
	if leadsTo != "" {
		path = leadsTo
	}
	if d.changed == nil {
		d.changed = map[string]bool{}
	}
	before := d.changed[path]
	d.changed[path] = true
	return before
}
