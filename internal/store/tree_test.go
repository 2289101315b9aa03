package store

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
)

func addReads(t *testing.T, s *Store, n int) {
	t.Helper()
	must(t, s.Update(func(tx *Tx) error {
		for range n {
			tx.Record(read(call.NewID()))
		}
		return nil
	}))
}

func tamper(t *testing.T, s *Store, statement string, args ...any) {
	t.Helper()
	must(t, s.Update(func(tx *Tx) error { return tx.exec(statement, args...) }))
}

func treeOf(t *testing.T, s *Store) audit.Tree {
	t.Helper()
	tree, err := s.Tree()
	must(t, err)
	return tree
}

func checkpointOf(t *testing.T, s *Store) audit.Checkpoint {
	t.Helper()
	c, err := audit.OpenCheckpoint(treeOf(t, s).Checkpoint(s.Key), s.Key.Public())
	must(t, err)
	return c
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestCheckpointsAndProofsAgreeWithTheLibraryAlone(t *testing.T) {
	s := openTest(t, t.TempDir())
	var stored []tlog.Hash
	var heads []audit.Head
	reference := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	key, err := audit.NoteKey(s.Key.Public())
	must(t, err)
	verifier, err := note.NewVerifier(key)
	must(t, err)

	for _, more := range []int{0, 254, 1, 1, 520} { // to 1, to either side of a tile's end, and past three tiles
		addReads(t, s, more)
		tree := treeOf(t, s)
		_, err := s.ReadLog(tree, int64(len(heads)), tree.Seq, func(line []byte) error {
			h, _ := audit.HeadOf(line)
			leaf, _ := hex.DecodeString(h.Hash)
			hashes, err := tlog.StoredHashes(h.Seq-1, leaf, reference)
			stored, heads = append(stored, hashes...), append(heads, h)
			return err
		})
		must(t, err)
		root, err := tlog.TreeHash(tree.Seq, reference)
		must(t, err)
		opened, err := note.Open([]byte(tree.Checkpoint(s.Key)), note.VerifierList(verifier))
		must(t, err)
		if want := fmt.Sprintf("writehold/%s\n%d\n%s\n", s.Key.Public(), len(heads), root); opened.Text != want {
			t.Fatalf("the checkpoint says %q, want %q", opened.Text, want)
		}
		// Those at the ends of a tile or of the log, and some from between.
		some := slices.DeleteFunc(slices.Clone(heads), func(h audit.Head) bool { return (h.Seq+1)%tileSize > 3 && h.Seq < tree.Seq-2 && h.Seq%13 != 0 })
		proofs, err := s.Prove(tree, some...)
		must(t, err)
		for i, proof := range proofs {
			leaf := some[i].Seq - 1
			must(t, tlog.CheckRecord(proof, tree.Seq, root, leaf, stored[tlog.StoredHashIndex(0, leaf)]))
		}
	}
}

func TestTilesCannotSteerOrStopTheTree(t *testing.T) {
	s := openTest(t, t.TempDir())
	addReads(t, s, 520)
	want := treeOf(t, s)
	first, err := s.ReadLog(want, 3, 3, nil)
	must(t, err)
	for _, statement := range []string{
		`UPDATE tiles SET sealed = (SELECT sealed FROM tiles WHERE seq = 256) WHERE seq = 512`,
		`UPDATE tiles SET seq = 519 WHERE seq = 512`,
		`DELETE FROM tiles WHERE seq = 256`,
	} {
		tamper(t, s, statement)
		got := treeOf(t, s)
		if _, err := s.Prove(got, first.Head, got.Head); err != nil || got.Root() != want.Root() {
			t.Errorf("%s: root %s, %v", statement, got.Root(), err)
		}
	}
}

// rewrite replaces the records after a head with n others that chain, and returns the new head.
func rewrite(t *testing.T, s *Store, after audit.Head, n int) audit.Head {
	t.Helper()
	must(t, s.Update(func(tx *Tx) error {
		err := errors.Join(tx.exec(`DELETE FROM records WHERE seq > ?`, after.Seq), tx.exec(`DELETE FROM checkpoints`))
		for range n {
			line := after.Append(read("forged").Body(), tx.Now)
			err = errors.Join(err, tx.exec(insertRecord, after.Seq, "forged", line))
		}
		return err
	}))
	return after
}

func TestAChainThatDoesNotLeadToTheSealedHeadIsNeverSigned(t *testing.T) {
	s := openTest(t, t.TempDir())
	addReads(t, s, 9)
	early := treeOf(t, s)
	addReads(t, s, 300)
	whole := treeOf(t, s)
	rewrite(t, s, early.Head, 300)
	for range 2 { // the second time, the forged chain has a sealed tile
		_, err := s.Tree()
		wantError(t, err, "was rewritten")
	}
	_, err := s.ReadLog(whole, 10, 20, nil)
	wantError(t, err, "was rewritten")
}

func TestKeptCheckpointShowsWhatTheKeysHolderDid(t *testing.T) {
	for forged, want := range map[int]string{
		2:  "record 13 was removed: a checkpoint shows that the log went on to record 15",
		20: "record 15 or one before it, back to record 11, was rewritten",
	} {
		s := openTest(t, t.TempDir())
		addReads(t, s, 9)
		early, kept := treeOf(t, s), []audit.Checkpoint{checkpointOf(t, s)}
		addReads(t, s, 5)
		kept = append(kept, checkpointOf(t, s))
		if v, err := s.Verify(nil, kept...); err != nil || v.Matched != 2 {
			t.Fatal(v.Matched, err)
		}
		head := rewrite(t, s, early.Head, forged)
		must(t, s.Update(func(tx *Tx) error { tx.head.Head = head; return nil }))
		verified(t, s) // by itself the store agrees
		_, err := s.Verify(nil, kept...)
		wantError(t, err, want)
	}
}

func TestPruneKeepsWhatMayStillBeRead(t *testing.T) {
	s := openTest(t, t.TempDir())
	s.Enlist()
	stays := map[string]bool{}
	add := func(id string, stay bool, c call.Call, states ...call.State) *call.Call {
		c.ID, stays[id] = id, stay
		if c.Twin == "" {
			c.Twin = id
		}
		for _, state := range states {
			must(t, s.Update(func(tx *Tx) error { return moveTo(tx, &c, state) }))
		}
		return &c
	}
	later := call.Now().Add(time.Hour)
	add("done", false, call.Call{}, call.Sending, call.Succeeded)
	add("denied", false, call.Call{}, call.Denied)
	add("uncertain", true, call.Call{}, call.Sending, call.Uncertain)
	add("resolved", true, call.Call{}, call.Sending, call.Uncertain, call.NotHappened)
	add("its-twin", true, call.Call{Tracking: call.Tracking{Twin: "resolved"}}, call.Sending, call.Succeeded)
	add("rejected", true, call.Call{Verdict: call.Ask, ExpiresAt: later}, call.Pending, call.Rejected)
	add("once", true, call.Call{Tracking: call.Tracking{Reservation: &call.Reservation{OnceKey: "invoice"}}}, call.Sending, call.Succeeded)
	add("submits", true, call.Call{Staged: "staged"}, call.Sending, call.Succeeded)
	retained := add("retained", true, call.Call{}, call.Denied)
	undone := add("undone", true, call.Call{}, call.Sending, call.Succeeded)
	add("its-undo", true, call.Call{Undoes: "undone"}, call.Sending, call.Succeeded)
	across := add("across", true, call.Call{}, call.Sending)
	stays["staged"], stays["expired-change"], stays["grant"] = true, false, true
	must(t, s.Update(func(tx *Tx) error {
		tx.Record(&audit.Record{Event: audit.Staged, Call: call.Call{ID: "staged", ExpiresAt: later}})
		tx.Record(&audit.Record{Event: audit.Staged, Call: call.Call{ID: "expired-change"}})
		tx.Record(&audit.Record{Event: audit.GrantUsed, Call: call.Call{ID: "grant"}})
		tx.Keep(undone, tx.SealRequest(undone, []byte("{}"), time.Hour))
		tx.KeepUndo(undone, tx.SealUndo(undone, []byte("{}"), time.Hour))
		return tx.Keep(retained, tx.SealRequest(retained, []byte("{}"), time.Hour))
	}))
	inTwoTiles := add("in-two-tiles", false, call.Call{}, call.Sending)
	kept := checkpointOf(t, s)
	addReads(t, s, 300)
	must(t, s.Update(func(tx *Tx) error { return moveTo(tx, inTwoTiles, call.Failed) }))
	cut := treeOf(t, s).Seq
	must(t, s.Update(func(tx *Tx) error { return moveTo(tx, across, call.Succeeded) }))
	before := treeOf(t, s)

	// While their twins may come, only reads leave. A later Prune takes the rest.
	if removed, err := s.Prune(cut, call.Now().Add(-time.Hour)); err != nil || removed != 300 {
		t.Fatal(removed, err)
	}
	if removed, err := s.Prune(cut, call.Now()); err != nil || removed != 6 {
		t.Fatal(removed, err)
	}
	for id, stay := range stays {
		_, err := s.FindID(id)
		if _, archived := errors.AsType[*ArchivedCall](err); archived == stay || stay && err != nil {
			t.Errorf("%s: %v", id, err)
		}
	}
	must(t, s.Update(func(tx *Tx) error {
		holder, err := tx.KeyHolder("invoice", &call.Call{})
		twin, twinErr := tx.LatestTwin("done")
		if holder == nil || holder.ID != "once" || twin != nil {
			t.Errorf("the key is held by %v, and the twin is %v", holder, twin)
		}
		return errors.Join(err, twinErr)
	}))

	tamper(t, s, `DELETE FROM tiles`)
	if v, err := s.Verify(nil, kept); err != nil || v.Absent != 306 || v.Root() != before.Root() || treeOf(t, s).Root() != before.Root() {
		t.Fatal(v.Absent, err)
	}
	lines, err := s.Trace("once")
	must(t, err)
	once, _ := audit.HeadOf(lines[0])
	_, err = s.Prove(before, once, before.Head)
	must(t, err)

	edited := audit.Head{Seq: once.Seq - 1, Hash: string(lines[0][bytes.LastIndex(lines[0], []byte(`"prev":"`))+8:][:64])}
	tamper(t, s, `UPDATE records SET line = ? WHERE seq = ?`, edited.Append(read("once").Body(), call.Now()), once.Seq)
	_, err = s.Verify(nil)
	wantError(t, err, fmt.Sprintf("record %d was rewritten", once.Seq))
	tamper(t, s, `DELETE FROM records WHERE seq = ?`, once.Seq)
	_, err = s.Verify(nil)
	wantError(t, err, fmt.Sprintf("record %d was removed, and not by an archive", once.Seq))
	tamper(t, s, `UPDATE archived_tiles SET sealed = (SELECT sealed FROM archived_tiles WHERE after_seq = 256) WHERE after_seq = 0`)
	_, err = s.Verify(nil)
	wantError(t, err, "is marked as archived, but not by this store")
}
