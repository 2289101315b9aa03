package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/store/statekey"
)

func (a *app) newKeyCommand(*cobra.Command) runFunc {
	return func(context.Context, []string) error {
		_, err := fmt.Fprintln(a.out, statekey.NewSecret())
		return err
	}
}

func (a *app) rotateKeyCommand(command *cobra.Command) runFunc {
	command.Long = `A key is a list of secrets, oldest first. Every one of them stays in it for good.

For a store in the state folder, this adds a secret to the key's file. For
replicas, first add one from "writehold key new" to the end of the key that they
share, and see that each has it: one that lacks it can no longer write.`
	return func(ctx context.Context, _ []string) error {
		if err := a.openStore(ctx, false); err != nil {
			return err
		}
		next, err := a.store.RotateKey()
		if err == nil {
			a.say("Secret %d is in force. Its public key is %s.", next.Number+1, next.Public())
			a.say("Give that to whoever checks your evidence: an earlier secret can still deceive those who hold an earlier key.")
			a.say("Back the key up again, with its earlier secrets: the store needs them all.")
		}
		return err
	}
}
