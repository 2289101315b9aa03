package authority

import (
	"maps"
	"slices"

	"github.com/writehold/writehold/internal/authority/signature"
)

// secretsChanged is the event of storing or removing secrets. It names them, and no more.
const secretsChanged = "secrets_changed"

// ChangeSecrets stores each value under its name, and removes those whose value
// is empty. A secret decides whose account a server uses, so an admin signs;
// under --trust-config signer is nil.
func (a *Authority) ChangeSecrets(signer *signature.Signer, values map[string]string) error {
	st := statement{Event: secretsChanged}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name] == "" {
			st.Removed = append(st.Removed, name)
		} else {
			st.Stored = append(st.Stored, name)
		}
	}
	return a.append(func(s *Snapshot) (e *entry, err error) {
		e = (&entry{Statement: s.positioned(st).text()})
		if signer != nil {
			e, err = signed(s.positioned(st), *signer)
		}
		e.secrets = values
		return e, err
	}, nil)
}

func (s *Snapshot) checkSecrets(e *entry) error {
	switch {
	case s.revisions == 0:
		return ErrNoPolicy
	case s.TrustConfig:
		return nil
	}
	return s.checkAdmin(e)
}
