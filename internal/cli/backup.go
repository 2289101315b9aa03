package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/writehold/writehold/internal/lib/atomicfile"
	"github.com/writehold/writehold/internal/lib/escape"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/server"
	"github.com/writehold/writehold/internal/store/backup"
)

func (a *app) backUp(ctx context.Context, args []string) error {
	ctx, stop := server.UntilSignal(ctx)
	defer stop()
	a.trustConfig = false // the store alone will do
	if _, err := a.inForce(ctx); err != nil {
		return err
	}
	h, err := a.writeBackup(ctx, args[0])
	if err != nil {
		return fmt.Errorf("no backup was made: %w", err)
	}
	a.say("Wrote and verified %s: %s, as of %s.", escape.Line(args[0]), phrase.Count(h.Records, "record"), phrase.Time(h.MadeAt))
	a.say("It cannot be restored without the key in %s. Keep a copy of that, apart from the backups.", escape.Line(a.store.KeySource().String()))
	return nil
}

// writeBackup removes a file that it cannot finish. One that a crash leaves does not verify.
func (a *app) writeBackup(ctx context.Context, path string) (h backup.Header, err error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return h, fmt.Errorf("%s exists, and is never overwritten; name a new file", path)
	} else if err != nil {
		return h, err
	}
	defer func() {
		err = cmp.Or(err, file.Close())
		if err != nil {
			os.Remove(path)
		}
	}()
	if err := cmp.Or(a.store.Backup(ctx, file), file.Sync(), atomicfile.SyncName(path)); err != nil {
		return h, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return h, err
	}
	return backup.Check(file, a.store.Key)
}

const wentBack = `Whatever happened after the backup is missing. Before you unfreeze:
  - Stop every gateway of the old store.
  - Ask the servers what ran since. Its once_per keys are free again, limits do
    not count it, and a twin is a new call. Invalidated calls may have run too.
  - Repeat later changes: of policy, approvers and agents' tokens, revoked trust,
    pins and passkeys, freezes, stored secrets, logins and change-token keys.
  - Restart agents: what their runs have read since is no longer labelled.
  - Keep the checkpoints and records that were sent since. They are the evidence
    of what is missing, and this store no longer verifies against them.
Then an admin runs: writehold unfreeze`

func (a *app) restore(ctx context.Context, args []string) error {
	place, note, err := a.locate()
	if err != nil {
		return err
	}
	file, err := os.Open(args[0])
	if err != nil {
		return err
	}
	defer file.Close()
	done, err := place.Restore(ctx, file)
	if err != nil {
		return fmt.Errorf("cannot restore %s: %w", args[0], err)
	}
	a.noteStore(place.Dir, note)
	a.say("Restored %s, as of %s. All writes are frozen.",
		phrase.Count(done.Records, "record"), phrase.Time(done.MadeAt))
	if secret := done.InForce; secret.Number > done.Rotations {
		a.say("The backup is older than secret %d of the key, which is now in force. Its public key is %s.", secret.Number+1, secret.Public())
	}
	a.say("Void: %s, %s and %s. Now uncertain: %s.\n",
		phrase.Count(done.Waiting, "waiting call"), phrase.Count(done.Grants, "grant"), phrase.Count(done.Staged, "staged change"), phrase.Count(done.Sending, "call"))
	a.say("%s", wentBack)
	return nil
}
