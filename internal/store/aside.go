package store

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/lib/atomicfile"
)

// An Aside is a note that lies beside the database, for what cannot wait until that can be written.
//
// It is a file in the folder that gateways watch. All that matters is in its name, since
// a full disk still has room for an empty file.
type Aside struct {
	Name string // fit for a file, and of at most MaxAsideName bytes
	Text string // it may have been lost
}

// MaxAsideName leaves room for the prefix in a file's name.
const MaxAsideName = 210

// Asides are those of one store, in one state folder. They do not need it to be open.
type Asides struct {
	dir, prefix string
}

// Asides returns those of the store in this place.
func (p Location) Asides() Asides {
	database := strings.TrimPrefix(p.endFile().name, logEndFile) // one folder may be used with several
	return Asides{filepath.Join(p.Dir, wakeFolder), "aside" + database + "."}
}

// Asides returns the store's own.
func (s *Store) Asides() Asides { return s.asides }

func (a Asides) path(name string) string { return filepath.Join(a.dir, a.prefix+name) }

// Put leaves a note, and so wakes the processes that watch the folder.
func (a Asides) Put(note Aside) error {
	_ = os.Mkdir(a.dir, 0o700) // it is nearly always there
	draft, err := os.CreateTemp(a.dir, "draft")
	if err != nil {
		return err
	}
	// On a full disk these fail, and the name has to do.
	_, _ = draft.WriteString(note.Text)
	_, _ = draft.Sync(), draft.Close()
	if err := os.Rename(draft.Name(), a.path(note.Name)); err != nil {
		os.Remove(draft.Name())
		return err
	}
	_ = atomicfile.SyncName(a.path(note.Name))
	return nil
}

// List returns them in the order of their names.
func (a Asides) List() (notes []Aside, err error) {
	entries, err := os.ReadDir(a.dir)
	for _, entry := range entries {
		if name, ours := strings.CutPrefix(entry.Name(), a.prefix); ours {
			text, _ := os.ReadFile(a.path(name))
			notes = append(notes, Aside{name, string(text)})
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return notes, err
}

// Remove takes a note away, if it is still there.
func (a Asides) Remove(name string) { os.Remove(a.path(name)) }

// coarsestFileTime is how far behind a file system may date a change.
const coarsestFileTime = 2 * time.Second

// ChangedSince reports whether one may have been left or removed since then. It costs one system call.
func (a Asides) ChangedSince(then time.Time) bool {
	info, err := os.Stat(a.dir)
	return err == nil && info.ModTime().After(then.Add(-coarsestFileTime))
}
