package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/ui/terminal"
)

func (a *app) approverCommand() *cobra.Command {
	add := &cobra.Command{
		Use:   "add NAME",
		Short: "Make a passphrase-protected key, and add its owner to the policy file",
		Args:  cobra.ExactArgs(1),
	}
	groups := add.Flags().StringSlice("group", nil, "put the approver in this `group` (repeatable)")
	publicKey := add.Flags().String("public-key", "", "use the OpenSSH public key in this `file`, and make none")
	identities := add.Flags().StringSlice("oidc", nil, "an `identity` of theirs: an email address, ISSUER:NAME, or none (repeatable)")
	keyless := add.Flags().Bool("no-key", false, "make no key, for somebody who only signs in; needs --oidc")
	add.MarkFlagsMutuallyExclusive("no-key", "public-key")
	add.RunE = func(_ *cobra.Command, args []string) error {
		if *keyless && len(*identities) == 0 {
			return usageError("without a key they must sign in; give their email address with --oidc")
		}
		return a.addApprover(args[0], config.Approver{Groups: *groups, OIDC: *identities}, *publicKey, *keyless)
	}
	return parent("approver", "Add people who may sign", add)
}

func (a *app) addApprover(name string, approver config.Approver, publicKeyFile string, keyless bool) error {
	f, err := a.readPolicyFile()
	if err != nil {
		return err
	}
	keyPath, err := a.keyPath(name)
	if err != nil {
		return err
	}
	if _, taken := f.Approvers[name]; taken {
		return fmt.Errorf("%s is already an approver in %s; to replace a lost key, run `writehold recover %s`", name, f.path, name)
	}
	var key *newKey
	if publicKeyFile != "" {
		text, err := os.ReadFile(publicKeyFile)
		if err == nil {
			approver.Key, err = signature.ParsePublic(text)
		}
		if err != nil {
			return fmt.Errorf("cannot use %s: %w", publicKeyFile, err)
		}
	} else if !keyless {
		if _, err := os.Stat(keyPath); err == nil {
			return fmt.Errorf("%s already holds a key; move it away, or pass its public half with --public-key", keyPath)
		}
		if key, err = makeKey(name); err != nil {
			return err
		}
		approver.Key, approver.Recovery = key.public, key.recoveryPublic
	}

	edited, err := config.SetApprover(f.text, name, approver)
	if err == nil && key != nil {
		err = key.save(keyPath)
	}
	if err == nil {
		err = writeFile(f.path, edited)
	}
	if err != nil {
		return err
	}
	a.say("Added %s to %s.", name, f.path)
	if key != nil {
		a.say("Their key is %s.", keyPath)
		a.sayRecoveryCode(key)
	}
	a.say("\nNext: put the file in force with `writehold apply`.")
	return nil
}

func (a *app) recoverCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "recover NAME",
		Short: "Replace an approver's key, with their recovery code",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			snapshot, err := a.inForce(command.Context())
			if err == nil {
				err = snapshot.RequireKind(false)
			}
			if err != nil {
				return err
			}
			return a.recoverKey(args[0], snapshot.File)
		},
	}
}

func (a *app) recoverKey(name string, inForce *config.File) error {
	approver := inForce.Approvers[name]
	if approver.Recovery == "" {
		return fmt.Errorf("the policy in force has no recovery code for %s; admins can give them a new key with `writehold apply`", name)
	}
	keyPath, err := a.keyPath(name)
	if err != nil {
		return err
	}
	typed, err := terminal.Secret("Recovery code for " + name + ": ")
	if err != nil {
		return err
	}
	code := signature.RecoveryKey(string(typed))
	if code.Public() != approver.Recovery {
		return fmt.Errorf("that is not %s's recovery code; nothing was changed", name)
	}
	key, err := makeKey(name)
	if err != nil {
		return err
	}
	// The key is on disk before it is in force, so a crash cannot lock its owner out.
	if err := key.save(keyPath + ".new"); err != nil {
		return err
	}
	if err := a.authority.Recover(name, code, key.public, key.recoveryPublic); err != nil {
		return err
	}
	a.say("%s has a new key, %s. The old key and the old code no longer work.", name, keyPath)
	a.sayRecoveryCode(key)
	if err := os.Rename(keyPath+".new", keyPath); err != nil {
		return err
	}
	if err := a.writeRecovered(name, key); err != nil {
		return fmt.Errorf("the new key is in force, but the file still has the old one; "+
			"set key: %q and recovery: %q there: %w", key.public, key.recoveryPublic, err)
	}
	return nil
}

// writeRecovered puts the new keys into the approver's entry, so that the next apply keeps them.
func (a *app) writeRecovered(name string, key *newKey) error {
	f, err := a.readPolicyFile()
	if err != nil {
		return err
	}
	approver, listed := f.Approvers[name]
	if !listed {
		a.warn(fmt.Sprintf("%s does not list %s, so it was left as it is; in force are key: %q and recovery: %q",
			f.path, name, key.public, key.recoveryPublic))
		return nil
	}
	approver.Key, approver.Recovery = key.public, key.recoveryPublic
	edited, err := config.SetApprover(f.text, name, approver)
	if err != nil {
		return err
	}
	return writeFile(f.path, edited)
}
