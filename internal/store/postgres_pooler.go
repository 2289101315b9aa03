package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/writehold/writehold/internal/lib/backoff"
)

// A pooler or proxy keeps its own connection to the server open when a replica's machine is lost, and with it the
// replica's locks. TCP's keepalives then tell the server nothing. So the server ends every connection that has been
// silent for too long, and a live process lets none fall silent.

// silentFor is how long the server lets a connection be silent.
const silentFor = 20 * time.Second

// pingInterval leaves room for three pings to be late.
func (db *postgres) pingInterval() time.Duration { return db.silentFor / 4 }

// keepPoolsAwake returns when ctx ends.
func (db *postgres) keepPoolsAwake(ctx context.Context) {
	for backoff.Sleep(ctx, db.pingInterval()) {
		db.writer.taking.Lock() // or the committer would make a second connection
		pingIdle(db.writer.pool)
		db.writer.taking.Unlock()
		pingIdle(db.readers)
	}
}

// pingIdle leaves a connection that is lost for the pool to drop.
func pingIdle(pool *pgxpool.Pool) {
	ctx, cancel := context.WithTimeout(context.Background(), connectTimeout)
	defer cancel()
	for _, conn := range pool.AcquireAllIdle(ctx) {
		conn.Ping(ctx)
		conn.Release()
	}
}

// keepAwake takes a connection's notifications, and returns when it is lost or ctx ends.
func (db *postgres) keepAwake(ctx context.Context, conn *pgconn.PgConn) {
	for ctx.Err() == nil && !conn.IsClosed() {
		quiet, cancel := context.WithTimeout(ctx, db.pingInterval())
		for conn.WaitForNotification(quiet) == nil {
		}
		cancel()
		answered, cancel := context.WithTimeout(ctx, roundTripTimeout)
		err := conn.Ping(answered)
		cancel()
		if err != nil {
			return
		}
	}
}

var errSharedSessions = errors.New("its address leads to a pooler in transaction or statement mode, which does not " +
	"keep the locks that show a gateway to be alive; give the database's direct address, " +
	"or set pool_mode = session for it in PgBouncer")

// checkOwnSession refuses a pooler that moves a connection between the server's sessions, or has two share one.
// It must come first on a connection, since settings that are made on a shared session stay for others.
func (db *postgres) checkOwnSession(ctx context.Context, conn *pgconn.PgConn) error {
	if db.ownsSessions.Load() {
		return nil
	}
	ours, err := sessionOf(ctx, conn)
	if err == nil && ours != strconv.Itoa(int(conn.PID())) { // something stands in between
		err = db.compareSessions(ctx, conn, ours)
	}
	db.ownsSessions.Store(err == nil)
	return err
}

// compareSessions finds out a pooler whether it hands out the session that was used last, or each in turn.
func (db *postgres) compareSessions(ctx context.Context, conn *pgconn.PgConn, ours string) error {
	second, err := pgconn.ConnectConfig(ctx, db.config)
	if err != nil {
		return briefly(err)
	}
	defer hangUp(second)
	for _, asked := range []*pgconn.PgConn{conn, second, conn, second, second, conn} {
		session, err := sessionOf(ctx, asked)
		if err != nil {
			return fmt.Errorf("its pooler gave no second connection: %w", err)
		}
		if (session == ours) != (asked == conn) {
			return errSharedSessions
		}
	}
	return nil
}

func sessionOf(ctx context.Context, conn *pgconn.PgConn) (string, error) {
	results, err := conn.Exec(ctx, `SELECT pg_backend_pid()`).ReadAll()
	if err != nil {
		return "", err
	}
	return string(results[0].Rows[0][0]), nil
}
