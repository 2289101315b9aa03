package layout

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/sandbox/layout/gitconfig"
)

// projectOf returns the top of the work tree that holds dir, or else dir. A repository of the whole home folder,
// as people keep for their settings, does not count.
func projectOf(dir, home string) string {
	for top := dir; !within(home, top) && top != "/tmp" && top != "/"; top = filepath.Dir(top) {
		if exists(top + "/.git") {
			return top
		}
	}
	return dir
}

// gitFolderOf returns the real path to which a work tree's .git leads, or "".
func gitFolderOf(tree string) string {
	if fspath.IsFolder(tree + "/.git") {
		return fspath.Real(tree + "/.git")
	}
	return pointedAt(tree+"/.git", "gitdir: ")
}

// pointedAt returns the real path that a file such as commondir names, or "".
func pointedAt(file, prefix string) string {
	text, err := readFile(file)
	path, found := strings.CutPrefix(strings.TrimRight(text, "\r\n"), prefix)
	if err != nil || !found || path == "" {
		return ""
	}
	if !filepath.IsAbs(path) {
		path = filepath.Dir(file) + "/" + path
	}
	path, _ = filepath.EvalSymlinks(path) // not cleaned first: link/.. is not the link's folder
	return path
}

func readGitConfig(path string) gitconfig.File {
	text, _ := readFile(path)
	config, _ := gitconfig.Parse(text)
	return config
}

// showProject makes the project and its worktrees writable, and returns the repository's common folder, or "".
// The inside can write the files that name these, so each is believed only if it names the other in return.
func (l *Layout) showProject() (common string) {
	l.showRoot(l.Project)
	own := gitFolderOf(l.Project)
	common = own
	switch {
	case own == "":
		return ""
	case within(own, l.Project):
	case pointedAt(own+"/gitdir", "") == l.Project+"/.git" && filepath.Base(up(own, 1)) == "worktrees" &&
		pointedAt(own+"/commondir", "") == up(own, 2) && exists(up(own, 2)+"/objects"):
		common = up(own, 2)
	case l.isListed(own):
	case fspath.Real(fspath.From(own, readGitConfig(own+"/config").Get("core.worktree"))) != l.Project:
		l.note("Git cannot work inside, since %s does not name this project as its work tree. If it is this "+
			"project's, add to the policy: exec: {write: [%q]}", l.journal.short(own), l.journal.short(own))
		return ""
	}
	if !l.showRoot(common) {
		return ""
	}
	if filepath.Base(common) == ".git" && l.showRoot(up(common, 1)) {
		l.trees = append(l.trees, up(common, 1))
	}
	for _, folder := range glob(common + "/worktrees/*") {
		tree := filepath.Dir(pointedAt(folder+"/gitdir", ""))
		if gitFolderOf(tree) == folder && !l.view.writes(tree) && l.showRoot(tree) {
			l.trees = append(l.trees, tree)
		}
	}
	return common
}

// explainMissing tells of the paths that the command or the project plainly needs, and that are not inside.
func (l *Layout) explainMissing(common string) {
	var needed []string
	// An argument may be one path with spaces, or a script that names several.
	for _, word := range slices.Concat(l.request.Command, strings.Fields(strings.Join(l.request.Command, " "))) {
		if strings.HasPrefix(word, "/") || strings.HasPrefix(word, "../") || strings.HasPrefix(word, "~/") {
			needed = append(needed, word)
		}
	}
	if common != "" {
		text, _ := readFile(common + "/objects/info/alternates")
		for line := range strings.Lines(text) {
			needed = append(needed, fspath.From(common+"/objects", strings.TrimSpace(line)))
		}
	}
	entries, _ := os.ReadDir(l.Project)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSymlink {
			needed = append(needed, fspath.Real(l.Project+"/"+entry.Name()))
		}
	}
	const most = 5
	for _, path := range needed {
		if text := l.Explain(path); text != "" && len(l.Notes) < most {
			l.note("%s", text)
		}
	}
}

func (l *Layout) isListed(path string) bool {
	return slices.ContainsFunc(l.request.Write, func(written string) bool {
		return within(path, fspath.Real(fspath.From(l.Project, l.fromHome(written))))
	})
}

func up(path string, levels int) string {
	for range levels {
		path = filepath.Dir(path)
	}
	return path
}

func (l *Layout) showRoot(path string) bool {
	if l.mayShow(path) != nil {
		return false
	}
	l.view.add(mount{kind: writable, target: path, source: path})
	roots := &l.journal.Roots
	if !slices.ContainsFunc(*roots, func(root string) bool { return within(path, root) }) {
		*roots = append(slices.DeleteFunc(*roots, func(root string) bool { return within(root, path) }), path)
	}
	return true
}

// guardProject guards what git and hosts run from the project and its worktrees.
func (l *Layout) guardProject(common string) {
	trees := append(l.trees, l.Project)
	if common != "" {
		l.guardRepository(common, trees)
	}
	l.noteRemotes(readGitConfig(l.Project + "/.gitmodules"))
	for _, tree := range trees {
		if typeOf(tree+"/.git") != fs.ModeDir && exists(tree+"/.git") {
			l.guard(tree+"/.git", readOnly)
		}
		l.guardSettings(tree)
	}
	for dir := l.Dir; dir != l.Project; dir = filepath.Dir(dir) {
		l.guardSettings(dir)
	}
	if common == "" { // it may be a folder of repositories, whose settings are then the person's
		for _, folder := range glob(l.Project + "/*/.git") {
			l.journal.Gits = append(l.journal.Gits, knownGit(folder))
		}
	}
}

func (l *Layout) guardSettings(dir string) {
	for _, name := range table().Project.Settings {
		l.guard(dir+"/"+name, overlay)
	}
	for _, name := range table().Project.Open {
		path := dir + "/" + name
		if l.view[filepath.Dir(path)].kind != overlay {
			continue
		}
		os.Mkdir(path, 0o777)
		if typeOf(path) != fs.ModeDir {
			continue
		}
		l.view.add(mount{kind: writable, target: path, source: path})
		if entries, _ := readFolder(path); len(entries) == 0 {
			create(path+"/.gitignore", "# Lets git stash -u work under writehold exec.\n/.gitignore\n")
		}
	}
	// A token in a tracked file is in git's objects too, and git would commit the copy.
	for _, name := range table().Project.Servers {
		path := dir + "/" + name
		l.hideDisarmed(path)
		text, err := readFile(path)
		if err != nil || firstLink(dir, path) != "" {
			continue
		}
		if shown := l.agentCopy(agentFile{Path: path}, text, ""); shown != text && !l.isTracked(path) {
			l.copies[path] = shown
		}
	}
}
