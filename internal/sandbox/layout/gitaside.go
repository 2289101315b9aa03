package layout

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/lib/atomicfile"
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
	if isAside(dir) || !exists(dir+"/config") {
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
		text = config.Edit(func(e gitconfig.Entry) bool {
			return e.Key() == "core.filemode"
		}, []gitconfig.Entry{folder.FileMode})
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
