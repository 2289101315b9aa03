package layout

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/policy/reading"
)

// disarmed ends the name of what the sweep has set aside.
const disarmed = ".disarmed"

// sweep disarms what no mount could prevent: files that did not exist, and repositories that are new.
func (j *journal) sweep() {
	for path, was := range j.Hidden {
		if exists(path) && identity(path) != was {
			j.say("%s was replaced while the sandbox ran, so the agent may have read or changed it.", j.short(path))
		}
	}
	for path, was := range j.Guarded {
		root := j.rootOf(path)
		j.openUp(root, path)
		if link := firstLink(root, filepath.Dir(path)); link != "" && j.changed(link) {
			j.setAside(link)
		} else if exists(path) && identity(path) != was {
			j.setSettingsAside(path)
		}
	}
	found := &finds{busy: make(chan struct{}, runtime.GOMAXPROCS(0))}
	for _, root := range j.Roots {
		j.search(root, found)
	}
	found.searches.Wait()
	// Git needs less of a folder that another names, and the next exec takes any .git for the person's.
	for _, tree := range found.trees {
		found.gitFolders = append(found.gitFolders, gitFolderOf(tree))
	}
	for _, dir := range found.gitFolders {
		found.gitFolders = append(found.gitFolders, pointedAt(dir+"/commondir", ""))
	}
	slices.Sort(found.gitFolders)
	found.gitFolders = slices.DeleteFunc(slices.Compact(found.gitFolders), func(dir string) bool {
		return !j.isSwept(dir)
	})
	for _, dir := range found.gitFolders {
		j.sweepGitFolder(dir)
	}
	for _, tree := range found.trees {
		j.sweepTree(tree)
	}
	for _, path := range found.runLater {
		inGit := slices.ContainsFunc(found.gitFolders, func(dir string) bool { return within(path, dir) })
		if !inGit && exists(path) && j.Guarded[path]+j.Hidden[path] == "" && !isOpen(filepath.Dir(path)) &&
			!j.isCheckedOut(path, found.trees) {
			j.list(path)
		}
	}
}

// isCheckedOut reports whether a file in another work tree is only a copy of the project's own.
func (j *journal) isCheckedOut(path string, trees []string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool {
		return tree != j.Project && within(path, tree) && sameText(path, j.Project+path[len(tree):])
	})
}

func (j *journal) changed(path string) bool { return changedSince(path, j.Started) }

// rootOf returns the root that holds a path, or else the path's folder.
func (j *journal) rootOf(path string) string {
	for _, root := range j.Roots {
		if within(path, root) {
			return root
		}
	}
	return filepath.Dir(path)
}

// isSwept reports whether a path is in a root, with no link on the way that could lead out of it.
func (j *journal) isSwept(path string) bool {
	return path == filepath.Clean(path) && slices.ContainsFunc(j.Roots, func(root string) bool {
		return path == root || within(path, root) && firstLink(root, path) == ""
	})
}

// openUp gives the owner back the rights to the folders above a path, with which the inside could shield it.
func (j *journal) openUp(root, path string) {
	if path != root {
		j.openUp(root, filepath.Dir(path))
	}
	info, err := os.Lstat(path)
	if err == nil && info.IsDir() && info.Mode()&0o500 != 0o500 && j.changed(path) && firstLink(root, path) == "" {
		os.Chmod(path, info.Mode()|0o500)
	}
}

// finds are what a search of the roots has come upon.
type finds struct {
	searches sync.WaitGroup
	busy     chan struct{}

	mutex                       sync.Mutex
	gitFolders, trees, runLater []string
}

func (f *finds) add(list *[]string, path string) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	*list = append(*list, path)
}

// search reads each folder once, and looks no closer at a file unless its name calls for that.
func (j *journal) search(dir string, found *finds) {
	if j.Hidden[dir] != "" {
		return
	}
	entries, err := readFolder(dir)
	if err != nil && j.changed(dir) {
		j.openUp(j.rootOf(dir), dir)
		entries, err = readFolder(dir)
		if err != nil {
			j.say("%s could not be checked for what git would run: %v.", j.short(dir), err)
		}
	}
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
			return strings.EqualFold(entry.Name(), name)
		})
	}
	if has("HEAD") && isGitFolder(dir) {
		found.add(&found.gitFolders, dir)
	}
	if has(".git") {
		found.add(&found.trees, dir)
	}
	unlisted := strings.Contains(dir+"/", "/node_modules/") || strings.Contains(dir+"/", "/.git/")
	inDotted := strings.Contains(dir[len(j.rootOf(dir)):], "/.")
	for _, entry := range entries {
		if entry.IsDir() {
			j.searchSoon(dir+"/"+entry.Name(), found)
		} else if !unlisted && entry.Name() != ".git" && (inDotted || reading.MayRunLater(entry.Name())) {
			path := dir + "/" + entry.Name()
			if j.changed(path) && reading.IsRunLater(reading.File{Path: path}, j.Home) {
				found.add(&found.runLater, path)
			}
		}
	}
}

func (j *journal) searchSoon(dir string, found *finds) {
	select {
	case found.busy <- struct{}{}:
		found.searches.Go(func() {
			j.search(dir, found)
			<-found.busy
		})
	default:
		j.search(dir, found)
	}
}

// readFolder is os.ReadDir without the sorting.
func readFolder(dir string) ([]fs.DirEntry, error) {
	folder, err := openFolder(dir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	return folder.ReadDir(-1)
}

// sweepTree looks at a work tree's .git, and at the settings of hosts in one that no mount guarded.
func (j *journal) sweepTree(tree string) {
	pointer := tree + "/.git"
	if typeOf(pointer) != fs.ModeDir && j.Guarded[pointer] == "" {
		text, _ := readFile(pointer)
		written, _ := os.Readlink(pointer)
		written = fspath.From(tree, written+strings.TrimSpace(strings.TrimPrefix(text, "gitdir: ")))
		// One that was there before, and leads out of the project at once, is the person's.
		if (j.changed(pointer) || within(written, j.rootOf(tree))) && !j.isSwept(gitFolderOf(tree)) {
			j.setAside(pointer)
		}
	}
	for _, name := range table().Project.Settings {
		path := tree + "/" + name
		if _, guarded := j.Guarded[path]; guarded {
			continue
		}
		j.openUp(tree, path)
		if link := firstLink(tree, path); link != "" {
			ours, _ := os.Readlink(j.Project + link[len(tree):])
			if text, _ := os.Readlink(link); j.changed(link) && (text != ours || tree == j.Project) {
				j.setAside(link)
			}
		} else if j.differs(tree, path, j.changed(filepath.Dir(path)) && filepath.Dir(path) != tree) {
			j.setSettingsAside(path)
		}
	}
}

// differs reports whether something at a path has changed, and is not what the project itself has there.
func (j *journal) differs(tree, path string, moved bool) bool {
	changed := moved || j.changed(path)
	ours := j.Project + path[len(tree):]
	switch typeOf(path) {
	case fs.ModeIrregular:
		return false
	case fs.ModeSymlink:
		text, _ := os.Readlink(path)
		other, _ := os.Readlink(ours)
		return changed && text != other
	case fs.ModeDir:
		entries, err := readFolder(path)
		return err != nil && changed || !isOpen(path) && slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
			return !strings.Contains(entry.Name(), disarmed) && j.differs(tree, path+"/"+entry.Name(), changed)
		})
	}
	return changed && !sameText(path, ours)
}

func isOpen(path string) bool {
	return slices.ContainsFunc(table().Project.Open, func(name string) bool {
		return strings.HasSuffix(path, "/"+name)
	})
}

// setSettingsAside leaves worktrees and plans where they are.
func (j *journal) setSettingsAside(path string) {
	if typeOf(path) != fs.ModeDir {
		j.setAside(path)
		return
	}
	entries, err := readFolder(path)
	holdsWork := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return isOpen(path + "/" + entry.Name()) })
	if err != nil || len(entries) > 0 && !holdsWork {
		j.setAside(path)
		return
	}
	for _, entry := range entries {
		if inner := path + "/" + entry.Name(); !isOpen(inner) && !strings.Contains(entry.Name(), disarmed) {
			j.setAside(inner)
		}
	}
}

func (j *journal) setAside(path string) {
	to, err := rename(path)
	if err != nil {
		j.say("DANGER: git or an agent may run %s, which changed while the sandbox ran and could not be renamed: %v. "+
			"Remove it before you work here.", j.short(path), err)
		return
	}
	j.say("%s is now %s, since git or an agent would have run it outside. If you want it, look at it and rename it.",
		j.short(path), filepath.Base(to))
}

// rename gives a file a name that nothing looks for and nothing has.
func rename(path string) (to string, err error) {
	to = path + disarmed
	for n := 2; exists(to); n++ {
		to = path + disarmed + strconv.Itoa(n)
	}
	allowChanges(filepath.Dir(path))
	return to, os.Rename(path, to)
}

func allowChanges(folder string) {
	if info, err := os.Stat(folder); err == nil && info.Mode()&0o300 != 0o300 {
		os.Chmod(folder, info.Mode()|0o700)
	}
}
