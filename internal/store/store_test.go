package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store/statekey"
)

func openTest(t *testing.T, dir string) *Store {
	t.Helper()
	s, err := testPlace(t, dir).Open(t.Context(), true)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(id string) *audit.Record { return &audit.Record{Event: audit.Read, Call: call.Call{ID: id}} }

func nothing(*Tx) error { return nil }

func verified(t *testing.T, s *Store) int64 {
	t.Helper()
	v, err := s.Verify(nil)
	must(t, err)
	return v.Head.Seq
}

func TestManyOpenersMakeOneStoreAndOneChain(t *testing.T) {
	const openers, each = 6, 40
	dir := filepath.Join(t.TempDir(), "odd name?#%")
	place := testPlace(t, dir)
	var wg sync.WaitGroup
	for range openers {
		wg.Go(func() {
			s, err := place.Open(t.Context(), true)
			if err != nil {
				t.Error(err)
				return
			}
			for range each {
				s.RecordLater(read(call.NewID()))
				err = errors.Join(err, s.Update(func(tx *Tx) error { return tx.Record(read(call.NewID())) }))
			}
			s.RecordLater(read("last"))
			if err := errors.Join(err, s.Close()); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	v, err := openTest(t, dir).Verify(nil)
	if want := int64(1 + openers*(2*each+1)); err != nil || v.Head.Seq != want || v.Signed != want {
		t.Errorf("%d records, %d signed, %v; want %d", v.Head.Seq, v.Signed, err, want)
	}
}

// A flaky database reports failure for some commits, which persist or not.
type flaky struct {
	database
	spare, fail int
	persist     bool
}

func (f *flaky) commit(wake bool) error {
	f.spare--
	if f.spare >= 0 || f.fail == 0 {
		return f.database.commit(wake)
	}
	f.fail--
	if f.persist {
		f.database.commit(wake)
	}
	return errors.New("disk I/O error")
}

// failCommits makes the next n commits report failure.
func failCommits(t *testing.T, s *Store, n int, persist bool) {
	must(t, s.Update(func(*Tx) error {
		s.writer.db = &flaky{s.db, 1, n, persist} // this very transaction is spared
		return nil
	}))
}

func TestQueuedRecordsAreWrittenOnceWhateverCommitsReport(t *testing.T) {
	for _, persist := range []bool{false, true} {
		t.Run(fmt.Sprint("persisted ", persist), func(t *testing.T) {
			s := openTest(t, t.TempDir())
			failCommits(t, s, 3, persist)
			for i := range 3 {
				s.RecordLater(read(fmt.Sprint("read", i)))
				if err := s.Update(nothing); i == 0 && err == nil && s.Ready() == nil {
					t.Error("the failure was not reported")
				}
			}
			must(t, s.Update(nothing))
			must(t, s.Ready())
			if n := verified(t, s); n != 4 {
				t.Errorf("%d records, want the first and three reads", n)
			}
		})
	}
}

func TestOneRefusalLeavesItsBatchAlone(t *testing.T) {
	s := openTest(t, t.TempDir())
	refusal := errors.New("no")
	s.RecordLater(read("kept"))
	if err := s.Update(func(*Tx) error { return refusal }); err != refusal {
		t.Errorf("got %v", err)
	}
	if err := s.Update(func(tx *Tx) error { return errors.Join(tx.Record(read("undone")), refusal) }); !errors.Is(err, ErrUnavailable) {
		t.Errorf("a write that failed halfway gave %v", err)
	}
	if n := verified(t, s); n != 2 {
		t.Errorf("%d records, want 2", n)
	}
}

func TestStaleCopyCannotMoveACall(t *testing.T) {
	s := openTest(t, t.TempDir())
	c := &call.Call{ID: "c", ExpiresAt: call.Now().Add(time.Hour)}
	must(t, s.Update(func(tx *Tx) error { return tx.Move(c, call.Pending, "", "") }))
	stale := *c
	must(t, s.Update(func(tx *Tx) error { return tx.Move(c, call.Rejected, "", "") }))
	for _, c := range []*call.Call{&stale, c} {
		if err := s.Update(func(tx *Tx) error { return tx.Move(c, call.Approved, "", "") }); !errors.Is(err, ErrMoved) {
			t.Errorf("approving from %s: %v", c.State, err)
		}
	}
	if lines, _ := s.Trace("c"); len(lines) != 2 {
		t.Errorf("%d records, want 2", len(lines))
	}
}

func TestClaimIsUncertainOnlyOnceItsOwnerHasDied(t *testing.T) {
	dir := t.TempDir()
	sender, other := openTest(t, dir), openTest(t, dir)
	owner, err := sender.Enlist()
	must(t, err)
	c := &call.Call{ID: "c", Instance: "i", Tool: "t", Tracking: call.Tracking{Owner: owner}}
	turn := Turn{ID: "turn", Instance: "i", Owner: owner, Guards: true}
	must(t, sender.Update(func(tx *Tx) error { return errors.Join(tx.Move(c, call.Sending, "", ""), tx.PutTurn(turn)) }))
	for _, want := range []call.State{call.Sending, call.Uncertain} {
		var guards []Turn
		var doubtful bool
		must(t, other.Update(func(tx *Tx) (err error) {
			if guards, err = tx.Guards("i"); err == nil {
				var doubts []*call.Call
				doubts, err = tx.Doubts("t")
				doubtful = len(doubts) == 1 && doubts[0].Instance == "i"
			}
			return err
		}))
		must(t, other.Sweep())
		got, err := other.Call("c")
		if dead := want == call.Uncertain; err != nil || got.State != want || doubtful != dead || (len(guards) == 0) != dead {
			t.Errorf("want %s: state %s, guards %v, doubtful %t, %v", want, got.State, guards, doubtful, err)
		}
		vanish(t, sender, other)
	}
}

func TestPayloadsAreErasedUnlessTheirCallIsOpen(t *testing.T) {
	s := openTest(t, t.TempDir())
	calls := map[call.State]*call.Call{call.Pending: {ID: "open", ExpiresAt: call.Now().Add(time.Hour)}, call.Denied: {ID: "ended"}}
	for state, c := range calls {
		must(t, s.Update(func(tx *Tx) error {
			return errors.Join(tx.Move(c, state, "", ""), tx.Keep(c, tx.SealRequest(c, []byte("payload"), -time.Second)))
		}))
	}
	must(t, s.Sweep())
	for state, c := range calls {
		if payload, err := s.Request(c); err != nil || (payload != nil) != (state == call.Pending) {
			t.Errorf("%s call has payload %q, %v", state, payload, err)
		}
	}
	verified(t, s)
}

func TestVerifyNamesWhatWasDoneToTheDatabase(t *testing.T) {
	s := openTest(t, t.TempDir())
	for i := range 4 {
		must(t, s.Update(func(tx *Tx) error { return tx.Record(read(fmt.Sprint("call", i))) }))
	}
	for statement, want := range map[string]string{
		`UPDATE records SET line = replace(line, 'read', 'reed') WHERE seq = 3`:                             "record 3 was edited",
		`DELETE FROM records WHERE seq = 3`:                                                                 "record 3 was removed",
		`DELETE FROM records WHERE seq = 5; DELETE FROM checkpoints`:                                        "record 5 was removed",
		`UPDATE records SET call_id = 'other' WHERE seq = 4`:                                                "record 4 was filed under another",
		`UPDATE records SET call_id = '' WHERE seq = 4`:                                                     "record 4 was filed under another",
		`INSERT INTO records SELECT 6, call_id, line FROM records WHERE seq = 5`:                            "record 6 was added",
		`UPDATE checkpoints SET line = replace(line, '"time":"2', '"time":"1')`:                             "did not sign",
		`UPDATE records SET seq = -seq WHERE seq IN (2, 3); UPDATE records SET seq = 5 + seq WHERE seq < 0`: "record 2 was removed or moved",
		`DELETE FROM records WHERE seq = 5; DELETE FROM checkpoints;
		 UPDATE head SET seq = 4, hash = (SELECT substr(line, length(line) - 65, 64) FROM records WHERE seq = 4)`: "after record 4: the head of the log was altered",
	} {
		must(t, s.Update(func(tx *Tx) (err error) {
			for part := range strings.SplitSeq("SAVEPOINT sound;"+statement, ";") {
				err = errors.Join(err, tx.exec(part))
			}
			if _, err := tx.Verify(nil); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", statement, err, want)
			}
			return errors.Join(err, tx.exec("ROLLBACK TO sound"))
		}))
	}
	verified(t, s)
}

func TestExportVerifiesOnlyWholeAndUnderItsOwnKey(t *testing.T) {
	if os.Getenv(postgresVariable) != "" {
		t.Skip("a file is the same from either database")
	}
	s := openTest(t, t.TempDir())
	must(t, s.Update(func(tx *Tx) error { return tx.Record(read("c")) }))
	var records []byte
	v, err := s.Verify(func(line []byte) error {
		records = append(append(records, line...), "\r\n"...)
		return nil
	})
	must(t, err)
	export := "\ufeff" + string(records) + string(v.ClosingLine(s.Key))
	must(t, audit.NewVerifier(s.Key.Public()).File(strings.NewReader(export)))
	if audit.NewVerifier("").File(bytes.NewReader(records)) == nil {
		t.Error("an export without its checkpoint verifies")
	}
	if err := audit.NewVerifier(strings.Repeat("ab", 32)).File(strings.NewReader(export)); !errors.Is(err, audit.ErrOtherStore) {
		t.Errorf("under another key: %v", err)
	}
	for i := len("\ufeff"); i < len(export); i++ {
		changed := []byte(export)
		changed[i] ^= 1
		if audit.NewVerifier("").File(bytes.NewReader(changed)) == nil {
			t.Fatalf("it verifies with byte %d changed: %s", i, changed)
		}
	}
}

func TestStoreRefusesWhatItCannotKeep(t *testing.T) {
	dir := t.TempDir()
	s := openTest(t, dir)
	refused := func(what, want string) {
		if _, err := s.location.Open(t.Context(), true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", what, err)
		}
	}
	must(t, statekey.Save(filepath.Join(dir, keyFile), statekey.NewSecret()))
	refused("another key", "is not this store's")
	must(t, os.Remove(filepath.Join(dir, keyFile)))
	refused("a lost key", "restore")
	if exists(filepath.Join(dir, keyFile)) {
		t.Error("a lost key was replaced")
	}
	must(t, s.Update(func(*Tx) error { return s.db.migrateTo(99, "SELECT 1") }))
	refused("a newer format", "upgrade writehold")
	if os.Remove(filepath.Join(dir, databaseFile)) == nil && !errors.Is(s.Update(nothing), ErrUnavailable) {
		t.Error("it writes to a deleted database")
	}
}

func TestWakeReachesAnotherProcess(t *testing.T) {
	dir := t.TempDir()
	sleeper, other := openTest(t, dir), openTest(t, dir)
	sleeper.Watch()
	changed := sleeper.Changed()
	must(t, other.Update(func(tx *Tx) error { return tx.AppendStatement([]byte("x")) }))
	select {
	case <-changed:
	case <-time.After(time.Minute):
		t.Error("it was not woken")
	}
}

// moveTo puts a call into a state, whether or not that is an outcome.
func moveTo(tx *Tx, c *call.Call, state call.State) error {
	switch {
	case !c.State.Sent():
		return tx.Move(c, state, "", "")
	case state == call.Happened, state == call.NotHappened:
		return tx.Finish(c, call.Outcome{State: state, Witness: call.FromPerson}, Detail{})
	}
	return tx.Finish(c, call.Outcome{State: state, Witness: call.FromSender}, Detail{})
}
