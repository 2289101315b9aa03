package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/store/statekey"
)

func (a *app) keyCommand() *cobra.Command {
	return parent("key", "Make and rotate the store's key", &cobra.Command{
		Use:   "new",
		Short: "Print a fresh secret, for a new store's key or the next rotation",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintln(a.out, statekey.NewSecret())
			return err
		},
	}, &cobra.Command{
		Use:   "rotate",
		Short: "Put the key's next secret in force",
		Long: `A key is a list of secrets, oldest first. Every one of them stays in it for good.

For a store in the state folder, this adds a secret to the key's file. For
replicas, first add one from "writehold key new" to the end of the key that they
share, and see that each has it: one that lacks it can no longer write.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := a.openStore(command.Context(), false); err != nil {
				return err
			}
			next, err := a.store.RotateKey()
			if err == nil {
				a.say("Secret %d is in force. Its public key is %s.", next.Number+1, next.Public())
				a.say("Give that to whoever checks your evidence: an earlier secret can still deceive those who hold an earlier key.")
				a.say("Back the key up again, with its earlier secrets: the store needs them all.")
			}
			return err
		},
	})
}
