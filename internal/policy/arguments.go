package policy

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/reading"
)

// Words in the names of arguments and tools. They find paths and addresses where the policy names none.
var (
	pathWords = []string{
		"path", "paths", "file", "files", "filename", "filenames", "filepath", "filepaths", "pathname", "dir", "dirs",
		"dirname", "directory", "directories", "folder", "folders", "source", "sources", "src", "destination", "dest", "dst",
	}
	patternWords = []string{"glob", "include", "includes"}
	urlWords     = []string{"url", "urls", "uri", "href", "endpoint"}
	contentWords = []string{"content", "contents", "text"}
	listWords    = []string{"list", "ls", "glob", "tree", "stat", "info", "exists"}
	searchWords  = []string{"grep", "search", "rg", "ripgrep"}
	deleteWords  = []string{"delete", "drop", "destroy", "purge", "truncate", "wipe", "erase", "rm", "move", "rename"}
)

// IsPathWord reports whether an argument whose name ends in the word holds a path.
func IsPathWord(word string) bool { return slices.Contains(pathWords, word) }

func hasWord(words, among []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(among, word) })
}

// maxArgumentDepth is how far down in lists and objects paths are looked for.
const maxArgumentDepth = 4

// An argumentReader finds the files and addresses in a call's arguments.
type argumentReader struct {
	text     *Text
	use      reading.Use
	searches bool // a folder is read with all below it
	shows    bool // a file that it changes may be shown too, or be given a name under which it can be read

	words map[string][]string // see wordsOf
}

// readArguments adds what a call's arguments say by themselves, and a summary if no parser gave one.
func (t *Tool) readArguments(text *Text, args map[string]any) {
	class, effects := t.classByEntry(args)
	if t.shell == nil && t.sql == nil {
		text.Changes, text.External = class != call.Read, effects.Has(call.External)
	}
	r := t.argumentReader(text, class, args)
	listed := t.NamedPaths(args)
	for _, path := range listed {
		r.addNamed(path)
	}
	if t.Files != nil && r.use != reading.Lists {
		r.use, r.shows = reading.Reads, false // any other path is one that the tool only takes
	}
	if t.shell == nil && t.sql == nil && t.patch == nil {
		others := maps.Clone(args)
		for _, name := range t.Files {
			delete(others, shownField(name)[1])
		}
		r.guess(nil, others, 0)
		if t.Files != nil && t.workdir == nil && text.Changes && len(listed) == 0 && len(text.Files) > 0 {
			text.Add(reading.NotUnderstood, "names a file in an argument that the policy does not list under files")
		}
	}
	if t.workdir != nil && t.shell == nil && t.patch == nil && text.Changes {
		text.Files = append(text.Files, reading.File{Path: cmp.Or(text.Place.Dir, "."), Use: reading.WorksIn})
	}
	text.Summary = cmp.Or(text.Summary, t.summaryOf(text, args))

	named := effects.Has(call.Destructive) && !t.NamesFiles() && t.sql == nil && r.use == reading.Deletes &&
		!hasWord(phrase.Words(t.name), []string{"move", "rename"})
	if named || text.Changes && t.mayHold(t.destructiveWhen, args) {
		kind := reading.LosesWork
		if named || text.External {
			kind = reading.DropsData
		}
		text.Add(kind, "discards something: "+phrase.Clip(t.describeCall(args), maxSummary))
	}
}

func (t *Tool) argumentReader(text *Text, class call.Class, args map[string]any) argumentReader {
	words := phrase.Words(t.name)
	r := argumentReader{text: text, use: reading.Writes, shows: true, words: map[string][]string{}}
	switch {
	case class == call.Read && hasWord(words, listWords) && !hasWord(words, searchWords):
		r.use, r.shows = reading.Lists, false
	case class == call.Read:
		r.use, r.shows = reading.Reads, false
		r.searches = hasWord(words, searchWords) && t.name != "search_files" // which mostly compares only names
	case hasWord(words, deleteWords):
		r.use, r.shows = reading.Deletes, hasWord(words, []string{"move", "rename"})
	default:
		for name := range args {
			r.shows = r.shows && !hasWord(phrase.Words(name), contentWords)
		}
	}
	return r
}

// guess walks the arguments. Words are those of the nearest name.
func (r argumentReader) guess(words []string, value any, depth int) {
	switch value := value.(type) {
	case map[string]any:
		var room [8]string
		names := room[:0]
		for name, member := range value {
			if depth < maxArgumentDepth && r.mayName(name, member) {
				names = append(names, name)
			}
		}
		slices.Sort(names)
		for _, name := range names {
			r.guess(r.wordsOf(name), value[name], depth+1)
		}
	case []any:
		for _, item := range value {
			r.guess(words, item, depth)
		}
	case string:
		last := words[max(len(words)-1, 0):]
		switch {
		case value == "" || len(value) > maxPathArgument && !hasWord(last, urlWords):
		case hasWord(last, urlWords) || hasWord(last, pathWords):
			r.addPath(value, hasWord(last, urlWords))
		case r.searches && hasWord(words, patternWords):
			r.addFilter(value)
		}
	}
}

// mayName is false of most members, so that a long list of objects is quick to walk.
func (r argumentReader) mayName(name string, member any) bool {
	switch member.(type) {
	case map[string]any, []any:
		return true
	case string:
		return r.wordsOf(name) != nil
	}
	return false
}

// wordsOf returns the words of a name, or nil if none of them speaks of a path or an address.
func (r argumentReader) wordsOf(name string) []string {
	words, known := r.words[name]
	if !known {
		words = phrase.Words(name)
		if !hasWord(words, pathWords) && !hasWord(words, urlWords) && !hasWord(words, patternWords) {
			words = nil
		}
		r.words[name] = words
	}
	return words
}

// addNamed notes what is in an argument that the policy lists under files. A read may take wildcards there.
func (r argumentReader) addNamed(written string) {
	wild := r.use == reading.Reads && strings.Contains(written, "*") && !strings.Contains(written, "://")
	if !wild {
		r.addPath(written, false)
		return
	}
	if !r.searches {
		r.text.Files = append(r.text.Files, reading.File{Path: r.text.Place.Path(written), Use: r.use, Pattern: true})
	}
	r.addFilter(written)
}

// addFilter notes the names that a filter asks for, as .env* does for .env. It is not matched
// against the disk, or a search of *.json would be riskier than one of every file.
func (r argumentReader) addFilter(filter string) {
	for pattern := range strings.FieldsFuncSeq(filter, func(r rune) bool { return strings.ContainsRune(" ,{}", r) }) {
		if !strings.HasPrefix(pattern, "!") {
			file := reading.File{Path: r.text.Place.Path(strings.TrimRight(pattern, "*")), Use: reading.Reads}
			file.Below = strings.HasSuffix(pattern, "/**")
			r.text.Files = append(r.text.Files, file)
		}
	}
}

// maxPathArgument is the longest path that systems take. Longer text under such a name is a file's content.
const maxPathArgument = 4096

// addPath notes a path, or an address in its place.
func (r argumentReader) addPath(written string, isURL bool) {
	address, err := url.Parse(strings.TrimPrefix(strings.TrimSpace(written), "view-source:"))
	switch {
	case err == nil && address.Scheme == "file":
		written = cmp.Or(address.Path, address.Opaque)
	case isURL || err == nil && address.Scheme != "" && address.Host != "":
		r.text.URLs = append(r.text.URLs, written)
		if isURL || !strings.Contains(written, "/../") { // with that, a tool that takes it for a path can find a file
			return
		}
	}
	file := reading.File{Path: r.text.Place.Path(written), Use: r.use, Below: r.searches}
	r.text.Files = append(r.text.Files, file)
	if r.shows {
		shown := reading.File{Path: file.Path, Use: reading.Reads, Below: r.use == reading.Deletes}
		r.text.Files = append(r.text.Files, shown)
	}
}

// NamedPaths returns what is in the arguments that the tool's entry lists under files.
func (t *Tool) NamedPaths(args map[string]any) (paths []string) {
	for _, name := range t.Files {
		paths = append(paths, textsAt(args, shownField(name)[1:])...)
	}
	return paths
}

// textsAt returns the texts at a field, which passes through a list to each item.
func textsAt(value any, f field) (texts []string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			texts = append(texts, textsAt(item, f)...)
		}
	case map[string]any:
		if len(f) > 0 {
			return textsAt(value[f[0]], f[1:])
		}
	case string:
		if len(f) == 0 {
			return []string{value}
		}
	}
	return texts
}
