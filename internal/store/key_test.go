package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store/statekey"
)

func TestRotationKeepsWhatWasStoredAndShutsTheOldSecretOut(t *testing.T) {
	dir := t.TempDir()
	s, running := openTest(t, dir), openTest(t, dir)
	text, err := os.ReadFile(filepath.Join(dir, keyFile))
	must(t, err)
	oldPlace := s.location
	oldPlace.Key = statekey.Source{Text: string(text)}
	old, err := oldPlace.Open(t.Context(), false)
	must(t, err)
	defer old.Close()
	must(t, s.Vault().Put(t.Context(), "before", []byte("1")))
	tag, stamp, name := s.Key.Tag("twin"), s.Key.Stamp("cookie"), s.Key.Public()

	for want := 2; want <= 3; want++ {
		if s.Shared() {
			if _, err := s.RotateKey(); err == nil {
				t.Fatal("it rotated to a secret that other replicas cannot have")
			}
			must(t, s.Key.Extend())
		}
		if next, err := s.RotateKey(); err != nil || next.Number+1 != want {
			t.Fatalf("secret %d, %v", next.Number+1, err)
		}
	}
	must(t, s.Vault().Put(t.Context(), "after", []byte("2")))

	for _, s := range []*Store{running, openTest(t, dir)} {
		before, err1 := s.Vault().Get(t.Context(), "before")
		after, err2 := s.Vault().Get(t.Context(), "after")
		must(t, errors.Join(err1, err2, s.Update(func(tx *Tx) error { return tx.Record(read("c")) })))
		if string(before)+string(after) != "12" || s.Key.Tag("twin") != tag || s.Key.Public() != name || s.Key.Stamp("cookie") == stamp {
			t.Errorf("it reads %q and %q, or a tag has changed, or a stamp has not", before, after)
		}
		verified(t, s)
	}

	var records []byte
	v, err := s.Verify(func(line []byte) error {
		records = append(append(records, line...), '\n')
		return nil
	})
	must(t, err)
	verify := func(file ...[]byte) error {
		return audit.NewVerifier(name).File(bytes.NewReader(bytes.Join(file, nil)))
	}
	must(t, verify(records, v.ClosingLine(s.Key)))
	wantError(t, verify(records, v.ClosingLine(old.Key)), "did not sign")
	for signer, sound := range map[*statekey.Key]bool{s.Key: true, old.Key: false} { // a file that leaves the hand-overs out
		first, _, _ := bytes.Cut(records, []byte("\n"))
		early := audit.NewVerifier(name)
		must(t, early.Record(first))
		reader := audit.NewVerifier(name)
		must(t, reader.File(bytes.NewReader(bytes.Join([][]byte{first, early.ClosingLine(signer)}, []byte("\n")))))
		if err := reader.ClosedBy(s.Key.InForce().Public()); (err == nil) != sound || reader.ClosedBy(name) != nil {
			t.Errorf("signed with %d secrets: %v", len(signer.Generations()), err)
		}
	}
	takeBack := v.Head.Append(audit.HandOver(name, old.Key.InForce(), old.Key.InForce()).Body(), call.Now())
	wantError(t, verify(records, []byte(takeBack)), "hands the log over")

	if _, err := old.Vault().Get(t.Context(), "after"); !errors.Is(err, statekey.ErrSealBroken) {
		t.Errorf("the old secret reads a new payload: %v", err)
	}
	if err := old.Update(nothing); !errors.Is(err, ErrUnavailable) {
		t.Errorf("the old secret writes: %v", err)
	}
	if _, err := oldPlace.Open(t.Context(), false); err == nil || !strings.Contains(err.Error(), "has been rotated") {
		t.Errorf("the old secret opens the store: %v", err)
	}
}
