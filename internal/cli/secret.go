package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/writehold/writehold/internal/admin"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/setup/hosts"
	"github.com/writehold/writehold/internal/store"
	"github.com/writehold/writehold/internal/ui/terminal"
)

func (a *app) secretSetCommand(command *cobra.Command) runFunc {
	signing := a.administering(command)
	return func(ctx context.Context, args []string) error {
		name := args[0]
		if err := config.CheckSecretName(name); err != nil {
			return usageError(err.Error())
		}
		snapshot, err := a.inForce(ctx)
		if err != nil {
			return err
		}
		question := "Store it as " + name + "?"
		if stored, _ := a.hasSecret(ctx, name); stored {
			question = "Replace " + name + "? Its present value is lost."
		}
		value, err := readSecretValue(name)
		if err == nil {
			err = signing.changeSecrets(question, snapshot, map[string]string{name: value})
		}
		return a.sayIfDone(err, "Stored. The policy can refer to it as ${secret:%s}.", name)
	}
}

func (a *app) hasSecret(ctx context.Context, name string) (bool, error) {
	secrets, err := ask(ctx, a.target(), admin.Secrets, struct{}{})
	return slices.ContainsFunc(secrets, func(s store.Secret) bool { return s.Name == name }), err
}

func readSecretValue(name string) (string, error) {
	var source io.Reader = os.Stdin
	if term.IsTerminal(int(os.Stdin.Fd())) {
		typed, err := terminal.Secret("The value of " + name + ": ")
		if err != nil {
			return "", err
		}
		source = strings.NewReader(string(typed))
	}
	value, err := config.ReadSecret(source)
	if err != nil {
		return "", fmt.Errorf("nothing was stored: %w", err)
	}
	return value, nil
}

func (s *signing) changeSecrets(question string, snapshot *authority.Snapshot, values map[string]string) error {
	if snapshot.TrustConfig && s.app.remote == nil {
		return s.app.authority.ChangeSecrets(nil, values)
	}
	signer, err := s.signAsAdmin(question, snapshot.File)
	if err != nil {
		return err
	}
	return s.app.authority.ChangeSecrets(&signer, values)
}

func (a *app) secretListCommand(command *cobra.Command) runFunc {
	a.jsonFlag(command)
	source := a.overseeing(command)
	return a.onRecord(a.openExisting, func(ctx context.Context, _ []string) error {
		secrets, err := ask(ctx, source, admin.Secrets, struct{}{})
		if err != nil {
			return err
		}
		const none = "No secret is stored. Store one with `writehold secret set NAME`."
		return printList(a, secrets, none, []string{"NAME", "SET"}, func(t table, secret store.Secret) {
			t.row(secret.Name, phrase.Time(secret.SetAt))
		})
	})
}

func (a *app) secretRemoveCommand(command *cobra.Command) runFunc {
	signing := a.administering(command)
	return a.withPolicy(func(ctx context.Context, snapshot *authority.Snapshot, args []string) error {
		if stored, err := a.hasSecret(ctx, args[0]); err != nil {
			return err
		} else if !stored {
			return errors.New("no secret has that name; see `writehold secret list`")
		}
		err := signing.changeSecrets("Delete "+args[0]+" for good?", snapshot, map[string]string{args[0]: ""})
		return a.sayIfDone(err, "Deleted. It stays valid at its issuer until you revoke it there.")
	})
}

func (a *app) secretMoveCommand(command *cobra.Command) runFunc {
	signing, from := a.signing(command), fromFlag(command)
	return func(ctx context.Context, _ []string) error {
		place, err := a.setupPaths(*from)
		if err == nil {
			place.InForce, err = a.inForce(ctx)
		}
		if err != nil {
			return err
		}
		move := place.PlanMove()
		if len(move.Entries) == 0 && len(move.Broken) == 0 {
			a.say("No entry behind the gate holds a token that can be moved.")
		}
		return a.moveTokens(move, func(question string) error { return signing.changeSecrets(question, place.InForce, move.Tokens) })
	}
}

// moveTokens changes the hosts' files only once keep has stored the tokens.
func (a *app) moveTokens(move *setup.Move, keep func(question string) error) error {
	if len(move.Entries) == 0 {
		return errors.Join(move.Broken...)
	}
	a.section("Tokens in plain text")
	for _, e := range move.Entries {
		a.flow("  ", e.Key+" in "+nearby(e.File.Path))
	}
	a.say("")
	tokens := phrase.Count(len(move.Tokens), "token")
	if err := keep("Move " + tokens + " into writehold's encrypted store?"); err != nil {
		return err
	}
	return a.sayIfDone(move.Save(), "Moved %s. A copy elsewhere, such as in git's history, is still valid.", tokens)
}

// offerMove is the last step of init. A script moves tokens with `secret move`.
func (r *initRun) offerMove(inForce *authority.Snapshot) error {
	if r.signing.yes || inForce.Anchor == "" {
		return nil
	}
	place := r.Paths
	place.InForce = inForce
	move := place.PlanMove()
	err := r.moveTokens(move, func(question string) error {
		if yes, err := r.agrees(question); err != nil || !yes {
			return errDeclined
		}
		if err := r.needKey(); err != nil {
			return err
		}
		return r.authority.ChangeSecrets(&r.signer.Signer, move.Tokens)
	})
	if errors.Is(err, errDeclined) {
		r.say("They stay where they are. `writehold secret move` moves them later.")
		return nil
	}
	return err
}

// storedTokens returns what an undo may have to put back.
func (a *app) storedTokens(ctx context.Context) (hosts.Tokens, error) {
	if err := a.openExisting(ctx); errors.Is(err, store.ErrNoStore) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	secrets, err := a.store.Secrets()
	tokens := hosts.Tokens{}
	for _, secret := range secrets {
		tokens[secret.Name] = secret.Value
	}
	return tokens, err
}

// allowRevealing asks for an admin's key before tokens are written out in plain
// text. Otherwise an agent could get them by running `init --undo`.
func (s *signing) allowRevealing(ctx context.Context, files []*hosts.File) error {
	if !slices.ContainsFunc(files, func(f *hosts.File) bool { before, after := f.StandIns(); return after < before }) {
		return nil
	}
	snapshot, err := s.app.inForce(ctx)
	if err != nil || snapshot.TrustConfig {
		return err
	}
	_, err = s.proveAdmin("Write the moved tokens back into the hosts' files, in plain text?", snapshot.File)
	return err
}
