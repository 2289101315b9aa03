package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/writehold/writehold/internal/call"
)

// A postgres is a PostgreSQL database: one connection that writes, a few that
// read, and in a gateway one that listens.
type postgres struct {
	config  *pgconn.Config
	self    string
	writer  *session
	readers *pgxpool.Pool
	now     time.Time // of the open transaction

	silentFor    time.Duration
	ownsSessions atomic.Bool // see checkOwnSession
	stopPings    func()

	connected  atomic.Int64 // how many connections the writer has made
	enlisted   atomic.Bool
	liveOwners atomic.Pointer[liveOwners]
	watching   sync.WaitGroup
}

// openPostgres sends nothing yet.
func (s *Store) openPostgres() error {
	s.Where = "PostgreSQL"
	config, err := parseURL(s.location.URL)
	if err != nil {
		return err
	}
	db := &postgres{config: &config.ConnConfig.Config, self: s.self, writer: new(session)}
	db.silentFor = cmp.Or(s.location.silentFor, silentFor)
	db.readers, err = newPool(config, db.checkOwnSession, db.configure)
	if err != nil {
		return err
	}
	db.writer.pool, err = newPool(config, db.checkOwnSession, db.configure, db.showAlive, db.countConnection)
	if err != nil {
		return err
	}
	var open context.Context
	open, db.stopPings = context.WithCancel(context.Background())
	db.watching.Go(func() { db.keepPoolsAwake(open) })
	s.Where, s.db = describe(config), db
	return nil
}

func (db *postgres) countConnection(context.Context, *pgconn.PgConn) error {
	db.connected.Add(1)
	return nil
}

func (db *postgres) connections() int { return int(db.connected.Load()) }

func (db *postgres) reading() querier { return db }
func (db *postgres) writing() runner  { return db.writer }

// each runs on any of the readers' connections.
func (db *postgres) each(read func(scanner) error, query string, args ...any) error {
	s := session{pool: db.readers}
	defer s.end()
	return s.each(read, query, args...)
}

// writersLock is the advisory lock that every transaction holds. Its two
// numbers spell "writ" and "hold", and keep it apart from locks that have one.
const writersLock = `2003986804, 1752132708`

const selectClock = `(extract(epoch FROM clock_timestamp()) * 1000000)::bigint`

// begin sends nothing yet: its statements travel with the transaction's first query.
func (db *postgres) begin() error {
	db.writer.queue(`BEGIN`)
	db.writer.queue(`SELECT pg_advisory_xact_lock(` + writersLock + `)`)
	db.writer.queueClock(func(now time.Time) { db.now = now })
	return nil
}

func (db *postgres) began() time.Time { return db.now }

func (db *postgres) commit(wake bool) error {
	if wake {
		db.writer.queue(`SELECT pg_notify('writehold', ?)`, db.self)
	}
	result, err := db.writer.run(`COMMIT`)
	if err == nil && result.String() != "COMMIT" {
		return errors.New("PostgreSQL rolled the transaction back")
	}
	return err
}

func (db *postgres) rollback() { db.writer.end() }

// queueClock reads the database's clock with the next round trip, and has call.Now follow it.
func (s *session) queueClock(then func(time.Time)) {
	asked := time.Now()
	s.add(`SELECT ` + selectClock).QueryRow(func(row pgx.Row) error {
		var now int64
		err := row.Scan(&now)
		if err == nil {
			call.FollowClock(fromMicros(now), asked, time.Now())
			then(fromMicros(now))
		}
		return err
	})
}

func (db *postgres) schemaVersion() (version int, err error) {
	var tables int
	r := Reader{run: db.writer}
	db.writer.queueClock(func(time.Time) {}) // this is the first thing that a process asks
	// Not to_regclass, whose cache may not yet know of a table that another process has just made.
	err = r.scan([]any{&tables}, `SELECT count(*) FROM pg_tables
		WHERE schemaname = current_schema() AND tablename = 'writehold_format'`)
	if err == nil && tables > 0 {
		err = r.scan([]any{&version}, `SELECT version FROM writehold_format`)
	}
	return version, err
}

func (db *postgres) migrateTo(version int, migration string) error {
	// Text is compared by its bytes, as in SQLite and Go, whatever the database's language.
	migration = regexp.MustCompile(`\bTEXT\b`).ReplaceAllString(migration, `TEXT COLLATE "C"`)
	// SQLite ends every index with the row's id, and "the latest call that…" relies on it.
	migration = strings.NewReplacer("ON calls (twin)", "ON calls (twin, seq)", "ON calls (agent, instance, tool)", "ON calls (agent, instance, tool, seq)").Replace(migration)
	// A migration takes as long as its table is large.
	if _, err := db.writer.exec(`SET LOCAL statement_timeout = 0`); err != nil {
		return err
	}
	_, err := db.writer.conn.Exec(context.Background(), fmt.Sprintf(`%s
		; CREATE TABLE IF NOT EXISTS writehold_format (version BIGINT NOT NULL);
		DELETE FROM writehold_format; INSERT INTO writehold_format VALUES (%d)`, migration, version))
	return err
}

// close waits for the listener, whose context must have ended.
func (db *postgres) close() error {
	db.stopPings()
	db.watching.Wait()
	if db.enlisted.Load() && db.writer.pool.Stat().IdleConns() > 0 {
		db.writer.exec(`DELETE FROM owners WHERE id = ?`, db.self) // or else the others find out
	}
	db.writer.end()
	db.writer.pool.Close()
	db.readers.Close()
	return nil
}
