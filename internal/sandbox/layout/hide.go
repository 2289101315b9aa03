package layout

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/atomicfile"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// secretsOfSystem finds what this user can read of the system's settings, and the inside should not.
func secretsOfSystem() []string {
	found := append(secretsIn(table().Searched), table().Hidden...)
	return slices.DeleteFunc(found, func(path string) bool { return !mayRead(path) })
}

// secretsIn returns the sockets, what is named as a credential, and what not everybody may read.
func secretsIn(folders []string) (found []string) {
	var search func(folder string)
	search = func(folder string) {
		entries, _ := os.ReadDir(folder)
		for _, entry := range entries {
			path := folder + "/" + entry.Name()
			if entry.Type() == fs.ModeSymlink || slices.Contains(table().Unsearched, path) {
				continue
			}
			info, err := entry.Info()
			switch {
			case err != nil:
			case info.Mode()&0o004 == 0 || info.Mode()&(fs.ModeSocket|fs.ModeNamedPipe) != 0:
				found = append(found, path)
			case entry.IsDir():
				search(path)
			case reading.IsCredential(reading.File{Path: path}, ""):
				found = append(found, path)
			}
		}
	}
	for _, folder := range folders {
		search(folder)
	}
	return found
}

// hideSecrets covers each known secret that something else has brought along.
func (l *Layout) hideSecrets(ofSystem []string) {
	known := slices.Clone(ofSystem)
	for _, pattern := range reading.CredentialsInHome() {
		pattern = l.home + "/" + pattern
		if l.view.at(pattern).shows() {
			known = append(known, glob(pattern)...)
		}
	}
	for _, path := range known {
		_, copied := l.copies[path]
		if !copied && !l.view[path].listed {
			l.hide(fspath.Real(path))
		}
	}
	for _, path := range l.request.Private {
		if path != "" {
			l.guard(l.canonical(fspath.From(l.Dir, path)), readOnly) // or a renamed folder would uncover it next time
		}
	}
	for _, path := range l.private {
		if exists(path) {
			delete(l.journal.Guarded, path) // the person may well save a new one
		}
		// Git would show the inside a tracked file anyway, and commit an emptied one.
		if l.isTracked(path) {
			l.journal.Hidden[path] = identity(path) // so that a change is told
		} else {
			l.hide(path)
		}
	}
}

func (l *Layout) isTracked(path string) bool {
	if !within(path, l.Project) || typeOf(path) != 0 {
		return false
	}
	tracked, _ := hosts.Tracked(path)
	return tracked
}

// hide empties a real path wherever the inside would see it.
func (l *Layout) hide(path string) {
	if fspath.IsFolder(path) {
		l.cover(path, mount{kind: blank})
	} else if exists(path) {
		l.cover(path, mount{kind: fixed})
	}
}

// hideDisarmed hides what earlier sweeps have set aside of a file that may hold the person's tokens.
func (l *Layout) hideDisarmed(path string) {
	for _, old := range glob(path + disarmed + "*") {
		if typeOf(old) == 0 && !l.isTracked(old) {
			l.hide(old)
		}
	}
}

// cover puts a mount in place of a real path, wherever the inside would see it.
func (l *Layout) cover(path string, m mount) {
	for _, place := range l.view.places(path) {
		m.target = place
		// An overlay goes on showing the file that it has seen, with its cover.
		if !l.view.getsOwnFolder(m) && l.view.at(filepath.Dir(place)).kind != overlay {
			l.journal.Hidden[path] = identity(path)
		}
		l.view.add(m)
		l.journal.Shadows = slices.DeleteFunc(l.journal.Shadows, func(folder string) bool { return folder == place })
	}
}

// maxLinks is how many links Linux follows.
const maxLinks = 40

// guard keeps the inside from changing a path in a writable folder, or from putting another in its place. A folder
// that is guarded as an overlay can be changed inside, so that git can check it out and installers of hooks
// succeed, but the changes end with the exec.
func (l *Layout) guard(path string, how kind) { l.guardFrom(path, how, 0) }

func (l *Layout) guardFrom(path string, how kind, links int) {
	above := l.view.at(path)
	if above.kind != writable || above.target == path || links > maxLinks {
		return
	}
	place := above.target
	for name := range strings.SplitSeq(path[len(above.target)+1:], "/") {
		place += "/" + name
		m := mount{kind: readOnly, target: place, source: above.sourceOf(place)}
		switch typeOf(m.source) {
		case fs.ModeIrregular:
			l.journal.Guarded[above.sourceOf(path)] = ""
			return
		case fs.ModeSymlink:
			l.view.add(mount{kind: pinned, target: place, source: m.source})
			l.journal.Guarded[m.source] = identity(m.source)
			text, _ := os.Readlink(m.source)
			l.guardFrom(fspath.From(filepath.Dir(m.source), text)+path[len(place):], how, links+1)
			return
		case fs.ModeDir:
			if place != path {
				m.kind = writable // a mount cannot be renamed
				l.view.add(m)
				continue
			}
			if how == overlay {
				m.kind, m.upper = overlay, l.journal.Slot+"/run/upper/"+digest(m.source)
				l.check(os.MkdirAll(m.upper, 0o700))
				l.journal.Shadows = append(l.journal.Shadows, m.source)
			}
		}
		unshare(m.source)
		l.view.add(m)
		l.journal.Guarded[m.source] = identity(m.source)
		l.guardLinksIn(m.source, how, links)
		return
	}
}

// unshare parts a file from its hard links, through which the inside could change it.
func unshare(path string) {
	if !fspath.HasHardLinks(path) {
		return
	}
	if text, err := readFile(path); err == nil {
		atomicfile.WriteFile(path, strings.NewReader(text)) // else the inside cannot write there either
	}
}

// guardLinksIn guards what the links in a guarded folder lead to, as .git/hooks/pre-commit may to a script.
func (l *Layout) guardLinksIn(folder string, how kind, links int) {
	if typeOf(folder) != fs.ModeDir {
		return
	}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			text, _ := os.Readlink(folder + "/" + entry.Name())
			l.guardFrom(fspath.From(folder, text), how, links+1)
		}
	}
}
