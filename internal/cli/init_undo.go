package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/writehold/writehold/internal/setup"
	"github.com/writehold/writehold/internal/setup/hosts"
)

func (r *initRun) undo(ctx context.Context, place setup.Paths) error {
	tokens, storeErr := r.storedTokens(ctx) // a broken store must not keep other files from being restored
	if r.dryRun {
		tokens = nil // masking goes by shape, and could miss one
	}
	survey := hosts.Undo(place.Machine, place.Backups(), tokens, place.From...)
	failures, changed := survey.Broken, survey.Changed()
	if len(tokens) > 0 {
		if err := r.signing.allowRevealing(ctx, changed); err != nil {
			return err
		}
	}
	for _, file := range changed {
		if _, left := file.StandIns(); left > 0 && !r.dryRun {
			if storeErr != nil {
				failures = append(failures, fmt.Errorf("%s was left, since its tokens are in the store: %w", file.Path, storeErr))
				continue
			}
			r.warn(nearby(file.Path) + " has a token that is no longer in the store; " +
				"write it in the place of its writehold-secret- stand-in")
		}
		if r.dryRun {
			r.say("%s", file.Diff())
		} else if err := file.Save(place.Backups()); err != nil {
			failures = append(failures, err)
		} else if _, err := os.Lstat(file.Path); err != nil {
			r.flow("Removed  ", nearby(file.Path))
		} else {
			r.flow("Restored ", nearby(file.Path))
		}
	}
	switch {
	case len(failures) > 0:
	case len(changed) == 0:
		if rewritten := place.Rewritten(); len(rewritten) > 0 {
			return fmt.Errorf("%s in %s goes through writehold, but %s has no backup of it; "+
				"name the state folder that init used with --state, or edit the entry, whose own command follows the --",
				rewritten[0].Key, rewritten[0].File.Path, place.State)
		}
		r.say("There is nothing to undo.")
	case r.dryRun:
		r.say("This was a dry run: nothing was written.")
	default:
		r.say("\nOnce restarted, your hosts work as they did before init.\nThe policy, your key and the record are kept.")
	}
	if !r.dryRun {
		survey.RemoveFolders()
		r.printHooksLeft(place)
	}
	return errors.Join(failures...)
}

// printHooksLeft names the hooks that an undo cannot remove, such as one that was merged by hand.
func (r *initRun) printHooksLeft(place setup.Paths) {
	if len(place.From) > 0 {
		return
	}
	for _, host := range hosts.Hookable() {
		for _, h := range place.Machine.FindHooks(host).Hooks() {
			r.flow("! ", nearby(h.File.Path)+" still has a hook that no backup here accounts for. "+
				"To remove it, delete what starts `writehold hook` from that file.")
		}
	}
}
