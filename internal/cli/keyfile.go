package cli

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/ui/terminal"
)

func (a *app) withKeysHere(approvers []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(approvers))), func(name string) bool {
		path, err := a.keyPath(name)
		if err == nil {
			_, err = os.Stat(path)
		}
		return err != nil
	})
}

// keyPath returns where `approver add` keeps an approver's key: beside the policy.
func (a *app) keyPath(approver string) (string, error) {
	if approver != filepath.Base(approver) || !filepath.IsLocal(approver) || approver[0] == '.' {
		return "", fmt.Errorf("%q cannot be an approver's name: it must also serve as a file's", approver)
	}
	policy, err := a.configPath()
	return filepath.Join(config.KeyFolder(policy), approver), err
}

func unlock(path string) (signature.Key, error) {
	file, err := os.ReadFile(path)
	if err != nil {
		return signature.Key{}, fmt.Errorf("cannot read the key: %w", err)
	}
	key, err := signature.ParseKey(file, nil)
	if err != nil && !errors.Is(err, signature.ErrLocked) {
		return key, fmt.Errorf("%s is not an OpenSSH private key (its .pub file will not do): %w", path, err)
	}
	if err == nil {
		return key, nil
	}
	prompt := "Passphrase for " + filepath.Base(path) + ": "
	for try, lead := 1, ""; ; try, lead = try+1, "That is not it; try again.\n" {
		passphrase, err := terminal.Secret(lead + prompt)
		if err != nil {
			return key, fmt.Errorf("the key needs its passphrase, and %w", err)
		}
		if key, err = signature.ParseKey(file, passphrase); try == passphraseTries || !errors.Is(err, signature.ErrWrongPassphrase) {
			return key, err
		}
	}
}

// passphraseTries keeps a slip of the fingers from costing a whole review.
const passphraseTries = 3

// minPassphrase is in bytes. The agent's shell can read the key file and guess offline.
const minPassphrase = 10

// A newKey is an approver's key and recovery code, not yet saved anywhere.
type newKey struct {
	public, recoveryPublic string
	file                   []byte
	recoveryCode           string
	key                    signature.Key
}

// makeKey asks for a new passphrase and makes a key and a recovery code.
func makeKey(approver string) (*newKey, error) {
	passphrase, err := terminal.Secret("New passphrase for " + approver + ": ")
	if err != nil {
		return nil, fmt.Errorf("a new key needs a passphrase, and %w", err)
	}
	if len(passphrase) < minPassphrase {
		return nil, fmt.Errorf("a passphrase needs at least %d characters, since an agent's shell can read the key file and try guesses; nothing was changed", minPassphrase)
	}
	again, err := terminal.Secret("The same passphrase again: ")
	if err != nil {
		return nil, err
	}
	if !bytes.Equal(passphrase, again) {
		return nil, errors.New("the passphrases differ; nothing was changed")
	}
	key, file, err := signature.NewKey("writehold "+approver, passphrase)
	if err != nil {
		return nil, err
	}
	code := signature.NewRecoveryCode()
	return &newKey{key.Public(), signature.RecoveryKey(code).Public(), file, code, key}, nil
}

func (k *newKey) save(path string) error {
	// The policy may live in a git repository, and the keys must not follow it there.
	if err := writeFile(filepath.Join(filepath.Dir(path), ".gitignore"), []byte("*\n")); err != nil {
		return err
	}
	return writeFile(path, k.file)
}

func (a *app) sayRecoveryCode(k *newKey) {
	a.say("\n  Recovery code: %s\n\nIt is shown only now, and replaces this key if the passphrase is lost.\nKeep it off this machine.", k.recoveryCode)
}
