package authority

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"

	"github.com/writehold/writehold/internal/authority/keyfile"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/atomicfile"
	"github.com/writehold/writehold/internal/record/audit"
)

// RecoverKey asks for an approver's recovery code and a passphrase, and gives them a new key: in
// force, in their key file, and in the policy file at policyPath. Once the key is in force it is
// returned even with an error, since its owner needs the new code.
func (a *Authority) RecoverKey(name, policyPath string, ask func(prompt string) ([]byte, error)) (*keyfile.Key, error) {
	snapshot, err := a.Current()
	if err == nil {
		err = snapshot.RequireKind(false)
	}
	if err != nil {
		return nil, err
	}
	recovery := snapshot.File.Approvers[name].Recovery
	if recovery == "" {
		return nil, fmt.Errorf("the policy in force has no recovery code for %s; "+
			"admins can give them a new key with `writehold apply`", name)
	}
	path, err := keyfile.Path(policyPath, name)
	if err != nil {
		return nil, err
	}
	typed, err := ask("Recovery code for " + name + ": ")
	if err != nil {
		return nil, err
	}
	code := signature.RecoveryKey(string(typed))
	if code.Public() != recovery {
		return nil, fmt.Errorf("that is not %s's recovery code; nothing was changed", name)
	}
	key, err := keyfile.New(name, ask)
	if err != nil {
		return nil, err
	}
	// The key is on disk before it is in force, so a crash cannot lock its owner out.
	if err := key.Save(path + ".new"); err != nil {
		return nil, err
	}
	if err := a.Recover(name, code, key.Public(), key.Recovery); err != nil {
		return nil, err
	}
	if err := os.Rename(path+".new", path); err != nil {
		return key, err
	}
	if err := writeRecovered(policyPath, name, key); err != nil {
		return key, fmt.Errorf("the new key is in force, but not in the policy file; "+
			"set key: %q and recovery: %q there: %w", key.Public(), key.Recovery, err)
	}
	return key, nil
}

// ErrNotListed reports a recovery that left the policy file alone, since the approver has no entry there.
var ErrNotListed = errors.New("the file does not list them")

// writeRecovered puts the new keys into the approver's entry, so that the next apply keeps them.
func writeRecovered(policyPath, name string, key *keyfile.Key) error {
	draft, err := config.OpenDraft(policyPath)
	if err != nil {
		return err
	}
	approver, listed := draft.Approvers[name]
	if !listed {
		return ErrNotListed
	}
	approver.Key, approver.Recovery = key.Public(), key.Recovery
	edited, err := config.SetApprover(draft.Text, name, approver)
	if err != nil {
		return err
	}
	return atomicfile.Save(policyPath, edited)
}

// Recover replaces an approver's key and recovery key, on the word of their recovery code.
func (a *Authority) Recover(name string, code signature.Key, key, recovery string) error {
	return a.append(func(s *Snapshot) (*entry, error) {
		if _, known := s.File.Approvers[name]; !known {
			return nil, fmt.Errorf("%s is not an approver", name)
		}
		canonical := withKeys(s.File, name, key, recovery).Canonical()
		e, err := signed(s.positioned(statement{Event: audit.KeyRecovered, Approver: name, Revision: config.Revision(canonical)}), signature.Signer{Approver: name, Key: code})
		e.Policy = string(canonical)
		return e, err
	}, nil)
}

// checkRecovery lets a recovery code replace its owner's key and itself, and nothing else.
func (s *Snapshot) checkRecovery(name string, next *config.File, e *entry) error {
	before, known := s.File.Approvers[name]
	if !known || !e.signedBy(name, before.Recovery) {
		return fmt.Errorf("that is not %s's recovery code", name)
	}
	after := next.Approvers[name]
	if !bytes.Equal(withKeys(s.File, name, after.Key, after.Recovery).Canonical(), next.Canonical()) {
		return errors.New("a recovery may change nothing but its owner's key")
	}
	for other, approver := range s.File.Approvers {
		if other != name && approver.Key == after.Key {
			return fmt.Errorf("that key is already %s's", other)
		}
	}
	return nil
}

func withKeys(file *config.File, name, key, recovery string) *config.File {
	changed := *file
	changed.Approvers = maps.Clone(file.Approvers)
	approver := file.Approvers[name]
	approver.Key, approver.Recovery = key, recovery
	changed.Approvers[name] = approver
	return &changed
}
