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
	"github.com/writehold/writehold/internal/setup/hosts"
	"github.com/writehold/writehold/internal/ui/terminal"
)

// needKey gives the signer a key, once: an admin's or, for the first approver, the given key or a new one.
func (r *initRun) needKey() error {
	switch admins := r.Admins(); {
	case r.signer.Key != nil:
	case admins != nil:
		signer, err := r.signing.unlockAdmin(admins) // the review has asked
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

func (r *initRun) printDryRun() error {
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
	for _, file := range r.Rewrite(r.program.Path, cmp.Or(r.InForce.Anchor, "FIRST-REVISION")) {
		r.say("%s", file.Diff())
	}
	for _, change := range r.hookChanges() {
		for _, file := range change.Files {
			r.say("%s", file.Diff())
		}
	}
	if len(r.Servers) == 0 && len(r.Untrusted()) > 0 {
		r.flow("", "No server was started, so their part of the policy is not shown, "+
			"and an entry whose server fails would be left as it is.")
	}
	r.printLeft()
	r.say("\nThis was a dry run: nothing was written.")
	return nil
}

// commit signs the plan, and only then rewrites the hosts' files.
func (r *initRun) commit(ctx context.Context) (err error) {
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
	inForce := r.InForce
	if r.authority != nil { // there is no store where only a gateway's hook is mended
		inForce, err = r.authority.Refresh()
	}
	if err == nil {
		err = r.program.Install()
	}
	if err != nil {
		return err
	}
	saved, err := r.SaveHosts(r.program.Path, inForce.Anchor)
	hooked, hookErr := r.SaveHooks(r.program.Path, inForce.Anchor, inForce.File)
	err = errors.Join(err, hookErr, r.offerMove(inForce))
	r.printLeft()
	r.printDone(saved, hooked)
	now := r.Paths
	now.InForce = inForce
	r.printHookFindings(now)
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

func (r *initRun) printDone(saved []string, hooked []setup.HookChange) {
	var servers, agents []string
	for _, l := range r.Launches {
		servers = append(servers, l.Name)
	}
	for _, change := range hooked {
		agents, saved = append(agents, string(change.Host)), append(saved, paths(change.Files)...)
	}
	if len(servers)+len(agents) == 0 {
		if r.Signs() {
			r.say("\nThe policy in %s is in force. No host was changed.", nearby(r.Config))
		}
		r.printExec()
		return
	}
	r.section("Behind the gate")
	row := func(label string, items []string) {
		if len(items) > 0 {
			r.flow(fmt.Sprintf("  %-9s", label), nearby(join(slices.Compact(slices.Sorted(slices.Values(items))))))
		}
	}
	row("Servers", servers)
	row("Agents", agents)
	row("Policy", []string{r.Config})
	row("Rewrote", saved)
	r.say("")
	if slices.Contains(agents, string(hosts.Gemini)) {
		r.flow("  ! ", "Gemini CLI runs hooks only in a folder that you have told it to trust.")
		r.say("")
	}
	program := r.program.Path
	if launch.Within(os.TempDir(), program) && !launch.Within(r.State, program) {
		r.flow("  ! ", "Hosts now start "+program+", in a temporary folder. Install writehold for good, delete that copy, and run `writehold init` again.")
		r.say("")
	}
	if r.Preset != "" || r.HasPreset() {
		r.say("Restart your hosts. Ordinary work passes, and a dangerous call waits for you:\n")
	} else {
		r.say("Restart your hosts. Reads pass, and a write waits for you:\n")
	}
	r.say("  writehold pending       see what waits")
	r.say("  writehold approve ID    let one call run")
	r.say("  writehold init --undo   put your hosts back")
	r.printExec()
}
