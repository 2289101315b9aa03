package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"
)

const (
	// spareBytes of free space, or a tenth of the file, are left for new calls to use.
	spareBytes = 1 << 20
	// quickRewrite is how much an older store may hold to be rewritten unasked, since writers wait meanwhile.
	quickRewrite = 32 << 20
	// incremental is the auto_vacuum of a file that can shrink a step at a time.
	incremental = 2
)

// A Size is how large an SQLite store is.
type Size struct {
	Bytes int64 `json:"bytes"` // on disk, with its write-ahead log
	Free  int64 `json:"free"`  // of those, in the file but not in use
	// NeedsRewrite says that an earlier release made the file, so that only Compact can give that space back.
	NeedsRewrite bool `json:"needs_rewrite,omitzero"`

	used int64
}

func (z Size) worthShrinking() bool { return z.Free > max(spareBytes, z.used/10) }

// WaitsForCompact reports whether much is free that Shrink will not give back.
func (z Size) WaitsForCompact() bool {
	return z.worthShrinking() && z.NeedsRewrite && z.used > quickRewrite
}

// Size returns zero for PostgreSQL, which looks after its own files.
func (s *Store) Size() (z Size, err error) {
	if s.Shared() {
		return z, nil
	}
	var page, pages, free, vacuum int64
	err = s.scan([]any{&page, &pages, &free, &vacuum},
		`SELECT * FROM pragma_page_size, pragma_page_count, pragma_freelist_count, pragma_auto_vacuum`)
	z = Size{Free: free * page, used: (pages - free) * page}
	z.NeedsRewrite = vacuum != incremental
	for _, name := range []string{databaseFile, databaseFile + "-wal"} {
		if info, err := os.Stat(filepath.Join(s.Dir, name)); err == nil {
			z.Bytes += info.Size()
		}
	}
	return z, err
}

// Shrink gives the space of what has been erased back to the system, if that is much. It keeps no writer waiting long.
func (s *Store) Shrink(ctx context.Context) error {
	z, err := s.Size()
	switch {
	case err != nil:
		return err
	case z.worthShrinking() && !z.WaitsForCompact():
		return s.Compact(ctx)
	case s.logIsLong.Load():
		s.emptyLog()
	}
	return nil
}

// Compact gives all free space back. An older store is rewritten for that, once, and writers wait meanwhile.
func (s *Store) Compact(ctx context.Context) error {
	db, ok := s.db.(*sqliteDB)
	if !ok {
		return nil
	}
	z, err := s.Size()
	if err == nil && z.NeedsRewrite {
		s.Still(func() { err = blameDisk(s.Dir, db.rewrite()) })
	}
	// It ends after what was free at the start, since others may go on erasing.
	const step, stepBytes = `PRAGMA incremental_vacuum(512)`, 512 * 4096
	for left := z.Free; err == nil && !z.NeedsRewrite && left > 0; left -= stepBytes {
		err = errors.Join(ctx.Err(), s.Update(func(tx *Tx) error {
			return tx.each(func(scanner) error { return nil }, step) // each row frees a page
		}))
	}
	s.emptyLog()
	for start := time.Now(); s.logIsLong.Load() && ctx.Err() == nil && time.Since(start) < time.Second; s.emptyLog() {
		time.Sleep(10 * time.Millisecond)
	}
	return err
}

func (db *sqliteDB) rewrite() error {
	if err := db.whenFree(`PRAGMA auto_vacuum = INCREMENTAL`); err != nil {
		return err
	}
	return db.whenFree(`VACUUM`)
}

// emptyLog moves the write-ahead log into the file, which is when both shrink. It gives way to
// whoever is reading or writing, and the next Shrink then tries again.
func (s *Store) emptyLog() {
	db := s.db.(*sqliteDB)
	s.Still(func() {
		busy, frames, moved := 1, 0, 0
		r := Reader{run: db.write}
		if db.neverWait() == nil {
			_ = r.scan([]any{&busy, &frames, &moved}, `PRAGMA wal_checkpoint(PASSIVE)`) // this one locks no writer out
			_ = r.scan([]any{&busy, &frames, &moved}, `PRAGMA wal_checkpoint(TRUNCATE)`)
		}
		s.logIsLong.Store(busy != 0)
	})
}
