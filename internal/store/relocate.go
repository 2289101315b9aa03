package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/writehold/writehold/internal/lib/atomicfile"
)

// movingFile is in a state folder while a store is on its way there. It names the folder that the store is leaving.
const movingFile = "moving-from"

// ErrNotRelocated reports a store that is whole, and still where it was.
var ErrNotRelocated = errors.New("it stays where it is for now")

// Database returns the SQLite file of a state folder, and its write-ahead log if that holds anything.
// Either may be nil.
func Database(dir string) (file, log fs.FileInfo) {
	stat := func(name string) fs.FileInfo {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && info.Mode().IsRegular() {
			return info
		}
		return nil
	}
	file, log = stat(databaseFile), stat(databaseFile+"-wal")
	if log != nil && log.Size() == 0 {
		log = nil
	}
	return file, log
}

// Relocate moves a store to a state folder that has none, and leaves the files named by stay.
// Nobody may open the store before FinishRelocation has returned.
//
// Files are renamed and never copied, so there is only ever one store to spend an approval in.
// The database goes first: Windows refuses that while any process has it open, and afterwards none can open it.
func Relocate(ctx context.Context, from, to string, stay ...string) error {
	unlock, err := lockFile(ctx, to, "move")
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNotRelocated, err)
	}
	defer unlock()
	if InFolder(to) { // another process was quicker
		return finishRelocation(to, stay)
	}
	if running, _ := (&sqliteDB{dir: from}).gateways(); running > 0 {
		return fmt.Errorf("%w: a writehold is using it", ErrNotRelocated)
	}
	note := filepath.Join(to, movingFile)
	err = atomicfile.Save(note, []byte(from))
	if err == nil {
		err = os.Rename(filepath.Join(from, databaseFile), filepath.Join(to, databaseFile))
	}
	if err != nil {
		os.Remove(note)
		return fmt.Errorf("%w: %w", ErrNotRelocated, err)
	}
	return finishRelocation(to, stay)
}

// FinishRelocation waits for a Relocate to dir that is under way, and completes one that a crash cut short.
func FinishRelocation(ctx context.Context, dir string, stay ...string) error {
	if !exists(filepath.Join(dir, movingFile)) {
		return nil
	}
	unlock, err := lockFile(ctx, dir, "move")
	if err != nil {
		return err
	}
	defer unlock()
	return finishRelocation(dir, stay)
}

func finishRelocation(to string, stay []string) error {
	note := filepath.Join(to, movingFile)
	from, err := os.ReadFile(note)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil && InFolder(to) { // or else the crash came before anything had moved
		err = moveRest(string(from), to, stay)
	}
	if err != nil {
		return fmt.Errorf("the store is half moved from %s to %s, and the next command will go on: %w", from, to, err)
	}
	return errors.Join(os.Remove(note), atomicfile.SyncName(note))
}

func moveRest(from, to string, stay []string) error {
	// An earlier release would make a new store in an empty folder. It cannot while a folder has the database's name.
	if err := os.MkdirAll(filepath.Join(from, databaseFile), 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(from)
	stay = append([]string{databaseFile, ownersFolder, locksFolder, wakeFolder}, stay...)
	for _, entry := range entries {
		name := entry.Name()
		if err == nil && !slices.Contains(stay, name) && !(entry.IsDir() && exists(filepath.Join(to, name))) {
			err = os.Rename(filepath.Join(from, name), filepath.Join(to, name))
		}
	}
	return errors.Join(err, atomicfile.SyncName(filepath.Join(to, databaseFile)))
}
