package authority

import (
	"errors"
	"fmt"
	"slices"

	"github.com/writehold/writehold/internal/config"
)

// Whoever has stolen a laptop may have its owner's key and sessions as well as their agents.

// ErrFrozen is why a frozen person's signature does not count for now.
var ErrFrozen = errors.New("is frozen, so nothing that they sign counts until an admin lifts that freeze")

// isFrozen reports whether one of the freezes is of the whole of m.
func (s *Snapshot) isFrozen(m config.Member, freezes []Freeze) bool {
	return slices.ContainsFunc(freezes, func(f Freeze) bool {
		return f.OfWholePerson() && slices.ContainsFunc(m.Names(),
			func(name string) bool { return f.Names(s.File, name) })
	})
}

// CheckNotFrozen returns an ErrFrozen if m's approvals and grants do not count for now.
func (s *Snapshot) CheckNotFrozen(m config.Member) error {
	if s.isFrozen(m, s.freezes) {
		return fmt.Errorf("%s %w", m.Name, ErrFrozen)
	}
	return nil
}

// actingAdmins returns the admins whose keys count towards a quorum. Frozen ones are left out unless
// the others are too few: anybody may freeze, and that must not leave a store that nobody can govern.
func (s *Snapshot) actingAdmins(quorum int) []string {
	admins := s.File.AdminDemand().Approvers
	free := slices.DeleteFunc(slices.Clone(admins), func(name string) bool {
		return s.isFrozen(s.File.Listed(name), s.servedFreezes)
	})
	if len(free) < quorum {
		return admins
	}
	return free
}

// LockedOut returns an ErrFrozen if m may not use an inbox or the API, or act as an admin.
func (s *Snapshot) LockedOut(m config.Member) error {
	if !s.isFrozen(m, s.servedFreezes) || m.Login == nil && slices.Contains(s.actingAdmins(1), m.Name) {
		return nil
	}
	return fmt.Errorf("%s %w", m.Name, ErrFrozen)
}
