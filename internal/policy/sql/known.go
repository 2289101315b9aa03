package sql

import (
	"embed"
	"slices"
	"strings"
	"sync"
)

//go:embed known/*.txt
var knownFiles embed.FS

// A list is one section of a dialect's file in known/.
type list struct {
	names    map[string]bool
	prefixes []string // of the entries that end in three dots
}

var loadedLists sync.Map // from a Dialect to what its lists returns

// lists returns a dialect's lists by their names, and reads them on first use.
func (d Dialect) lists() map[string]*list {
	if loaded, ok := loadedLists.Load(d); ok {
		return loaded.(map[string]*list)
	}
	text, _ := knownFiles.ReadFile("known/" + string(d) + ".txt") // every dialect has one
	lists := map[string]*list{}
	var current *list
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "--") {
			continue
		}
		for entry := range strings.FieldsSeq(line) {
			if strings.HasPrefix(entry, "[") {
				current = &list{names: map[string]bool{}}
				lists[strings.Trim(entry, "[]")] = current
			} else if prefix, open := strings.CutSuffix(entry, "..."); open {
				current.prefixes = append(current.prefixes, prefix)
			} else {
				current.names[entry] = true
			}
		}
	}
	loadedLists.Store(d, lists)
	return lists
}

// knows reports whether one of the dialect's lists has a name.
func (d Dialect) knows(section, name string) bool {
	l := d.lists()[section]
	begins := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return l != nil && (l.names[name] || slices.ContainsFunc(l.prefixes, begins))
}

// isHarmless reports whether a function is known to change nothing.
func (d Dialect) isHarmless(function string) bool {
	return d.knows("stable", function) || d.knows("varying", function) || d.knows("clock", function)
}
