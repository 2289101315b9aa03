package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

const (
	// maxReaders is how many connections a process reads on.
	maxReaders = 4
	forever    = 100 * 365 * 24 * time.Hour

	connectTimeout = 5 * time.Second
	// hungAfter is how long a process may sit on the writers' lock without a word.
	hungAfter = 10 * time.Second
	// statementTimeout bounds a statement at the server. It outlasts a wait for a process that hangs.
	statementTimeout = 2 * hungAfter
	// roundTripTimeout bounds a round trip here, for a server that cannot say that it has given up.
	roundTripTimeout = statementTimeout + 5*time.Second
)

// parseURL never quotes the URL: in a malformed one, any part may be the password.
func parseURL(url string) (*pgxpool.Config, error) {
	scheme, rest, _ := strings.Cut(url, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return nil, errors.New("its address does not begin with postgres://; write it like postgres://USER:PASSWORD@HOST:5432/DATABASE")
	}
	if at := strings.LastIndexByte(rest, '@'); at >= 0 && strings.ContainsAny(rest[:at], "@/?#") {
		return nil, errors.New("its address is ambiguous; in a user name, password or option, write @ / ? # as %40 %2F %3F %23")
	}
	pool, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, errors.New("its address cannot be read; check its port, its options and the files that they name, and write a % in the password as %25")
	}
	pool.MinConns, pool.MinIdleConns, pool.MaxConns = 0, 0, maxReaders
	// The writer's connection shows that this process lives, so it is never retired.
	pool.MaxConnLifetime, pool.MaxConnIdleTime = forever, forever
	pool.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false } // session.flush tries again
	config := pool.ConnConfig
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite // a standby's answers are stale
	config.DialFunc = (&net.Dialer{KeepAliveConfig: net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: 2 * time.Second, Count: 3}}).DialContext
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "writehold")
	return pool, nil
}

// describe names a database without its password.
func describe(pool *pgxpool.Config) string {
	config := pool.ConnConfig
	return fmt.Sprintf("postgres://%s@%s/%s", config.User, net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port))), config.Database)
}

// settings override the server's, the role's and the URL's.
func (db *postgres) settings() string {
	return fmt.Sprintf(`SET client_encoding = 'UTF8';
		SET default_transaction_isolation = 'read committed'; -- what is read after the lock must be current
		SET statement_timeout = %d; SET lock_timeout = 0; SET idle_in_transaction_session_timeout = %d;
		SET idle_session_timeout = %d;
		SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3; SET tcp_user_timeout = %[2]d;
		-- A plan is made once, perhaps while its table is still small, and must suit a large one.
		SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off;
		-- With less than "on", a crash or a failover can lose a commit and revive a spent approval.
		SELECT set_config('synchronous_commit', CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, false);
		SELECT current_setting('fsync'), current_setting('server_encoding')`,
		statementTimeout.Milliseconds(), hungAfter.Milliseconds(), db.silentFor.Milliseconds())
}

// newPool connects only when it is first used. It runs each of setUp on every new connection.
func newPool(config *pgxpool.Config, setUp ...func(context.Context, *pgconn.PgConn) error) (*pgxpool.Pool, error) {
	config = config.Copy()
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, roundTripTimeout)
		defer cancel()
		for _, step := range setUp {
			if err := step(ctx, conn.PgConn()); err != nil {
				return err
			}
		}
		return nil
	}
	return pgxpool.NewWithConfig(context.Background(), config)
}

// briefly shortens a failure to connect, which has a line for each address that was tried.
func briefly(err error) error {
	if failure, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		reason, _, _ := strings.Cut(failure.Unwrap().Error(), "\n")
		return fmt.Errorf("cannot connect to PostgreSQL: %s", reason)
	}
	return err
}

// connect makes a connection outside the pools, for waiting on.
func (db *postgres) connect(ctx context.Context, config *pgconn.Config) (*pgconn.PgConn, error) {
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, briefly(err)
	}
	if err := db.configure(ctx, conn); err != nil {
		hangUp(conn)
		return nil, err
	}
	return conn, nil
}

func hangUp(conn *pgconn.PgConn) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	conn.Close(ctx)
}

func (db *postgres) configure(ctx context.Context, conn *pgconn.PgConn) error {
	results, err := conn.Exec(ctx, db.settings()).ReadAll()
	if err != nil {
		return fmt.Errorf("cannot set up the connection, which needs PostgreSQL 14 or later: %w", err)
	}
	switch server := results[len(results)-1].Rows[0]; {
	case string(server[0]) != "on" && !isNeon(ctx, conn):
		return errors.New("the server has fsync turned off, so a power cut could revive a spent approval; turn it on")
	case string(server[1]) != "UTF8":
		return fmt.Errorf("the database's encoding is %s; make one with ENCODING 'UTF8'", server[1])
	}
	return nil
}

// isNeon reports whether each commit waits for Neon's safekeepers, which sync it in the server's place.
// The view lists a setting only if a loaded extension has defined it.
func isNeon(ctx context.Context, conn *pgconn.PgConn) bool {
	results, err := conn.Exec(ctx, `SELECT 1 FROM pg_catalog.pg_settings WHERE name = 'neon.safekeepers' AND setting <> ''
		AND current_setting('synchronous_standby_names') = 'walproposer'`).ReadAll()
	return err == nil && len(results[0].Rows) > 0
}
