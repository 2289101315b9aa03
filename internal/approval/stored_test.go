package approval_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// Each testdata/store-N is the state folder of a demo, written in format N. It
// is never made again: a new format adds a folder beside it.
func TestEveryStoredFormatStillOpensWhole(t *testing.T) {
	folders, _ := filepath.Glob("testdata/store-*")
	if len(folders) == 0 {
		t.Fatal("there are no stored formats")
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) { checkStored(t, folder) })
	}
}

func checkStored(t *testing.T, folder string) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	must(os.CopyFS(dir, os.DirFS(folder)))
	s, err := store.Open(t.Context(), dir)
	must(err)
	defer s.Close()

	var approved, read string
	_, err = s.Verify(func(line []byte) error {
		entry, err := audit.ParseEntry(line)
		if entry.Event == string(call.Approved) && entry.Approvers != nil {
			approved = entry.ID
		}
		if entry.Event == audit.Read && entry.Tool == "get_trial_balance" && !entry.Own() {
			read = entry.ID
		}
		return err
	})
	must(err)
	a, err := authority.Open(s, authority.Options{})
	must(err)
	snapshot, err := a.Current()
	must(err)
	pinned, err := catalog.Latest(s, snapshot, "ledger")
	must(err)
	if len(pinned) < 8 || len(snapshot.Trusts("ledger")) != 1 || len(snapshot.File.Rules) == 0 {
		t.Errorf("%d pins, trust %v, rules %v", len(pinned), snapshot.Trusts("ledger"), snapshot.File.Rules)
	}

	service := approval.Service{Store: s, Authority: a}
	view, err := service.View(read)
	must(err)
	hasNotes := !slices.Contains([]string{"store-1", "store-7"}, filepath.Base(folder))
	if hasNotes != (view.Does != "") {
		t.Errorf("a read's summary is %q", view.Does)
	}

	view, err = service.View(approved)
	must(err)
	if view.State != call.Succeeded || string(view.Arguments) != `{"draft_id":"D-3"}` || view.Preview == nil || view.Reply == nil {
		t.Fatalf("the approved call is %s, with arguments %s", view.State, view.Arguments)
	}
	signed := *view.Call
	signed.ArgumentsDigest = s.Key.Digest(signed.ID, []byte(`{"draft_id":"D-4"}`))
	if _, err := approval.Open(s.Reader, snapshot, &signed); !errors.Is(err, approval.ErrAltered) {
		t.Errorf("arguments that are well sealed, but not the signed ones, open with %v", err)
	}
	tally, err := view.Case.Tally(s.Reader)
	must(err)
	if !slices.Equal(tally.Approvers, []string{"demo-approver"}) {
		t.Errorf("its signature verifies for %v", tally.Approvers)
	}
}
