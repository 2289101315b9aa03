package authority

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/writehold/writehold/internal/store"
)

// In a rolling update, a replica's own file is not the latest on the record.
func TestThePoliciesSinceARevisionEndWithTheFileThatTheProcessTrusts(t *testing.T) {
	s, err := store.OpenOrCreate(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	var replicas []*Authority
	for _, policy := range []string{"approval: {wait: 1s}", "approval: {wait: 2s}"} {
		path := filepath.Join(t.TempDir(), "writehold.yaml")
		if err := os.WriteFile(path, []byte(policy), 0o600); err != nil {
			t.Fatal(err)
		}
		a, err := Open(s, Options{TrustedFile: path})
		if err != nil {
			t.Fatal(err)
		}
		replicas = append(replicas, a)
	}
	old, latest := current(t, replicas[0]), current(t, replicas[1])
	for since, want := range map[*Snapshot]int{old: 1, latest: 2} {
		files := old.PoliciesSince(since.Revision, since.RevisionNumber())
		if len(files) != want || files[want-1] != old.File {
			t.Errorf("got %d policies, want %d that end with the old replica's own", len(files), want)
		}
	}
}
