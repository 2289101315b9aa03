package setup

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/setup/hosts"
	"github.com/writehold/writehold/internal/store"
)

// A windowsUser has the folders of Windows in a temporary home.
type windowsUser struct {
	AppData
	t       *testing.T
	private string // what Claude Desktop's processes write in place of the former folder
}

func newWindowsUser(t *testing.T) windowsUser {
	t.Parallel()
	a := AppData{Home: t.TempDir(), OS: "windows"}
	return windowsUser{a, t, filepath.Join(a.Home, "AppData/Local/Packages/Claude_x/LocalCache/Local/writehold")}
}

const markEvent = "mark"

func (u windowsUser) open(dir string) *store.Store {
	s, err := store.OpenOrCreate(u.t.Context(), dir)
	must(u.t, err)
	must(u.t, s.Update(func(tx *store.Tx) error { return tx.Record(&audit.Record{Event: markEvent}) }))
	return s
}

// crashed leaves in dir what a killed gateway would: a store whose records are only in its write-ahead log.
func (u windowsUser) crashed(dir string) {
	s := u.open(u.t.TempDir())
	must(u.t, os.CopyFS(dir, os.DirFS(s.Dir)))
	must(u.t, s.Close())
}

func (u windowsUser) wantState(named, want string) (said string) {
	u.t.Helper()
	if got, err := u.State(u.t.Context(), named, func(text string) { said = text }); got != want || err != nil {
		u.t.Errorf("for %q the state folder is %s, want %s: %v", named, got, want, err)
	}
	return said
}

func (u windowsUser) wantRefusal(says string) {
	u.t.Helper()
	if _, err := u.State(u.t.Context(), "", nil); err == nil || !strings.Contains(err.Error(), says) {
		u.t.Errorf("got %v, want %q", err, says)
	}
}

func (u windowsUser) wantMoved(from string) {
	u.t.Helper()
	s, err := store.Location{Dir: u.state()}.Open(u.t.Context(), false)
	must(u.t, err)
	defer s.Close()
	lines, err := s.LatestRecords(10)
	if err != nil || !strings.Contains(fmt.Sprintf("%s", lines), markEvent) {
		u.t.Errorf("the moved store has %s: %v", lines, err)
	}
	if again, err := store.OpenOrCreate(u.t.Context(), from); err == nil {
		again.Close()
		u.t.Error("an earlier release could make a second store")
	}
}

func TestAStoreLeavesAppDataOnceNobodyUsesIt(t *testing.T) {
	u := newWindowsUser(t)
	u.wantState("", u.state())
	former := u.formerState()
	running := u.open(former)
	_, err := running.Enlist()
	must(t, err)
	if said := u.wantState("", former); !strings.Contains(said, "a writehold is using it") {
		t.Errorf("it said %q", said)
	}
	must(t, running.Close())
	must(t, os.Mkdir(filepath.Join(former, programFolder), 0o700))

	var all sync.WaitGroup
	for _, named := range []string{"", former, strings.ToUpper(former), u.state()} {
		all.Go(func() { u.wantState(named, u.state()) })
	}
	all.Wait()
	u.wantMoved(former)
	u.wantState(former, u.state())
	u.wantState("elsewhere", "elsewhere")
	paths := Paths{Machine: hosts.Machine(u.AppData), State: u.state()}
	if !fspath.IsFolder(filepath.Join(former, programFolder)) || !paths.namesState(former) {
		t.Error("the entries that init wrote no longer work")
	}
}

func TestAMoveGoesOnAfterACrashAtAnyStep(t *testing.T) {
	steps := []string{"writehold.db", "key", "log-end", "writehold.db-shm", "writehold.db-wal"}
	for done := range len(steps) + 1 {
		t.Run(fmt.Sprint(done), func(t *testing.T) {
			u := newWindowsUser(t)
			from, to := u.formerState(), u.state()
			u.crashed(from)
			must(t, os.MkdirAll(to, 0o700))
			must(t, os.WriteFile(filepath.Join(to, "moving-from"), []byte(from), 0o600))
			for _, name := range steps[:done] {
				must(t, os.Rename(filepath.Join(from, name), filepath.Join(to, name)))
			}
			u.wantState("", to)
			u.wantMoved(from)
		})
	}
}

func TestAPackagedAppsOwnStoreIsFoundAndNoneIsChosenOverAnother(t *testing.T) {
	u := newWindowsUser(t)
	u.crashed(u.private)
	u.crashed(u.formerState())
	u.wantRefusal("both ")
	u.wantState(u.formerState(), u.formerState())

	must(t, os.Rename(filepath.Join(u.private, "writehold.db"), filepath.Join(u.Home, "aside")))
	u.wantRefusal("is split")
	must(t, os.Rename(filepath.Join(u.Home, "aside"), filepath.Join(u.private, "writehold.db")))

	must(t, os.RemoveAll(u.formerState()))
	u.wantState(u.formerState(), u.state())
	u.wantMoved(u.private)

	u.crashed(u.formerState())
	u.wantRefusal("both ")
	u.wantState(u.formerState(), u.formerState())
	u.wantState(u.state(), u.state())
}

func TestOnlyAnEarlierPolicyIsInAppData(t *testing.T) {
	u := newWindowsUser(t)
	former := filepath.Join(u.Home, "AppData", "Roaming", "writehold")
	fresh := u.Config()
	must(t, os.MkdirAll(former, 0o700))
	if fresh != filepath.Join(u.Home, ".config", "writehold") || u.Config() != former {
		t.Errorf("it is in %s, and then in %s", fresh, u.Config())
	}
}
