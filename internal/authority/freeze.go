package authority

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/record/audit"
)

// maxFreezeText is the most bytes in each text of a Freeze.
const maxFreezeText = 2000

// A Freeze stops the acts of an agent on a server. An empty name is all of them.
type Freeze struct {
	Agent  string    `json:"agent,omitzero"`
	Server string    `json:"server,omitzero"`
	Reason string    `json:"reason,omitzero"` // anybody may have written it
	Since  time.Time `json:"since"`
}

// SameScope reports whether two freezes stop the same acts.
func (f Freeze) SameScope(other Freeze) bool {
	return strings.EqualFold(f.Agent, other.Agent) && f.Server == other.Server
}

// Freezes returns those in force, oldest first. The caller must not change them.
func (s *Snapshot) Freezes() []Freeze { return s.freezes }

// Frozen reports whether an agent's acts on a server are stopped.
func (s *Snapshot) Frozen(agent, server string) bool {
	return slices.ContainsFunc(s.freezes, func(f Freeze) bool {
		return (f.Agent == "" || strings.EqualFold(f.Agent, agent)) && (f.Server == "" || f.Server == server)
	})
}

// Freeze puts f in force, unless its scope is frozen already. It can only stop
// calls, so it needs no signature.
func (a *Authority) Freeze(f Freeze) error {
	if max(len(f.Agent), len(f.Server), len(f.Reason)) > maxFreezeText {
		return fmt.Errorf("a name or the reason is over the limit of %d bytes; nothing was frozen", maxFreezeText)
	}
	return a.append(func(s *Snapshot) (*entry, error) {
		if slices.ContainsFunc(s.freezes, f.SameScope) {
			return nil, nil
		}
		return &entry{Statement: s.positioned(statement{Event: audit.Frozen, Freezes: []Freeze{f}}).text()}, nil
	}, nil)
}

// Unfreeze lifts the freezes that an admin was shown, and no other.
func (a *Authority) Unfreeze(signer signature.Signer, shown []Freeze) error {
	return a.appendSigned(statement{Event: audit.Unfrozen, Freezes: shown}, signer, nil)
}

func (s *Snapshot) changeFreezes(st statement, e *entry) error {
	if s.revisions == 0 {
		return ErrNoPolicy
	}
	if st.Event == audit.Frozen {
		s.freezes = slices.Concat(s.freezes, st.Freezes)
		return nil
	}
	s.freezes = slices.DeleteFunc(slices.Clone(s.freezes), func(f Freeze) bool { return slices.ContainsFunc(st.Freezes, f.SameScope) })
	return s.checkAdmin(e)
}
