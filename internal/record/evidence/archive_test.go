package evidence

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/audit"
	. "github.com/writehold/writehold/internal/record/evidence/evidencetest"
	"github.com/writehold/writehold/internal/record/receipt"
	"github.com/writehold/writehold/internal/testenv"
)

func planAll(w *World) Cut {
	return testenv.Must(PlanArchive(w.Store, w.Snapshot(), call.Now().Add(time.Hour)))
}

func archiveAll(w *World) []byte {
	path := filepath.Join(w.T.TempDir(), "archive.jsonl")
	w.Check(Archive(w.Store, w.Authority, Person("dana"), planAll(w), path))
	testenv.Must(Prune(w.Store, w.Snapshot(), call.Now()))
	return testenv.Must(os.ReadFile(path))
}

func verifyFiles(kept []audit.Checkpoint, files ...[]byte) (*audit.Verifier, error) {
	v := audit.NewVerifier("", kept...)
	for _, file := range files {
		if err := v.File(bytes.NewReader(file)); err != nil {
			return v, err
		}
	}
	return v, v.End()
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestArchivesVerifyAloneAndJoinUp(t *testing.T) {
	w := New(t)
	waiting, read := w.Hold(`{}`, `{}`), w.Read(260)
	kept := []audit.Checkpoint{testenv.Must(audit.OpenCheckpoint(testenv.Must(w.Store.Tree()).Checkpoint(w.Store.Key), ""))}
	w.Read(5)
	first := archiveAll(w)
	w.Read(2)
	second := archiveAll(w)
	w.Answer(waiting, Person("lena"), approval.Approve)
	var rest bytes.Buffer
	w.Check(Export(w.Store, w.Snapshot().ArchivedThrough(), &rest))

	for _, alone := range [][]byte{first, second, rest.Bytes()} {
		testenv.Must(verifyFiles(nil, alone))
	}
	joined := testenv.Must(verifyFiles(kept, first, second, rest.Bytes()))
	ends := testenv.Must(audit.ReadCheckpoints(bytes.NewReader(slices.Concat(first, second)), ""))
	if v := testenv.Must(Verify(w.Store, nil, append(ends, kept...)...)); v.Root() != joined.Root() || v.Absent != 267 || v.Matched != 3 {
		t.Errorf("%d records have left, and %d checkpoints agree", v.Absent, v.Matched)
	}
	_, err := verifyFiles(nil, first, rest.Bytes())
	wantError(t, err, "does not join")
	_, err = verifyFiles(kept, second)
	wantError(t, err, "every checkpoint is older")
	for i := range bytes.IndexByte(second, '\n') {
		changed := slices.Clone(second)
		changed[i] ^= 1
		if _, err := verifyFiles(nil, changed); err == nil {
			t.Fatalf("it verifies with byte %d of its first line changed", i)
		}
	}

	testenv.Must(receipt.Issue(w.Store, receipt.Request{ID: waiting, DiscloseTo: "an auditor"}))
	testenv.Must(receipt.Issue(w.Store, receipt.Request{ID: read, Archives: []io.Reader{bytes.NewReader(first)}}))
	_, err = receipt.Issue(w.Store, receipt.Request{ID: read, Archives: []io.Reader{bytes.NewReader(second)}})
	wantError(t, err, "it has been archived")
}

func TestNothingLeavesWithoutAnAdminAFileAndASoundLog(t *testing.T) {
	w := New(t)
	w.Read(3)
	path := filepath.Join(t.TempDir(), "archive.jsonl")
	wantError(t, Archive(w.Store, w.Authority, Person("lena"), planAll(w), path), "admins' signatures")
	if _, err := os.Stat(path); err == nil {
		t.Error("an archive that nobody signed for was left behind")
	}
	w.Check(os.WriteFile(path, []byte("precious"), 0o600))
	wantError(t, Archive(w.Store, w.Authority, Person("dana"), planAll(w), path), "needs a new file")
	if removed := testenv.Must(Prune(w.Store, w.Snapshot(), call.Now())); removed != 0 || string(testenv.Must(os.ReadFile(path))) != "precious" {
		t.Errorf("%d records left", removed)
	}
	if cut := testenv.Must(PlanArchive(w.Store, w.Snapshot(), call.Now().Add(-time.Hour))); cut.Through != 0 {
		t.Errorf("records that are too young: %+v", cut)
	}

	w.Apply(func(file *config.File) { file.Evidence.Stream.File = path })
	w.Check(flush(w))
	w.Read(3)
	if cut := planAll(w); cut.Through != 7 || cut.HeldBackBy != "evidence.stream.file" {
		t.Errorf("records that the stream lacks: %+v", cut)
	}

	testenv.Must(w.Store.Prune(6, call.Now())) // as a program with the store's key could
	_, err := PlanArchive(w.Store, w.Snapshot(), call.Now())
	wantError(t, err, "no admin signed")
}
