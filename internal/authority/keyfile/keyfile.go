// Package keyfile makes approvers' keys, and keeps them beside the policy file.
package keyfile

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/atomicfile"
)

// MinPassphrase is in bytes. The agent's shell can read the key file and guess offline.
const MinPassphrase = 10

// Path returns where an approver's key is kept, given the path of the policy file.
func Path(policy, approver string) (string, error) {
	if approver != filepath.Base(approver) || !filepath.IsLocal(approver) || approver[0] == '.' {
		return "", fmt.Errorf("%q cannot be an approver's name: it must also serve as a file's", approver)
	}
	return filepath.Join(config.KeyFolder(policy), approver), nil
}

// A Key is an approver's new key and recovery code, not yet saved anywhere.
type Key struct {
	signature.Key
	RecoveryCode string
	Recovery     string // the public key that the code stands for

	encrypted []byte
}

// New makes a key, with a passphrase for which it asks twice.
func New(approver string, ask func(prompt string) ([]byte, error)) (*Key, error) {
	passphrase, err := ask("New passphrase for " + approver + ": ")
	if err != nil {
		return nil, fmt.Errorf("a new key needs a passphrase, and %w", err)
	}
	if len(passphrase) < MinPassphrase {
		return nil, fmt.Errorf("a passphrase needs at least %d characters, "+
			"since an agent's shell can read the key file and try guesses; nothing was changed", MinPassphrase)
	}
	again, err := ask("The same passphrase again: ")
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(passphrase, again) {
		return nil, errors.New("the passphrases differ; nothing was changed")
	}
	key, encrypted, err := signature.NewKey("writehold "+approver, passphrase)
	if err != nil {
		return nil, err
	}
	code := signature.NewRecoveryCode()
	return &Key{key, code, signature.RecoveryKey(code).Public(), encrypted}, nil
}

// Save writes the key, encrypted with its passphrase.
func (k *Key) Save(path string) error {
	// The policy may live in a git repository, and the keys must not follow it there.
	if err := atomicfile.Save(filepath.Join(filepath.Dir(path), ".gitignore"), []byte("*\n")); err != nil {
		return err
	}
	return atomicfile.Save(path, k.encrypted)
}
