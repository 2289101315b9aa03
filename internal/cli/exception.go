package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/config"
)

func (a *app) exceptionCommand(command *cobra.Command) runFunc {
	command.Long = `Signs an exception to the rules that denied the call with this id, if they have
"exceptions: true". For a set time, that run's calls to that tool are held for
approval instead. The agent has to make the call again.`
	signing := a.signing(command)
	reason := command.Flags().String("reason", "", "why: this `text` is signed, and goes on the record")
	period := command.Flags().String("for", "1h", "let the exception last this `long`")
	return func(ctx context.Context, args []string) error {
		var lasts config.Duration
		if err := lasts.UnmarshalText([]byte(*period)); err != nil {
			return usageError("--for is " + err.Error())
		}
		view, err := a.viewCall(ctx, args[0])
		if err != nil {
			return err
		}
		if view.Case == nil {
			return errors.New("an exception is made from a tool call that a rule denied and whose arguments are still kept; see `writehold log`")
		}
		draft, err := a.grants().DraftException(view.Case, *reason, time.Duration(lasts))
		if err == nil {
			err = a.printView(view)
		}
		if err != nil {
			return err
		}
		a.say("")
		return a.signGrant(draft, "Sign this exception?", signing)
	}
}
