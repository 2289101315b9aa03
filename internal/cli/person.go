package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/setup"
)

func (a *app) removePersonCommand(command *cobra.Command) runFunc {
	unseen := command.Flags().Bool("unseen", false, "accept a name that is in neither the policy nor the record")
	source := a.administering(command)
	return func(ctx context.Context, args []string) error {
		name := args[0]
		if !config.SoundIdentity(name) {
			return usageError("that is no name: give it as the policy or `writehold log` spells it")
		}
		snapshot, err := a.inForce(ctx)
		if err != nil {
			return err
		}
		if snapshot.File.IsRemoved(name) {
			left, err := ask(ctx, source, admin.EndRemoved, name)
			if err != nil {
				return err
			}
			a.say("The policy in force has removed %s already.", escape.Line(name))
			return a.sayDepartures([]setup.Departure{left})
		}
		if snapshot.TrustConfig {
			return errors.New("under --trust-config writehold does not edit the file: delete their entry and agents, " +
				"list their names under removed:, and run this again to end what they have in the store")
		}
		if !*unseen {
			if _, err := ask(ctx, source, admin.FindPerson, name); err != nil {
				return fmt.Errorf("nobody was removed: %w", err)
			}
		}
		path, err := a.configPath()
		if err != nil {
			return err
		}
		change, err := setup.RemovalEdit(name).Propose(path, snapshot)
		if err == nil {
			err = admin.RequireAdmin(change.File)
		}
		if err != nil {
			const text = "%s was not removed: %w\nTo stop them meanwhile: writehold freeze --person %[1]s --reads"
			return fmt.Errorf(text, escape.Line(name), err)
		}
		return a.apply(ctx, change, source.signing)
	}
}

// sayDepartures says what has ended for each person whom a policy has lost.
// It fails if something that should have ended has not.
func (a *app) sayDepartures(all []setup.Departure) error {
	var unfinished []string
	for _, d := range all {
		a.heading("%s", escape.Line(d.Person))
		for _, part := range []struct {
			label string
			lines []string
		}{{"Ended    ", d.Ended}, {"Failed   ", d.Failed}, {"Remains  ", d.Remains}} {
			for _, line := range part.lines {
				a.flow("  "+part.label, line)
			}
		}
		if d.Ended == nil && d.Failed == nil {
			a.say("  Nothing of theirs was open.")
		}
		if d.Failed != nil {
			unfinished = append(unfinished, escape.Line(d.Person))
		}
	}
	if unfinished != nil {
		return fmt.Errorf("the policy is in force, but not all has ended for %s; "+
			"run `writehold person remove` for them again",
			strings.Join(unfinished, ", "))
	}
	return nil
}
