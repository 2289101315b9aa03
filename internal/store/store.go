// Package store is the only state that writehold processes share.
//
// Every write is a function run inside a transaction that holds the log's head,
// so writes are serial across processes, and each state change commits together
// with its record. The SQL is written once; database.go lists what differs
// between SQLite and PostgreSQL.
package store

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/store/statekey"
)

// A Store is one process's handle on the shared state.
type Store struct {
	Reader
	Dir   string
	Where string // the folder or the database, fit to be printed

	location Location
	db       database
	self     string // this process's name as an owner
	writer   *committer
	wake     *waker
	end      endFile
	asides   Asides

	epochSeen epochSeen
	bytesEach atomic.Int64 // see KeepAtMost; 0 for no bound
	logIsLong atomic.Bool  // see emptyLog
	hasErased atomic.Bool  // see CloseForExit
	observer  atomic.Pointer[Observer]

	usualRetention atomic.Int64 // see KeepAtMost
}

// A Location says where a store and its key are.
type Location struct {
	Dir string          // the state folder
	URL string          // of a PostgreSQL database; empty for SQLite in Dir. It may hold a password
	Key statekey.Source // zero for the file in Dir

	// Freeze stops every act of a store that has been restored or has lost its end. Without it, neither opens.
	Freeze func(tx *Tx, reason string) error

	Written string // URL as the policy file has it, with its references; empty if it came from elsewhere

	silentFor time.Duration // shortens that wait in a test
}

// WrittenAddress returns the Written of the place that the store was opened in.
func (s *Store) WrittenAddress() string { return s.location.Written }

// ErrNoStore reports a place that holds no store.
var ErrNoStore = errors.New("there is no store")

// Open opens the store in dir, which must exist.
func Open(ctx context.Context, dir string) (*Store, error) {
	return Location{Dir: dir}.Open(ctx, false)
}

// OpenOrCreate opens the store in dir, making it first if there is none.
func OpenOrCreate(ctx context.Context, dir string) (*Store, error) {
	return Location{Dir: dir}.Open(ctx, true)
}

// Open opens the store. With create, it makes one if there is none.
func (p Location) Open(ctx context.Context, create bool) (*Store, error) {
	s := &Store{Dir: p.Dir, Where: p.Dir, location: p, self: call.NewID(), wake: newWaker(), end: p.endFile()}
	s.asides = p.Asides()
	switch err := s.open(ctx, create); {
	case errors.Is(err, ErrNoStore):
		return nil, fmt.Errorf("%w in %s", err, s.Where)
	case isDamaged(err):
		return nil, fmt.Errorf("cannot open the store in %s: its database is damaged (%w); "+
			"put a backup into a new state folder with `writehold restore`", s.Where, err)
	case err != nil:
		return nil, fmt.Errorf("cannot open the store in %s: %w", s.Where, blameDisk(s.Dir, err))
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, create bool) (err error) {
	if s.Shared() {
		if err := s.openPostgres(); err != nil {
			return err
		}
	} else {
		if s.emptied() {
			return s.refuseEmptied()
		}
		if !create && !InFolder(s.Dir) {
			return ErrNoStore
		}
		go statekey.Prepare()
		if err := prepareFolder(ctx, s.location); err != nil {
			return err
		}
		s.db, err = openSQLite(s.Dir, s.self)
		if err != nil {
			return err
		}
		create = true // a crash may have left the file without tables
	}
	s.run = s.db.reading()
	s.writer, err = newCommitter(s, create)
	if err != nil {
		return errors.Join(err, s.db.close())
	}
	return nil
}

// Shared reports whether processes on other machines may share the store.
func (s *Store) Shared() bool { return s.location.URL != "" }

// Close writes what is queued, signs the head, and gives up this process's claims.
func (s *Store) Close() error { return s.closeWith(s.db.close) }

// CloseForExit is Close for a process that ends at once, and that will soon be followed by another.
func (s *Store) CloseForExit() error {
	// What has been erased stays in the files until the write-ahead log is emptied.
	if db, ok := s.db.(*sqliteDB); ok && !s.hasErased.Load() {
		return s.closeWith(db.closeForExit)
	}
	return s.Close()
}

func (s *Store) closeWith(closeDatabase func() error) error {
	err := s.writer.close()
	s.wake.stop()
	s.Still(func() { err = errors.Join(err, closeDatabase()) }) // the last to close SQLite locks it
	return err
}
