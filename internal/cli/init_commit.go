package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/keyfile"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/ui/terminal"
)

// needKey gives the signer a key, once: an admin's or, for the first approver, the given key or a new one.
func (r *initRun) needKey() error {
	switch admins := r.Admins(); {
	case r.signer.Key != nil:
	case admins != nil:
		unasked := *r.signing
		unasked.yes = true // the review has asked
		signer, err := unasked.signAsAdmin("", admins)
		if err != nil {
			return err
		}
		if !admins.IsAdmin(signer.Approver) {
			return fmt.Errorf("%s is an approver but no admin, so cannot add servers", signer.Approver)
		}
		r.signer.Signer = signer
	case r.signing.key != "":
		key, err := unlock(r.signing.key)
		if err != nil {
			return err
		}
		r.signer.Key = key
	default:
		return r.makeFirstKey()
	}
	return nil
}

func (r *initRun) makeFirstKey() error {
	if _, err := r.keyPath(r.signer.Approver); err != nil {
		return fmt.Errorf("%w; choose another with --as NAME", err)
	}
	r.section("Your key")
	r.flow("  ", fmt.Sprintf("It signs your approvals. Its passphrase, of %d characters or more, "+
		"is what keeps an agent from using it.", keyfile.MinPassphrase))
	r.say("")
	for try := 1; ; try++ {
		key, err := keyfile.New(r.signer.Approver, terminal.Secret)
		switch {
		case err == nil:
			r.signer.Key, r.signer.NewKey = key.Key, key
			return nil
		case errors.Is(err, terminal.ErrNone):
			return fmt.Errorf("%w; a script can pass --key FILE", err)
		case try == passphraseTries:
			return err
		}
		r.flow("  ", err.Error())
	}
}

func (r *initRun) printDryRun(program setup.Program) error {
	r.section("What would change")
	if r.Signs() {
		text, _, err := r.Draft(r.signer)
		if err != nil {
			return err
		}
		if !bytes.Equal(text, r.OnDisk) {
			r.say("%s", strings.ReplaceAll(udiff.Unified(r.Config, r.Config, string(r.OnDisk), string(text)), "\r\n", "\n"))
		}
	}
	for _, file := range r.Rewrite(program.Path, cmp.Or(r.InForce.Anchor, "FIRST-REVISION")) {
		r.say("%s", file.Diff())
	}
	if len(r.Servers) == 0 && len(r.Untrusted()) > 0 {
		r.flow("", "No server was started, so the policy is not shown, and an entry whose server fails would be left as it is.")
	}
	r.printLeft()
	r.say("\nThis was a dry run: nothing was written.")
	return nil
}

// commit signs the plan, and only then rewrites the hosts' files.
func (r *initRun) commit(ctx context.Context, program setup.Program) error {
	if r.Signs() {
		err := r.sign(ctx)
		if shortfall, ok := errors.AsType[*authority.Shortfall](err); ok {
			r.printLeft()
			r.section("Signed, and not yet in force")
			r.flow("  ", fmt.Sprintf("No host was changed, since %v. They sign with `writehold apply`; then run `writehold init` again.", shortfall))
			return nil
		} else if err != nil {
			return err
		}
	}
	inForce, err := r.authority.Refresh()
	if err == nil {
		err = program.Install()
	}
	if err != nil {
		return err
	}
	saved, err := r.SaveHosts(program.Path, inForce.Anchor)
	err = errors.Join(err, r.offerMove(inForce))
	r.printLeft()
	r.printDone(saved, program.Path)
	return err
}

func (r *initRun) sign(ctx context.Context) error {
	if _, _, err := r.Draft(r.signer); err != nil { // before anybody types a passphrase for it
		return err
	}
	if err := r.needKey(); err != nil {
		return err
	}
	return r.Sign(r.signer, setup.SignOptions{
		Open: func() (approval.Service, error) {
			err := r.openAuthority(ctx, true)
			return r.approvals(), err
		},
		SetAside: func(path string) {
			r.flow("  ", "A key that no policy names was in the way. It is now "+nearby(path))
		},
		KeyAdded: r.sayRecoveryCode,
	})
}

func (r *initRun) printDone(saved []string, program string) {
	if len(r.Launches) == 0 {
		return
	}
	var names []string
	for _, l := range r.Launches {
		names = append(names, l.Name)
	}
	slices.Sort(names)
	r.section("Behind the gate")
	r.flow("  Servers  ", join(slices.Compact(names)))
	r.flow("  Policy   ", nearby(r.Config))
	r.flow("  Rewrote  ", nearby(join(saved)))
	r.say("")
	if launch.Within(os.TempDir(), program) && !launch.Within(r.State, program) {
		r.flow("  ! ", "Hosts now start "+program+", in a temporary folder. Install writehold for good, delete that copy, and run `writehold init` again.")
		r.say("")
	}
	r.say("Restart your hosts. Reads pass, and a write waits for you:\n")
	r.say("  writehold pending       see what waits")
	r.say("  writehold approve ID    let one call run")
	r.say("  writehold init --undo   put your hosts back")
}
