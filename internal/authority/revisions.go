package authority

import (
	"slices"

	"github.com/writehold/writehold/internal/config"
)

// keptRevisions bounds how many policies a snapshot remembers.
const keptRevisions = 64

// A pastPolicy is one revision's time in force.
type pastPolicy struct {
	revision string
	file     *config.File
}

// remember notes the policy that has just taken effect.
func (s *Snapshot) remember() {
	s.recent = append(slices.Clip(s.recent[max(0, len(s.recent)-keptRevisions+1):]), pastPolicy{s.Revision, s.File})
}

// PoliciesSince returns each policy that has been in force from a revision on, oldest first. Number is that
// revision's RevisionNumber. It returns nil if there was no such revision, or it is too long ago.
func (s *Snapshot) PoliciesSince(revision string, number int64) (files []*config.File) {
	if revision == s.Revision && number == s.revisions {
		return []*config.File{s.File}
	}
	first := int64(len(s.recent)) - 1 - (s.revisions - number)
	if first < 0 || number > s.revisions || s.recent[first].revision != revision {
		return nil
	}
	for _, past := range s.recent[first:] {
		files = append(files, past.file)
	}
	if s.recent[len(s.recent)-1].revision != s.Revision { // this process trusts another file than the latest to start
		files = append(files, s.File)
	}
	return files
}
