package layout

import (
	"cmp"
	"io/fs"
	"os"
	"strings"

	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/sandbox/layout/gitconfig"
)

// A gitFolder is one that existed when the exec began.
type gitFolder struct {
	Dir      string
	Identity string
	Own      []string // the digests of the person's settings in it
	Aside    bool     // its config is a link to asideConfig
	Shown    string   // the copy that the inside began with

	// What `git init` would spoil.
	Mode     fs.FileMode
	FileMode gitconfig.Entry

	inUse *os.File // locked, so that only the last exec puts the config back
}

// isGitFolder reports whether git could take a folder for a repository's or a worktree's.
func isGitFolder(dir string) bool {
	return exists(dir+"/HEAD") && (exists(dir+"/commondir") || exists(dir+"/objects") && exists(dir+"/refs"))
}

func knownGit(dir string) gitFolder {
	folder := gitFolder{Dir: dir, Identity: identity(dir)}
	for _, name := range []string{"/config", "/config.worktree"} {
		for _, entry := range readGitConfig(dir + name).Entries {
			folder.Own = append(folder.Own, digestOf(entry))
		}
	}
	return folder
}

func digestOf(entry gitconfig.Entry) string { return digest(entry.Key() + "\n" + entry.Value)[:32] }

// guardRepository guards a repository's common folder, and those of its worktrees and submodules.
func (l *Layout) guardRepository(common string, trees []string) {
	config := l.guardGitFolder(common, trees)
	for _, folder := range glob(common + "/worktrees/*") {
		if isGitFolder(folder) { // or the last sweep has passed it over
			l.journal.Gits = append(l.journal.Gits, knownGit(folder))
		}
	}
	// Any other worktree is not held by mounts, so that it can be removed.
	for _, tree := range trees {
		if folder := gitFolderOf(tree); within(folder, common+"/worktrees") {
			l.guard(folder+"/commondir", readOnly)
			l.guardWorktreeConfig(folder, config, trees)
			l.guardSubmodules(folder + "/modules")
		}
	}
	l.guardSubmodules(common + "/modules")
}

// guardSubmodules looks below a folder, since a submodule's name may hold slashes.
func (l *Layout) guardSubmodules(folder string) {
	if typeOf(folder) != fs.ModeDir {
		return
	}
	if isGitFolder(folder) {
		tree := fspath.From(folder, readGitConfig(folder+"/config").Get("core.worktree"))
		l.guardRepository(folder, []string{tree})
		return
	}
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		l.guardSubmodules(folder + "/" + entry.Name())
	}
}

func (l *Layout) guardGitFolder(dir string, trees []string) gitconfig.File {
	folder, path := knownGit(dir), dir+"/config"
	config := readGitConfig(path)
	l.noteRemotes(config)
	shown := l.gitCopy(config)
	unshare(path)
	l.hideDisarmed(path)
	folder.inUse = moveConfigAside(dir)
	if folder.inUse != nil {
		// On a link, `git init` finds that files have no modes. This puts that right.
		shown += gitconfig.Format([]gitconfig.Entry{gitconfig.Of("include.path", asideFolder+"/modes")})
		folder.FileMode = gitconfig.Of("core.filemode", cmp.Or(config.Get("core.filemode"), "true"))
		folder.Aside, folder.Shown, folder.Mode = true, shown, modeOf(path)
		l.guard(path, readOnly)
		delete(l.view, dir+"/"+asideConfig)
		delete(l.journal.Guarded, dir+"/"+asideConfig)
		delete(l.journal.Guarded, path)
		l.stage(dir + "/" + asideFolder)
		l.copies[dir+"/"+asideConfig] = shown
		l.copies[dir+"/"+asideFolder+"/modes"] = gitconfig.Format([]gitconfig.Entry{folder.FileMode})
		// With a commondir, git passes over these two settings.
		if !gitconfig.IsTrue(config.Get("core.bare")) && config.Get("core.worktree") == "" {
			create(dir+"/commondir", ownCommon)
		}
	} else if exists(path) {
		l.guard(path, readOnly)
		l.copies[fspath.Real(path)] = shown
		l.note("%s is read-only inside, since it is a link, is locked, or cannot be linked to.", l.journal.short(path))
	}
	l.journal.Gits = append(l.journal.Gits, folder)
	os.Mkdir(dir+"/hooks", 0o777)
	l.guard(dir+"/hooks", overlay)
	l.guard(dir+"/commondir", readOnly)
	l.guardWorktreeConfig(dir, config, trees)
	l.guardNamed(config, dir, trees, 0)
	l.guardNamed(gitconfig.File{Entries: l.gitSettings}, l.home, trees, maxIncludes)
	return config
}

func (l *Layout) noteRemotes(config gitconfig.File) {
	for _, entry := range config.Entries {
		if isAddress(entry) {
			l.Remotes = append(l.Remotes, entry.Value)
		}
	}
}

func (l *Layout) guardWorktreeConfig(dir string, config gitconfig.File, trees []string) {
	path := dir + "/config.worktree"
	if !gitconfig.IsTrue(config.Get("extensions.worktreeconfig")) {
		return // git does not read it, and the sweep comes before that can change
	}
	create(path, "")
	l.guardIncluded(path, trees, 0)
}

// maxIncludes is how deep git lets includes go.
const maxIncludes = 10

// guardNamed guards the hooks and further settings that a config names.
func (l *Layout) guardNamed(config gitconfig.File, dir string, trees []string, depth int) {
	for _, entry := range config.Entries {
		switch path := l.fromHome(entry.Value); {
		case isInclude(entry) && depth < maxIncludes:
			l.guardIncluded(fspath.From(dir, path), trees, depth+1)
		case entry.Key() == "core.hookspath":
			for _, tree := range trees {
				// The hooks that husky installs in _ only run those of the folder above.
				l.guard(strings.TrimSuffix(fspath.From(tree, path), "/_"), overlay)
			}
		}
	}
}

func (l *Layout) guardIncluded(path string, trees []string, depth int) {
	l.guard(path, readOnly)
	config := readGitConfig(path)
	if !l.view.at(path).shows() {
		l.showGitFile(l.canonical(path), depth)
	} else if shown := l.gitCopy(config); shown != gitconfig.Format(config.Entries) && !l.isTracked(path) {
		l.copies[path] = shown
	}
	l.guardNamed(config, up(path, 1), trees, depth)
}
