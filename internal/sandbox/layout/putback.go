package layout

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/writehold/writehold/internal/lib/fspath"
)

// A mount keeps a file from being renamed or removed only by those who have that mount. A program outside has not,
// and nor has a sandbox that the agent nests in ours. So the sweep takes no mount in a writable folder for granted.

// noteMountPoints writes down what each mount in the project stands on.
func (l *Layout) noteMountPoints() {
	l.journal.Mounted = map[string]string{}
	for target := range l.view {
		above := l.view.at(filepath.Dir(target))
		if above.kind != writable {
			continue
		}
		path := above.sourceOf(target)
		if !l.isPrivate(path) { // the person may well save a new policy, and keep the old one beside it
			l.journal.Mounted[path] = identity(path)
		}
	}
}

// putBack undoes the renaming of what was mounted on, which the next exec would neither guard nor hide.
func (j *journal) putBack() {
	for _, path := range keys(j.Mounted) { // each folder before what is in it
		was, root, folder := j.Mounted[path], j.rootOf(path), filepath.Dir(path)
		j.openUp(root, folder)
		if identity(path) == was || !isLasting(was) || !j.isSwept(folder) || !fspath.IsFolder(folder) {
			continue
		}
		moved := j.find(root, was)
		if moved == "" || strings.HasPrefix(moved, path+disarmed) && filepath.Base(path) != asideFolder {
			continue // it has been replaced, or the sweep of another exec has set it aside
		}
		if exists(path) {
			j.setAside(path)
			moved = j.find(root, was) // it may have been in there
		}
		allowChanges(folder)
		allowChanges(filepath.Dir(moved))
		if err := os.Rename(moved, path); err != nil {
			j.say("DANGER: %s was moved while the sandbox ran, and could not be put back: %v. "+
				"Put it back before you work here.", j.short(path), err)
		} else {
			j.say("%s was moved to %s while the sandbox ran, and has been put back.", j.short(path), j.short(moved))
		}
	}
}

// find returns the path below root that has an identity, or "".
func (j *journal) find(root, wanted string) (found string) {
	filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && identity(path) == wanted {
			found = path
			return fs.SkipAll
		}
		if err == nil && entry.IsDir() {
			j.openUp(root, path)
		}
		return nil
	})
	return found
}

// isLasting reports whether no later file can get an identity, as one can where files have no time of birth.
func isLasting(identity string) bool { return identity != "" && !strings.HasSuffix(identity, " 0 0") }
