package narrow

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/approval/grant"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// A place is the files that a call changes.
type place struct {
	folder string // the deepest that holds them all; empty if none would do for a rule
	fields []pathField

	// These are set for a habit.
	project string   // the root or repository around the folder, if there is one
	paths   []string // without links. A script has only these
}

// A pathField is an argument that holds a path or a list of them. With no name it is all the files of a patch.
type pathField struct {
	name   string
	isList bool
}

// projects remembers the project around each folder, by the folder and the roots.
type projects map[string]string

func (p *place) widen(paths []string, k *approval.Case, known projects) {
	for _, path := range paths {
		resolved, _ := fspath.Resolve(path)
		p.paths = append(p.paths, resolved)
	}
	p.project = known.around(p.folder, k.Payload.Paths.Roots)
}

// around returns the root that holds a folder, or else its repository. It is empty if that is too wide for a rule.
func (known projects) around(folder string, roots []string) string {
	key := folder + list(roots)
	if project, found := known[key]; found {
		return project
	}
	candidates := slices.Clone(roots)
	for dir := folder; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			candidates = append(candidates, dir)
			break
		}
	}
	known[key] = ""
	for _, candidate := range candidates {
		if project := fspath.Real(candidate); grant.CommonFolder([]string{project, folder}) == project {
			known[key] = project
			break
		}
	}
	return known[key]
}

func (b *bounds) ofFiles() {
	if b.first.files != nil {
		files := b.choose(choice{name: "the files", isPart: true, of: func(s *sample) []string { return s.files }})
		b.add("paths.all(p, p in "+list(files)+")", "it changes only "+strings.Join(files, ", "))
	}
	if b.first.place.folder == "" {
		return
	}
	folder := b.first.place.project
	if folders := func(s *sample) []string { return []string{s.place.folder} }; folder == "" {
		all := b.all(folders)
		folder = all[0]
		if len(all) > 1 {
			folder = grant.CommonFolder(all)
		}
		if folder == "" {
			b.apart = func(s *sample) string { return widestApart(s.place.folder, all) }
			return
		}
	}
	excepted := b.exceptions(folder)
	words := " inside " + folder + ", with no name there that begins with a dot"
	if excepted != nil {
		words += ", and not in " + strings.Join(excepted, " or ")
	}
	for _, f := range b.first.place.fields {
		subject := f.name + " is"
		if f.name == "" {
			subject = "its files are"
		} else if f.isList {
			subject = f.name + " are"
		}
		b.add(f.test(folder, excepted), subject+words)
	}
}

// widestApart returns the widest folder, fit for a rule, that folder shares with any of the others.
func widestApart(folder string, others []string) string {
	for _, other := range others {
		if common := grant.CommonFolder([]string{folder, other}); common != "" {
			folder = common
		}
	}
	return folder
}

const hidden = string(filepath.Separator) + "."

// insideTest leaves out names that begin with a dot, as a grant does: git's hooks and hosts' settings are kept there.
func insideTest(path, folder string) string {
	below := path
	if strings.Contains(folder, hidden) {
		below += ".replace(" + quote(folder) + `, "", 1)`
	}
	return fmt.Sprintf("inside(%s, %s) && !%s.contains(%s)", path, quote(folder), below, quote(hidden))
}

func (f pathField) test(folder string, excepted []string) string {
	path, each := argument(f.name), "%s"
	if f.name == "" {
		path, each = "p", "paths.all(p, %s)"
	} else if f.isList {
		path, each = "p", strings.ReplaceAll(path, "%", "%%")+".all(p, %s)"
	}
	test := insideTest(path, folder)
	if excepted != nil {
		test += fmt.Sprintf(" &&\n!inside(%s, %s)", path, list(excepted))
	}
	return fmt.Sprintf(each, test)
}

// maxExceptions is how many a rule names before it names their folders instead.
const maxExceptions = 10

// exceptions returns what keeps a rule for a folder off the files that any tool was refused there:
// for each, the widest folder in which no sample has a file, or else the file itself.
func (b *bounds) exceptions(folder string) []string {
	if len(b.refused.paths) == 0 {
		return nil
	}
	used := map[string]bool{folder: true}
	for _, s := range b.samples {
		for _, path := range s.place.paths {
			for ; !used[path] && path != filepath.Dir(path); path = filepath.Dir(path) {
				used[path] = true
			}
		}
	}
	var excepted []string
	for _, path := range b.refused.paths {
		if path == folder || !fspath.InsideAsWritten(path, folder) {
			continue
		}
		for !used[filepath.Dir(path)] && path != filepath.Dir(path) {
			path = filepath.Dir(path)
		}
		excepted = append(excepted, path)
	}
	return fewer(sorted(excepted), folder)
}

// fewer puts a folder in the place of its files, the fullest first, until the list is short or only top is left.
func fewer(paths []string, top string) []string {
	for len(paths) > maxExceptions {
		beside := map[string]int{}
		for _, path := range paths {
			beside[filepath.Dir(path)]++
		}
		delete(beside, top)
		if len(beside) == 0 {
			break
		}
		folders := slices.Sorted(maps.Keys(beside))
		fullest := slices.MaxFunc(folders, func(a, b string) int { return beside[a] - beside[b] })
		paths = slices.DeleteFunc(paths, func(path string) bool { return fspath.InsideAsWritten(path, fullest) })
		paths = sorted(append(paths, fullest))
	}
	return paths
}

// A family is some names of branches or files, and some prefixes below which any name will do.
type family struct{ names, prefixes []string }

// below is what may follow a prefix. It has no .., no hidden name, and nothing that git reads as a refspec.
const below = `(/\w[\w.-]*)+$`

var prefixed = lazyregexp.Compile(`^((?:\w[\w./-]*:)?(?:refs/\w+/)?\w[\w.-]*)` + below)

// prefixOf returns "agent" for agent/fix-7 and "refs/heads/agent" for its ref, and "" for refs/heads/main.
func prefixOf(name string) string {
	match := prefixed().FindStringSubmatch(name)
	if match == nil || strings.HasSuffix(":"+match[1], ":refs") {
		return ""
	}
	return match[1]
}

// familyOf takes a prefix for two or more names, unless a refused name has it too.
func familyOf(names, refused []string) (f family) {
	times := map[string]int{}
	for _, name := range names {
		times[prefixOf(name)]++
	}
	for _, name := range append(slices.Clip(refused), "") {
		delete(times, prefixOf(name))
	}
	for _, name := range names {
		if prefix := prefixOf(name); times[prefix] >= minSaved {
			f.prefixes = append(f.prefixes, prefix)
		} else {
			f.names = append(f.names, name)
		}
	}
	f.prefixes = sorted(f.prefixes)
	return f
}

// branches notes the choice of such names.
func (b *bounds) branches(name string, isPart bool, of func(*sample) []string) family {
	f := family{names: b.all(of)}
	if b.first.habit {
		f = familyOf(f.names, b.refused.terms(of))
	}
	b.choose(choice{name: name, isPart: isPart, rare: rareIfWithheld, of: func(s *sample) (terms []string) {
		for _, name := range of(s) {
			terms = append(terms, f.termOf(name))
		}
		return terms
	}})
	return f
}

func (f family) termOf(name string) string {
	if prefix := prefixOf(name); slices.Contains(f.prefixes, prefix) {
		return prefix + "/*"
	}
	return name
}

func (f family) test(value string) string {
	var tests []string
	if f.names != nil {
		tests = append(tests, value+" in "+list(f.names))
	}
	for _, prefix := range f.prefixes { // a prefix has no quote, so a raw text can hold it
		tests = append(tests, fmt.Sprintf(`%s.matches(r"^%s%s")`, value, regexp.QuoteMeta(prefix), below))
	}
	return either(tests...)
}

func (f family) String() string {
	names := slices.Clone(f.names)
	for _, prefix := range f.prefixes {
		names = append(names, prefix+"/*")
	}
	return strings.Join(names, " or ")
}
