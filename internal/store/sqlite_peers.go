package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/gofrs/flock"
)

// On SQLite each process holds a lock on a file of its own, which the system
// releases when it dies and not when it merely sleeps. Processes wake each other
// by writing to a file that they watch.

func (db *sqliteDB) ownerFile(owner string) string {
	return filepath.Join(db.dir, ownersFolder, filepath.Base(owner))
}

func (db *sqliteDB) enlist() error {
	db.presence = flock.New(db.ownerFile(db.self))
	return db.presence.Lock()
}

func (db *sqliteDB) alive(owner string) bool {
	probe := flock.New(db.ownerFile(owner), flock.SetFlag(os.O_RDONLY))
	defer probe.Close()
	free, err := probe.TryRLock()
	return !free && !errors.Is(err, fs.ErrNotExist)
}

// gateways also clears away the files of dead ones.
func (db *sqliteDB) gateways() (int, error) {
	entries, err := os.ReadDir(filepath.Join(db.dir, ownersFolder))
	alive := 0
	for _, entry := range entries {
		if entry.Name() == db.self || db.alive(entry.Name()) {
			alive++
			continue
		}
		// A young file may belong to a process that is about to lock it.
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Hour {
			os.Remove(db.ownerFile(entry.Name()))
		}
	}
	return alive, err
}

// sweep has nothing to do: the system keeps the locks and the clock.
func (db *sqliteDB) sweep() error { return nil }

func (db *sqliteDB) leave() {
	if db.presence != nil {
		db.presence.Close()
		os.Remove(db.presence.Path())
	}
}

func (db *sqliteDB) lock(ctx context.Context, name string) (unlock func(), err error) {
	return lockFile(ctx, db.dir, name)
}

func (db *sqliteDB) wakeOthers() {
	if file, err := os.OpenFile(filepath.Join(db.dir, wakeFolder, "signal"), os.O_WRONLY|os.O_CREATE, 0o600); err == nil {
		file.Write([]byte{'\n'})
		file.Close()
	}
}

func (db *sqliteDB) watch(ctx context.Context, woken func()) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		go poll(ctx, woken)
		return
	}
	if err := watcher.Add(filepath.Join(db.dir, wakeFolder)); err != nil {
		watcher.Close()
		go poll(ctx, woken)
		return
	}
	go func() {
		defer watcher.Close()
		for {
			select {
			case <-watcher.Events:
			case <-watcher.Errors: // events were lost
			case <-ctx.Done():
				return
			}
			woken()
		}
	}()
}

// pollInterval is how often a process looks for changes if the system cannot
// tell it of them, as when a user has run out of inotify instances.
const pollInterval = 100 * time.Millisecond

func poll(ctx context.Context, woken func()) {
	for tick := time.Tick(pollInterval); ; woken() {
		select {
		case <-tick:
		case <-ctx.Done():
			return
		}
	}
}
