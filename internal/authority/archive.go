package authority

import (
	"errors"
	"slices"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/record/audit"
)

// An Archive is an admin's word that some records are in a file, and may leave the store.
type Archive struct {
	After   int64  `json:"after"`   // the last record of the archive before it
	Through int64  `json:"through"` // its own last record
	Root    string `json:"root"`    // of the tree up to there
	File    string `json:"file"`    // its name, without the folder
	SHA256  string `json:"sha256"`

	SignedBy string `json:"-"`
}

// Archives returns the archives, oldest first. The caller must not change them.
func (s *Snapshot) Archives() []Archive { return s.archives }

// ArchivedThrough returns the last record that is in an archive, or 0.
func (s *Snapshot) ArchivedThrough() int64 {
	if len(s.archives) == 0 {
		return 0
	}
	return s.archives[len(s.archives)-1].Through
}

// Archive signs for the next archive.
func (a *Authority) Archive(signer signature.Signer, archive Archive) error {
	return a.appendSigned(statement{Event: audit.Archived, Archive: &archive}, signer, nil)
}

func (s *Snapshot) addArchive(archive Archive, e *entry) error {
	if archive.After != s.ArchivedThrough() || archive.Through <= archive.After {
		return errors.New("the archive does not begin where the last one ended; another may have been made meanwhile")
	}
	if err := s.checkAdmin(e); err != nil {
		return err
	}
	archive.SignedBy = e.Signatures[0].Approver
	s.archives = append(slices.Clip(s.archives), archive)
	return nil
}
