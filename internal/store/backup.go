package store

import (
	"context"
	"database/sql"
	"fmt"
	"io"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/store/backup"
)

// Backup writes the store as it is at one moment, having verified its log at
// that moment. Other processes go on working.
func (s *Store) Backup(ctx context.Context, file io.Writer) error {
	h := backup.Header{Store: s.Key.Public(), Format: len(migrationFiles), MadeAt: call.Now()}
	q, end, err := s.db.snapshot()
	if err != nil {
		return err
	}
	defer end()
	r := Reader{Key: s.Key, run: q}
	v, err := r.Verify(func([]byte) error { return ctx.Err() })
	if err != nil {
		return fmt.Errorf("the record was not verified: %w", err)
	}
	at, err := r.readHead()
	if err != nil {
		return err
	}
	h.Records, h.Rotations = v.Seq, at.rotations
	h.Tables, err = r.tables(s.db)
	if err != nil {
		return err
	}
	return backup.Write(file, s.Key, h, func(table backup.Table, put func(backup.Row) error) error {
		values, into := make([]sql.Null[[]byte], len(table.Columns)), make([]any, len(table.Columns))
		for i := range values {
			into[i] = &values[i]
		}
		row := make(backup.Row, len(values))
		return s.db.scanTable(r, table, func(found scanner) error {
			if err := found.Scan(into...); err != nil {
				return err
			}
			for i, value := range values {
				row[i] = value.V
				if value.Valid && value.V == nil {
					row[i] = []byte{}
				}
			}
			if err := put(row); err != nil {
				return err
			}
			return ctx.Err()
		})
	})
}
