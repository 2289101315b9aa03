package layout

import (
	"net/url"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
	"github.com/writehold/writehold/internal/sandbox/layout/gitconfig"
	"github.com/writehold/writehold/internal/secret/credential"
)

// harmlessSettings make git run no program, whatever their values.
var harmlessSettings = []string{
	"branch.*.merge", "branch.*.rebase", "branch.*.description", "branch.*.vscode-merge-base", "branch.*.gh-merge-base",
	"remote.*.fetch", "remote.*.tagopt", "remote.*.gh-resolved", "remote.*.promisor", "remote.*.partialclonefilter",
	"submodule.*.active", "submodule.active", "extensions.worktreeconfig", "extensions.relativeworktrees",
	"core.sparsecheckout", "core.sparsecheckoutcone", "index.sparse", "lfs.repositoryformatversion", "lfs.*.access",
	"pull.rebase", "pull.ff", "push.autosetupremote", "rerere.enabled", "gc.auto",
}

// onlyInNewRepositories are as harmless, but the inside does not get to change them in one of the person's.
var onlyInNewRepositories = []string{
	"core.repositoryformatversion", "core.filemode", "core.bare", "core.logallrefupdates", "core.ignorecase",
	"core.symlinks", "core.precomposeunicode", "core.autocrlf", "core.worktree", "extensions.objectformat",
	"extensions.refstorage", "remote.*.mirror", "user.name", "user.email", "commit.gpgsign", "init.defaultbranch",
}

var remoteAddress = lazyregexp.Compile(`^((https?|ssh|git)://[\w\[]|\w[\w.-]*:[\w~]|\w[\w.-]*@\w[\w.-]*:[\w~/])`)

func isAddress(e gitconfig.Entry) bool {
	return slices.Contains([]string{"remote.*.url", "remote.*.pushurl", "submodule.*.url"}, e.Kind())
}

func isInclude(e gitconfig.Entry) bool {
	return e.Kind() == "include.path" || e.Kind() == "includeif.*.path"
}

// remotesOf returns the names of the remotes that have an address on the network, or one of the person's.
func remotesOf(config gitconfig.File, isOwn func(gitconfig.Entry) bool) []string {
	names := []string{"."}
	for _, e := range config.Entries {
		if e.Kind() == "remote.*.url" && (isOwn(e) || remoteAddress().MatchString(e.Value)) {
			names = append(names, e.Subsection)
		}
	}
	return names
}

// isHarmless reports whether the inside may leave a setting in the git folder dir. No remote may be a folder,
// since a push runs that folder's hooks, and git takes the name of a missing remote for one.
func (j *journal) isHarmless(dir string, e gitconfig.Entry, remotes []string) bool {
	switch kind := e.Kind(); {
	case isAddress(e):
		return remoteAddress().MatchString(e.Value)
	case kind == "branch.*.remote", kind == "branch.*.pushremote":
		return remoteAddress().MatchString(e.Value) || slices.Contains(remotes, e.Value)
	case kind == "core.worktree":
		return j.isSwept(fspath.From(dir, e.Value)) && !within(fspath.From(dir, e.Value), dir) &&
			gitFolderOf(fspath.From(dir, e.Value)) == dir
	default:
		return slices.Contains(harmlessSettings, kind) || slices.Contains(onlyInNewRepositories, kind)
	}
}

// staysOutside reports whether a setting holds a secret, or needs something that is not inside.
func (l *Layout) staysOutside(e gitconfig.Entry) bool {
	switch {
	case e.Name == "gpgsign" || e.Key() == "tag.forcesignannotated":
		if gitconfig.IsTrue(e.Value) {
			l.note("Commits and tags that are made inside are not signed, since your signing key stays outside.")
		}
		return true
	case e.Section == "url":
		base, err := url.Parse(e.Subsection)
		return err != nil || base.User != nil || !slices.Contains([]string{"http", "https", "file", ""}, base.Scheme) ||
			base.Scheme == "" && !strings.HasPrefix(e.Subsection, "/")
	case e.Section == "http":
		return slices.Contains([]string{"extraheader", "cookiefile", "proxy"}, e.Name) ||
			strings.HasPrefix(e.Name, "ssl") ||
			withoutLogins(e.Subsection) != e.Subsection
	}
	return slices.Contains([]string{"credential", "sendemail", "imap"}, e.Section) ||
		slices.Contains([]string{"core.askpass", "core.sshcommand", "core.fsmonitor", "remote.*.proxy"}, e.Kind()) ||
		credential.NamesSecret(e.Name) || withoutLogins(e.Subsection) != e.Subsection
}

// gitCopy returns what the inside gets of a config. It has no comments, where old tokens linger.
func (l *Layout) gitCopy(config gitconfig.File) string {
	var kept []gitconfig.Entry
	for _, entry := range config.Entries {
		if !l.staysOutside(entry) {
			entry.Value = l.withoutValues(entry.Value)
			kept = append(kept, entry)
		}
	}
	return gitconfig.Format(kept)
}

// showGitSettings copies in the person's and the system's settings, and shows the files that they name.
func (l *Layout) showGitSettings() {
	for _, path := range l.existing("${GIT_CONFIG_SYSTEM:-/etc/gitconfig}", "${XDG_CONFIG_HOME}/git/config",
		"${GIT_CONFIG_GLOBAL:-~/.gitconfig}") {
		l.showGitFile(path, 0)
	}
}

func (l *Layout) showGitFile(path string, depth int) {
	l.guard(fspath.Real(path), readOnly) // the project may be where the person keeps their settings
	text, ok := l.original(path)
	if _, seen := l.copies[path]; !ok || seen || depth > maxIncludes {
		return
	}
	config, err := gitconfig.Parse(text)
	if err != nil {
		l.note("Git's settings in %s are left out, since %v.", l.journal.short(path), err)
	}
	l.copies[path] = l.gitCopy(config)
	l.gitSettings = append(l.gitSettings, config.Entries...)
	for _, entry := range config.Entries {
		named := l.canonical(fspath.From(up(path, 1), l.fromHome(entry.Value)))
		if isInclude(entry) {
			l.showGitFile(named, depth+1)
		} else if slices.Contains([]string{"core.excludesfile", "core.attributesfile", "core.hookspath",
			"commit.template", "init.templatedir"}, entry.Key()) && strings.IndexAny(entry.Value, "/~") == 0 {
			l.show(named)
		}
	}
}
