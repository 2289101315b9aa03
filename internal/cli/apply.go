package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/setup"
)

func (a *app) applyCommand(command *cobra.Command) runFunc {
	command.Long = `Shows how the policy file differs from the revision in force, and which retained
calls it would judge differently, and signs it.

The first revision needs one of its own admins. Each later one needs the quorum
of the admins in force, each of whom runs apply on the same file.`
	signing := a.signing(command)
	return func(ctx context.Context, _ []string) error {
		if a.trustConfig {
			return usageError("under --trust-config the file is in force as it stands, and there is nothing to apply")
		}
		source, err := a.checkedSource(ctx)
		if err != nil {
			return err
		}
		if len(source.AdminDemand().Approvers) == 0 {
			return errors.New("the file has no approver with a key, so nobody could ever sign again; add one with `writehold approver add NAME`")
		}
		if err := a.openAuthority(ctx, true); err != nil {
			return err
		}
		before, err := a.authority.Current()
		if err == nil {
			err = before.RequireKind(false)
		}
		if err != nil {
			return err
		}
		return a.apply(ctx, setup.ChangeTo(source.File, before), signing)
	}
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
	for _, name := range before.Servers() {
		pinned, _ := catalog.Latest(a.store, before, name) // a damaged pin must not keep a better policy out
		a.warnOfGlobs(before.File, change.File, name, pinned)
	}
	return nil
}

func (a *app) apply(ctx context.Context, change *setup.Change, signing *signing) error {
	revision := change.Revision()
	if change.IsInForce() {
		a.say("Revision %s is already in force.", phrase.Short(revision))
		return nil
	}
	if err := a.printPolicyChange(ctx, change); err != nil {
		return err
	}
	if text := change.ObserveText(); text != "" {
		a.say("%s", text)
	}
	signer, err := signing.signAsAdmin("Sign revision "+phrase.Short(revision)+"?", change.Admins())
	if err != nil {
		return err
	}
	err = change.Sign(a.approvals(), signer)
	if shortfall, ok := errors.AsType[*authority.Shortfall](err); ok {
		a.say("Signed by %s. Revision %s is not yet in force: %v.", signer.Approver, phrase.Short(revision), shortfall)
		return nil
	}
	if err != nil {
		return err
	}
	a.say("Revision %s is in force.", phrase.Short(revision))
	if after, err := a.authority.Refresh(); err == nil && len(after.Untrusted()) > 0 {
		a.say("Next: review %s with `writehold trust`.", strings.Join(after.Untrusted(), ", "))
	}
	a.offerRenewals(change.Ended, signing)
	return nil
}
