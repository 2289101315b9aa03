package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/keyfile"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/atomicfile"
	"github.com/writehold/writehold/internal/ui/terminal"
)

func (a *app) addApproverCommand(command *cobra.Command) runFunc {
	groups := command.Flags().StringSlice("group", nil, "put the approver in this `group` (repeatable)")
	publicKey := command.Flags().String("public-key", "", "use the OpenSSH public key in this `file`, and make none")
	identities := command.Flags().StringSlice("oidc", nil,
		"their `identity` for single sign-on: an email address, ISSUER:NAME, or none (repeatable)")
	keyless := command.Flags().Bool("no-key", false, "make no key, for somebody who only signs in; needs --oidc")
	command.MarkFlagsMutuallyExclusive("no-key", "public-key")
	return func(_ context.Context, args []string) error {
		if *keyless && len(*identities) == 0 {
			return usageError("without a key they must sign in; give their email address with --oidc")
		}
		return a.addApprover(args[0], config.Approver{Groups: *groups, OIDC: *identities}, *publicKey, *keyless)
	}
}

func (a *app) addApprover(name string, approver config.Approver, publicKeyFile string, keyless bool) error {
	f, err := a.openDraft()
	if err != nil {
		return err
	}
	keyPath, err := a.keyPath(name)
	if err != nil {
		return err
	}
	if _, taken := f.Approvers[name]; taken {
		return fmt.Errorf("%s is already an approver in %s; to replace a lost key, run `writehold recover %s`", name, f.Path, name)
	}
	var key *keyfile.Key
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
		key, err = keyfile.New(name, terminal.Secret)
		if err != nil {
			return err
		}
		approver.Key, approver.Recovery = key.Public(), key.Recovery
	}

	edited, err := a.readmit(f, append([]string{name}, approver.OIDC...)...)
	if err == nil {
		edited, err = config.SetApprover(edited, name, approver)
	}
	if err == nil && key != nil {
		err = key.Save(keyPath)
	}
	if err == nil {
		err = atomicfile.Save(f.Path, edited)
	}
	if err != nil {
		return err
	}
	a.say("Added %s to %s.", name, f.Path)
	if key != nil {
		a.say("Their key is %s.", keyPath)
		a.sayRecoveryCode(key)
	}
	a.say("\nNext: put the file in force. %s", a.howToApply())
	return nil
}

// howToApply does not send a file that was named, and so may be a team's, straight to this machine's own store.
func (a *app) howToApply() string {
	if a.configFlag == "" {
		return "Run `writehold apply`."
	}
	return "If it is a team's policy, run `writehold apply --gateway URL`, or for a new gateway " +
		"`writehold apply --signed` there. Only if it is this machine's own, run `writehold apply`."
}

// readmit returns the file's text without these names among the people who have been removed.
func (a *app) readmit(f *config.Draft, names ...string) ([]byte, error) {
	if slices.ContainsFunc(names, f.IsRemoved) {
		a.warn(names[0] + " had been removed, and is being taken off that list. Nothing that ended then comes back.")
	}
	return config.Readmit(f.Text, names...)
}

func (a *app) recoverKey(ctx context.Context, args []string) error {
	name := args[0]
	policy, err := a.configPath()
	if err == nil {
		_, err = a.inForce(ctx)
	}
	if err != nil {
		return err
	}
	key, err := a.authority.RecoverKey(name, policy, terminal.Secret)
	if key != nil {
		path, _ := keyfile.Path(policy, name)
		a.say("%s has a new key, %s. The old key and the old code no longer work.", name, path)
		a.sayRecoveryCode(key)
	}
	if errors.Is(err, authority.ErrNotListed) {
		a.warn(err.Error()) // somebody may be about to remove them
		return nil
	}
	return err
}

func (a *app) addAgentCommand(command *cobra.Command) runFunc {
	person := command.Flags().String("for", "",
		"the `person` that the agent acts for (default: the user who runs the gateway)")
	replace := command.Flags().Bool("replace", false, "replace the agent's token")
	return func(_ context.Context, args []string) error {
		name := args[0]
		f, err := a.openDraft()
		if err != nil {
			return err
		}
		agent := f.Agents[name]
		if agent.Token != "" && !*replace {
			return fmt.Errorf("%s already has a token; pass --replace to make another in its place", name)
		}
		if *person != "" {
			agent.For = *person
		}
		token := "wh_" + rand.Text() + rand.Text()
		agent.Token = agents.TokenDigest(token)
		edited, err := a.readmit(f, agent.For)
		if err == nil {
			edited, err = config.SetAgent(edited, name, agent)
		}
		if err == nil {
			err = atomicfile.Save(f.Path, edited)
		}
		if err != nil {
			return err
		}
		a.say("%s", token)
		a.warn(fmt.Sprintf("added %s to %s. Its token is shown only now, and works once the file is in force. %s",
			name, f.Path, a.howToApply()))
		return nil
	}
}
