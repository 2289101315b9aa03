package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/secret/mint"
)

func (a *app) tokenCommand() *cobra.Command {
	return parent("token", "Print or rotate the keys that sign change tokens", a.tokenKeysCommand(), a.tokenRotateCommand())
}

func (a *app) tokenKeysCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "keys",
		Short:   "Print the public keys as a JWK Set, for a server that checks change tokens",
		Example: "  writehold token keys > keys.json",
		Args:    cobra.NoArgs,
	}
	jsonFlag(command) // there is no other form
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := a.openStore(command.Context(), a.trustConfig); err != nil {
			return err
		}
		m := mint.Mint{Store: a.store}
		if err := m.Prepare(); err != nil {
			return err
		}
		keys, err := m.Keys(command.Context(), "")
		if err != nil {
			return err
		}
		return a.printJSON(keys)
	}
	return command
}

func (a *app) tokenRotateCommand() *cobra.Command {
	command := &cobra.Command{Use: "rotate", Short: "Sign change tokens with a new key from now on", Args: cobra.NoArgs}
	overlap := command.Flags().Duration("overlap", 10*time.Minute, "how long earlier keys stay published; 0s withdraws them, as after a leak")
	signing := a.signing(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *overlap < 0 {
			return usageError("--overlap cannot be negative; 0s withdraws earlier keys at once")
		}
		snapshot, err := a.inForce(command.Context())
		if err != nil {
			return err
		}
		by := agents.OSUser()
		if !snapshot.TrustConfig { // without a key, an agent could stop a server's writes with this one command
			const question = "Rotate? A server that reads its keys from a file refuses writes until that is replaced."
			by, err = signing.proveAdmin(question, snapshot.File)
			if err != nil {
				return err
			}
		}
		id, err := mint.Mint{Store: a.store}.Rotate(*overlap, by)
		if err != nil {
			return err
		}
		a.say("Key %s signs from now on. Earlier keys stay published for %s.", id, config.Duration(*overlap))
		a.say("A server that reads its keys from a file refuses writes until you replace it with: writehold token keys")
		return nil
	}
	return command
}
