package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/policy/narrow"
	"github.com/writehold/writehold/internal/setup"
)

func (a *app) allowCommand(command *cobra.Command) runFunc {
	signing, flags := a.signing(command), command.Flags()
	when := flags.String("when", "", "use this `condition` in place of the proposed one")
	despite := flags.String("despite", "",
		"give `untrusted` to let the rule apply even after the agent has read untrusted content")
	dryRun := flags.Bool("dry-run", false, "show the rule and what it would have allowed, and change nothing")
	return a.withPolicy(func(ctx context.Context, snapshot *authority.Snapshot, args []string) error {
		if *despite != "" && *despite != string(call.Untrusted) {
			return usageError("--despite takes only untrusted")
		}
		v, err := a.openView(args[0])
		if err != nil {
			return err
		} else if v.Case == nil {
			return errors.New("this call's arguments are not kept, so no rule can be made from it")
		}
		proposal, err := narrow.Propose(a.store, v.Case, *when)
		if err != nil {
			return fmt.Errorf("no rule is proposed: %w", err)
		}
		a.printRuleInWords(proposal)
		edit := setup.RuleEdit(proposal.Rule, proposal.Comment)
		change, barred := edit.Propose(a.authority.FilePath(), snapshot)
		switch {
		case *dryRun:
			a.say("%s", edit.Lines)
			return a.showReplay(ctx, setup.ChangeTo(proposal.File, snapshot))
		case proposal.Rule.Despite != nil && *despite == "":
			return errors.New("this call's run has read untrusted content, and the rule would have to hold even then; " +
				"if that is what you want, add --despite untrusted")
		case barred != nil:
			a.printByHand(edit, barred)
			return errors.Join(a.showReplay(ctx, setup.ChangeTo(proposal.File, snapshot)), errDeclined)
		}
		err = a.apply(ctx, change, signing)
		if err == nil && v.State == call.Pending {
			a.say("Call %s was held before, and still needs an answer: writehold approve %[1]s", v.ID)
		}
		return err
	})
}

func (a *app) printRuleInWords(p *narrow.Proposal) {
	if p.Bounds == nil {
		return
	}
	a.say("A call of %s would pass without asking if", escape.Line(p.Rule.Tools[0]))
	for _, bound := range p.Bounds {
		a.flow("  - ", bound)
	}
	if p.Free != nil {
		a.flow("", "The agent may put anything in "+join(p.Free)+".")
	}
	a.say("")
}
