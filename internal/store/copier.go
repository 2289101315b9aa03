package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/store/backup"
)

// A copier is what differs between the databases when a whole store is copied.
type copier interface {
	// snapshot reads the store as it is at one moment, and holds no writer up.
	snapshot() (q querier, end func(), err error)
	// allowPauses lets the open transaction pause for as long as a file takes to read.
	allowPauses() error
	// columnsQuery lists table, column and type, by table and then in the order of creation.
	columnsQuery() string
	// scanTable visits each row of a snapshot's table, holding few in memory.
	scanTable(r Reader, table backup.Table, visit func(scanner) error) error
}

// tables asks the database, so that no list of tables can fall behind the migrations.
func (r Reader) tables(db copier) (tables []backup.Table, err error) {
	types := map[string]string{"integer": backup.Number, "bigint": backup.Number, "text": backup.Text, "blob": backup.Bytes, "bytea": backup.Bytes}
	err = r.each(func(row scanner) error {
		var table, column, declared string
		if err := row.Scan(&table, &column, &declared); err != nil {
			return err
		}
		kind, known := types[strings.ToLower(declared)]
		if !known {
			return fmt.Errorf("the table %q is not one that writehold made; give writehold a database or schema of its own", table)
		}
		if len(tables) == 0 || tables[len(tables)-1].Name != table {
			tables = append(tables, backup.Table{Name: table})
		}
		last := &tables[len(tables)-1]
		last.Columns = append(last.Columns, backup.Column{Name: column, Type: kind})
		return nil
	}, db.columnsQuery())
	return tables, err
}

func quoted(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

func columnList(table backup.Table) string {
	var names []string
	for _, column := range table.Columns {
		names = append(names, quoted(column.Name))
	}
	return strings.Join(names, ", ")
}

func selectAll(table backup.Table) string {
	return `SELECT ` + columnList(table) + ` FROM ` + quoted(table.Name)
}

func (db *sqliteDB) snapshot() (querier, func(), error) {
	conn, err := db.readers.Conn(context.Background())
	if err != nil {
		return nil, nil, err
	}
	q := newStatements(conn)
	end := func() {
		q.exec(`ROLLBACK`) // it wrote nothing
		q.close()
		conn.Close()
	}
	if _, err := q.exec(`BEGIN`); err != nil {
		end()
		return nil, nil, err
	}
	return q, end, nil
}

func (db *sqliteDB) allowPauses() error { return nil }

func (db *sqliteDB) columnsQuery() string {
	return `SELECT t.name, c.name, c.type FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.name NOT GLOB 'sqlite_*' ORDER BY t.name, c.cid`
}

func (db *sqliteDB) scanTable(r Reader, table backup.Table, visit func(scanner) error) error {
	return r.each(visit, selectAll(table))
}

const noIdleTimeout = `SET LOCAL idle_in_transaction_session_timeout = 0`

func (db *postgres) snapshot() (querier, func(), error) {
	s := &session{pool: db.readers}
	s.queue(`BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`)
	if _, err := s.exec(noIdleTimeout); err != nil {
		s.end()
		return nil, nil, err
	}
	return s, s.end, nil
}

func (db *postgres) allowPauses() error { return db.writer.queue(noIdleTimeout) }

func (db *postgres) columnsQuery() string {
	return `SELECT t.relname::text, c.attname::text, c.atttypid::regtype::text FROM pg_class t JOIN pg_attribute c ON c.attrelid = t.oid
		JOIN pg_namespace n ON n.oid = t.relnamespace WHERE n.nspname = current_schema() AND t.relkind = 'r'
		AND t.relname <> 'writehold_format' AND c.attnum > 0 AND NOT c.attisdropped ORDER BY t.relname, c.attnum`
}

func (db *postgres) scanTable(r Reader, table backup.Table, visit func(scanner) error) error {
	page := 2000
	if slices.ContainsFunc(table.Columns, func(c backup.Column) bool { return c.Type == backup.Bytes }) {
		page = 16 // a sealed payload may be as large as a message
	}
	cursor := quoted("all " + table.Name)
	err := r.each(visit, `DECLARE `+cursor+` NO SCROLL CURSOR FOR `+selectAll(table))
	for seen := page; err == nil && seen == page; {
		seen = 0
		err = r.each(func(row scanner) error {
			seen++
			return visit(row)
		}, fmt.Sprintf(`FETCH %d FROM %s`, page, cursor))
	}
	return err
}
