package store

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
)

func onlyOnPostgres(t *testing.T) {
	if os.Getenv(postgresVariable) == "" {
		t.Skip("TestEverythingOnPostgreSQL runs it")
	}
}

// endConnections ends those that stand for a process, and waits until they have gone.
func endConnections(t *testing.T, s *Store) {
	_, err := s.lines(`SELECT pg_terminate_backend(pid, 60000)::text FROM pg_locks
		WHERE (classid::bigint << 32 | objid::bigint) = ?`, lockID(s.self))
	must(t, err)
}

func claim(t *testing.T, s *Store, id string) *call.Call {
	owner, err := s.Enlist()
	must(t, err)
	c := &call.Call{ID: id, Instance: "i", Tool: "t", Tracking: call.Tracking{Owner: owner}}
	must(t, s.Update(func(tx *Tx) error { return tx.Move(c, call.Sending, "", "") }))
	return c
}

func events(t *testing.T, s *Store, id string) string {
	lines, err := s.Trace(id)
	must(t, err)
	var events []string
	for _, line := range lines {
		entry, err := audit.ParseEntry(line)
		must(t, err)
		events = append(events, entry.Event)
	}
	return strings.Join(events, " ")
}

func TestOutcomeOfASenderThatWasTakenForDeadIsRecorded(t *testing.T) {
	dir := t.TempDir()
	sender, other := openTest(t, dir), openTest(t, dir)
	owner, err := sender.Enlist()
	must(t, err)
	vanish(t, sender, other)
	for i, test := range []struct {
		resolved, outcome call.State
		events            string
		spent             bool
	}{
		{"", call.Succeeded, "succeeded", true},
		{"", call.NotSent, "not_sent", false},
		{call.Happened, call.Succeeded, "happened answered_late", true},
		{call.NotHappened, call.Succeeded, "not_happened answered_late", true},
		{call.NotHappened, call.NotSent, "not_happened answered_late", false},
	} {
		id, one := fmt.Sprint("c", i), big.NewRat(1, 1)
		c := &call.Call{ID: id, Tracking: call.Tracking{Owner: owner, Twin: id, Reservation: &call.Reservation{
			OnceKey: id, Charges: []call.Charge{{Budget: id, Amount: one, Max: one, Per: time.Hour}},
		}}}
		must(t, sender.Update(func(tx *Tx) error { return tx.Move(c, call.Sending, "", "") }))
		must(t, other.Update(func(tx *Tx) error {
			found, err := tx.CurrentCall(id)
			if err != nil || test.resolved == "" {
				return err
			}
			return moveTo(tx, found, test.resolved)
		}))
		must(t, sender.Update(func(tx *Tx) error {
			return tx.Finish(c, call.Outcome{State: test.outcome, Witness: call.FromSender}, Detail{})
		}))
		if got := events(t, other, id); got != "sending uncertain "+test.events {
			t.Errorf("%v: got %s", test, got)
		}
		must(t, other.Update(func(tx *Tx) error {
			holder, err1 := tx.KeyHolder(id, &call.Call{})
			used, _, err2 := tx.Used(id, "")
			twin, err3 := tx.LatestTwin(id)
			if err := errors.Join(err1, err2, err3); err != nil {
				return err
			}
			if (holder != nil) != test.spent || (used.Cmp(one) == 0) != test.spent || twin.State != cmp.Or(test.resolved, test.outcome) {
				t.Errorf("%v: its key is held: %t, %v is used, and a twin finds it %s", test, holder != nil, used, twin.State)
			}
			return nil
		}))
	}
}

func TestLostConnectionIsDeathOnlyAfterTheSendByTime(t *testing.T) {
	onlyOnPostgres(t)
	dir := t.TempDir()
	sender, other := openTest(t, dir), openTest(t, dir)
	claim(t, sender, "c")
	cutOff := func() {
		endConnections(t, sender)
		harness.Eventually(t, "the sender to be missed", func() bool {
			n, err := other.Gateways()
			return err == nil && n == 0
		})
	}
	later := func(d time.Duration) string {
		must(t, other.Update(func(tx *Tx) error {
			return tx.exec(`UPDATE owners SET missed_at = missed_at - ? WHERE missed_at > 0`, d.Microseconds())
		}))
		other.db.(*postgres).liveOwners.Store(nil)
		must(t, other.Sweep())
		return events(t, other, "c")
	}
	cutOff()
	if got := later(-time.Hour); got != "sending" { // however slow this test is, its time has not come
		t.Fatalf("a sender that was only just missed left %s", got)
	}
	must(t, sender.Update(nothing))
	if got := later(2 * time.Hour); got != "sending" {
		t.Fatalf("a sender that came back left %s", got)
	}
	cutOff()
	if got := later(absentFor); got != "sending uncertain" || absentFor <= SendWithin {
		t.Errorf("a sender that stayed away left %s", got)
	}
}

func TestAReadOnALostConnectionIsRepeatedAndOneThatFailsIsReported(t *testing.T) {
	onlyOnPostgres(t)
	dir := t.TempDir()
	s, other := openTest(t, dir), openTest(t, dir)
	for range 2 {
		var backend int
		must(t, s.scan([]any{&backend}, `SELECT pg_backend_pid()`))
		must(t, other.scan([]any{new(bool)}, `SELECT pg_terminate_backend(?, 60000)`, backend))
	}
	wantError(t, s.scan([]any{new(int)}, `SELECT 1 / ?`, 0), "division by zero")
	wantError(t, s.scan([]any{new(int)}, `SELECT 1 FROM nowhere`), "nowhere")
	verified(t, s)
}

func TestHungProcessLosesTheWritersLockAndItsTransaction(t *testing.T) {
	onlyOnPostgres(t)
	dir := t.TempDir()
	hung, other := openTest(t, dir), openTest(t, dir)
	err := hung.Update(func(tx *Tx) error {
		harness.Eventually(t, "the hung process to be ended", func() bool {
			var ended bool
			return other.scan([]any{&ended}, endHung, 0) == nil && ended
		})
		return errors.Join(other.Update(func(tx *Tx) error { return tx.Record(read("other")) }), tx.Record(read("hung")))
	})
	if !errors.Is(err, ErrUnavailable) || events(t, other, "hung") != "" || events(t, other, "other") != "read" {
		t.Errorf("the hung write gave %v", err)
	}
	must(t, hung.Update(nothing))
	verified(t, other)
}

func TestCommitsAreSyncedWhateverTheURLSays(t *testing.T) {
	onlyOnPostgres(t)
	place := testPlace(t, t.TempDir())
	place.URL += "&synchronous_commit=off"
	s, err := place.Open(t.Context(), true)
	must(t, err)
	defer s.Close()
	var setting string
	must(t, s.Update(func(tx *Tx) error { return tx.scan([]any{&setting}, `SHOW synchronous_commit`) }))
	if setting != "on" {
		t.Errorf("synchronous_commit is %s", setting)
	}
}

func TestMalformedAddressIsRefusedWithoutItsPassword(t *testing.T) {
	for _, url := range []string{
		"postgres://me:hunter@hunter@127.0.0.1:0/db", "postgres://me:hunter/hunter@127.0.0.1:0/db", "postgres://me:hunter%zz@127.0.0.1:0/db",
		"postgres://me:hunter@127.0.0.1:port/db", "host=127.0.0.1 port=0 password=hunter", "postgres://127.0.0.1:0/db?password=hunter&sslmode=odd",
	} {
		if _, err := parseURL(url); err == nil || strings.Contains(err.Error(), "hunter") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestAnyTextComesBackAsItWasStored(t *testing.T) {
	s := openTest(t, t.TempDir())
	for i, text := range []string{"a\x00b", "\xff\xfe", "\U0010ff00", "\U0010ffff\xf4", "it's \\x00 ? \ufffd"} {
		digest := fmt.Sprint(i, text)
		must(t, s.Update(func(tx *Tx) error { return tx.PutDefinition(digest, []byte(text)) }))
		if got, err := s.Definition(digest); err != nil || string(got) != text {
			t.Errorf("stored %q, got %q, %v", text, got, err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.SliceOf(rapid.SampledFrom([]byte("a\x00\xf4\x8f\xbc\xbf\x80"))).Draw(t, "text")
		if got := unescape([]byte(escape(string(text)))); string(got) != string(text) {
			t.Errorf("got %q", got)
		}
	})
}

func TestTheLongestAndOddestNamesFitEveryIndex(t *testing.T) {
	s := openTest(t, t.TempDir())
	// Random, since PostgreSQL compresses an entry, and a tool's of the bytes that take most room there.
	agent, tool, random := make([]byte, 512), make([]byte, 256), rand.New(rand.NewPCG(1, 2))
	for i := range agent {
		agent[i], tool[i/2] = byte('!'+random.IntN(90)), byte(0x80+random.IntN(0x40))
	}
	tool[0] = 0
	c := &call.Call{ID: "c", Origin: call.Origin{Requester: call.Requester{Agent: string(agent)}}, Instance: s.Key.Tag("instance"), Tool: string(tool)}
	must(t, s.Update(func(tx *Tx) error {
		_, err := tx.PutSighting(Sighting{Instance: c.Instance, Server: c.Agent, Name: string(agent) + strings.Repeat(c.Tool, 20)})
		return errors.Join(err, tx.PutGrant(c, nil), tx.Move(c, call.Pending, "", ""), tx.Move(c, call.Rejected, "", ""))
	}))
	if found, err := s.Rejections(c, 2); err != nil || len(found) != 1 {
		t.Errorf("%d rejections, %v", len(found), err)
	}
}

func TestTwinsInOneBatchSeeEachOther(t *testing.T) {
	s := openTest(t, t.TempDir())
	const callers, twins = 120, 40
	failures := make(chan error, callers)
	must(t, s.Update(func(*Tx) error { // so that they all wait for one transaction
		for i := range callers {
			c := &call.Call{ID: fmt.Sprint("call", i), Tracking: call.Tracking{Twin: fmt.Sprint(i % twins)}}
			s.writer.enqueue(write{done: failures, twin: c.Twin, run: func(tx *Tx) error {
				if earlier, err := tx.LatestTwin(c.Twin); err != nil || earlier != nil {
					return err
				}
				return tx.Move(c, call.Pending, "", "")
			}})
		}
		return nil
	}))
	for range callers {
		must(t, <-failures)
	}
	if n, err := s.PendingCount(""); err != nil || n != twins {
		t.Errorf("%d calls, %v; want %d", n, err, twins)
	}
}
