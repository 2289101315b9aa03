package store

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/call"
)

// keepCall stores a call for a person, with a request of that size.
func keepCall(t *testing.T, s *Store, person string, state call.State, size int) *call.Call {
	t.Helper()
	c := &call.Call{ID: call.NewID(), Tool: "post", ExpiresAt: call.Now().Add(time.Hour)}
	c.Requester = call.Requester{Agent: "agent", For: person}
	request := make([]byte, size)
	rand.Read(request)
	must(t, s.Update(func(tx *Tx) error {
		must(t, tx.Move(c, state, "", ""))
		must(t, tx.Keep(c, tx.SealRequest(c, request, time.Hour)))
		if state != call.Sending {
			return nil
		}
		return tx.Finish(c, call.Outcome{State: call.Succeeded, Witness: call.FromSender}, Detail{})
	}))
	return c
}

func wantKept(t *testing.T, s *Store, what string, c *call.Call, want bool) {
	t.Helper()
	if request, err := s.Request(c); err != nil || (request != nil) != want {
		t.Errorf("%s: kept is %v, want %v (%v)", what, request != nil, want, err)
	}
}

func TestEachRequesterKeepsItsLatestBytes(t *testing.T) {
	const size = 100 << 10
	s := openTest(t, t.TempDir())
	s.KeepAtMost(3*size, time.Hour)
	others, oldest := keepCall(t, s, "lena", call.Sending, size), keepCall(t, s, "omar", call.Sending, size)
	small, waiting := keepCall(t, s, "omar", call.Sending, 100), keepCall(t, s, "omar", call.Pending, size)
	refused := keepCall(t, s, "omar", call.Denied, size)
	keepCall(t, s, "omar", call.Denied, RefusedBytes)
	for range 4 {
		keepCall(t, s, "omar", call.Pending, size)
	}
	must(t, s.Sweep())
	wantKept(t, s, "the oldest refused call", refused, false)
	wantKept(t, s, "a sent call, after floods of others", oldest, true)
	wantKept(t, s, "a call that still waits", waiting, true)
	if bytes, err := s.WaitingBytes("agent"); err != nil || bytes/size != 5 {
		t.Errorf("%d bytes wait: %v", bytes, err)
	}

	must(t, s.Update(func(tx *Tx) error { return tx.Move(waiting, call.Withdrawn, call.CodeWithdrawn, "") }))
	var latest *call.Call
	for range 3 {
		latest = keepCall(t, s, "omar", call.Sending, size)
	}
	must(t, s.Sweep())
	wantKept(t, s, "a call that has stopped waiting", waiting, false)
	wantKept(t, s, "the oldest sent call", oldest, false)
	wantKept(t, s, "the latest", latest, true)
	wantKept(t, s, "a small one", small, true)
	wantKept(t, s, "another person's", others, true)
}

func TestFloodPushesOutOnlyItsOwnKind(t *testing.T) {
	const size = 100 << 10
	s := openTest(t, t.TempDir())
	s.KeepAtMost(size, time.Hour)
	keep := func(c *call.Call, retain time.Duration, states ...call.State) *call.Call {
		c.ID, c.Requester = call.NewID(), call.Requester{Agent: "agent", For: "omar"}
		must(t, s.Update(func(tx *Tx) error {
			must(t, tx.Move(c, states[0], "", ""))
			must(t, tx.Keep(c, tx.SealRequest(c, make([]byte, size), retain)))
			for _, state := range states[1:] {
				must(t, tx.Move(c, state, "", ""))
			}
			if c.State != call.Sending {
				return nil
			}
			return tx.Finish(c, call.Outcome{State: call.Succeeded, Witness: call.FromSender}, Detail{})
		}))
		return c
	}
	const years = 7 * 365 * 24 * time.Hour
	held := []call.State{call.Pending, call.Approved, call.Sending}
	forYears, heldForYears := keep(&call.Call{}, years, call.Sending), keep(&call.Call{}, years, held...)
	approved, risky := keep(&call.Call{Approvers: []string{"dana"}}, time.Hour, held...), &call.Call{Risky: true}
	keep(risky, time.Hour, call.Denied)
	allowed := keep(&call.Call{}, time.Hour, call.Sending)
	withdrawn := keep(&call.Call{}, years, call.Pending, call.Withdrawn)

	keepCall(t, s, "omar", call.Denied, RefusedBytes)
	keepCall(t, s, "omar", call.Pending, size)
	keepCall(t, s, "omar", call.Sending, size)
	must(t, s.Sweep())
	wantKept(t, s, "a call that a person approved", approved, true)
	wantKept(t, s, "a call of a tool with a longer retain", forYears, true)
	wantKept(t, s, "such a call that was held first", heldForYears, true)
	wantKept(t, s, "a refused call with risks", risky, true)
	wantKept(t, s, "an allowed call", allowed, false)
	wantKept(t, s, "a call that came to nothing", withdrawn, false)
}

func TestOpenCallKeepsWhatUndoesIt(t *testing.T) {
	s := openTest(t, t.TempDir())
	c := &call.Call{ID: call.NewID()}
	must(t, s.Update(func(tx *Tx) error {
		must(t, tx.Move(c, call.Sending, "", ""))
		must(t, tx.KeepUndo(c, tx.SealUndo(c, []byte("before"), -time.Hour)))
		return tx.Finish(c, call.Outcome{State: call.Uncertain, Witness: call.FromSender}, Detail{})
	}))
	must(t, s.Sweep())
	if kept, err := s.KeptUndo(c); err != nil || string(kept) != "before" {
		t.Errorf("an uncertain call has %q to undo it: %v", kept, err)
	}
}

func TestShorterRetentionShrinksTheFile(t *testing.T) {
	for name, madeEarlier := range map[string]bool{"new": false, "of an earlier release": true} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			s := openTest(t, dir)
			if db, ok := s.db.(*sqliteDB); ok && madeEarlier {
				must(t, db.whenFree(`PRAGMA auto_vacuum = NONE`))
				must(t, db.whenFree(`VACUUM`))
			}
			other := openTest(t, dir)
			gone, stays := keepCall(t, s, "omar", call.Sending, 5<<20), keepCall(t, other, "lena", call.Sending, 100)
			waiting := keepCall(t, s, "omar", call.Pending, 100)
			before, err := s.Size()
			must(t, err)

			retain := map[string]time.Duration{"omar": time.Microsecond, "lena": 2 * time.Hour}
			must(t, s.Shorten(t.Context(), 1, func(c *call.Call) time.Duration { return retain[c.For] }))
			must(t, s.Sweep())
			must(t, s.Shrink(t.Context()))
			wantKept(t, other, "a call past the new retention", gone, false)
			wantKept(t, other, "one within it", stays, true)
			wantKept(t, other, "one that waits", waiting, true)
			after, err := other.Size()
			must(t, err)
			if !s.Shared() && (before.NeedsRewrite != madeEarlier || after.NeedsRewrite || after.Bytes > 1<<20) {
				t.Errorf("it was %+v, and is %+v", before, after)
			}
			keepCall(t, other, "lena", call.Sending, 100)
			verified(t, s)
		})
	}
}

func TestSubmittedChangesStillCountInBytes(t *testing.T) {
	s := openTest(t, t.TempDir())
	c := &call.Call{ID: call.NewID(), ExpiresAt: call.Now().Add(time.Hour)}
	c.Agent = "agent"
	must(t, s.Update(func(tx *Tx) error {
		must(t, tx.PutStaged(c, tx.SealStaged(c, make([]byte, 10_000))))
		must(t, tx.MarkSubmitted(c.ID))
		must(t, tx.MarkSubmitted(c.ID))
		count, _ := tx.StagedCount("agent")
		bytes, err := tx.StagedBytes("agent")
		if count != 0 || bytes < 10_000 {
			t.Errorf("%d changes of %d bytes", count, bytes)
		}
		return err
	}))
}

// This is all that a freeze beside the store costs an act.
func BenchmarkLookForAsides(b *testing.B) {
	s, err := OpenOrCreate(b.Context(), b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	for now := time.Now(); b.Loop(); {
		s.Asides().ChangedSince(now)
	}
}
