package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
)

func (a *app) policyCheckCommand(*cobra.Command) runFunc {
	return func(ctx context.Context, args []string) error {
		if len(args) == 1 {
			a.configFlag = args[0]
		}
		a.trustConfig = false // checking a file must not put it in force
		source, err := a.checkedSource(ctx)
		if err != nil {
			return err
		}
		a.say("%s is valid: %s, %s, %s. Revision %s.", source.Path, phrase.Count(len(source.Servers), "server"), phrase.Count(len(source.Rules), "rule"),
			phrase.Count(len(source.Approvers), "approver"), phrase.Short(config.Revision(source.Canonical())))
		return nil
	}
}

func (a *app) schemaCommand(*cobra.Command) runFunc {
	return func(context.Context, []string) error {
		_, err := a.out.Write(config.Schema())
		return err
	}
}
