package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/writehold/writehold/internal/demo"
	"github.com/writehold/writehold/internal/demo/ledger"
	"github.com/writehold/writehold/internal/server"
)

func (a *app) demoCommand(command *cobra.Command) runFunc {
	command.Long = `A scripted agent keeps a made-up company's books through the real gate, and you
answer the calls that are held, in the web inbox or the terminal. Without a
terminal, a demo approver answers.

The demo has a folder of its own, and touches nothing else. It leaves the folder,
so that you can connect your own agent to the ledger.`
	options := demo.Options{Out: a.out}
	command.Flags().StringVar(&options.Dir, "dir", "", "a new or empty `folder` for the demo (default: a temporary one)")
	return func(ctx context.Context, _ []string) error {
		if term.IsTerminal(int(os.Stdout.Fd())) && term.IsTerminal(int(os.Stdin.Fd())) {
			options.Keyboard = os.Stdin
		}
		if os.Getenv("WRITEHOLD_INBOX") != server.InboxOff {
			options.Browse = browse
		}
		options.Color = colorful()
		ctx, stop := server.UntilSignal(ctx)
		defer stop()
		return demo.Run(ctx, options)
	}
}

func ledgerCommand(command *cobra.Command) runFunc {
	command.Long = `The ledger takes writes only with a change token for the audience ` + ledger.Audience + `.
It reads the keys from ` + ledger.KeysFile + ` beside FILE: save "writehold token keys" there.`
	command.Hidden = true
	gateway := command.Flags().String("gateway", "", "get the keys from, and redeem tokens at, the \"writehold serve\" at this `URL`")
	return func(ctx context.Context, args []string) error {
		return ledger.Serve(ctx, args[0], *gateway)
	}
}
