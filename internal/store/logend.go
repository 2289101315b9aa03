package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/writehold/writehold/internal/lib/job"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store/statekey"
)

// A logEnd says how far the log had got at some time. Every log reaches the zero logEnd.
type logEnd struct {
	audit.Head
	rotations int   // of the key
	at        int64 // in microseconds, by the store's clock
}

func (h head) endAt(now time.Time) logEnd { return logEnd{h.Head, h.rotations, micros(now)} }

// An endFile keeps the latest logEnd in the state folder, where the database cannot lose it.
//
// It is written after a commit has been synced, and is never synced itself. So
// a power cut may leave it behind the log, which does no harm, but never ahead.
type endFile struct {
	dir, name string
}

// endFile names a database's file after its address, since one state folder may be used with several.
func (p Location) endFile() endFile {
	config, err := parseURL(p.URL)
	if err != nil {
		return endFile{p.Dir, logEndFile}
	}
	params := config.ConnConfig.RuntimeParams
	address := fmt.Sprint(describe(config), params["search_path"], params["options"])
	return endFile{p.Dir, fmt.Sprintf("%s-%.8x", logEndFile, sha256.Sum256([]byte(address)))}
}

func (f endFile) path() string { return filepath.Join(f.dir, f.name) }

// written reports whether the folder has been used with a store.
func (f endFile) written() bool {
	info, err := os.Stat(f.path())
	return err == nil && info.Size() > 0
}

const seqDigits = 19

// text has a fixed length, so that one write replaces it. Its tag holds across rotations of the key.
func (e logEnd) text(key *statekey.Key) string {
	fields := fmt.Sprintf("%0*d %s %03d %019d", seqDigits, e.Seq, e.Hash, e.rotations, e.at)
	return fields + " " + key.Tag("log end", []byte(fields)) + "\n"
}

// parseEnd returns zero for text that is torn, damaged or another store's.
func parseEnd(text string, key *statekey.Key) (e logEnd) {
	_, err := fmt.Sscanf(text, "%d %s %d %d", &e.Seq, &e.Hash, &e.rotations, &e.at)
	if err != nil || !strings.HasPrefix(text, e.text(key)) {
		return logEnd{}
	}
	return e
}

// read returns zero if there is no file.
func (f endFile) read(key *statekey.Key) (logEnd, error) {
	text, err := os.ReadFile(f.path())
	if errors.Is(err, fs.ErrNotExist) {
		return logEnd{}, nil
	}
	return parseEnd(string(text), key), err
}

// advance writes to, unless a process that committed later has been quicker.
// It always replaces outdated, which may be from a longer log that was lost.
func (f endFile) advance(key *statekey.Key, to, outdated logEnd) error {
	unlock, err := f.lock()
	if err != nil {
		return err
	}
	defer unlock()
	file, err := os.OpenFile(f.path(), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	text := to.text(key)
	before := make([]byte, len(text))
	n, _ := file.ReadAt(before, 0) // what cannot be read is replaced
	// A text begins with its padded number, so the usual, earlier one need not be parsed.
	if string(before[:n]) >= text[:seqDigits] {
		if stored := parseEnd(string(before[:n]), key); stored.Seq >= to.Seq && stored != outdated {
			return nil
		}
	}
	_, err = file.WriteAt([]byte(text), 0)
	return err
}

func (f endFile) lock() (unlock func() error, err error) {
	lock := flock.New(filepath.Join(f.dir, locksFolder, f.name))
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	_, err = lock.TryLockContext(ctx, 50*time.Microsecond)
	if errors.Is(err, context.DeadlineExceeded) {
		err = heldBy(job.LockingFile(lock.Path()))
	}
	return lock.Close, err
}
