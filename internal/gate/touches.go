package gate

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/lib/wire"
)

// A Bounded Kind knows that some of its writes stay within one part of their server, such as a repository.
type Bounded interface {
	// Within follows Route. Writes within different parts cannot affect each other. It returns "" in doubt.
	Within(*Subject) (part string)
}

// maxTouched is how many things a write may name before it counts as touching anything.
const maxTouched = 64

// touches says what a write touches: a sort of thing, and then the name of each thing, all as keyed digests.
// It is "" unless that is known. SQL's tables are not, since views, triggers and cascades reach others.
func (a *attempt) touches(guards bool) string {
	var sort string
	var names [][]string
	switch kind, bounded := a.request.Kind.(Bounded); {
	case a.Call.Intent || a.Call.Undoes != "" || a.Tool.SaysHowToUndo(): // an undo looks at more than its arguments name
	case bounded:
		if part := kind.Within(&a.Subject); part != "" {
			sort, names = "part", [][]string{{part}}
		}
	case a.Tool.Shell != "" || a.Tool.SQL != "" || a.Tool.Patch != "":
	default:
		if guards { // or else a link could appear in its path before it is sent
			sort, names = "files", a.filesTouched()
		}
		if names == nil && a.found.paths.Inside == nil {
			sort, names = a.objectsTouched()
		}
	}
	if len(names) == 0 || len(names) > maxTouched {
		return ""
	}
	key := a.gate.Store.Key
	words := []string{key.Tag("touches", []byte(sort))}
	for _, name := range names {
		var word strings.Builder
		for _, step := range name {
			fmt.Fprintf(&word, "%.8s.", key.Tag("touches", []byte(step)))
		}
		words = append(words, word.String())
	}
	slices.Sort(words[1:])
	return strings.Join(slices.Compact(words), " ")
}

// overlap reports whether two writes may touch the same thing, or one a thing that holds the other's.
func overlap(a, b string) bool {
	sortA, namesA, _ := strings.Cut(a, " ")
	sortB, namesB, _ := strings.Cut(b, " ")
	if a == "" || sortA != sortB {
		return true
	}
	for x := range strings.FieldsSeq(namesA) {
		for y := range strings.FieldsSeq(namesB) {
			if strings.HasPrefix(x, y) || strings.HasPrefix(y, x) {
				return true
			}
		}
	}
	return false
}

// filesTouched returns the files that a call and its preview name, if its server runs here and its scope is all paths.
func (a *attempt) filesTouched() (files [][]string) {
	scope := a.Tool.ScopeOf(a.known.Facts)
	if len(scope) == 0 || len(a.known.Snapshot.File.Servers[a.Call.Server].Command) == 0 {
		return nil
	}
	paths := slices.Collect(maps.Keys(a.found.paths.Inside))
	for _, member := range scope {
		paths = append(paths, scope.Text(member.Name))
	}
	args := a.known.Facts.Args
	paths = slices.Concat(paths, a.Tool.NamedPaths(args), absolutePathsIn(args))
	if a.Tool.Preview != nil && a.Tool.Preview.Tool != "" {
		arguments, _ := a.Tool.PreviewArguments(args) // if that fails, it names no path
		read, _ := wire.DecodeObject(arguments)
		shown := absolutePathsIn(read)
		if len(shown) == 0 { // it may show any file
			return nil
		}
		paths = append(paths, shown...)
	}
	slices.Sort(paths)
	paths = slices.Compact(paths)
	if len(paths) > maxTouched {
		return nil
	}
	for _, path := range paths {
		if !isOnlyName(path) {
			return nil
		}
		files = append(files, strings.Split(strings.ToLower(strings.TrimRight(filepath.ToSlash(path), "/")), "/"))
	}
	return files
}

func absolutePathsIn(args map[string]any) []string {
	return slices.DeleteFunc(scalars(args, nil), func(text string) bool {
		return !filepath.IsAbs(text) || strings.Contains(text, "\n")
	})
}

// plainPath leaves out wildcards, and the characters that some file system takes for others.
var plainPath = lazyregexp.Compile(`^[\w/\\:.,@+= -]*[\w/]$`)

// isOnlyName reports whether a path is absolute and tidy, has no link in it, and lies in a folder of this machine.
func isOnlyName(path string) bool {
	if !filepath.IsAbs(path) || filepath.Clean(path) != path || !plainPath().MatchString(path) {
		return false
	}
	if _, err := os.Lstat(path); os.IsNotExist(err) {
		path = filepath.Dir(path)
	}
	resolved, err := filepath.EvalSymlinks(path)
	return err == nil && resolved == path && !fspath.HasHardLinks(path)
}

var (
	namesAnID = lazyregexp.Compile(`(^|[_.])(?i:id|uid|uuid|number)$|[a-z](Id|ID|Number)$`)
	// One tool's bare id may be an invoice's, and another's that of a line of it.
	namesABareID = lazyregexp.Compile(`(^|\.)_?(?i:id|uid|uuid|number)$`)
)

// objectsTouched returns the ids that say where a call reaches, and whatever looks like them in its arguments.
// They are those of its tool's scope, unless its preview is read by others.
func (a *attempt) objectsTouched() (sort string, objects [][]string) {
	if len(a.Tool.Scope) == 0 && a.Tool.Preview == nil {
		return "", nil
	}
	args := a.known.Facts.Args
	source := "scope"
	if slices.ContainsFunc(a.Tool.Scope, namesABareID().MatchString) {
		source += " of " + a.Call.Tool
	}
	sort, ids := idsIn(source, a.Tool.ScopeOf(a.known.Facts).Value())
	if a.Tool.Preview != nil {
		read, err := a.Tool.PreviewArguments(args)
		if err != nil {
			return "", nil
		}
		readSort, readIDs := idsIn("preview "+a.Tool.Preview.Tool, read)
		if readIDs == nil || slices.ContainsFunc(readIDs, func(id string) bool { return !slices.Contains(ids, id) }) {
			sort, ids = readSort, readIDs
		}
	}
	if ids == nil {
		return "", nil
	}
	forms := map[string]bool{}
	for _, text := range ids {
		_, form := readID(text)
		forms[form] = true
	}
	for _, text := range scalars(args, ids) {
		if id, form := readID(text); forms[form] {
			objects = append(objects, []string{id})
		}
	}
	return sort, objects
}

// idsIn returns the values of an object's members that are named as ids, or nil if one is no id.
// Their names and forms belong to the sort, because a server may know one object both as 12 and as INV-7.
func idsIn(source string, object wire.Value) (sort string, ids []string) {
	members, _ := wire.DecodeObject(object)
	sort = source
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if !namesAnID().MatchString(name) {
			continue
		}
		for _, text := range scalars(members[name], nil) {
			_, form := readID(text)
			if form == "" {
				return "", nil
			}
			sort, ids = sort+" "+name+" "+form, append(ids, text)
		}
	}
	return sort, ids
}

var (
	plainID      = lazyregexp.Compile(`^[[:alnum:]][\w-]{0,127}$`)
	exponent     = lazyregexp.Compile(`^\d+[eE]-?\d+$`) // 1e1 and 10e0 are one number
	digits       = lazyregexp.Compile(`\d+`)
	leadingZeros = lazyregexp.Compile(`(^|\D)0+(\d)`)
	randomPart   = lazyregexp.Compile(`[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}|[[:alnum:]]{16,}`)
)

// readID returns an id in one spelling, and its form: what is left without its numbers and random parts.
// The form is "" for text that is no id.
func readID(text string) (id, form string) {
	if !plainID().MatchString(text) || exponent().MatchString(text) {
		return "", ""
	}
	text = strings.ToLower(text)
	form = randomPart().ReplaceAllStringFunc(text, func(part string) string { return strings.Repeat("*", len(part)) })
	return leadingZeros().ReplaceAllString(text, "$1$2"), digits().ReplaceAllString(form, "#")
}

// scalars appends the text of every string and number in a decoded value.
func scalars(value any, texts []string) []string {
	wire.EachValue(value, func(_ string, value any) {
		switch value := value.(type) {
		case string:
			texts = append(texts, value)
		case json.Number:
			texts = append(texts, string(value))
		}
	})
	return texts
}
