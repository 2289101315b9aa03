package cli

import (
	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
)

func (a *app) policyCommand() *cobra.Command {
	check := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Check the policy file, also against the pinned tools",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 1 {
				a.configFlag = args[0]
			}
			a.trustConfig = false // checking a file must not put it in force
			source, err := a.checkedSource(command.Context())
			if err != nil {
				return err
			}
			a.say("%s is valid: %s, %s, %s. Revision %s.", source.Path, phrase.Count(len(source.Servers), "server"), phrase.Count(len(source.Rules), "rule"),
				phrase.Count(len(source.Approvers), "approver"), phrase.Short(config.Revision(source.Canonical())))
			return nil
		},
	}
	return parent("policy", "Work on the policy file", check, a.policyTestCommand(), a.policyExplainCommand(), a.policyReplayCommand(), a.schemaCommand())
}

func (a *app) schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print a JSON Schema of the policy file, for editors",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := a.out.Write(config.Schema())
			return err
		},
	}
}
