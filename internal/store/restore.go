package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/atomicfile"
	"github.com/writehold/writehold/internal/store/backup"
	"github.com/writehold/writehold/internal/store/statekey"
)

// restoringFolder holds an SQLite store until it is whole.
const restoringFolder = "restoring"

// A Restoration is what a restore put back, and what it ended.
type Restoration struct {
	backup.Header
	Voided
	InForce statekey.Generation // the newest of the key's secrets
}

// Restore makes a store from a backup, in a place that has none. Loading it,
// voiding what could be spent again, and freezing it are one transaction, so a
// crash leaves no store or a frozen one.
func (p Location) Restore(ctx context.Context, file io.ReadSeeker) (done Restoration, err error) {
	s := &Store{Dir: p.Dir, Where: p.Dir, location: p, self: call.NewID()}
	s.Key, err = p.loadKey(false)
	if err != nil {
		return done, err
	}
	done.Header, err = backup.Check(file, s.Key)
	if err != nil {
		return done, err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return done, fmt.Errorf("a backup is read twice, so it has to be a file: %w", err)
	}
	fill := func() error {
		s.run, s.writer = s.db.reading(), &committer{store: s, db: s.db}
		return errors.Join(s.writer.transact(func() (wake bool, err error) {
			done.Voided, err = s.writer.restore(ctx, file)
			done.InForce = s.Key.InForce()
			return false, err
		}), s.db.close())
	}
	if !s.Shared() {
		err = s.restoreInFolder(ctx, fill)
		return done, err
	}
	if err := s.openPostgres(); err != nil {
		return done, err
	}
	err = fill()
	return done, err
}

func (s *Store) refuseOverwrite() error {
	return fmt.Errorf("%s holds a store, which is never overwritten; restore into a new state folder or an empty database", s.Where)
}

// restoreInFolder builds the database aside, since an empty one in its place would be taken for a new store.
func (s *Store) restoreInFolder(ctx context.Context, fill func() error) error {
	if err := checkLocal(s.Dir); err != nil {
		return err
	}
	unlock, err := lockFile(ctx, s.Dir, "create")
	if err != nil {
		return err
	}
	defer unlock()
	final, aside := filepath.Join(s.Dir, databaseFile), filepath.Join(s.Dir, restoringFolder)
	if exists(final) || exists(final+"-wal") { // SQLite would apply another store's log to this one
		return s.refuseOverwrite()
	}
	defer os.RemoveAll(aside)
	if err := cmp.Or(os.RemoveAll(aside), os.Mkdir(aside, 0o700), createSQLite(aside)); err != nil {
		return err
	}
	s.db, err = openSQLite(aside, s.self)
	if err != nil {
		return err
	}
	if err := fill(); err != nil {
		return err
	}
	built := filepath.Join(aside, databaseFile)
	if exists(built + "-wal") {
		return errors.New("SQLite could not finish the database file; check that the disk has room")
	}
	if err := os.Rename(built, final); err != nil {
		return err
	}
	return atomicfile.SyncName(final)
}

// restore is the transaction. The file is verified again as it is read, in case it has changed.
func (c *committer) restore(ctx context.Context, file io.Reader) (voided Voided, err error) {
	from, err := backup.Open(file, c.store.Key)
	if err != nil {
		return voided, err
	}
	switch version, err := c.db.schemaVersion(); {
	case err != nil:
		return voided, err
	case version > 0:
		return voided, c.store.refuseOverwrite()
	case from.Format < 1 || from.Format > len(migrationFiles):
		return voided, fmt.Errorf("the backup has format %d, and this writehold reads up to %d; upgrade writehold",
			from.Format, len(migrationFiles))
	}
	if err := c.db.allowPauses(); err != nil {
		return voided, err
	}
	for version := 1; version <= len(migrationFiles); version++ {
		err := c.runMigration(version)
		if err == nil && version == from.Format {
			err = c.load(ctx, from) // later migrations then treat it as any older store
		}
		if err != nil {
			return voided, err
		}
	}
	tx, err := c.txAtHead()
	if err != nil {
		return voided, err
	}
	if tx.head.rotations != from.Rotations { // a retired secret vouches for no later store
		return voided, backup.ErrDamaged
	}
	if _, err := tx.Verify(func([]byte) error { return ctx.Err() }); err != nil {
		return voided, fmt.Errorf("the backup's record was not verified: %w", err)
	}
	const cause = "the store was restored from a backup"
	madeAt := from.MadeAt.UTC().Format(time.RFC3339)
	return tx.void(rewind{
		event:        Restored,
		detail:       fmt.Sprintf("from a backup of %d records, made at %s", from.Records, madeAt),
		cause:        cause,
		freezeReason: cause,
		rotations:    statekey.MaxRotations,
	})
}

// Rows go to PostgreSQL in batches of this weight, at which a row counts for at least rowWeight bytes.
const batchWeight, rowWeight = 2 << 20, 2 << 10

func (c *committer) load(ctx context.Context, from *backup.Reader) error {
	db := c.db.writing()
	tables, err := Reader{run: db}.tables(c.db)
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(tables, from.Tables) {
		return errors.New("the backup's tables are not those of the new store; writehold needs a database or schema of its own, on both sides")
	}
	inserts := map[string]string{}
	for _, table := range tables {
		inserts[table.Name] = `INSERT INTO ` + quoted(table.Name) + ` (` + columnList(table) + `) VALUES (?` + strings.Repeat(`, ?`, len(table.Columns)-1) + `)`
		if err := db.queue(`DELETE FROM ` + quoted(table.Name)); err != nil { // a migration may have put a row there
			return err
		}
	}
	weight := 0
	return from.Rows(func(table backup.Table, row backup.Row) (err error) {
		args := make([]any, len(row))
		for i, value := range row {
			args[i], err = typed(table.Columns[i], value)
			if err != nil {
				return backup.ErrDamaged
			}
			weight += len(value)
		}
		weight += rowWeight
		if weight < batchWeight {
			return db.queue(inserts[table.Name], args...)
		}
		weight = 0
		_, err = db.exec(inserts[table.Name], args...)
		return cmp.Or(err, ctx.Err())
	})
}

func typed(column backup.Column, value []byte) (any, error) {
	switch {
	case value == nil:
		return nil, nil
	case column.Type == backup.Number:
		return strconv.ParseInt(string(value), 10, 64)
	case column.Type == backup.Text:
		return string(value), nil
	}
	return value, nil
}
