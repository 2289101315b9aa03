package store

import (
	"database/sql"
	"fmt"
	"time"

	"github.com/writehold/writehold/internal/store/statekey"
)

// A Reader reads the store: from a Store as it stands, from a Tx with that
// transaction's own writes.
type Reader struct {
	Key *statekey.Key
	run querier
	tx  *Tx // nil outside a transaction
}

// each calls read for every row of a query.
func (r Reader) each(read func(row scanner) error, query string, args ...any) error {
	var readErr error
	err := r.run.each(func(row scanner) error {
		readErr = read(row)
		return readErr
	}, query, args...)
	if readErr != nil {
		return readErr
	}
	return r.failed(err)
}

// scan reads a query's one row, and leaves into as it is if there is none.
func (r Reader) scan(into []any, query string, args ...any) error {
	return r.each(func(row scanner) error { return row.Scan(into...) }, query, args...)
}

// value reads a query's one value, and returns zero if there is none.
func value[T any](r Reader, query string, args ...any) (v T, err error) {
	err = r.scan([]any{&v}, query, args...)
	return v, err
}

// list reads a query's rows. Columns says where in an item each of its columns goes.
func list[T any](r Reader, columns func(*T) []any, query string, args ...any) (items []T, err error) {
	err = r.each(func(row scanner) error {
		items = append(items, *new(T))
		return row.Scan(columns(&items[len(items)-1])...)
	}, query, args...)
	return items, err
}

// one is the columns of a query that has only one.
func one[T any](item *T) []any { return []any{item} }

// A timeColumn reads what micros wrote.
type timeColumn struct{ into *time.Time }

func (c timeColumn) Scan(value any) error {
	n, _ := value.(int64)
	*c.into = fromMicros(n)
	return nil
}

// opened reads rows of an id and a sealed value. One that does not open is left out, so that it hides no other.
func (r Reader) opened(label func(id string) string, query string, args ...any) (rows []Opened, err error) {
	sealed, err := list(r, func(o *Opened) []any { return []any{&o.ID, &o.Text} }, query, args...)
	for _, row := range sealed {
		if text, err := r.Key.Open(label(row.ID), row.Text); err == nil {
			rows = append(rows, Opened{row.ID, text})
		}
	}
	return rows, err
}

// Opened is a row that is kept encrypted.
type Opened struct {
	ID   string
	Text []byte
}

// failed notes a database error, after which a transaction cannot commit.
func (r Reader) failed(err error) error {
	if err != nil && r.tx != nil {
		r.tx.broken = err
	}
	return err
}

// sealed reads one encrypted value, and returns nil if there is none.
func (r Reader) sealed(label, query string, args ...any) ([]byte, error) {
	var sealed sql.Null[[]byte]
	if err := r.scan([]any{&sealed}, query, args...); err != nil || !sealed.Valid {
		return nil, err
	}
	return r.open(label, sealed.V)
}

func (r Reader) open(label string, sealed []byte) ([]byte, error) {
	plain, err := r.Key.Open(label, sealed)
	if err != nil {
		return nil, fmt.Errorf("the stored %s was altered: %w", label, err)
	}
	return plain, nil
}
