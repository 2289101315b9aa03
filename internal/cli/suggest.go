package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/narrow"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/setup/preset"
)

func (a *app) suggestCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	signing, flags := a.signing(command), command.Flags()
	var since time.Time
	flags.Var(timeFlag{&since}, "since",
		"use only the calls since this date, time or age, such as 2027-01-01 or 1d")
	most := flags.Int("limit", 10, "the greatest `number` of rules to suggest")
	apply := flags.Bool("apply", false, "add the rules to the policy file, and sign it")
	return a.withPolicy(func(ctx context.Context, inForce *authority.Snapshot, _ []string) error {
		switch {
		case *most < 1:
			return usageError("--limit must be 1 or more")
		case *apply && a.asJSON:
			return usageError("--apply shows what is signed, and cannot print JSON; give one of the two")
		}
		found, err := narrow.Suggest(ctx, a.store, inForce, since, *most)
		if err != nil {
			return err
		}
		var rules []preset.Rule
		for _, suggestion := range found.Rules {
			rule, comment := suggestion.Rule()
			rules = append(rules, preset.Rule{Rule: rule, Comment: comment})
		}
		edit := setup.RulesEdit(rules)
		var diff string
		var barred error
		if rules != nil {
			diff, barred = edit.Patch(a.authority.FilePath())
		}
		if a.asJSON {
			if barred != nil {
				a.warn("there is no diff: " + barred.Error())
			}
			return a.printJSON(struct {
				narrow.Suggestions `json:",embed"`
				Diff               string `json:"diff"`
			}{*found, diff})
		}
		if diff != "" && !*apply {
			return a.printPatch(found, diff)
		}
		a.printSuggestions(found)
		switch {
		case rules == nil:
		case *apply:
			return a.applyEdit(ctx, edit, inForce, signing)
		case errors.Is(barred, setup.ErrNotInForce):
			a.say("There is no diff: %s.", barred)
		default:
			a.printByHand(edit, barred)
		}
		return nil
	})
}

func (a *app) applyEdit(ctx context.Context, edit setup.Edit, inForce *authority.Snapshot, signing *signing) error {
	change, barred := edit.Propose(a.authority.FilePath(), inForce)
	if barred != nil {
		a.printByHand(edit, barred)
		return errDeclined
	}
	return a.apply(ctx, change, signing)
}

// printPatch ends with the diff. A program gets the file's own bytes in it, which it has to find in the file,
// and gets the words before it as comments: they quote calls, and patch would obey an indented diff in there.
func (a *app) printPatch(found *narrow.Suggestions, diff string) error {
	out, words := a.out, new(strings.Builder)
	a.out = words
	a.printSuggestions(found)
	if a.trustConfig {
		a.say("To put the rules in force, give this diff to `patch -p1` in the policy's folder.")
	} else {
		a.say("To add and sign the rules, run this again with --apply.")
	}
	a.out = out
	if file, isFile := out.(*os.File); isFile && term.IsTerminal(int(file.Fd())) {
		a.say("%s\n%s", words, strings.TrimSuffix(diff, "\n"))
		return nil
	}
	for line := range strings.Lines(words.String()) {
		a.say("%s", strings.TrimSpace("# "+line))
	}
	_, err := io.WriteString(out, "\n"+diff)
	return err
}

func (a *app) printSuggestions(found *narrow.Suggestions) {
	switch {
	case found.Questions == 0:
		a.flow("", "There is nothing to suggest: no retained call was approved, granted or observed "+
			"that the policy would still ask about.")
	case found.Rules == nil:
		a.say("No rule is suggested for the %s.", phrase.Count(found.Questions, "question"))
	default:
		a.say("%s would have saved %d of %s.\n", phrase.Count(len(found.Rules), "rule"), found.Saved,
			phrase.Count(found.Questions, "question"))
	}
	for _, rule := range found.Rules {
		a.flow(fmt.Sprintf("%6d  ", rule.Saves), rule.Name+": "+rule.Gist)
	}
	if found.Left != nil {
		a.say("\nLeft for people to answer:")
	}
	for _, left := range found.Left {
		a.flow(fmt.Sprintf("%6d  ", left.Count), fmt.Sprintf("%s, such as %s: %s", left.Tool, left.Example, left.Why))
	}
	a.say("")
	if found.Rules != nil && found.Refused > 0 {
		a.say("No suggested rule covers the %s that somebody rejected or undid.", phrase.Count(found.Refused, "call"))
	}
	if found.Unanswered > 0 {
		a.say("Not counted, since nobody has approved them: %s.", phrase.Count(found.Unanswered, "held call"))
	}
	if found.Erased > 0 {
		a.say("Past retention, and so not looked at: %s.", phrase.Count(found.Erased, "call"))
	}
}
