package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/setup/hosts"
	"github.com/writehold/writehold/internal/store"
)

func (a *app) secretMoveCommand(command *cobra.Command) runFunc {
	command.Long = `Stores each token of the entries that init has put behind the gate, and leaves a
stand-in in the host's file and in its backups. "init --undo" puts them back.`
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
	a.heading("Tokens in plain text")
	a.say("")
	for _, e := range move.Entries {
		a.flow("  ", e.Key+" in "+nearby(e.File.Path))
	}
	a.say("")
	if err := keep("Move " + phrase.Count(len(move.Tokens), "token") + " into writehold's encrypted store?"); err != nil {
		return err
	}
	err := move.Save()
	if err == nil {
		a.say("Moved %s. A copy elsewhere, such as in git's history, is still valid.", phrase.Count(len(move.Tokens), "token"))
	}
	return err
}

// offerMove is the last step of init. A script moves tokens with `secret move`.
func (r *initRun) offerMove(inForce *authority.Snapshot) error {
	if r.signing.yes {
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
	if err := a.openStore(ctx, false); errors.Is(err, store.ErrNoStore) {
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
