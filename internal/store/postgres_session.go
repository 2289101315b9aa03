package store

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A session is a connection that is made when it is needed, and made again when it is lost.
//
// Round trips under the writers' lock are what bounds throughput, so a
// statement whose answer nobody needs waits for one that must be sent.
type session struct {
	config *pgconn.Config
	greet  func(context.Context, *pgconn.PgConn) error // for each new connection; may be nil

	conn        *pgconn.PgConn
	prepared    map[string]*preparedStatement
	pending     []statement
	connections int
	inTx        bool // so a new connection would be no substitute
}

type statement struct {
	text string
	args []any
	then func(*resultRows) error // may be nil
}

type preparedStatement struct {
	*pgconn.StatementDescription
	paramFormats, resultFormats []int16
}

func (s *session) queue(query string, args ...any) error {
	s.pending = append(s.pending, statement{text: query, args: slices.Clone(args)}) // the caller may reuse its list
	return nil
}

func (s *session) exec(query string, args ...any) (int64, error) {
	s.queue(query, args...)
	result, err := s.flush()
	if err != nil {
		return 0, err
	}
	return result.CommandTag.RowsAffected(), nil
}

func (s *session) query(query string, args ...any) (rows, error) {
	s.queue(query, args...)
	result, err := s.flush()
	if err != nil {
		return nil, err
	}
	return &resultRows{result: result}, nil
}

// scan reads the one value that a query returns.
func (s *session) scan(into any, query string, args ...any) error {
	s.pending = append(s.pending, statement{query, args, func(r *resultRows) error { return r.first(into) }})
	_, err := s.flush()
	return err
}

func (s *session) connected() bool { return s.conn != nil && !s.conn.IsClosed() }

// flush sends what is pending in one round trip, and returns the last statement's result.
func (s *session) flush() (last *pgconn.Result, err error) {
	statements := s.pending
	s.pending = nil
	ctx, cancel := context.WithTimeout(context.Background(), tripPatience)
	defer cancel()
	// The server may have restarted since this connection was last used. Outside a
	// transaction nothing is sent that would do harm if it ran twice.
	mayRetry := s.connected() && !s.inTx
	results, err := s.send(ctx, statements)
	if err != nil && mayRetry && !s.connected() && ctx.Err() == nil {
		results, err = s.send(ctx, statements)
	}
	if err != nil {
		return nil, err
	}
	for i, result := range results {
		last = result
		if statements[i].then != nil {
			err = errors.Join(err, statements[i].then(&resultRows{result: result}))
		}
	}
	return last, err
}

var errLostInTx = errors.New("the connection to PostgreSQL was lost")

func (s *session) send(ctx context.Context, statements []statement) ([]*pgconn.Result, error) {
	if !s.connected() {
		if s.inTx {
			return nil, errLostInTx
		}
		if err := s.connect(ctx); err != nil {
			return nil, err
		}
	}
	var batch pgconn.Batch
	for _, each := range statements {
		p, err := s.prepare(ctx, each.text)
		if err != nil {
			return nil, err
		}
		values, err := encode(each.args, p.ParamOIDs)
		if err != nil {
			return nil, err
		}
		batch.ExecPrepared(p.Name, values, p.paramFormats, p.resultFormats)
	}
	results, err := s.conn.ExecBatch(ctx, &batch).ReadAll()
	if s.connected() {
		s.inTx = s.conn.TxStatus() != 'I'
	}
	if err == nil && len(results) != len(statements) {
		err = errors.New("PostgreSQL did not answer every statement")
	}
	return results, err
}

func (s *session) connect(ctx context.Context) error {
	conn, err := connect(ctx, s.config)
	if err != nil {
		return err
	}
	if s.greet != nil {
		if err := s.greet(ctx, conn); err != nil {
			conn.Close(ctx)
			return err
		}
	}
	s.connections++
	s.conn, s.prepared = conn, map[string]*preparedStatement{}
	return nil
}

func (s *session) prepare(ctx context.Context, query string) (*preparedStatement, error) {
	if p := s.prepared[query]; p != nil {
		return p, nil
	}
	description, err := s.conn.Prepare(ctx, "s"+strconv.Itoa(len(s.prepared)), numbered(query), nil)
	if err != nil {
		return nil, err
	}
	p := &preparedStatement{StatementDescription: description}
	for _, oid := range description.ParamOIDs {
		p.paramFormats = append(p.paramFormats, formatOf(oid))
	}
	for _, field := range description.Fields {
		p.resultFormats = append(p.resultFormats, formatOf(field.DataTypeOID))
	}
	s.prepared[query] = p
	return p, nil
}

func (s *session) rollback() {
	s.pending = nil
	if s.inTx && s.connected() {
		ctx, cancel := context.WithTimeout(context.Background(), connectPatience)
		defer cancel()
		if _, err := s.conn.Exec(ctx, `ROLLBACK`).ReadAll(); err != nil {
			s.close()
		}
	}
	s.inTx = false
}

func (s *session) close() {
	if s.conn != nil {
		hangUp(s.conn)
	}
}

func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	conn.Close(ctx)
}

// A pool is sessions for any goroutine. Results come whole, so nobody holds one for long.
type pool struct {
	turns chan struct{}
	mu    sync.Mutex
	idle  []*session // the last used is on top, so that a quiet process keeps one connection
}

func newPool(config *pgconn.Config, size int) *pool {
	p := &pool{turns: make(chan struct{}, size)}
	for range size {
		p.idle = append(p.idle, &session{config: config})
	}
	return p
}

func (p *pool) use(f func(*session) error) error {
	select {
	case p.turns <- struct{}{}:
	case <-time.After(tripPatience):
		return errors.New("PostgreSQL is not answering")
	}
	p.mu.Lock()
	s := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		p.idle = append(p.idle, s)
		p.mu.Unlock()
		<-p.turns
	}()
	return f(s)
}

func (p *pool) query(query string, args ...any) (found rows, err error) {
	err = p.use(func(s *session) (err error) {
		found, err = s.query(query, args...)
		return err
	})
	return found, err
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.idle {
		s.close()
	}
}
