package layout

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/lib/atomicfile"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/sandbox/layout/gitconfig"
)

// Git replaces its config by renaming a new file over it. A mount on that file would make `git push -u` fail
// inside, and would fall off whenever git wrote outside. But git follows a link before it writes. So while any exec
// runs, config is a link into a folder beside it, and the inside has a folder of its own in that place, with a copy.
const (
	asideFolder = "writehold"
	asideConfig = asideFolder + "/config"

	// ownCommon takes the place of a missing commondir, and means the same.
	ownCommon = "./\n"
)

// A gitFolder is one that existed when the exec began.
type gitFolder struct {
	Dir      string
	Identity string
	Own      []string // the digests of the person's settings in it
	Aside    bool     // its config is a link, as above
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
		tree := from(folder, readGitConfig(folder+"/config").Get("core.worktree"))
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
	shown := l.gitCopy(config)
	unshare(path)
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
			l.guardIncluded(from(dir, path), trees, depth+1)
		case entry.Key() == "core.hookspath":
			for _, tree := range trees {
				// The hooks that husky installs in _ only run those of the folder above.
				l.guard(strings.TrimSuffix(from(tree, path), "/_"), overlay)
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

// create makes a file, unless something has its name.
func create(path, text string) bool {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return false
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close()) == nil
}

// withGitLock does something to a config while holding the lock that git takes for it.
func withGitLock(config string, do func() error) error {
	for tries := 0; !create(config+".lock", ""); tries++ {
		if tries == 50 || tries > 1 && !exists(config+".lock") {
			return errors.New("cannot make " + config + ".lock")
		}
		time.Sleep(5 * time.Millisecond)
	}
	defer os.Remove(config + ".lock")
	return do()
}

func isAside(dir string) bool {
	text, _ := os.Readlink(dir + "/config")
	return text == asideConfig && typeOf(dir+"/"+asideFolder) == fs.ModeDir && typeOf(dir+"/"+asideConfig) == 0
}

// moveConfigAside returns a lock that keeps the config aside, or nil if it cannot be moved.
func moveConfigAside(dir string) *os.File {
	folder, config := dir+"/"+asideFolder, dir+"/config"
	for range 3 { // the last exec before this one may be removing the folder
		os.Mkdir(folder, 0o777)
		if typeOf(folder) != fs.ModeDir {
			continue
		}
		inUse, err := os.Open(folder)
		if err != nil {
			continue
		}
		if !lock(inUse, true) || !isOpenAt(inUse, folder) {
			inUse.Close()
			continue
		}
		if !isAside(dir) && typeOf(config) == 0 {
			withGitLock(config, func() error { return linkAside(dir) })
		}
		if isAside(dir) {
			return inUse
		}
		inUse.Close()
		break
	}
	os.Remove(folder)
	return nil
}

func isOpenAt(file *os.File, path string) bool {
	open, _ := file.Stat()
	named, _ := os.Lstat(path)
	return os.SameFile(open, named)
}

// linkAside leaves a whole config at the usual name at every step.
func linkAside(dir string) error {
	if isAside(dir) {
		return nil
	}
	aside, next := dir+"/"+asideConfig, dir+"/"+asideFolder+"/link"
	os.Remove(aside)
	os.Remove(next)
	if err := errors.Join(os.Link(dir+"/config", aside), os.Symlink(asideConfig, next)); err != nil {
		os.Remove(aside)
		os.Remove(next)
		return err
	}
	return os.Rename(next, dir+"/config")
}

// releaseGit carries out the harmless changes to a config, and puts it back unless another exec still runs.
func (j *journal) releaseGit(folder *gitFolder) {
	if !folder.Aside {
		return
	}
	dir, aside := folder.Dir, folder.Dir+"/"+asideConfig
	folder.undoInit()
	if err := j.carryConfig(folder); err != nil {
		j.say("Changes to %s were lost: %v.", j.short(dir+"/config"), err)
	}
	if folder.inUse != nil {
		folder.inUse.Close()
	}
	last, err := os.Open(dir + "/" + asideFolder)
	if err != nil {
		return
	}
	defer last.Close()
	if isLink(last.Name()) || !lock(last, false) {
		return
	}
	if text, _ := readFile(dir + "/commondir"); text == ownCommon {
		os.Remove(dir + "/commondir")
	}
	if isAside(dir) {
		withGitLock(aside, func() error { return os.Rename(aside, dir+"/config") })
	} else {
		os.Remove(aside)
	}
	os.Remove(last.Name())
}

// undoInit mends the config after a `git init` outside, whose test of modes leaves a link's file open to all.
func (folder *gitFolder) undoInit() {
	path := folder.Dir + "/" + asideConfig
	if !isAside(folder.Dir) || modeOf(path) == folder.Mode || modeOf(path) != 0o677 {
		return
	}
	os.Chmod(path, folder.Mode)
	withGitLock(path, func() error {
		text, err := readFile(path)
		config, malformed := gitconfig.Parse(text)
		if err != nil || malformed != nil {
			return nil
		}
		text = config.Edit(func(e gitconfig.Entry) bool { return e.Key() == "core.filemode" }, []gitconfig.Entry{folder.FileMode})
		return atomicfile.WriteFile(path, strings.NewReader(text))
	})
}

func (j *journal) carryConfig(folder *gitFolder) error {
	text, err := j.readStaged(folder.Dir + "/" + asideConfig)
	if errors.Is(err, fs.ErrNotExist) || err == nil && text == folder.Shown {
		return nil
	}
	before, _ := gitconfig.Parse(folder.Shown)
	after, malformed := gitconfig.Parse(text)
	if err != nil || malformed != nil {
		return errors.Join(err, malformed)
	}
	path := folder.Dir + "/config"
	if isAside(folder.Dir) {
		path = folder.Dir + "/" + asideConfig
	}
	return withGitLock(path, func() error {
		text, err := readFile(path)
		outside, malformed := gitconfig.Parse(text)
		if err != nil || malformed != nil {
			return errors.Join(err, malformed)
		}
		carried, refused := j.sortChanges(folder.Dir, before, after)
		if len(refused) > 0 {
			j.say("These changes to %s were not kept: %s. If you want one, make it with git config.",
				j.short(folder.Dir+"/config"), phrase.List(refused, 10, "others"))
		}
		if len(carried) == 0 {
			return nil
		}
		isCarried := func(entry gitconfig.Entry) bool { return carried[entry.Key()] }
		added := slices.DeleteFunc(after.Entries, func(entry gitconfig.Entry) bool { return !isCarried(entry) })
		return atomicfile.WriteFile(path, strings.NewReader(outside.Edit(isCarried, added)))
	})
}

// sortChanges divides the keys whose values differ into those that may leave the sandbox and the rest.
func (j *journal) sortChanges(dir string, before, after gitconfig.File) (carried map[string]bool, refused []string) {
	old, now := byKey(before), byKey(after)
	remotes := remotesOf(before, func(gitconfig.Entry) bool { return true })
	for _, name := range remotesOf(after, func(gitconfig.Entry) bool { return false }) {
		if len(now["remote."+name+".url"]) == 1 { // or another of its addresses could keep all from being carried
			remotes = append(remotes, name)
		}
	}
	carried = map[string]bool{}
	for _, key := range slices.Compact(slices.Sorted(slices.Values(append(keys(old), keys(now)...)))) {
		if slices.Equal(old[key], now[key]) || key == "core.filemode" {
			continue
		}
		entry := slices.Concat(old[key], now[key])[0]
		harmless := !slices.ContainsFunc(slices.Concat(old[key], now[key]), func(e gitconfig.Entry) bool {
			return !j.isHarmless(dir, e, remotes)
		})
		// The person's next push must go where it did, so a remote of theirs is neither changed nor removed.
		url := entry.Section + "." + entry.Subsection + ".url"
		redirects := entry.Section == "remote" && len(old[url]) > 0 && (isAddress(entry) || len(now[url]) == 0) ||
			isAddress(entry) && len(old[key]) > 0 && len(now[key]) > 0
		if harmless && !redirects && !slices.Contains(onlyInNewRepositories, entry.Kind()) {
			carried[key] = true
		} else {
			refused = append(refused, key)
		}
	}
	return carried, refused
}

func byKey(config gitconfig.File) map[string][]gitconfig.Entry {
	entries := map[string][]gitconfig.Entry{}
	for _, entry := range config.Entries {
		entries[entry.Key()] = append(entries[entry.Key()], entry)
	}
	return entries
}
