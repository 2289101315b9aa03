package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/ui/terminal"
)

func (a *app) secretSetCommand(command *cobra.Command) runFunc {
	command.Long = `Asks for the value, or reads it from standard input if that is no terminal.
No command prints it again.`
	command.Example = `  writehold secret set github-write
  writehold secret set app-key < app.pem`
	signing := a.signing(command)
	return func(ctx context.Context, args []string) error {
		name := args[0]
		if err := config.CheckSecretName(name); err != nil {
			return usageError(err.Error())
		}
		snapshot, err := a.inForce(ctx)
		if err != nil {
			return err
		}
		question := "Store it as " + name + "?"
		if _, err := a.store.SecretValue(name); err == nil {
			question = "Replace " + name + "? Its present value is lost."
		}
		value, err := readSecretValue(name)
		if err == nil {
			err = signing.changeSecrets(question, snapshot, map[string]string{name: value})
		}
		if err == nil {
			a.say("Stored. The policy can refer to it as ${secret:%s}.", name)
		}
		return err
	}
}

func readSecretValue(name string) (value string, err error) {
	var source io.Reader = os.Stdin
	if term.IsTerminal(int(os.Stdin.Fd())) {
		typed, err := terminal.Secret("The value of " + name + ": ")
		if err != nil {
			return "", err
		}
		source = strings.NewReader(string(typed))
	}
	value, err = config.ReadSecret(source)
	if err != nil {
		return "", fmt.Errorf("nothing was stored: %w", err)
	}
	return value, nil
}

func (s *signing) changeSecrets(question string, snapshot *authority.Snapshot, values map[string]string) (err error) {
	var signer *signature.Signer
	if !snapshot.TrustConfig {
		signer = new(signature.Signer)
		*signer, err = s.signAsAdmin(question, snapshot.File)
		if err != nil {
			return err
		}
	}
	return s.app.authority.ChangeSecrets(signer, values)
}

func (a *app) secretListCommand(command *cobra.Command) runFunc {
	asJSON := jsonFlag(command)
	return func(ctx context.Context, _ []string) error {
		if err := a.openStore(ctx, false); err != nil {
			return err
		}
		secrets, err := a.store.Secrets()
		if err != nil {
			return err
		}
		for i := range secrets {
			secrets[i].Value = ""
		}
		const none = "No secret is stored. Store one with `writehold secret set NAME`."
		return printList(a, secrets, *asJSON, none, []string{"NAME", "SET"}, func(t table, secret store.Secret) {
			t.row(secret.Name, clock(secret.SetAt))
		})
	}
}

func (a *app) secretRemoveCommand(command *cobra.Command) runFunc {
	signing := a.signing(command)
	return a.withPolicy(func(_ context.Context, snapshot *authority.Snapshot, args []string) error {
		if _, err := a.store.SecretValue(args[0]); err != nil {
			return errors.New("no secret has that name; see `writehold secret list`")
		}
		if err := signing.changeSecrets("Delete "+args[0]+" for good?", snapshot, map[string]string{args[0]: ""}); err != nil {
			return err
		}
		a.say("Deleted. It stays valid at its issuer until you revoke it there.")
		return nil
	})
}
