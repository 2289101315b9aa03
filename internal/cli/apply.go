package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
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
		return a.apply(source.File, signing)
	}
}

func (a *app) apply(file *config.File, signing *signing) error {
	before, err := a.authority.Current()
	if err == nil {
		err = before.RequireKind(false)
	}
	if err != nil {
		return err
	}
	revision := config.Revision(file.Canonical())
	if revision == before.Revision {
		a.say("Revision %s is already in force.", phrase.Short(revision))
		return nil
	}
	signers := before.File
	if before.Anchor == "" {
		signers = file
		a.say("%s", file.YAML())
	} else {
		a.say("%s", udiff.Unified("in force ("+phrase.Short(before.Revision)+")", "the file ("+phrase.Short(revision)+")", before.File.YAML(), file.YAML()))
		if err := a.showReplay(before, file); err != nil {
			return err
		}
		for _, name := range before.TrustedWithoutEntry(file) {
			a.say("%s leaves the policy but stays trusted. A host that gives its launch can still call it, "+
				"with none of its entry's approvers or once_per keys. To stop that: writehold trust %[1]s --revoke\n", name)
		}
	}
	signer, err := signing.signAsAdmin("Sign revision "+phrase.Short(revision)+"?", signers)
	if err != nil {
		return err
	}
	standing := a.standingGrants()
	err = a.authority.Apply(before, file, signer)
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
	if err := a.approvals().Review(); err != nil {
		return fmt.Errorf("the waiting calls could not be reviewed: %w", err)
	}
	return a.offerRenewals(standing, signing)
}
