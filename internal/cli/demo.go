package cli

import (
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/writehold/writehold/internal/demo"
	"github.com/writehold/writehold/internal/demo/ledger"
	"github.com/writehold/writehold/internal/server"
)

func (a *app) demoCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "demo",
		Short: "See the whole product on a sample ledger",
		Long: `A scripted agent keeps a made-up company's books through the real gate, and you
answer the calls that are held, in the web inbox or the terminal. Without a
terminal, a demo approver answers.

The demo has a folder of its own, and touches nothing else. It leaves the folder,
so that you can connect your own agent to the ledger.`,
		Args: cobra.NoArgs,
	}
	options := demo.Options{Out: a.out}
	command.Flags().StringVar(&options.Dir, "dir", "", "a new or empty `folder` for the demo (default: a temporary one)")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if term.IsTerminal(int(os.Stdout.Fd())) && term.IsTerminal(int(os.Stdin.Fd())) {
			options.Keyboard = os.Stdin
		}
		if os.Getenv("WRITEHOLD_INBOX") != server.InboxOff {
			options.Browse = browse
		}
		options.Color = colorful()
		ctx, stop := untilSignal(command.Context())
		defer stop()
		return demo.Run(ctx, options)
	}
	command.AddCommand(ledgerCommand())
	return command
}

func ledgerCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "ledger FILE",
		Short: "Serve the demo's ledger on standard input and output",
		Long: `The ledger takes writes only with a change token for the audience ` + ledger.Audience + `.
It reads the keys from ` + ledger.KeysFile + ` beside FILE: save "writehold token keys" there.`,
		Hidden: true,
		Args:   cobra.ExactArgs(1),
	}
	gateway := command.Flags().String("gateway", "", "get the keys from, and redeem tokens at, the \"writehold serve\" at this `URL`")
	command.RunE = func(command *cobra.Command, args []string) error {
		return ledger.Serve(command.Context(), args[0], *gateway)
	}
	return command
}
