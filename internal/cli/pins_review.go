package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/ui/terminal"
)

func (a *app) acceptCommand(command *cobra.Command) runFunc {
	signing := a.administering(command).signing
	classes := command.Flags().StringArray("class", nil,
		"given `TOOL=CLASS`, use that class in place of the proposed one: read, stage, act or none (repeatable)")
	return a.withPolicy(func(ctx context.Context, snapshot *authority.Snapshot, args []string) error {
		server, only := args[0], args[1:]
		known, err := ask(ctx, a.target(), admin.Tools, []string{server})
		if err != nil {
			return err
		}
		tools, err := a.toAccept(ctx, snapshot, known, server)
		if err != nil {
			return err
		}
		review, err := setup.NewReview(known, snapshot, server, tools)
		if err != nil {
			return err
		}
		for _, name := range only {
			if !slices.ContainsFunc(review.Tools, func(t *setup.Reviewed) bool { return t.Name() == name }) {
				return errNotOffered(server, name)
			}
		}
		if signing.yes {
			review.AssumeTheWorst(only)
		}
		for _, choice := range *classes {
			at := max(0, strings.LastIndexByte(choice, '='))
			err := chooseClass(review, strings.TrimPrefix(choice[at:], "="), choice[:at])
			// A script cannot know whether there will be a tool for its glob.
			if err != nil && !(errors.Is(err, errNoToolToClass) && config.IsGlob(choice[:at])) {
				return usageError("--class " + escape.Line(choice) + ": " + err.Error())
			}
		}
		meant := review.Only(func(t *setup.Reviewed) bool {
			if len(only) > 0 {
				return slices.Contains(only, t.Name())
			}
			return !t.Dismissed && (t.Status != catalog.Pinned || t.Choice != "" || !signing.yes)
		})
		if len(meant.Tools) == 0 {
			a.sayNothingToAccept(review)
			return nil
		}
		return a.signReview(ctx, meant, signing)
	})
}

func (a *app) sayNothingToAccept(review *setup.Review) {
	var dismissed, unclassed []string
	for _, t := range review.Tools {
		if t.Dismissed {
			dismissed = append(dismissed, escape.Line(t.Name()))
		} else {
			unclassed = append(unclassed, escape.Line(t.Name()))
		}
	}
	if dismissed == nil {
		a.say("No new or changed tool of %s has been seen. If you have just upgraded it, restart your host first.",
			escape.Line(review.Server))
	} else {
		a.say("Dismissed, and so accepted only by name: %s.", join(dismissed))
	}
	if unclassed != nil {
		a.say("With no class, and under --yes given one only by name: %s.", join(unclassed))
	}
}

func errNotOffered(server, tool string) error {
	return fmt.Errorf("%s has no new or changed tool named %q; see `writehold pins %[1]s`", server, tool)
}

// toAccept returns what gateways have seen of a server. If they have seen
// nothing new and the policy's own launch is trusted, it asks the server.
func (a *app) toAccept(
	ctx context.Context, snapshot *authority.Snapshot, known admin.Offerings, server string,
) ([]*catalog.Tool, error) {
	if err := knownServer(snapshot, server); err != nil {
		return nil, err
	}
	tools, err := known.Unaccepted(snapshot, server)
	if err != nil || len(tools) > 0 || slices.Contains(known.Untrusted, server) || snapshot.Shape(server, nil).Empty() {
		return tools, err
	}
	tools, err = a.survey(ctx, snapshot, known, server, nil)
	return slices.DeleteFunc(tools, func(t *catalog.Tool) bool { return t.Status == catalog.Pinned }), err
}

var errNoToolToClass = errors.New("no tool that can be given a class here")

// chooseClass gives a class to the tools that the globs match.
func chooseClass(review *setup.Review, class string, globs ...string) error {
	for _, glob := range globs {
		matched := review.Only(func(t *setup.Reviewed) bool { return t.Open && config.Match(glob, t.Name()) })
		if len(matched.Tools) == 0 && glob != "*" {
			return fmt.Errorf("%q is %w", glob, errNoToolToClass)
		}
		for _, t := range matched.Tools {
			if err := review.Choose(t.Name(), class); err != nil {
				return err
			}
		}
	}
	return nil
}

// signReview shows a review, takes changes to it until the person agrees, and signs it.
func (a *app) signReview(ctx context.Context, review *setup.Review, signing *signing) error {
	if _, err := signing.keyPath(review.Admins(), review.Admins().AdminDemand().Approvers); err != nil {
		return err // before anybody reads it all
	}
	a.printReview(review)
	change := a.printProposedEdit(review)
	if !signing.yes {
		a.flow("", "Unless a rule says otherwise, a read passes and an act waits for you. "+
			"To change a class, type it and then the tool, as in `act sync_*`. "+
			"`drop TOOL` leaves a tool out, and `show TOOL` prints its whole definition.")
	}
	for !signing.yes {
		answer, err := terminal.Ask(reviewQuestion(review, change) + " [y/N, or a change] ")
		if errors.Is(err, terminal.ErrNone) {
			return fmt.Errorf("%w; a person has to run this in a terminal", err)
		} else if err != nil {
			return err
		}
		typed := append(typedItems(answer), "")
		verb, names := strings.ToLower(typed[0]), typed[min(1, len(typed)-1):len(typed)-1]
		if verb == "y" || verb == "yes" {
			break
		} else if verb == "" || verb == "n" || verb == "no" {
			return errDeclined
		} else if verb == "show" && len(names) > 0 {
			a.printWhole(review, names)
			continue
		}
		if review, err = amendReview(review, verb, names); err != nil {
			a.say("%s", escape.Line(err.Error()))
		} else {
			change = a.printProposedEdit(review)
		}
	}
	if change == nil && review.Unaccepted() == nil {
		if review.Classed() != nil {
			return errDeclined
		}
		a.say("There is nothing to sign.")
		return nil
	}
	signer, err := signing.unlockAdmin(review.Admins())
	if err != nil {
		return err
	}
	var applied admin.Applied
	a.route(ctx, change, &applied)
	done, err := review.Accept(a.approvals(), signer, change)
	if said := done.String(); said != "" {
		a.say("%s", escape.Line(said))
	}
	if err != nil {
		return err
	}
	if err := a.sayApplied(applied); err != nil {
		return err
	}
	a.warnOfToolProblems(ctx, review.Server)
	if done.HeldBack != nil {
		return errors.New("accept the rest once the classes are in force")
	}
	return nil
}

func (a *app) printWhole(review *setup.Review, globs []string) {
	named := review.Only(func(t *setup.Reviewed) bool { return matchesAny(globs, t.Name()) })
	for _, tool := range named.Tools {
		a.say("%s", pin.Diff(nil, tool.Offered))
	}
	if len(named.Tools) == 0 {
		a.say("%v", errNotInReview)
	}
}

var errNotInReview = errors.New("no tool of this list has that name")

func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return config.Match(glob, name) })
}

func amendReview(review *setup.Review, verb string, names []string) (*setup.Review, error) {
	if len(names) == 0 {
		return review, errors.New("answer y or n, or type read, stage, act, none, drop or show and then a tool's name")
	}
	if verb != "drop" {
		return review, chooseClass(review, verb, names...)
	}
	rest := review.Only(func(t *setup.Reviewed) bool { return !matchesAny(names, t.Name()) })
	if len(rest.Tools) == len(review.Tools) {
		return review, errNotInReview
	}
	return rest, nil
}

func reviewQuestion(review *setup.Review, change *setup.Change) string {
	accept := "Accept " + phrase.Count(len(review.Unaccepted()), "definition")
	switch {
	case change == nil:
		return accept + "?"
	case review.Unaccepted() == nil:
		return "Sign this change of the policy?"
	}
	return accept + ", and sign this change of the policy?"
}

// descriptionWidth is how much of a description the overview shows.
const descriptionWidth = 60

// printReview shows all that has changed and all that is new, the class that each
// tool will have, and last, just above the question, whatever calls for a closer look.
func (a *app) printReview(review *setup.Review) {
	var unaccepted, unclassed []offeredTool
	for _, tool := range review.Tools {
		shown := offered(tool.Tool, tool.Today.Class)
		if tool.Choice != "" {
			shown.class = string(tool.Choice) + ", proposed"
		}
		if tool.Status == catalog.Pinned {
			unclassed = append(unclassed, shown)
		} else {
			unaccepted = append(unaccepted, shown)
		}
	}
	if unaccepted != nil {
		a.flow("", fmt.Sprintf("%s has %s. The model is shown none of this until you accept it.",
			review.Server, countOffers(unaccepted)))
	}
	a.printChanges(unaccepted)
	a.printNewTools(unaccepted)
	if unclassed != nil {
		a.say("\nThese tools have no class yet, so they count as writes:")
		t := a.table()
		for _, tool := range unclassed {
			text, _ := briefDescription(tool.Offered)
			t.row("  "+tool.Offered.Name, tool.class, text)
		}
		t.end()
	}
	for _, tool := range review.Tools {
		for _, finding := range tool.Findings {
			a.say("\nWarning: %s, %s: %s", escape.Line(finding.Tool), finding.Field, finding.Detail)
		}
		if tool.Warning != "" {
			a.say("\nWarning: %s.", escape.Line(tool.Warning))
		}
		if tool.Choice != "" && tool.Proposal.Doubtful {
			a.say("\nCheck the class of %s: %s.", escape.Line(tool.Name()), tool.Proposal.Reason)
		}
	}
	a.say("")
}

func briefDescription(d *pin.Definition) (brief string, cut bool) {
	text := []rune(phrase.OneLine(d.AsTool().Text("description")))
	if len(text) > descriptionWidth {
		return string(text[:descriptionWidth-1]) + "…", true
	}
	return string(text), false
}

// printProposedEdit returns the change of the policy that it shows. That is
// nil if there is none, or if the person has to make it by hand.
func (a *app) printProposedEdit(review *setup.Review) *setup.Change {
	edit := review.Edit()
	if edit.Lines == "" {
		return nil
	}
	change, err := review.Propose(a.authority.FilePath())
	if err != nil && a.remote != nil && a.configFlag == "" {
		err = errors.New("no --config names your copy of the gateway's policy file")
	}
	if err != nil {
		a.printByHand(edit, err)
		return nil
	}
	a.say("%s", change.Diff())
	return change
}

func (a *app) printByHand(edit setup.Edit, why error) {
	a.say("The policy cannot be changed from here: %s.\n%s\n\n%s",
		escape.Line(why.Error()), setup.ByHand(a.trustConfig), edit.Lines)
}

func (a *app) dismissPinsCommand(command *cobra.Command) runFunc {
	signing := a.administering(command).signing
	return a.withPolicy(func(ctx context.Context, snapshot *authority.Snapshot, args []string) error {
		server, names := args[0], args[1:]
		if err := knownServer(snapshot, server); err != nil {
			return err
		}
		known, err := ask(ctx, a.target(), admin.Tools, []string{server})
		if err != nil {
			return err
		}
		tools, err := known.Unaccepted(snapshot, server)
		if err != nil {
			return err
		}
		for _, name := range names {
			if !slices.ContainsFunc(tools, func(t *catalog.Tool) bool { return t.Offered.Name == name }) {
				return errNotOffered(server, name)
			}
		}
		// An agent must not be able to hide an alert from the admins.
		if _, err := signing.proveAdmin("Dismiss "+escape.Line(join(names))+"?", snapshot.File); err != nil {
			return err
		}
		dismissal := admin.Dismissal{Server: server}
		for _, t := range tools {
			if slices.Contains(names, t.Offered.Name) {
				dismissal.Digests = append(dismissal.Digests, t.Offered.Digest)
			}
		}
		_, err = ask(ctx, a.target(), admin.Dismiss, dismissal)
		return a.sayIfDone(err, "Dismissed. The model is still not shown that text, and it has left the inbox.")
	})
}

// warnOfGlobs points out the tools that look like writes and that file takes for reads, unless before did too.
func (a *app) warnOfGlobs(before, file *config.File, server string, definitions []*pin.Definition) {
	for _, d := range definitions {
		warning := setup.GlobWarning(file.Servers[server], d)
		if warning != "" && setup.GlobWarning(before.Servers[server], d) == "" {
			a.say("Warning: on %s, %s.\n", escape.Line(server), escape.Line(warning))
		}
	}
}
