package cli

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/atomicfile"
)

func (a *app) addAgentCommand(command *cobra.Command) runFunc {
	person := command.Flags().String("for", "", "the `person` that the agent acts for (default: the user who runs the gateway)")
	replace := command.Flags().Bool("replace", false, "replace the agent's token")
	return func(_ context.Context, args []string) error {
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
}
