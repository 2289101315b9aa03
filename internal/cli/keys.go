package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/secret/mint"
	"github.com/writehold/writehold/internal/store/statekey"
)

func (a *app) printNewKey(context.Context, []string) error {
	_, err := fmt.Fprintln(a.out, statekey.NewSecret())
	return err
}

func (a *app) rotateKeyCommand(*cobra.Command) runFunc {
	return after(a.openExisting, func(context.Context, []string) error {
		next, err := a.store.RotateKey()
		if err == nil {
			a.say("Secret %d is in force. Its public key is %s.", next.Number+1, next.Public())
			a.say("Give that to whoever checks your evidence: an earlier secret can still deceive those who hold an earlier key.")
			a.say("Back the key up again, with its earlier secrets: the store needs them all.")
		}
		return err
	})
}

func (a *app) tokenKeysCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command) // there is no other form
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
	overlap := command.Flags().Duration("overlap", 10*time.Minute,
		"the `time` that earlier keys stay published; after a leak, give 0s to withdraw them")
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
