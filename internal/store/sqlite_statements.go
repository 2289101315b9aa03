package store

import (
	"context"
	"database/sql"
	"sync"
)

// statements runs SQL, preparing each text once.
//
// It takes no context: a cancellable one costs the driver a goroutine for each
// statement, and a statement that has begun should finish.
type statements struct {
	on       preparer
	prepared sync.Map // SQL text -> *sql.Stmt
}

type preparer interface {
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

func newStatements(on preparer) *statements { return &statements{on: on} }

func (s *statements) prepare(query string) (*sql.Stmt, error) {
	if statement, ok := s.prepared.Load(query); ok {
		return statement.(*sql.Stmt), nil
	}
	statement, err := s.on.PrepareContext(context.Background(), query)
	if err != nil {
		return nil, err
	}
	if first, raced := s.prepared.LoadOrStore(query, statement); raced {
		return first.(*sql.Stmt), statement.Close()
	}
	return statement, nil
}

func (s *statements) each(read func(scanner) error, query string, args ...any) error {
	statement, err := s.prepare(query)
	if err != nil {
		return err
	}
	rows, err := statement.Query(args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := read(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (s *statements) exec(query string, args ...any) (changed int64, err error) {
	statement, err := s.prepare(query)
	if err != nil {
		return 0, err
	}
	result, err := statement.Exec(args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (s *statements) queue(query string, args ...any) error {
	_, err := s.exec(query, args...)
	return err
}

func (s *statements) close() {
	s.prepared.Range(func(_, statement any) bool {
		statement.(*sql.Stmt).Close()
		return true
	})
}
