package store

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A session sends statements in batches, and keeps its connection for as long as a transaction is open.
//
// Round trips under the writers' lock are what bounds throughput, so a
// statement whose answer nobody needs waits for one that must be sent.
type session struct {
	pool    *pgxpool.Pool
	conn    *pgxpool.Conn // nil outside a transaction
	pending []*pgx.QueuedQuery
	taking  sync.Mutex // held while a connection is taken from the pool
}

func (s *session) add(query string, args ...any) *pgx.QueuedQuery {
	queued := &pgx.QueuedQuery{SQL: numbered(query), Arguments: escapeAll(args)}
	s.pending = append(s.pending, queued)
	return queued
}

func (s *session) queue(query string, args ...any) error {
	s.add(query, args...)
	return nil
}

func (s *session) run(query string, args ...any) (result pgconn.CommandTag, err error) {
	s.add(query, args...).Exec(func(tag pgconn.CommandTag) error {
		result = tag
		return nil
	})
	err = s.flush()
	return result, err
}

func (s *session) exec(query string, args ...any) (int64, error) {
	result, err := s.run(query, args...)
	return result.RowsAffected(), err
}

// each takes in the whole result first, so that read holds no connection, and may be slow or ask further questions.
func (s *session) each(read func(scanner) error, query string, args ...any) error {
	var result []*fetchedRow
	types := typeMaps.Get().(*pgtype.Map)
	defer typeMaps.Put(types)
	s.add(query, args...).Query(func(rows pgx.Rows) (err error) {
		result, err = fetchAll(rows, types)
		return err
	})
	if err := s.flush(); err != nil {
		return err
	}
	for _, row := range result {
		if err := read(row); err != nil {
			return err
		}
	}
	return nil
}

// flush sends what is pending in one round trip.
func (s *session) flush() error {
	statements := s.pending
	s.pending = nil
	ctx, cancel := context.WithTimeout(context.Background(), roundTripTimeout)
	defer cancel()
	inTx := s.conn != nil
	err := s.send(ctx, statements)
	// The server may have restarted since the pool's connections were last used. Outside a
	// transaction, and at the start of one, nothing is sent that would do harm if it ran twice.
	if !inTx && s.conn != nil && s.conn.Conn().IsClosed() && ctx.Err() == nil {
		s.release()
		s.pool.Reset()
		err = s.send(ctx, statements)
	}
	// A transaction keeps even a lost connection, so that the rest of it cannot run on another.
	if s.conn != nil && !s.conn.Conn().IsClosed() && s.conn.Conn().PgConn().TxStatus() == 'I' {
		s.release()
	}
	return err
}

func (s *session) send(ctx context.Context, statements []*pgx.QueuedQuery) (err error) {
	if s.conn == nil {
		s.taking.Lock()
		s.conn, err = s.pool.Acquire(ctx)
		s.taking.Unlock()
		if err != nil {
			return briefly(err)
		}
	}
	var batch pgx.Batch
	for _, each := range statements {
		batch.Queue(each.SQL, each.Arguments...).Fn = each.Fn // a copy, since pgx ties it to one connection
	}
	return s.conn.SendBatch(ctx, &batch).Close()
}

// release has the pool close a connection that is lost, or still in a transaction.
func (s *session) release() {
	s.conn.Release()
	s.conn = nil
}

// end rolls back the transaction, if one is open.
func (s *session) end() {
	s.pending = nil
	if s.conn == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	s.conn.Exec(ctx, `ROLLBACK`)
	s.release()
}

// A fetchedRow is a row that no longer needs its connection.
type fetchedRow struct {
	types   *pgtype.Map
	columns []pgconn.FieldDescription
	values  [][]byte
}

func (r *fetchedRow) Scan(into ...any) error {
	return pgx.ScanRow(r.types, r.columns, r.values, into...)
}

// typeMaps are used again because each remembers how it scanned a column before.
var typeMaps = sync.Pool{New: func() any { return pgtype.NewMap() }}

func fetchAll(rows pgx.Rows, types *pgtype.Map) ([]*fetchedRow, error) {
	var columns []pgconn.FieldDescription
	return pgx.CollectRows(rows, func(row pgx.CollectableRow) (*fetchedRow, error) {
		if columns == nil { // a query that failed has none to ask for
			columns = slices.Clone(row.FieldDescriptions())
		}
		values := make([][]byte, len(columns))
		for i, value := range row.RawValues() {
			values[i] = bytes.Clone(value)
			if columns[i].DataTypeOID == pgtype.TextOID {
				values[i] = unescape(values[i])
			}
		}
		return &fetchedRow{types, columns, values}, nil
	})
}
