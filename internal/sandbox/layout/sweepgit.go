package layout

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/sandbox/layout/gitconfig"
)

// sweepGitFolder disarms a git folder. In one that was not known at the start and has changed, even an old file
// counts as planted, since a rename may have brought it there.
func (j *journal) sweepGitFolder(dir string) {
	j.openUp(j.rootOf(dir), dir+"/hooks")
	var folder gitFolder
	i := slices.IndexFunc(j.Gits, func(known gitFolder) bool { return known.Dir == dir })
	if i >= 0 && j.Gits[i].Identity == identity(dir) {
		folder = j.Gits[i]
	}
	moved := folder.Dir == "" && j.changed(dir)
	planted := func(path string) bool { return exists(path) && j.Guarded[path] == "" && (moved || j.changed(path)) }

	if common := dir + "/commondir"; planted(common) && !j.isSwept(pointedAt(common, "")) {
		j.setAside(common)
	}
	config := dir + "/config"
	if isAside(dir) {
		config = dir + "/" + asideConfig
	}
	aside := dir + "/" + asideFolder
	outOfReach := folder.Aside && isAside(dir) && identity(aside) == j.Mounted[aside]
	if !outOfReach && (folder.Aside && isAside(dir) || planted(config) || planted(dir+"/config")) {
		j.disarmConfig(dir, config, folder.Own)
	}
	if planted(dir + "/config.worktree") {
		j.disarmConfig(dir, dir+"/config.worktree", folder.Own)
	}
	if todo := dir + "/rebase-merge/git-rebase-todo"; planted(todo) {
		text, _ := readFile(todo)
		for line := range strings.Lines(text) {
			if word := append(strings.Fields(line), "")[0]; word == "exec" || word == "x" {
				j.say("`git rebase --continue` would run the commands in %s: look at them first.", j.short(todo))
			}
		}
	}
	hooks := dir + "/hooks"
	if j.Guarded[hooks] != "" {
		return
	}
	entries, err := os.ReadDir(hooks)
	if (isLink(hooks) || err != nil) && planted(hooks) {
		j.setAside(hooks)
	} else if !isLink(hooks) {
		for _, entry := range entries { // no hook's name has a dot
			path := hooks + "/" + entry.Name()
			if !strings.Contains(entry.Name(), ".") && (planted(hooks) || planted(path)) {
				j.setAside(path)
			}
		}
	}
}

// disarmConfig leaves only what is harmless or the person's own, and keeps the file as it was beside it.
func (j *journal) disarmConfig(dir, path string, own []string) {
	text, err := readFile(path)
	config, malformed := gitconfig.Parse(text)
	if err != nil || malformed != nil || isLink(path) {
		j.setAside(path)
		return
	}
	var removed []string
	isOwn := func(entry gitconfig.Entry) bool { return slices.Contains(own, digestOf(entry)) }
	remotes := remotesOf(config, isOwn)
	kept := slices.DeleteFunc(config.Entries, func(entry gitconfig.Entry) bool {
		if j.isHarmless(dir, entry, remotes) || isOwn(entry) {
			return false
		}
		removed = append(removed, entry.Key())
		return true
	})
	if len(removed) == 0 {
		return
	}
	to, err := rename(path)
	if err != nil || !create(path, gitconfig.Format(kept)) {
		j.setAside(path)
		return
	}
	j.say("%s no longer has %s, with which git could have run a program outside. The old file is %s.",
		j.short(path), phrase.List(removed, 10, "others"), filepath.Base(to))
}
