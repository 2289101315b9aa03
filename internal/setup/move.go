package setup

import (
	"errors"
	"slices"

	"github.com/writehold/writehold/internal/setup/hosts"
)

// A Move takes the plain-text tokens out of the entries that this store guards.
type Move struct {
	Tokens  hosts.Tokens
	Entries []*hosts.Entry
	Broken  []error

	backups string
}

// PlanMove reads the hosts' files afresh, and changes nothing yet.
func (p Paths) PlanMove() *Move {
	m := &Move{Tokens: hosts.Tokens{}, backups: p.Backups()}
	for _, e := range p.Rewritten() {
		if flagValue(e.Wrapped.Flags, "--anchor") != p.InForce.Anchor {
			continue // another store would not have the token
		}
		if moved, err := e.MoveTokens(m.Tokens); err != nil {
			m.Broken = append(m.Broken, err)
		} else if moved > 0 {
			m.Entries = append(m.Entries, e)
		}
	}
	return m
}

// Save writes the hosts' files and their backups. The tokens must be in the store.
func (m *Move) Save() error {
	failures := m.Broken
	var saved []*hosts.File
	for _, e := range m.Entries {
		if !slices.Contains(saved, e.File) {
			saved = append(saved, e.File)
			failures = append(failures, e.File.Save(m.backups), e.File.HideInBackups(m.backups, m.Tokens))
		}
	}
	return errors.Join(failures...)
}
