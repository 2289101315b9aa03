package store

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/writehold/writehold/internal/lib/backoff"
)

// reconnectInterval is the pause before a lost connection is made again.
const reconnectInterval = 250 * time.Millisecond

func (db *postgres) watch(ctx context.Context, woken func()) {
	config := db.config.Copy()
	config.OnNotification = func(_ *pgconn.PgConn, n *pgconn.Notification) {
		if n.Payload != db.self {
			woken()
		}
	}
	db.watching.Go(func() {
		for ctx.Err() == nil {
			db.listen(ctx, config, woken)
			backoff.Sleep(ctx, reconnectInterval)
		}
	})
}

// listen returns when the connection is lost.
func (db *postgres) listen(ctx context.Context, config *pgconn.Config, woken func()) {
	setUp, cancel := context.WithTimeout(ctx, roundTripTimeout)
	defer cancel()
	conn, err := db.connect(setUp, config)
	if err != nil {
		return
	}
	defer hangUp(conn)
	if _, err := conn.Exec(setUp, `LISTEN writehold`).ReadAll(); err != nil || db.showAlive(setUp, conn) != nil {
		return
	}
	woken() // for whatever happened while nobody listened
	db.keepAwake(ctx, conn)
}

// lock waits on a connection of its own. The lock goes when that connection does.
func (db *postgres) lock(ctx context.Context, name string) (unlock func(), err error) {
	conn, err := db.connect(ctx, db.config)
	if err != nil {
		return nil, err
	}
	if _, err := conn.Exec(ctx, fmt.Sprintf(`SET statement_timeout = 0; SELECT pg_advisory_lock(%d)`, lockID("lock "+name))).ReadAll(); err != nil {
		hangUp(conn)
		return nil, err
	}
	held, release := context.WithCancel(context.Background())
	var awake sync.WaitGroup
	awake.Go(func() { db.keepAwake(held, conn) })
	return func() {
		release()
		awake.Wait()
		hangUp(conn)
	}, nil
}
