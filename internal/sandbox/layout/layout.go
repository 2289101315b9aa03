// Package layout decides which files and variables are inside `writehold exec`, and sees to it that the inside
// leaves nothing behind that git or an agent host would run outside. It starts neither.
//
// Prepare works out the mounts, and writes down in a journal what has to be done at the end. Finish does that
// from the journal alone, so that another process can do it if exec is killed.
package layout

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/sandbox"
	"github.com/writehold/writehold/internal/sandbox/layout/gitconfig"
)

// A Request is all that Prepare knows of its surroundings.
type Request struct {
	Dir     string   // the working folder
	Home    string   // absolute
	Env     []string // as os.Environ
	Command []string
	Agent   string // a host's name, for a command that does not tell; may be empty
	Program string // writehold's own; if it is empty, only a later exec tidies up after a killed one
	Store   string // the folder for each project's caches

	Private []string // files and folders that must stay out of reach: the state, the policy, keys and secrets
	Secrets []string // values that no variable may hold

	Read, Write, Pass []string // the policy's exec.read, exec.write and exec.env
}

// A Layout is the inside of one exec.
type Layout struct {
	Project string // the top of the work tree, or the working folder if there is none
	Dir     string
	Mounts  []sandbox.Mount // in order
	Env     []string
	Remotes []string // the addresses of the repository's remotes and submodules
	Notes   []string // what the person should know before the command starts
	// While SweepHold is open in any process, the sweep after a killed exec does not begin. It may be nil.
	SweepHold *os.File

	request     Request
	home        string            // without links
	words       map[string]string // what the table's ${NAME} stand for
	private     []string
	agent       agent
	trees       []string          // the repository's other work trees
	gitSettings []gitconfig.Entry // the person's and the system's
	view        view
	copies      map[string]string // what the inside gets in place of a file
	slot        *slot
	journal     journal
	failure     error // the first, of the many small steps that write to the slot

	stopSyncing, stopSweeper func()
}

// Warm begins the part of Prepare that needs no request, so that it runs while the caller opens its store.
func Warm() { go systemSecrets() }

var systemSecrets = sync.OnceValue(secretsOfSystem)

// Prepare lays out the inside. Unless it fails, Finish must be called once the command has ended.
func Prepare(request Request) (*Layout, error) {
	request.Home = filepath.Clean(request.Home)
	l := &Layout{request: request, Dir: fspath.Real(request.Dir), home: fspath.Real(request.Home)}
	l.view, l.copies = view{}, map[string]string{}
	if !filepath.IsAbs(request.Home) || l.home == "/" {
		return nil, errors.New("HOME does not name a home folder: set it, and try again")
	}
	for _, path := range append(slices.Clip(request.Private), request.Store) {
		if path != "" {
			l.private = append(l.private, fspath.Real(path))
		}
	}
	l.learnWords()
	l.Project = projectOf(l.Dir, l.home)
	if err := l.mayShow(l.Project); err != nil {
		return nil, fmt.Errorf("%s cannot be the project, since %w: start in the project's own folder",
			escape.Line(l.Project), err)
	}
	var err error
	l.slot, l.Notes, err = takeSlot(fspath.Real(request.Store), l.Project)
	if err != nil {
		return nil, fmt.Errorf("cannot make the project's private folder: %w", err)
	}
	l.journal = journal{Started: time.Now(), Project: l.Project, Home: l.home, Slot: l.slot.dir}
	l.journal.Guarded, l.journal.Hidden = map[string]string{}, map[string]string{}
	l.stopSyncing, l.stopSweeper = func() {}, func() {}
	if err := l.build(); err != nil {
		l.Finish()
		return nil, err
	}
	return l, nil
}

func (l *Layout) build() error {
	l.showSystem()
	l.stage(l.home)
	repository := l.showProject()
	if err := l.showListed(); err != nil {
		return err
	}
	l.showAgent()
	l.showTools(append(slices.Collect(maps.Values(table().Tools)), l.agent.Tool))
	l.showPrograms()
	l.showGitSettings()
	l.guardProject(repository)
	l.hideSecrets(systemSecrets())
	l.placeCopies()
	l.explainMissing(repository)
	l.Env = l.variables()
	l.Mounts = l.view.withOwnFolders().mounts()
	l.noteMountPoints()
	l.check(l.journal.save())
	if l.failure != nil {
		return fmt.Errorf("cannot lay out the sandbox's files: %w", l.failure)
	}
	l.stopSyncing = l.journal.syncLoginsMeanwhile()
	l.SweepHold, l.stopSweeper = l.slot.startSweeper(l.request.Program)
	awaitFileClock(l.journal.Started)
	return nil
}

func (l *Layout) check(err error) { l.failure = cmp.Or(l.failure, err) }

func (l *Layout) note(format string, args ...any) {
	if text := escape.Line(fmt.Sprintf(format, args...)); !slices.Contains(l.Notes, text) {
		l.Notes = append(l.Notes, text)
	}
}

// Finish carries out what may leave the sandbox, disarms the rest, and returns the lines that tell the person.
// Nothing may be running inside any more.
func (l *Layout) Finish() []string {
	if l.slot == nil {
		return nil
	}
	l.stopSyncing()
	report := l.journal.finish()
	l.slot.clear()
	l.stopSweeper()
	l.slot.lock.Close()
	l.slot = nil
	return report
}

// mayShow says why a real path cannot be shown with all that is below it.
func (l *Layout) mayShow(path string) error {
	if within(l.home, path) {
		return errors.New("it holds your whole home folder")
	}
	for _, folder := range []string{"/proc", "/sys", "/dev"} {
		if within(path, folder) && !strings.HasPrefix(path, "/dev/shm/") {
			return errors.New("it belongs to the running system")
		}
	}
	if slices.Contains([]string{"/run", "/tmp", "/var", "/var/tmp"}, path) || within(path, "/run/user") {
		return errors.New("it holds other programs' sockets")
	}
	if l.isPrivate(path) {
		return errors.New("it is part of writehold's own state, keys or secrets")
	}
	return nil
}

func (l *Layout) isPrivate(path string) bool {
	return slices.ContainsFunc(l.private, func(private string) bool { return within(path, private) })
}

// showListed shows what the policy lists.
func (l *Layout) showListed() error {
	for _, list := range []struct {
		key   string
		paths []string
		kind  kind
	}{{"write", l.request.Write, writable}, {"read", l.request.Read, readOnly}} {
		for _, written := range slices.Sorted(slices.Values(list.paths)) {
			path := l.fromHome(written)
			if !filepath.IsAbs(path) {
				path = filepath.Join(l.Project, path)
			}
			path = l.canonical(path)
			source := fspath.Real(path)
			_, missing := os.Stat(source)
			switch err := l.mayShow(source); {
			case err != nil:
				return fmt.Errorf("exec.%s cannot have %s, since %w: list only what the agent needs",
					list.key, escape.Line(written), err)
			case missing != nil:
				l.note("exec.%s has %s, which does not exist. Make it, and it will be inside next time.",
					list.key, written)
			case l.view.at(path).kind == writable: // the agent may have made it a link
				if list.kind == readOnly {
					l.guard(path, readOnly)
				}
			case source != path && l.isCredential(source) && !l.isCredential(path):
				l.note("exec.%s has %s, which is left out, since it leads to credentials.", list.key, written)
			default:
				if above := l.view.at(path); above.shows() || above.kind == link {
					path = source // the links on the way are inside too
				}
				l.view.add(mount{kind: list.kind, target: path, source: source, listed: true})
			}
		}
	}
	return nil
}

// Roots returns the project's folder, and those of its repository and worktrees that lie elsewhere.
func (l *Layout) Roots() []string { return l.journal.Roots }

// Reads reports whether the inside can read what a file outside holds.
func (l *Layout) Reads(path string) bool {
	path = fspath.Real(path)
	if was, hidden := l.journal.Hidden[path]; hidden && identity(path) != was {
		return true // its mount fell off when it was replaced, if only for a moment
	}
	if text, copied := l.copies[path]; copied {
		outside, _ := readFile(path)
		return text == outside || slices.ContainsFunc(l.journal.Logins, func(login login) bool {
			return login.Path == path
		})
	}
	return len(l.view.places(path)) > 0
}

// Writes reports whether the inside can change or make a file outside, or put another in its place.
// That holds for all in a writable folder, since a guard lets the sweep undo a change but does not rule one out.
func (l *Layout) Writes(path string) bool {
	reached, known := fspath.Resolve(path)
	if !known {
		return true
	}
	// A link on the way can be replaced if its folder can be written.
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if isLink(path) && l.view.isInWritable(fspath.Real(filepath.Dir(path))) {
			return true
		}
	}
	return l.view.isInWritable(reached)
}

// Shares reports whether a real path is in the project, and is the agent's to change for good: the
// inside has that very file, and no guard or sweep would stand in the way of anything written to it.
func (l *Layout) Shares(path string) bool {
	root := l.journal.rootOf(path)
	if !slices.Contains(l.Roots(), root) || !l.view.writes(path) {
		return false
	}
	swept := append([]string{".git"}, table().Project.Settings...)
	for above := path; within(above, root); above = filepath.Dir(above) {
		if isOpen(above) {
			above = filepath.Dir(above) // the folder of settings that holds it
			continue
		}
		isNamed := func(name string) bool { return strings.HasSuffix(strings.ToLower(above), "/"+name) }
		_, guarded := l.journal.Guarded[above]
		if guarded || slices.ContainsFunc(swept, isNamed) || isGitFolder(above) {
			return false
		}
	}
	return true
}

// Sees reports whether a value is in a variable inside, or in a file that was copied in.
func (l *Layout) Sees(value string) bool {
	holds := func(text string) bool { return value != "" && strings.Contains(text, value) }
	for _, text := range l.copies {
		if holds(text) {
			return true
		}
	}
	return slices.ContainsFunc(l.Env, holds)
}

// Explain says why a file that exists outside is missing inside, and what would show it. It is empty for any other.
func (l *Layout) Explain(path string) string {
	path = l.fromHome(path)
	if !filepath.IsAbs(path) {
		path = filepath.Join(l.Dir, path)
	}
	path = l.canonical(path)
	info, err := os.Stat(path)
	_, copied := l.copies[path]
	if err != nil || !info.IsDir() && !info.Mode().IsRegular() || within(path, "/proc") || path == "/tmp" {
		return ""
	}
	if copied || l.Reads(path) || l.view[path].kind != absent {
		return ""
	}
	short := l.journal.short(path)
	if err := l.mayShow(fspath.Real(path)); err != nil {
		return escape.Line(fmt.Sprintf("%s is not inside, since %v.", short, err))
	}
	if l.isCredential(path) {
		return escape.Line(short + " is not inside, since it holds credentials.")
	}
	return escape.Line(fmt.Sprintf("%s is not inside. To show it, add to the policy: exec: {read: [%q]}", short, short))
}
