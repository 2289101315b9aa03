package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/writehold/writehold/internal/auth/agents"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/authority/signature"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/launch"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/ui/terminal"
)

// admins returns the policy whose admins may sign, or nil if there is no approver yet.
func (r *initRun) admins() *config.File {
	if r.InForce.Anchor != "" {
		return r.InForce.File
	}
	if len(r.File.Approvers) > 0 {
		return r.File
	}
	return nil
}

func (r *initRun) firstApprover() string {
	if r.signing.as != "" {
		return r.signing.as
	}
	if name := agents.OSUser(); !strings.EqualFold(name, config.Operator) {
		return name
	}
	return "owner"
}

// checkKey gets a signer, once: an admin's key or, for the first approver, the given key or a new one.
func (r *initRun) checkKey() (err error) {
	if r.signer != nil {
		return nil
	}
	signer := signature.Signer{Approver: r.firstApprover()}
	switch admins := r.admins(); {
	case admins != nil:
		unasked := *r.signing
		unasked.yes = true // the review has asked
		signer, err = unasked.signAsAdmin("", admins)
		if err == nil && !slices.Contains(admins.AdminDemand().Approvers, signer.Approver) {
			err = fmt.Errorf("%s is an approver but no admin, so cannot add servers", signer.Approver)
		}
	case r.signing.key != "":
		var key signature.Key
		if key, err = unlock(r.signing.key); err == nil {
			signer.Key, r.first.Key = key, key.Public()
		}
	default:
		if err = r.makeFirstKey(signer.Approver); err == nil {
			signer.Key, r.first = r.newKey.key, config.Approver{Key: r.newKey.public, Recovery: r.newKey.recoveryPublic}
		}
	}
	if err == nil {
		r.signer = &signer
	}
	return err
}

func (r *initRun) makeFirstKey(approver string) (err error) {
	if _, err := r.keyPath(approver); err != nil {
		return fmt.Errorf("%w; choose another with --as NAME", err)
	}
	r.heading("Your key")
	r.say("")
	r.flow("  ", fmt.Sprintf("It signs your approvals. Its passphrase, of %d characters or more, is what keeps an agent from using it.", minPassphrase))
	r.say("")
	for tries := passphraseTries; ; {
		r.newKey, err = makeKey(approver)
		if errors.Is(err, terminal.ErrNone) {
			return fmt.Errorf("%w; a script can pass --key FILE", err)
		}
		tries--
		if err == nil || tries == 0 {
			return err
		}
		r.flow("  ", err.Error())
	}
}

// draft returns the policy file that the plan makes. Until there is a key, a made-up one stands in.
func (r *initRun) draft() (text []byte, file *config.File, err error) {
	text = r.text
	if r.admins() == nil {
		approver := config.Approver{Key: signature.RecoveryKey("stand-in").Public()}
		if r.signer != nil {
			approver = r.first
		}
		if text, err = setup.WithApprover(text, r.firstApprover(), approver); err != nil {
			return nil, nil, err
		}
	}
	return r.PolicyText(text)
}

func (r *initRun) program() (setup.Program, error) {
	executable, err := os.Executable()
	return setup.FindProgram(executable, r.State), err
}

func (r *initRun) printDryRun() error {
	program, err := r.program()
	if err != nil {
		return err
	}
	r.heading("What would change")
	r.say("")
	anchor := r.InForce.Anchor
	if len(r.Servers) > 0 {
		text, _, err := r.draft()
		if err != nil {
			return err
		}
		if !bytes.Equal(text, r.onDisk) {
			r.say("%s", strings.ReplaceAll(udiff.Unified(r.Config, r.Config, string(r.onDisk), string(text)), "\r\n", "\n"))
		}
	}
	if anchor == "" {
		anchor = "FIRST-REVISION"
	}
	for _, file := range r.Rewrite(program.Path, anchor) {
		r.say("%s", file.Diff())
	}
	if len(r.Servers) == 0 && len(r.Untrusted()) > 0 {
		r.flow("", "No server was started, so the policy is not shown, and an entry whose server fails would be left as it is.")
	}
	r.printLeft()
	r.say("\nThis was a dry run: nothing was written.")
	return nil
}

// commit writes the key, the policy, its signature, trust, and only then the
// hosts' files. Wherever it stops, every host entry works and init can go on.
func (r *initRun) commit(ctx context.Context) error {
	program, err := r.program()
	if err != nil {
		return err
	}
	if len(r.Servers) > 0 {
		err := r.sign(ctx)
		if shortfall, ok := errors.AsType[*authority.Shortfall](err); ok {
			r.printLeft()
			r.heading("Signed, and not yet in force")
			r.say("")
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
	if _, _, err := r.draft(); err != nil { // before anybody types a passphrase for it
		return err
	}
	if err := r.checkKey(); err != nil {
		return err
	}
	text, file, err := r.draft()
	if err != nil {
		return err
	}
	if now, _ := os.ReadFile(r.Config); !bytes.Equal(now, r.onDisk) {
		return fmt.Errorf("%s was edited meanwhile, so nothing was changed; run `writehold init` again", r.Config)
	}
	if err := r.openAuthority(ctx, true); err != nil {
		return err
	}
	if err := r.saveKey(); err != nil {
		return err
	}
	if !bytes.Equal(text, r.onDisk) {
		if err := writeFile(r.Config, text); err != nil {
			return err
		}
	}
	if r.newKey != nil {
		r.sayRecoveryCode(r.newKey)
	}
	shown := r.InForce
	if shown.Anchor == "" { // there may have been no store then
		if shown, err = r.authority.Refresh(); err != nil {
			return err
		} else if shown.Anchor != "" {
			return errors.New("another policy took effect meanwhile; run `writehold init` again")
		}
	}
	if config.Revision(file.Canonical()) != shown.Revision {
		if err := r.authority.Apply(shown, file, *r.signer); err != nil {
			return err
		}
	}
	return errors.Join(r.Trust(r.authority, *r.signer), r.approvals().Review())
}

// saveKey never adopts a key that is in its place, which an agent could have put
// there, and never destroys one.
func (r *initRun) saveKey() error {
	if r.newKey == nil {
		return nil
	}
	path, err := r.keyPath(r.signer.Approver)
	if err != nil {
		return err
	}
	aside := path + time.Now().Format(".before-20060102-150405")
	if err := os.Rename(path, aside); err == nil {
		r.flow("  ", "A key that no policy names was in the way. It is now "+nearby(aside))
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return r.newKey.save(path)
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
	for i, path := range saved {
		saved[i] = nearby(path)
	}
	r.heading("Behind the gate")
	r.say("")
	r.flow("  Servers  ", join(slices.Compact(names)))
	r.flow("  Policy   ", nearby(r.Config))
	r.flow("  Rewrote  ", join(saved))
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
