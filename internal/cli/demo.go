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
	options := demo.Options{Out: a.out}
	command.Flags().StringVar(&options.Dir, "dir", "",
		"a new or empty `folder` for the demo (default: a temporary one)")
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
	command.Hidden = true
	gateway := command.Flags().String("gateway", "",
		"get the keys from, and redeem tokens at, the \"writehold serve\" at this `URL`")
	return func(ctx context.Context, args []string) error {
		return ledger.Serve(ctx, args[0], *gateway)
	}
}
