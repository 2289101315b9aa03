package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/writehold/writehold/internal/lib/netfs"
)

// The state folder's contents.
const (
	databaseFile = "writehold.db"
	keyFile      = "key"
	logEndFile   = "log-end"
	ownersFolder = "owners"
	locksFolder  = "locks"
	wakeFolder   = "wake"
)

// InFolder reports whether a state folder holds a store of its own.
func InFolder(dir string) bool { return exists(filepath.Join(dir, databaseFile)) }

// prepareFolder makes what is missing of a state folder that holds its store.
func prepareFolder(ctx context.Context, p Location) error {
	if err := checkLocal(p.Dir); err != nil {
		return err
	}
	folders := []string{ownersFolder, locksFolder, wakeFolder}
	for _, folder := range folders {
		if err := os.MkdirAll(filepath.Join(p.Dir, folder), 0o700); err != nil {
			return err
		}
	}
	if InFolder(p.Dir) {
		return nil
	}
	unlock, err := lockFile(ctx, p.Dir, "create")
	if err != nil {
		return err
	}
	defer unlock()
	if InFolder(p.Dir) {
		return nil
	}
	// A folder that holds other things, such as /tmp, is not ours to close.
	if entries, err := os.ReadDir(p.Dir); err == nil && len(entries) == len(folders) {
		_ = os.Chmod(p.Dir, 0o700) // a mounted volume may refuse; each file inside is private anyway
	}
	// The key comes first, so a crash between the two leaves a folder that the next process finishes.
	if _, err := p.loadKey(true); err != nil {
		return err
	}
	return createSQLite(p.Dir)
}

// checkLocal refuses a folder that other machines may use too. SQLite's write-ahead log needs shared memory, so
// they would not see each other's claims.
func checkLocal(dir string) error {
	kind := netfs.Kind(dir)
	if kind == "" {
		return nil
	}
	return fmt.Errorf("the folder is on a network file system (%s), where SQLite can lose commits and a call could "+
		"run twice; name a folder on a local disk with --state or WRITEHOLD_STATE, and if this one has a store, "+
		"stop every writehold and move the whole folder there", kind)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// lockFile waits, without polling, for a named lock that the system releases if this process dies.
func lockFile(ctx context.Context, dir, name string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Join(dir, locksFolder), 0o700); err != nil {
		return nil, err
	}
	file := flock.New(filepath.Join(dir, locksFolder, name))
	taken := make(chan error)
	go func() {
		// The wait cannot be interrupted, so a turn that comes too late is passed on.
		select {
		case taken <- file.Lock():
		case <-ctx.Done():
			file.Close()
		}
	}()
	select {
	case err := <-taken:
		return func() { file.Close() }, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Used reports whether the state folder has the store, or has been used with its database.
func (p Location) Used() bool { return p.URL == "" && InFolder(p.Dir) || p.endFile().written() }
