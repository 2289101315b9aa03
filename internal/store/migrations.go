package store

import (
	"embed"
	"fmt"
	"io/fs"

	"github.com/writehold/writehold/internal/record/audit"
)

// A released migration is never edited: a change is a new file.
//
//go:embed migrations/*.sql
var migrations embed.FS

// migrationFiles are in order. Their number is the format of a store that is up to date.
var migrationFiles, _ = fs.Glob(migrations, "migrations/*.sql")

// migrate loads the key and brings the schema up to date. With create, it starts the log of a new store.
func (c *committer) migrate(create bool) error {
	s := c.store
	used := s.end.written() // first, since another process may be making the store
	version, err := c.db.schemaVersion()
	switch {
	case err != nil:
		return err
	case version == 0 && used:
		return s.refuseEmptied()
	case version == 0 && !create:
		return ErrNoStore
	case version == len(migrationFiles):
		return s.takeKey()
	}
	return c.transact(func() (wake bool, err error) {
		version, err := c.db.schemaVersion() // another process may have been quicker
		switch {
		case err != nil:
		case version > len(migrationFiles):
			err = fmt.Errorf("a newer writehold made it (format %d; this one reads up to %d); upgrade writehold",
				version, len(migrationFiles))
		case version > 0:
			err = s.takeKey()
		default:
			s.Key, err = s.location.loadKey(true)
		}
		for i := version; err == nil && i < len(migrationFiles); i++ {
			err = c.runMigration(i + 1)
		}
		if err == nil && version == 0 {
			err = c.startLog()
		}
		return false, err
	})
}

func (c *committer) runMigration(version int) error {
	file := migrationFiles[version-1]
	migration, err := migrations.ReadFile(file)
	if err == nil {
		err = c.db.migrateTo(version, string(migration))
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return nil
}

func (c *committer) startLog() error {
	tx := c.newTx(head{Head: audit.Genesis})
	tx.Now = c.db.began()
	if err := tx.Record(&audit.Record{Event: audit.StoreCreated, PublicKey: tx.Key.Public()}); err != nil {
		return err
	}
	return tx.finish(true)
}
