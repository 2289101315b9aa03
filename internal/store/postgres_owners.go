package store

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// A process holds an advisory lock of its own on the connection that it claims
// calls on, and on the one that it listens on. A free lock does not prove it
// dead: PostgreSQL may have restarted, or the network have failed. So whoever
// finds the lock free notes the time, a process that comes back wipes the note,
// and it counts as dead only when the note is older than any claim's send-by time.

// absentFor is how long a process is missed before it counts as dead.
const absentFor = SendWithin + 2*time.Second

// lockID returns the number of a named advisory lock.
func lockID(name string) int64 {
	sum := sha256.Sum256([]byte(name))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}

// insertOwner returns SQL without arguments. An id is digits and letters, and so needs no escaping.
func (db *postgres) insertOwner() string {
	return fmt.Sprintf(`INSERT INTO owners (id, lock_id, missed_at) VALUES ('%s', %d, 0) ON CONFLICT (id) DO UPDATE SET missed_at = 0`, db.self, lockID(db.self))
}

// showAlive takes this process's own lock on a new connection, and wipes any note that it was missed.
func (db *postgres) showAlive(ctx context.Context, conn *pgconn.PgConn) error {
	statements := fmt.Sprintf(`SELECT pg_advisory_lock_shared(%d);`, lockID(db.self))
	if db.enlisted.Load() {
		statements += db.insertOwner()
	}
	_, err := conn.Exec(ctx, statements).ReadAll()
	return err
}

func (db *postgres) enlist() error {
	db.enlisted.Store(true)
	return Reader{run: db}.scan(nil, db.insertOwner())
}

// liveOwners caches who was alive a moment ago.
type liveOwners struct {
	owners []string
	until  time.Time
}

// alive caches a yes for a second. A no always comes from the database.
func (db *postgres) alive(owner string) bool {
	if l := db.liveOwners.Load(); l != nil && slices.Contains(l.owners, owner) && time.Now().Before(l.until) {
		return true
	}
	until := time.Now().Add(time.Second)
	owners, err := list(Reader{run: db}, one[string], `SELECT id FROM owners`)
	if err != nil {
		return true
	}
	db.liveOwners.Store(&liveOwners{owners, until})
	return slices.Contains(owners, owner)
}

func (db *postgres) gateways() (n int, err error) {
	if err := db.sweep(); err != nil {
		return 0, err
	}
	err = Reader{run: db}.scan([]any{&n}, `SELECT count(*) FROM owners WHERE missed_at = 0`)
	return n, err
}

const (
	dropDead = `DELETE FROM owners WHERE missed_at BETWEEN 1 AND ` + selectClock + ` - ?`
	// The lock is kept until the note commits, so a process that comes back wipes it afterwards.
	noteMissing = `UPDATE owners SET missed_at = ` + selectClock + ` WHERE missed_at = 0 AND pg_try_advisory_xact_lock(lock_id)`
	// The server's own time-outs pass over a process that hangs halfway through a round trip.
	endHung = `SELECT pg_terminate_backend(a.pid) FROM pg_locks l JOIN pg_stat_activity a ON a.pid = l.pid
		WHERE l.locktype = 'advisory' AND (l.classid, l.objid, l.objsubid) = (` + writersLock + `, 2) AND l.granted
		AND a.datname = current_database() AND a.usename = session_user
		AND a.wait_event_type = 'Client' AND a.state_change < clock_timestamp() - ? * interval '1 microsecond'`
)

// sweep writes nothing while all are well.
func (db *postgres) sweep() error {
	s := session{pool: db.readers}
	defer s.end()
	s.queueClock(func(time.Time) {})
	s.queue(endHung, hungAfter.Microseconds())
	s.queue(dropDead, absentFor.Microseconds())
	s.queue(noteMissing)
	return s.flush()
}
