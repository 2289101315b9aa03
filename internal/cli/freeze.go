package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
)

func scopeFlags(command *cobra.Command) *authority.Freeze {
	f := new(authority.Freeze)
	command.Flags().StringVar(&f.Agent, "agent", "", "only the acts of the agent with this `name`")
	command.Flags().StringVar(&f.Server, "server", "", "only the acts on the server with this `name`")
	return f
}

func (a *app) freezeCommand(command *cobra.Command) runFunc {
	f := scopeFlags(command)
	command.Flags().StringVar(&f.Reason, "reason", "", "why: this `text` goes on the record")
	return func(ctx context.Context, _ []string) error {
		a.trustConfig = false // the store alone will do, and a broken file must not stand in the way
		snapshot, err := a.inForce(ctx)
		if err != nil {
			return err
		}
		servers := snapshot.Servers()
		if f.Server != "" && f.Server != config.Internet && !slices.Contains(servers, f.Server) {
			return fmt.Errorf("nothing was frozen: there is no server %q; %s", f.Server, config.DidYouMean(f.Server, servers, "the servers are "+join(servers)))
		}
		f.Since = call.Now()
		if err := a.authority.Freeze(*f); err != nil {
			return err
		}
		a.say("Frozen: %s. A call that is being sent now is not stopped.\nAn admin lifts it with: writehold unfreeze", freezeScope(*f))
		if _, listed := snapshot.File.Agents[f.Agent]; f.Agent != "" && !listed {
			a.warn(fmt.Sprintf("the policy lists no agent %q; check the name in `writehold log`", f.Agent))
		}
		return nil
	}
}

func (a *app) unfreezeCommand(command *cobra.Command) runFunc {
	signing, only := a.signing(command), scopeFlags(command)
	return a.withPolicy(func(_ context.Context, snapshot *authority.Snapshot, _ []string) error {
		var lifted, left []authority.Freeze
		for _, f := range snapshot.Freezes() {
			if only.Agent+only.Server == "" || only.SameScope(f) {
				lifted = append(lifted, f)
				a.say("Frozen: %s", freezeText(f))
			} else {
				left = append(left, f)
			}
		}
		switch {
		case lifted == nil && left == nil:
			a.say("Nothing is frozen.")
			return nil
		case lifted == nil:
			return errors.New("no freeze has just that --agent and --server; `writehold status` lists them")
		}
		signer, err := signing.signAsAdmin("Let these acts run again?", snapshot.File)
		if err != nil {
			return err
		}
		if err := a.authority.Unfreeze(signer, lifted); err != nil {
			return err
		}
		a.say("Unfrozen by %s.", signer.Approver)
		for _, f := range left {
			a.say("Still frozen: %s", freezeText(f))
		}
		unsent := a.approvals().AfterUnfreezing(snapshot, sendCommands)
		if unsent != "" {
			a.say("%s", unsent)
		}
		return nil
	})
}

// sendCommands gives the commands that send approved calls without their agent.
func sendCommands(ids []string) string {
	text := "run:"
	for some := range slices.Chunk(ids, approval.MaxTogether) {
		text += "\n  writehold approve --send " + strings.Join(some, " ")
	}
	return text
}

func freezeScope(f authority.Freeze) string {
	return escape.Line(fmt.Sprintf("the acts of %s on %s", cmp.Or(f.Agent, "every agent"), cmp.Or(f.Server, "every server")))
}

func freezeText(f authority.Freeze) string {
	text := freezeScope(f) + ", since " + phrase.Time(f.Since)
	if f.Reason != "" {
		text += ": " + escape.Line(f.Reason)
	}
	return text
}
