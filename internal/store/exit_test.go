package store

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/testenv"
)

func TestAChoreIsTakenOnceInItsInterval(t *testing.T) {
	s := openTest(t, t.TempDir())
	if !s.TakeChore("sweep", time.Hour) || s.TakeChore("sweep", time.Hour) || !s.TakeChore("dust", time.Hour) {
		t.Error("want each chore to be taken once")
	}
	for _, offset := range []time.Duration{-2 * time.Hour, 2 * time.Hour} { // the clock may be set back
		must(t, os.Chtimes(filepath.Join(s.Dir, locksFolder, "chore-sweep"), time.Time{}, time.Now().Add(offset)))
		if !s.TakeChore("sweep", time.Hour) || s.TakeChore("sweep", time.Hour) {
			t.Errorf("last taken at %s from now: want it to be taken once more", offset)
		}
	}
}

func TestOnlyAShortLogIsLeftForTheNextProcess(t *testing.T) {
	for noteBytes, left := range map[int]bool{1: true, shortLog: false} {
		dir := t.TempDir()
		s := testenv.Must(OpenOrCreate(t.Context(), dir))
		must(t, s.Close())
		s = testenv.Must(Open(t.Context(), dir))
		s.RecordRead(read("a"), make([]byte, noteBytes), time.Hour)
		must(t, s.CloseForExit())
		if _, log := Database(dir); (log != nil) != left {
			t.Errorf("after a note of %d bytes: the log is left: %v, want %v", noteBytes, log != nil, left)
		}
		next := testenv.Must(Open(t.Context(), dir))
		if records, gateways := verified(t, next), testenv.Must(next.Gateways()); records != 2 || gateways != 0 {
			t.Errorf("the next process finds %d records and %d gateways, want 2 and 0", records, gateways)
		}
		must(t, next.Close())
		if left {
			must(t, s.db.close()) // as the system would
		}
	}
}

func TestAProcessThatHasErasedLeavesNoLog(t *testing.T) {
	dir := t.TempDir()
	s := testenv.Must(OpenOrCreate(t.Context(), dir))
	c := keepCall(t, s, "omar", call.Sending, 3<<10)
	must(t, s.Close())

	s = testenv.Must(Open(t.Context(), dir))
	must(t, s.eraseDetails(call.Now().Add(2*time.Hour)))
	wantKept(t, s, "a payload past its retention", c, false)
	must(t, s.CloseForExit())
	if _, log := Database(dir); log != nil {
		t.Error("the erasure is only in the log, so the file still has the payload")
	}
}

func TestANewStoreTakesNothingFromTheLogOfADeletedOne(t *testing.T) {
	if os.Getenv(postgresVariable) != "" {
		t.Skip("only SQLite keeps a log in the state folder")
	}
	old, dir := openTest(t, t.TempDir()), t.TempDir()
	c := keepCall(t, old, "omar", call.Sending, 100)
	const log = databaseFile + "-wal"
	must(t, os.WriteFile(filepath.Join(dir, log), testenv.Must(os.ReadFile(filepath.Join(old.Dir, log))), 0o600))

	s := openTest(t, dir)
	if _, err := s.Call(c.ID); err == nil {
		t.Error("the new store has a call of the old one")
	}
	keepCall(t, s, "lena", call.Sending, 100)
	verified(t, s)
}
