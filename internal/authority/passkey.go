package authority

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/authority/passkey"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/record/audit"
)

// A Passkey signs for an approver, on the word of their OpenSSH key. It cannot
// change the policy or enrol another.
type Passkey struct {
	passkey.Credential `json:",embed"`

	Approver string    `json:"approver"`
	Name     string    `json:"name,omitzero"`
	AddedAt  time.Time `json:"added_at"`

	enrolledBy string // the OpenSSH key, without which it lapses
}

// Passkeys returns the passkeys that count today, oldest first.
func (s *Snapshot) Passkeys() []Passkey {
	return slices.DeleteFunc(slices.Clone(s.passkeys), func(p Passkey) bool { return s.File.Approvers[p.Approver].Key != p.enrolledBy })
}

// Passkey returns the passkey with the given credential id, if it counts today.
func (s *Snapshot) Passkey(id []byte) (Passkey, bool) {
	for _, p := range s.Passkeys() {
		if bytes.Equal(p.ID, id) {
			return p, true
		}
	}
	return Passkey{}, false
}

func (s *Snapshot) verifyPasskey(approver string, a passkey.Assertion, statement string) error {
	p, ok := s.Passkey(a.ID)
	if !ok || p.Approver != approver {
		return fmt.Errorf("that passkey is not enrolled for %s", approver)
	}
	return p.Verify(a, statement)
}

// AddPasskey enrols a passkey for the signer.
func (a *Authority) AddPasskey(signer signature.Signer, p Passkey) error {
	return a.appendSigned(statement{Event: audit.PasskeyAdded, Passkey: &p}, signer, nil)
}

// RemovePasskey takes a passkey back, on the word of its owner or an admin.
func (a *Authority) RemovePasskey(signer signature.Signer, p Passkey) error {
	return a.appendSigned(statement{Event: audit.PasskeyRemoved, Passkey: &p}, signer, nil)
}

func (s *Snapshot) changePasskeys(st statement, e *entry) error {
	p := *st.Passkey
	p.enrolledBy = s.File.Approvers[p.Approver].Key
	known, enrolled := s.Passkey(p.ID)
	switch {
	case st.Event == audit.PasskeyAdded && !e.signedBy(p.Approver, p.enrolledBy):
		return fmt.Errorf("only %s's own OpenSSH key can enrol a passkey for them", p.Approver)
	case st.Event == audit.PasskeyAdded && s.LockedOut(s.File.Listed(p.Approver)) != nil:
		return fmt.Errorf("%s %w", p.Approver, ErrFrozen)
	case st.Event == audit.PasskeyAdded && enrolled:
		return fmt.Errorf("that passkey is already enrolled, for %s", known.Approver)
	case st.Event == audit.PasskeyAdded:
		s.passkeys = append(s.Passkeys(), p)
		return p.Check()
	case st.Event != audit.PasskeyRemoved:
		return fmt.Errorf("a newer writehold may have written it: %q is unknown", st.Event)
	case !enrolled:
		return errors.New("that passkey is not enrolled")
	case !e.signedBy(known.Approver, known.enrolledBy) && s.checkAdmin(e) != nil:
		return fmt.Errorf("only %s or an admin can remove that passkey", known.Approver)
	}
	s.passkeys = slices.DeleteFunc(s.Passkeys(), func(other Passkey) bool { return bytes.Equal(other.ID, p.ID) })
	return nil
}
