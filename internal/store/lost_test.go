package store

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/writehold/writehold/internal/call"
)

func record(t *testing.T, s *Store, id string) {
	t.Helper()
	must(t, s.Update(func(tx *Tx) error { return tx.Record(read(id)) }))
}

func lostEnds(t *testing.T, s *Store) int {
	t.Helper()
	losses, err := s.Losses()
	must(t, err)
	return len(losses)
}

// rewinder returns a function that takes the log back to where it stands now, as a failover would.
func rewinder(t *testing.T, s *Store) (goBack func()) {
	var h head
	var seal string
	must(t, s.scan([]any{&h.Seq, &h.Hash, &h.epoch, &seal}, `SELECT seq, hash, epoch, seal FROM head`))
	return func() {
		must(t, s.Update(func(tx *Tx) error {
			return errors.Join(
				tx.exec(`DELETE FROM records WHERE seq > ?`, h.Seq),
				tx.exec(`DELETE FROM checkpoints WHERE seq > ?`, h.Seq),
				tx.exec(`UPDATE head SET seq = ?, hash = ?, epoch = ?, seal = ?`, h.Seq, h.Hash, h.epoch, seal))
		}))
	}
}

// elsewhere opens s's store as a process that neither reads nor writes its endFile.
func elsewhere(t *testing.T, s *Store) *Store {
	aside := s.end.path() + ".aside"
	must(t, os.Rename(s.end.path(), aside))
	other := openTest(t, s.Dir)
	other.end.name += "-of-another-machine"
	must(t, os.Rename(aside, s.end.path()))
	return other
}

func TestTheKeptEndIsThatOfTheLatestCommit(t *testing.T) {
	dir := t.TempDir()
	first := openTest(t, dir)
	var writers sync.WaitGroup
	for range 4 {
		s := openTest(t, dir)
		writers.Go(func() {
			for range 25 {
				var seq int64
				err := s.Update(func(tx *Tx) error {
					seq = tx.head.Seq + 1
					return tx.Record(read(call.NewID()))
				})
				unlock, lockErr := s.end.lock()
				end, readErr := s.keptEnd()
				if err := errors.Join(err, lockErr, readErr, unlock()); err != nil || end.Seq < seq {
					t.Errorf("after record %d the kept end is %d, %v", seq, end.Seq, err)
				}
			}
		})
	}
	writers.Wait()
	latest, err := first.keptEnd()
	must(t, err)
	slow := latest
	slow.Seq--
	must(t, first.end.advance(first.Key, slow, logEnd{}))
	if end, _ := first.keptEnd(); end != latest || end.Seq != verified(t, first) || lostEnds(t, openTest(t, dir)) != 0 {
		t.Errorf("the kept end is %+v, want %+v and no loss", end, latest)
	}
}

func TestAnEndThatIsMissingDamagedOrBehindRaisesNoAlarm(t *testing.T) {
	s := openTest(t, t.TempDir())
	record(t, s, "first")
	behind, err := os.ReadFile(s.end.path())
	must(t, err)
	record(t, s, "second")
	stranger := openTest(t, t.TempDir())
	addReads(t, stranger, 9)
	foreign, err := os.ReadFile(stranger.end.path())
	must(t, err)
	for _, text := range []string{"", string(behind), string(behind[:40]), "9" + string(behind[1:]), string(foreign)} {
		must(t, os.WriteFile(s.end.path(), []byte(text), 0o600))
		next := openTest(t, s.Dir)
		record(t, next, "next")
		if end, _ := next.keptEnd(); lostEnds(t, next) != 0 || end.Seq != verified(t, next) {
			t.Errorf("after %q there is a loss, or the kept end stays at %d", text, end.Seq)
		}
	}
}

func TestALossIsFoundOnceEvenIfTheLogHasGrownAgain(t *testing.T) {
	s := openTest(t, t.TempDir())
	record(t, s, "kept")
	goBack := rewinder(t, s)
	addReads(t, s, 5)
	lostEnd, err := os.ReadFile(s.end.path())
	must(t, err)
	goBack()
	addReads(t, elsewhere(t, s), 9)

	for range 2 { // the second time it is another folder's, which has the same end
		must(t, os.WriteFile(s.end.path(), lostEnd, 0o600))
		next := openTest(t, s.Dir)
		record(t, next, "next")
		if end, _ := next.keptEnd(); lostEnds(t, next) != 1 || end.Seq != verified(t, next) {
			t.Errorf("%d losses, and the kept end is at %d", lostEnds(t, next), end.Seq)
		}
	}
}

func TestAProcessThatKnowsOfWhatIsLostFreezesAndWritesNoMore(t *testing.T) {
	for name, learn := range map[string]func(t *testing.T, s, other *Store){
		"its own commit": func(t *testing.T, s, _ *Store) { record(t, s, "lost") },
		"a commit on its machine": func(t *testing.T, s, _ *Store) {
			onlyOnPostgres(t) // where a connection can be lost
			record(t, openTest(t, s.Dir), "lost")
		},
		"a statement that it read": func(t *testing.T, s, other *Store) {
			onlyOnPostgres(t)
			must(t, other.Update(func(tx *Tx) error {
				return errors.Join(tx.AppendStatement(nil), tx.Record(read("lost")))
			}))
			_, err := s.Epoch()
			must(t, err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := openTest(t, t.TempDir())
			record(t, s, "kept")
			other := elsewhere(t, s)
			goBack := rewinder(t, other)
			learn(t, s, other)
			goBack()
			if s.Shared() {
				endConnections(t, s)
			}
			for range 2 {
				err := s.Update(func(tx *Tx) error { return tx.Record(read("refused")) })
				wantError(t, err, "restart writehold")
			}
			next := openTest(t, s.Dir)
			record(t, next, "next")
			if n := lostEnds(t, next); n != 1 || events(t, next, "refused") != "" {
				t.Errorf("%d losses, and the refused write left %q", n, events(t, next, "refused"))
			}
		})
	}
}

func TestALostRotationIsRepeatedAndNoOther(t *testing.T) {
	s := openTest(t, t.TempDir())
	record(t, s, "kept")
	goBack := rewinder(t, s)
	must(t, errors.Join(s.Key.Extend(), s.Key.Extend()))
	inForce, err := s.RotateKey()
	must(t, err)
	goBack()
	if v, err := openTest(t, s.Dir).Verify(nil); err != nil || v.InForce != inForce.Public() {
		t.Errorf("the log was handed over to %q (%v)", v.InForce, err)
	}
}

func TestAStoreThatCannotBeFrozenAfterALossDoesNotOpen(t *testing.T) {
	s := openTest(t, t.TempDir())
	goBack := rewinder(t, s)
	record(t, s, "lost")
	goBack()
	place := s.location
	place.Freeze = func(*Tx, string) error { return errors.New("no policy") }
	if _, err := place.Open(t.Context(), true); err == nil || !strings.Contains(err.Error(), "has lost its end") {
		t.Errorf("opening gives %v", err)
	}
}

func TestADamagedDatabaseIsNamedWithTheWayBack(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, databaseFile), []byte(strings.Repeat("not SQLite", 1000)), 0o600))
	_, err := Open(t.Context(), dir)
	wantError(t, err, "its database is damaged")
}
