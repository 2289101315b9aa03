package authority

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/record/audit"
)

// settleTime is how long a file must rest before it is read again. The first
// half of a file that is being written can be a valid policy without its denies.
const settleTime = 100 * time.Millisecond

// A watched file is read again when it changes.
type watched struct {
	path string
	seen atomic.Pointer[os.FileInfo] // when it was last read; points to nil if it was missing
}

// A trustedFile is the policy file under --trust-config.
type trustedFile struct {
	watched

	// The last good policy, under Authority.mu.
	policy   *policy.Policy
	revision string
	adopted  bool // it is on the record
}

func (f *watched) stat() os.FileInfo {
	info, _ := os.Stat(f.path)
	return info
}

func (f *watched) note() { f.seen.Store(new(f.stat())) }

func (f *watched) changed() bool { return !sameFile(*f.seen.Load(), f.stat()) }

func sameFile(a, b os.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}

// reload calls load if the file has changed and come to rest.
func (f *watched) reload(load func() error) error {
	if !f.changed() {
		return nil
	}
	before := f.stat()
	time.Sleep(settleTime)
	if !sameFile(before, f.stat()) {
		return nil // the next look will find it changed
	}
	if before != nil && before.Size() == 0 {
		f.seen.Store(&before)
		return errors.New(f.path + " is empty")
	}
	return load()
}

func (f *trustedFile) load() error {
	f.note()
	source, err := config.Load(f.path)
	if err != nil {
		return err
	}
	compiled, err := policy.Check(source)
	if err != nil {
		return err
	}
	if err := f.checkObserve(source); err != nil {
		return err
	}
	if revision := config.Revision(source.Canonical()); revision != f.revision {
		f.policy, f.revision, f.adopted = compiled, revision, false
	}
	return nil
}

// checkObserve counts the days from when the file was saved, which stands for signing it. Otherwise a date
// that was refused as too far would take effect at some later start. Reproducible builds date files 1980 or before.
func (f *trustedFile) checkObserve(source *config.Source) error {
	info := f.stat()
	if info == nil || info.ModTime().Year() <= 1980 {
		return nil
	}
	if far := source.FarDates(info.ModTime()); far != nil {
		return fmt.Errorf("%w\nThe days count from when the file was saved. To count from now, save it again", far)
	}
	return nil
}

// adoptFile records the trusted file's revision before anything is decided
// under it. It does so once, so that replicas with different files, as in a
// rolling update, do not overrule each other for ever.
func (a *Authority) adoptFile() error {
	if a.file == nil || a.file.adopted {
		return nil
	}
	err := a.appendAfter(a.catchUp, func(s *Snapshot) (*entry, error) {
		if s.Revision == a.file.revision {
			return nil, s.RequireKind(true)
		}
		st := s.positioned(statement{Event: audit.PolicyApplied, Revision: a.file.revision, TrustConfig: true})
		return &entry{Statement: st.text(), Policy: string(a.file.policy.File.Canonical())}, nil
	}, nil)
	a.file.adopted = err == nil
	return err
}
