package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/setup/hosts"
	"github.com/writehold/writehold/internal/store"
)

// On Windows, a packaged app such as Claude Desktop, and all that it starts, gets each new file below AppData in a
// private folder. A store there would be split from its write-ahead log, so writehold uses the home folder.

// AppData finds writehold's folders on Windows, where earlier releases kept them in AppData.
type AppData hosts.Machine

func (a AppData) folder(variable, name string) string {
	return cmp.Or(hosts.Machine(a).Getenv(variable), filepath.Join(a.Home, "AppData", name))
}

func (a AppData) formerState() string {
	return filepath.Join(a.folder("LOCALAPPDATA", "Local"), "writehold")
}

func (a AppData) state() string { return filepath.Join(a.Home, ".local", "state", "writehold") }

func samePath(a, b string) bool { return strings.EqualFold(filepath.Clean(a), filepath.Clean(b)) }

// Config returns the usual folder of the policy and the keys. One in AppData stays there, since it is only files.
func (a AppData) Config() string {
	usual := filepath.Join(a.Home, ".config", "writehold")
	former := filepath.Join(a.folder("APPDATA", "Roaming"), "writehold")
	if !fspath.IsFolder(usual) && fspath.IsFolder(former) {
		return former
	}
	return usual
}

// State returns the state folder to use for the one that was named, if any was. Hosts' entries
// name the former folder, so that stands for the new one. It moves a store out of AppData if it can.
func (a AppData) State(ctx context.Context, named string, warn func(string)) (string, error) {
	to, former := a.state(), a.formerState()
	if named != "" && !samePath(named, former) && !samePath(named, to) {
		return named, nil
	}
	// In this order, a move that begins meanwhile is not missed.
	left, _ := store.Database(former)
	arrived := HasStore(to)
	if err := store.FinishRelocation(ctx, to, programFolder); err != nil {
		return "", err
	}
	if arrived && left != nil {
		left, _ = store.Database(former)
	}
	switch {
	case arrived && left == nil:
		return to, nil
	case arrived && named != "":
		return named, nil
	case arrived:
		return "", twoStores(former, to)
	}
	from, err := a.formerStore()
	if errors.Is(err, errTwoStores) && samePath(named, former) {
		return named, nil
	}
	if err != nil {
		return "", err
	}
	if from == "" && HasStore(former) && !store.InFolder(former) && !HasStore(to) {
		return former, nil // its store is in PostgreSQL, or is missing, which opening it will say
	}
	if from == "" {
		return to, store.FinishRelocation(ctx, to, programFolder)
	}
	err = store.Relocate(ctx, from, to, programFolder)
	if errors.Is(err, store.ErrNotRelocated) {
		warn(fmt.Sprintf("the store in %s is to move to %s, since packaged apps see other files in AppData, but %v. "+
			"Close your agents' apps, and run `writehold doctor`", from, to, err))
		return from, nil
	}
	if err == nil {
		warn(fmt.Sprintf("the store has moved from %s to %s, since packaged apps see other files in AppData", from, to))
	}
	return to, err
}

// formerStore returns the folder in AppData that holds a store: the usual one, or a packaged app's own.
func (a AppData) formerStore() (found string, err error) {
	local := filepath.Dir(a.formerState())
	private, _ := fs.Glob(os.DirFS(local), "Packages/*/LocalCache/Local/writehold")
	found = a.formerState()
	database, log := store.Database(found)
	for _, name := range private {
		dir := filepath.Join(local, name)
		// A process that the app has started sees the app's files in the usual folder too.
		switch its, itsLog := store.Database(dir); {
		case its != nil && database == nil:
			found, database, log = dir, its, itsLog
		case its != nil && !os.SameFile(its, database):
			return "", twoStores(found, dir)
		case its == nil && itsLog != nil && database != nil && !os.SameFile(itsLog, log):
			return "", fmt.Errorf("the store in %s is split: a packaged app has a write-ahead log for it in %s. "+
				"Close that app. If the log is still there and nothing else has used the store since, move it beside "+
				"the database; otherwise delete it. If records are then missing, writehold freezes all writes",
				found, dir)
		}
	}
	if database == nil {
		return "", nil
	}
	return found, nil
}

var errTwoStores = errors.New("see each with `writehold status --state FOLDER`, and rename the one to drop")

func twoStores(one, other string) error {
	return fmt.Errorf("both %s and %s hold a store; %w", one, other, errTwoStores)
}

// namesState reports whether a --state with this value leads to the state folder.
func (p Paths) namesState(dir string) bool {
	a := AppData(p.Machine)
	if a.OS == "windows" && samePath(dir, a.formerState()) && samePath(p.State, a.state()) {
		left, _ := store.Database(dir)
		return left == nil
	}
	return fspath.Real(dir) == fspath.Real(p.State)
}
