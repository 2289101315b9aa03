package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/mcp/catalog"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/setup"
)

func (a *app) policySignCommand(command *cobra.Command) runFunc {
	hasSignatures := func(args []string) bool {
		if len(args) == 1 {
			a.configFlag = args[0]
		}
		path, _ := a.configPath()
		_, err := os.Stat(admin.SignaturesPath(path))
		return err == nil
	}
	source := a.administering(command, hasSignatures, func([]string) bool { return command.Flags().Changed("store") })
	first := command.Flags().String("store", "", "sign the first policy for a new store, which has this public `key`")
	full := command.Flags().Bool("full", false, "show each new tool definition in full")
	amend := command.Flags().Bool("amend", false,
		"replace the change that was last signed, if it never came into force")
	command.MarkFlagsMutuallyExclusive("store", "gateway", "amend")
	return func(ctx context.Context, args []string) error {
		hasSignatures(args)
		a.trustConfig = false
		file, lock, err := a.policyToSign(ctx)
		if err != nil {
			return err
		}
		path := admin.SignaturesPath(file.Path)
		signatures, err := a.signaturesToAddTo(ctx, path, *first)
		if err != nil {
			return err
		}
		if offline := a.authority == nil && *first == ""; offline && !*amend && signatures.MoveOn(file.File, lock) {
			a.say("Revision %s had its quorum, so it is taken to be in force. If it never was, pass --amend.",
				phrase.Short(signatures.Base.Next.Under))
		}
		base := signatures.Base
		p, _ := signatures.Covering(file.File, lock)
		if base.Has(p) {
			signatures.Signed = nil
			return a.sayIfDone(signatures.Save(path), "There is no change to sign. %s starts from revision %s.",
				path, phrase.Short(p.Revision()))
		}
		a.printProposal(base, file.File, p, *full)
		admins := base.Admins(file.File)
		signer, err := source.signAsAdmin("Sign revision "+phrase.Short(p.Revision())+"?", admins)
		if err == nil && !admins.IsAdmin(signer.Approver) {
			err = fmt.Errorf("%s is an approver but no admin, so nothing was signed", signer.Approver)
		}
		if err == nil {
			err = p.Sign(signer)
		}
		if err != nil {
			return err
		}
		signatures.Signed = p
		if tally := base.Tally(p); !tally.Met() {
			return a.sayIfDone(signatures.Save(path), "Signed by %s in %s; %v.", signer.Approver, path, tally)
		}
		return a.sayIfDone(signatures.Save(path), "Signed by %s in %s, which now has its quorum. "+
			"Commit it; `writehold apply --signed` puts it in force.", signer.Approver, path)
	}
}

func (a *app) policyToSign(ctx context.Context) (*config.Source, authority.Lock, error) {
	file, err := a.checkedSource()
	if err != nil {
		return nil, nil, err
	}
	if far := file.FarDates(call.Now()); far != nil {
		return nil, nil, far
	}
	lock, err := authority.ReadLock(authority.LockPath(file.Path))
	if err = cmp.Or(err, admin.RequireAdmin(file.File)); err != nil {
		return nil, nil, err
	}
	return file, lock, a.checkTools(ctx, &authority.Snapshot{File: &config.File{}}, file, lock)
}

// signaturesToAddTo returns the signature file, with the base that the files are to be signed against.
func (a *app) signaturesToAddTo(ctx context.Context, path, newStore string) (*admin.Signatures, error) {
	signatures, err := admin.ReadSignatures(path)
	missing := errors.Is(err, fs.ErrNotExist)
	if err != nil {
		signatures = new(admin.Signatures)
	}
	switch {
	case newStore != "":
		key, err := readPublicKey(newStore)
		if err != nil {
			return nil, usageError("--store: " + err.Error())
		}
		signatures.Base = admin.Base{Next: authority.Place{Store: key, Number: 1}}
	case a.remote != nil || missing && a.hasStore():
		snapshot, err := a.inForce(ctx)
		if err == nil {
			err = snapshot.RequireKind(false)
		}
		if err != nil {
			return nil, err
		}
		if a.remote == nil {
			a.say("Starting from this machine's store. To sign for a gateway, pass --gateway URL.")
		}
		signatures.Base = admin.BaseOf(snapshot)
	case missing:
		return nil, fmt.Errorf("there is no %s yet; start it from what is in force with --gateway URL", path)
	case err != nil:
		return nil, err
	}
	return signatures, nil
}

// printProposal shows all that a signature of p is given for.
func (a *app) printProposal(base admin.Base, file *config.File, p *authority.Proposal, full bool) {
	a.say("Revision number %d of the store %s.\n", p.Place.Number, p.Place.Store)
	before, _ := base.File() // it was checked when it was read
	if base.IsEmpty() {
		a.say("%s", file.YAML())
	} else if p.Policy != base.Policy {
		a.say("%s", setup.Diff("the base", p.Place.Under, before, file))
	}
	// The tools are shown with the classes that they will have.
	next := &authority.Snapshot{File: file}
	next.Policy, _ = policy.Compile(file)
	definitions := p.Definitions
	for _, accepted := range p.Servers {
		a.say("%s, from writehold.lock", escape.Line(accepted.Server))
		if accepted.Fingerprint != "" {
			t := a.table()
			t.launch(next.Shape(accepted.Server, nil))
			t.field("Trusted", folderText(""))
			t.end()
		}
		var tools []*catalog.Tool
		for _, d := range definitions[:len(accepted.Pins)] {
			tools = append(tools, &catalog.Tool{Status: catalog.New, Offered: d})
		}
		definitions = definitions[len(accepted.Pins):]
		a.say("")
		if tools != nil {
			// There is no earlier text here to compare with, so a change to a known server is shown whole.
			a.printDefinitions(next, accepted.Server, tools, full || base.Servers[accepted.Server].Digests != nil)
		}
	}
	change := setup.ChangeTo(file, &authority.Snapshot{File: before})
	if text := change.ObserveText(); text != "" {
		a.say("%s", text)
	}
}

// applySigned puts in force what the signature file has signed, if that is the policy and the lock as they stand.
func (a *app) applySigned(ctx context.Context, file *config.Source, onlyCheck bool) error {
	path := admin.SignaturesPath(file.Path)
	signatures, err := admin.ReadSignatures(path)
	if errors.Is(err, fs.ErrNotExist) {
		return a.errUnsigned(ctx, path, onlyCheck)
	}
	lock, lockErr := authority.ReadLock(authority.LockPath(file.Path))
	if err := cmp.Or(err, lockErr); err != nil {
		return err
	}
	p, signed := signatures.Covering(file.File, lock)
	revision := phrase.Short(p.Revision())
	switch tally := signatures.Base.Tally(p); {
	case !signed && !signatures.Base.Has(p):
		return fmt.Errorf("the policy or its lock is not what %s has signed; "+
			"the admins sign with `writehold policy sign`", path)
	case signed && !tally.Met():
		return fmt.Errorf("revision %s cannot be put in force: %w", revision, tally)
	case onlyCheck && a.remote == nil && !a.hasStore():
		a.say("Revision %s has all the signatures that %s asks for. "+
			"No store was asked whether it follows what is in force.",
			revision, path)
		return nil
	}
	if a.remote == nil {
		if err := a.openAuthority(ctx, signatures.Base.IsEmpty() && !onlyCheck); err != nil {
			return err
		}
	}
	done, err := ask(ctx, a.target(), admin.Deliver, admin.Delivery{Proposal: *p, OnlyCheck: onlyCheck})
	switch {
	case err != nil:
		return fmt.Errorf("revision %s: %w", revision, err)
	case done.Short != nil:
		return fmt.Errorf("revision %s is not in force: %w", revision, done.Short)
	case done.Already:
		a.say("Nothing has changed: revision %s of the policy is already in force.", revision)
	case onlyCheck:
		a.say("Revision %s has its quorum, and follows the one in force. Nothing was changed.", revision)
	default:
		a.say("Revision %s is in force, signed by %s.", revision, join(signatures.Base.Tally(p).Signed))
		for _, accepted := range p.Servers {
			did := "pinned " + phrase.Count(len(accepted.Pins), "definition")
			if accepted.Fingerprint != "" {
				did = "trusted its launch, and " + did
			}
			a.say("For %s, that %s.", escape.Line(accepted.Server), did)
		}
		return a.sayApplied(done)
	}
	return nil
}

// errUnsigned says how to begin. For a new store it makes that, so that no admin's key has to come to its machine.
func (a *app) errUnsigned(ctx context.Context, path string, onlyCheck bool) error {
	how := "--gateway URL"
	if a.remote == nil && !onlyCheck {
		if err := a.openAuthority(ctx, true); err != nil {
			return err
		}
		if snapshot, err := a.authority.Current(); err == nil && snapshot.Anchor == "" {
			how = "--store " + a.store.Key.Public()
		}
	}
	return fmt.Errorf("there is no %s; an admin makes it on their own machine with: writehold policy sign %s", path, how)
}
