package git

import (
	"cmp"
	"errors"
	"slices"
)

// These bound the comparing of trees, of which a few can stand for billions of paths.
const (
	maxEdits   = 200_000
	maxEntries = 5_000_000
	maxPath    = 4096
)

var errManyFiles = errors.New("they have more or longer paths than writehold compares")

// An edit is what becomes of one file, or of a folder that holds nothing.
type edit struct {
	path          string
	before, after entry
}

func (e edit) state() string {
	switch {
	case e.before.id == "":
		return "added"
	case e.after.id == "":
		return "deleted"
	}
	return "modified"
}

// A comparison finds the files of a tree that differ from those of each of some others, as a merge's do.
type comparison struct {
	trees
	edits []edit
}

// trees are the ids of one folder. An empty one means that it is not there.
type trees struct {
	after   string
	befores []string // at least one
}

func (t trees) all() []string { return append(slices.Clip(t.befores), t.after) }

type folder struct {
	trees
	path string
	of   *comparison
}

// compare fills in the comparisons. It goes down them all together, so that it fetches once for each depth,
// and only the folders that differ.
func (o *objects) compare(comparisons ...*comparison) error {
	var level []folder
	for _, c := range comparisons {
		level = append(level, folder{trees: c.trees, of: c})
	}
	var w comparer
	for level != nil {
		ids := set{}
		for _, f := range level {
			ids.add(f.all())
		}
		if err := o.need(ids); err != nil {
			return err
		}
		for _, f := range level {
			if err := w.visit(o, f); err != nil {
				return err
			}
		}
		level, w.below = w.below, nil
	}
	for _, c := range comparisons {
		slices.SortStableFunc(c.edits, func(a, b edit) int { return cmp.Compare(a.path, b.path) })
	}
	return nil
}

type comparer struct {
	below          []folder
	entries, edits int
}

func (w *comparer) visit(o *objects, f folder) error {
	var sides []map[string]entry // the last is after
	for _, id := range f.all() {
		side, err := o.tree(id)
		if err != nil {
			return err
		}
		sides, w.entries = append(sides, side), w.entries+len(side)+1
		if w.entries > maxEntries || w.edits > maxEdits {
			return errManyFiles
		}
	}
	after := sides[len(sides)-1]
	if f.after != "" && len(after) == 0 && f.path != "" {
		f.of.edits = append(f.of.edits, edit{path: f.path, after: entry{modeFolder, f.after}})
	}
	for name, was := range sides[0] {
		if after[name] != was {
			w.note(f, name, sides)
		}
	}
	for name := range after {
		if sides[0][name].id == "" {
			w.note(f, name, sides)
		}
	}
	return nil
}

// note takes a name as a file and as a folder, since it may change from one to the other.
func (w *comparer) note(f folder, name string, sides []map[string]entry) {
	last := len(sides) - 1
	files, folders := make([]entry, len(sides)), make([]string, len(sides))
	for i, side := range sides {
		if side[name].mode&modeKind == modeFolder {
			folders[i] = side[name].id
		} else {
			files[i] = side[name]
		}
	}
	w.edits++
	if len(f.path)+len(name) > maxPath {
		w.edits += maxEdits
	}
	if !slices.Contains(files[:last], files[last]) {
		f.of.edits = append(f.of.edits, edit{f.path + name, files[0], files[last]})
	}
	if !slices.Contains(folders[:last], folders[last]) {
		w.below = append(w.below, folder{trees{folders[last], folders[:last]}, f.path + name + "/", f.of})
	}
}
