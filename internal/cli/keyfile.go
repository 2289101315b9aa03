package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/writehold/writehold/internal/authority/keyfile"
	"github.com/writehold/writehold/internal/authority/signature"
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
	policy, err := a.configPath()
	if err != nil {
		return "", err
	}
	return keyfile.Path(policy, approver)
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
		key, err = signature.ParseKey(file, passphrase)
		if try == passphraseTries || !errors.Is(err, signature.ErrWrongPassphrase) {
			return key, err
		}
	}
}

// passphraseTries keeps a slip of the fingers from costing a whole review.
const passphraseTries = 3

func (a *app) sayRecoveryCode(k *keyfile.Key) {
	a.say("\n  Recovery code: %s\n\nIt is shown only now, and replaces this key if the passphrase is lost.\nKeep it off this machine.", k.RecoveryCode)
}
