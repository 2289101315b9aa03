package cli

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/setup"
)

func (a *app) applyCommand(command *cobra.Command) runFunc {
	signed := command.Flags().Bool("signed", false, "use the signatures in the .sig file beside the policy")
	check := command.Flags().Bool("check", false, "with --signed, only check that the policy could be put in force")
	// This machine's own policy file is never meant for a gateway that only the variable names.
	ownFile := func([]string) bool {
		return !*signed && (a.configFlag == "" || a.stateFlag != "" && !a.namesDatabase())
	}
	source := a.administering(command, ownFile)
	return func(ctx context.Context, _ []string) error {
		switch {
		case a.trustConfig:
			return usageError("under --trust-config the file is in force as it stands, and there is nothing to apply")
		case *check && !*signed:
			return usageError("--check goes with --signed; `writehold policy check` checks the file itself")
		}
		file, err := a.checkedSource()
		if err == nil {
			err = admin.RequireAdmin(file.File)
		}
		if err != nil {
			return err
		}
		if *signed {
			return a.applySigned(ctx, file, *check)
		}
		if err := a.openAuthority(ctx, true); err != nil {
			return err
		}
		before, err := a.authority.Current()
		if err == nil {
			err = before.RequireKind(false)
		}
		if err == nil {
			err = a.checkTools(ctx, before, file, nil)
		}
		if err != nil {
			return err
		}
		return a.apply(ctx, setup.ChangeTo(file.File, before), source.signing)
	}
}

// namesDatabase reports whether the policy file is one for a shared store.
func (a *app) namesDatabase() bool {
	path, _ := a.configPath()
	return config.ReadStore(path).Address != ""
}

// route has a change go to the gateway, if the command is for one. What came of it is then put in done.
func (a *app) route(ctx context.Context, change *setup.Change, done *admin.Applied) {
	if a.remote == nil || change == nil {
		return
	}
	change.AtGateway = func(p *authority.Proposal) (err error) {
		*done, err = ask(ctx, a.remote, admin.Apply, *p)
		if done.Short != nil {
			return done.Short
		}
		return err
	}
}

// sayApplied says what has followed from a policy that came into force elsewhere.
func (a *app) sayApplied(done admin.Applied) error {
	unfinished := a.sayDepartures(done.Left)
	if len(done.Untrusted) > 0 {
		a.say("Next: review %s with `writehold trust%s`.", strings.Join(done.Untrusted, ", "), a.gatewayArgument())
	}
	for _, ended := range done.Ended {
		a.sayEnded(ended)
	}
	return unfinished
}

// printPolicyChange shows what an admin is about to sign, and what it would do.
func (a *app) printPolicyChange(ctx context.Context, change *setup.Change) error {
	before := change.InForce
	if before.Anchor == "" {
		a.say("%s", change.File.YAML())
		return nil
	}
	a.say("%s", change.Diff())
	if err := a.showReplay(ctx, change); err != nil {
		return err
	}
	for _, name := range before.TrustedWithoutEntry(change.File) {
		a.say("%s leaves the policy but stays trusted. A host that gives its launch can still call it, "+
			"with none of its entry's approvers or once_per keys. To stop that: writehold trust %[1]s --revoke\n", name)
	}
	known, _ := ask(ctx, a.target(), admin.Tools, before.Servers()) // a damaged pin must not keep a better policy out
	for _, name := range before.Servers() {
		pinned, _ := catalog.Latest(known, before, name)
		a.warnOfGlobs(before.File, change.File, name, pinned)
	}
	return nil
}

// replacementText warns of a file that may be meant for another store, and is "" if nothing suggests that.
func (a *app) replacementText(change *setup.Change) string {
	text := change.ReplacementText()
	switch {
	case text == "":
		return ""
	case a.remote != nil:
		return "Warning: this replaces the gateway's policy. " + text + " Check that it is the right file."
	}
	return "Warning: this replaces this machine's own policy. " + text +
		" If the file is a team's policy, do not sign it here: add --gateway URL."
}

func (a *app) apply(ctx context.Context, change *setup.Change, signing *signing) error {
	revision := change.Revision()
	if change.IsInForce() {
		a.say("Nothing has changed: revision %s of the policy is already in force.", phrase.Short(revision))
		return nil
	}
	if err := a.printPolicyChange(ctx, change); err != nil {
		return err
	}
	for _, text := range []string{
		change.ObserveText(), change.LeaversText(), change.RetentionText(), a.replacementText(change),
	} {
		if text != "" {
			a.say("%s", text)
		}
	}
	signer, err := signing.signAsAdmin("Sign revision "+phrase.Short(revision)+"?", change.Admins())
	if err != nil {
		return err
	}
	var done admin.Applied
	a.route(ctx, change, &done)
	err = change.Sign(a.approvals(), signer)
	if shortfall, ok := errors.AsType[*authority.Shortfall](err); ok {
		a.say("Signed by %s. Revision %s is not yet in force: %v.", signer.Approver, phrase.Short(revision), shortfall)
		return nil
	}
	if err != nil {
		return err
	}
	a.say("Revision %s of the policy is in force.", phrase.Short(revision))
	if after, err := a.authority.Refresh(); err == nil && a.remote == nil {
		done.Untrusted, done.Left = after.Untrusted(), change.Left
		a.sweep() // the retention may be shorter now, and no gateway may be running
	}
	unfinished := a.sayApplied(done)
	a.offerRenewals(change.Ended, signing)
	a.sayIfSignaturesAreBehind()
	return unfinished
}

// sayIfSignaturesAreBehind is for a revision that reached a gateway without the file that CI applies.
func (a *app) sayIfSignaturesAreBehind() {
	policy, err := a.configPath()
	if err != nil || a.remote == nil {
		return
	}
	path := admin.SignaturesPath(policy)
	if _, err := os.Stat(path); err == nil {
		a.say("%s does not have this revision. If CI applies the policy, run this before you commit:\n"+
			"  writehold policy sign%s", escape.Line(path), a.gatewayArgument())
	}
}
