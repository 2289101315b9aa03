package evidence

import (
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// Verify is Store.Verify, and also checks that an admin signed for every record that has left.
func Verify(s *store.Store, emit func(line []byte) error, kept ...audit.Checkpoint) (*audit.Verifier, error) {
	v, err := s.Verify(emit, kept...)
	if err != nil || v.Absent == 0 {
		return v, err
	}
	signed, err := Signed(s)
	if err == nil && v.LastAbsent > signed.ArchivedThrough() {
		err = &audit.Fault{Seq: v.LastAbsent, Problem: "was removed by someone who holds the store's key: no admin signed for an archive of it"}
	}
	return v, err
}

// Signed returns the sum of a store's statements. It reads no policy file, and so puts none in force.
func Signed(s *store.Store) (*authority.Snapshot, error) {
	a, err := authority.Open(s, authority.Options{})
	if err != nil {
		return nil, err
	}
	return a.Current()
}
