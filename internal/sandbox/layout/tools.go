package layout

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/sandbox"
)

func (l *Layout) showSystem() {
	for _, path := range table().System {
		text, err := os.Readlink(path)
		switch {
		case err == nil && filepath.Dir(path) == "/" && within(fspath.From("/", text), "/usr"):
			l.view.add(mount{kind: link, target: path, source: text})
		case fspath.IsFolder(path):
			l.view.add(mount{kind: readOnly, target: path, source: fspath.Real(path)})
		}
	}
	if l.request.Home != l.home && l.view.at(l.request.Home).kind == absent {
		l.view.add(mount{kind: link, target: l.request.Home, source: l.home})
	}
}

// stage gives the inside a new, writable folder in place of one of the person's.
func (l *Layout) stage(folder string) {
	l.check(os.MkdirAll(l.journal.run(folder), 0o700))
	l.view.add(mount{kind: staged, target: folder, source: l.journal.run(folder)})
}

// show shows a file or folder read-only, unless it is there already or is plainly no toolchain.
func (l *Layout) show(path string) {
	above, source := l.view.at(path), fspath.Real(path)
	if above.kind == writable || above.target == path || !exists(source) {
		return // in the project it may be a link that the agent has made
	}
	if above.shows() || above.kind == link { // the links on the way are there too
		path, above = source, l.view.at(source)
	}
	if !above.shows() && l.mayShow(source) == nil && !l.isCredential(source) {
		l.clearWay(path)
		l.view.add(mount{kind: readOnly, target: path, source: source})
	}
}

func (l *Layout) isCredential(path string) bool {
	return reading.IsCredential(reading.File{Path: path}, l.home)
}

// clearWay removes what an earlier exec left in a cache in place of the folders down to a new mount.
func (l *Layout) clearWay(target string) {
	above := l.view.at(target)
	if above.kind != cache {
		return
	}
	path := above.source
	for name := range strings.SplitSeq(strings.TrimPrefix(target, above.target+"/"), "/") {
		path += "/" + name
		if typeOf(path) != fs.ModeDir {
			os.Remove(path)
			return
		}
	}
}

// showTools begins with the outer caches, since others lie in them.
func (l *Layout) showTools(tools []tool) {
	warm := map[string]bool{}
	var caches []string
	for _, tool := range tools {
		find := l.existing
		if len(tool.Programs) == 0 || slices.ContainsFunc(tool.Programs, func(name string) bool {
			return l.lookPath(name) != ""
		}) {
			find = l.expand
		}
		caches = append(caches, find(tool.Cache...)...)
		for _, path := range find(tool.Warm...) {
			caches, warm[path] = append(caches, path), true
		}
	}
	slices.Sort(caches)
	for _, path := range slices.Compact(caches) {
		l.showCache(path, warm[path])
	}
	for _, tool := range tools {
		for _, path := range l.existing(tool.Read...) {
			l.show(path)
		}
	}
	for _, tool := range tools {
		for _, path := range l.existing(tool.Settings...) {
			if text, ok := l.original(path); ok {
				l.copies[path] = l.withoutSecrets(text)
			}
		}
	}
}

func (l *Layout) showCache(path string, warm bool) {
	above, source := l.view.at(path), fspath.Real(path)
	if above.kind == writable || above.listed || above.target == path || l.mayShow(source) != nil {
		return
	}
	if above.shows() && (source != path || !fspath.IsFolder(path)) || above.kind == link {
		return // there is no folder to mount it on, and perhaps no right to make one
	}
	m := mount{kind: cache, target: path, source: l.journal.kept("cache", path)}
	switch {
	case warm && fspath.IsFolder(source):
		m = mount{kind: overlay, target: path, source: source, upper: l.journal.kept("upper", path)}
		l.check(os.MkdirAll(m.upper, 0o700))
	case above.kind == cache:
		return
	default:
		l.check(os.MkdirAll(m.source, 0o700))
	}
	l.clearWay(path)
	l.view.add(m)
}

// original reads a file of the person's, of which the inside is to get a copy.
func (l *Layout) original(path string) (text string, ok bool) {
	source := fspath.Real(path)
	if l.view.at(path).kind == writable && !l.view.at(path).listed || l.isPrivate(source) {
		return "", false
	}
	text, err := readFile(source)
	return text, err == nil
}

// placeCopies writes each copy into its folder, or mounts it over the original where that would be seen.
func (l *Layout) placeCopies() {
	for path, text := range l.copies {
		above := l.view.at(path)
		if above.listed && above.target == path {
			delete(l.copies, path) // the policy asks for this very file
			continue
		}
		if outside, _ := readFile(path); outside != text {
			l.cover(fspath.Real(path), mount{kind: fixed, text: text, isCopy: true})
		}
		switch {
		case above.kind == staged:
			l.check(writeFile(l.journal.run(path), text))
		case above.kind == absent:
			l.view.add(mount{kind: fixed, target: path, text: text})
		case above.shows() && isLink(path):
			l.view.add(mount{kind: fixed, target: fspath.Real(filepath.Dir(path)) + "/" + filepath.Base(path),
				text: text, isCopy: true})
		}
	}
	l.journal.Placed = []string{}
	for _, path := range slices.Concat(keys(l.copies), keys(l.view)) {
		if rest, found := strings.CutPrefix(path, l.home+"/"); found {
			name, _, _ := strings.Cut(rest, "/")
			l.journal.Placed = append(l.journal.Placed, name)
		}
	}
	slices.Sort(l.journal.Placed)
	l.journal.Placed = slices.Compact(l.journal.Placed)
}

// showPrograms shows what is on the PATH, the command and writehold.
func (l *Layout) showPrograms() {
	for _, folder := range filepath.SplitList(l.words["PATH"]) {
		if filepath.IsAbs(folder) {
			l.showBin(l.canonical(folder))
		}
	}
	if len(l.request.Command) > 0 {
		command := &exec.Cmd{Path: l.lookPath(l.request.Command[0]), Args: l.request.Command[:1]}
		command.Dir, command.Env = l.Dir, l.request.Env
		// A script of the agent's own could name any program as its interpreter.
		if command.Path != "" && l.view.at(command.Path).kind != writable {
			files, folders := sandbox.Installation(command)
			for _, path := range slices.Concat(folders, files) {
				l.showLinked(l.canonical(path))
			}
		}
	}
	if l.request.Program == "" {
		return
	}
	programs := []string{l.request.Program}
	for _, private := range l.private { // init keeps a copy in the state folder, which hosts' settings name
		programs = append(programs, glob(private+"/bin/writehold")...)
	}
	for _, program := range programs {
		source := fspath.Real(program)
		if l.view.at(program).kind == writable {
			l.guard(program, readOnly)
		} else if !l.view.at(program).shows() {
			l.view.add(mount{kind: readOnly, target: program, source: source})
		}
	}
}

// showBin shows a folder on the PATH, with the installation that it is a part of.
func (l *Layout) showBin(folder string) {
	above := l.view.at(folder)
	if above.kind == writable || !fspath.IsFolder(folder) || l.view.at(fspath.Real(folder)).shows() && above.kind != staged {
		return
	}
	prefix := filepath.Dir(folder)
	if filepath.Base(folder) == "bin" && prefix != l.home && prefix != l.home+"/.local" {
		if slices.ContainsFunc(table().Marks, func(mark string) bool { return exists(prefix + "/" + mark) }) {
			l.show(prefix)
		}
		for _, name := range table().Beside {
			l.show(prefix + "/" + name)
		}
	}
	l.show(folder)
	if l.view[folder].kind != readOnly {
		return
	}
	// People keep keys beside their scripts, and links to programs that are installed elsewhere.
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		path := folder + "/" + entry.Name()
		if entry.Type() == fs.ModeSymlink {
			l.showLinkedProgram(path)
		} else if strings.ContainsAny(entry.Name(), "._") && l.isCredential(path) {
			l.hide(fspath.Real(path))
		}
	}
}

func (l *Layout) showLinkedProgram(path string) {
	text, _ := os.Readlink(path)
	if l.view.at(fspath.From(filepath.Dir(path), text)).shows() {
		return
	}
	if _, err := exec.LookPath(path); err == nil {
		l.showLinked(path)
	}
}

// showLinked shows each step of a link, so that a program finds its files beside its real path.
func (l *Layout) showLinked(path string) {
	for range maxLinks {
		above := l.view.at(path)
		text, err := os.Readlink(path)
		if err != nil || above.kind == writable || fspath.IsFolder(path) {
			l.show(path)
			return
		}
		next := l.canonical(fspath.From(fspath.Real(filepath.Dir(path)), text))
		if above.kind == absent || above.kind == staged {
			l.view.add(mount{kind: link, target: path, source: next})
		}
		path = next
	}
}

func (l *Layout) lookPath(name string) string {
	if strings.Contains(name, "/") {
		return l.canonical(fspath.From(l.Dir, name))
	}
	for _, folder := range filepath.SplitList(l.words["PATH"]) {
		if path, err := exec.LookPath(fspath.From(l.Dir, folder) + "/" + name); err == nil {
			return l.canonical(path)
		}
	}
	return ""
}
