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

// migrate loads the key and brings the schema up to date. With create, it starts the log of a new store.
func (c *committer) migrate(create bool) error {
	files, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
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
	case version == len(files):
		return s.takeKey()
	}
	return c.transact(func() (wake bool, err error) {
		version, err := c.db.schemaVersion() // another process may have been quicker
		switch {
		case err != nil:
		case version > len(files):
			err = fmt.Errorf("a newer writehold made it (format %d; this one reads up to %d); upgrade writehold", version, len(files))
		case version > 0:
			err = s.takeKey()
		default:
			s.Key, err = s.location.loadKey(true)
		}
		for i := version; err == nil && i < len(files); i++ {
			err = c.runMigration(i+1, files[i])
		}
		if err == nil && version == 0 {
			err = c.startLog()
		}
		return false, err
	})
}

func (c *committer) runMigration(version int, file string) error {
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
