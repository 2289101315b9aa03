package cli

import (
	"crypto/rand"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/atomicfile"
)

func (a *app) agentCommand() *cobra.Command {
	add := &cobra.Command{
		Use:   "add NAME",
		Short: "Make a bearer token for `serve`, and add its digest to the policy file",
		Args:  cobra.ExactArgs(1),
	}
	person := add.Flags().String("for", "", "the `person` that the agent acts for (default: the user who runs the gateway)")
	replace := add.Flags().Bool("replace", false, "replace the agent's token")
	add.RunE = func(_ *cobra.Command, args []string) error {
		name := args[0]
		f, err := a.openDraft()
		if err != nil {
			return err
		}
		agent := f.Agents[name]
		if agent.Token != "" && !*replace {
			return fmt.Errorf("%s already has a token; pass --replace to make another in its place", name)
		}
		if *person != "" {
			agent.For = *person
		}
		token := "wh_" + rand.Text() + rand.Text()
		agent.Token = agents.TokenDigest(token)
		edited, err := config.SetAgent(f.Text, name, agent)
		if err == nil {
			err = atomicfile.Save(f.Path, edited)
		}
		if err != nil {
			return err
		}
		a.say("%s", token)
		a.warn(fmt.Sprintf("added %s to %s. Its token is shown only now, and works once the file is in force (`writehold apply`).", name, f.Path))
		return nil
	}
	return parent("agent", "Add agents that sign in to `serve`", add)
}
