package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/secret/mint"
)

func (a *app) tokenKeysCommand(command *cobra.Command) runFunc {
	command.Example = "  writehold token keys > keys.json"
	jsonFlag(command) // there is no other form
	return func(ctx context.Context, _ []string) error {
		if err := a.openStore(ctx, a.trustConfig); err != nil {
			return err
		}
		m := mint.Mint{Store: a.store}
		if err := m.Prepare(); err != nil {
			return err
		}
		keys, err := m.Keys(ctx, "")
		if err != nil {
			return err
		}
		return a.printJSON(keys)
	}
}

func (a *app) tokenRotateCommand(command *cobra.Command) runFunc {
	overlap := command.Flags().Duration("overlap", 10*time.Minute, "how long earlier keys stay published; 0s withdraws them, as after a leak")
	signing := a.signing(command)
	return func(ctx context.Context, _ []string) error {
		if *overlap < 0 {
			return usageError("--overlap cannot be negative; 0s withdraws earlier keys at once")
		}
		snapshot, err := a.inForce(ctx)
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
}
