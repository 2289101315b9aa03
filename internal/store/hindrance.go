package store

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/writehold/writehold/internal/lib/job"
)

// What keeps a store from being written.
var (
	ErrDiskFull = errors.New("is full")
	ErrHeld     = errors.New("the store is held")
)

// heldFor is how long one process must keep the store for Hindrance to name it.
const heldFor = 2 * time.Second

// Hindrance returns what keeps the store from being written, or nil if it finds nothing.
// It writes nothing to the database, and waits only while another process has that.
func (s *Store) Hindrance() error { return cmp.Or(s.db.hindrance(), s.Ready()) }

func (db *sqliteDB) hindrance() error {
	if err := checkRoom(db.dir); err != nil {
		return err
	}
	holder := db.holder()
	for start := time.Now(); holder != 0 && holder == db.holder(); time.Sleep(time.Millisecond) {
		if job.Suspended(holder) || time.Since(start) > heldFor {
			return heldBy(holder)
		}
	}
	return nil
}

// walWriteLock is the byte of the -shm file that SQLite locks for a write.
const walWriteLock = 120

// holder returns the process that is writing, or 0 if none is or the system does not say.
func (db *sqliteDB) holder() int {
	return cmp.Or(job.LockingByte(filepath.Join(db.dir, databaseFile+"-shm"), walWriteLock),
		job.LockingFile(filepath.Join(db.dir, locksFolder, logEndFile)))
}

func heldBy(pid int) error {
	switch {
	case pid == 0:
		return fmt.Errorf("%w by another process, which has kept it locked for %s", ErrHeld, lockTimeout)
	case job.Suspended(pid):
		return fmt.Errorf("%w by %s, which is suspended", ErrHeld, job.Name(pid))
	}
	return fmt.Errorf("%w by %s, which keeps it locked", ErrHeld, job.Name(pid))
}

func diskFull(dir string) error { return fmt.Errorf("the disk that has %s %w", dir, ErrDiskFull) }

// checkRoom writes about as much as a commit does. The free blocks would not show a quota.
func checkRoom(dir string) error {
	file, err := os.CreateTemp(dir, "room")
	if err == nil {
		defer os.Remove(file.Name())
		_, err = file.Write(make([]byte, 128<<10))
		err = errors.Join(err, file.Close())
	}
	if job.IsDiskFull(err) {
		return diskFull(dir)
	}
	return nil
}

// blameDisk names a full disk, which SQLite also reports as an I/O error or a file that does not open.
func blameDisk(dir string, err error) error {
	failure, ok := errors.AsType[*sqlite.Error](err)
	switch {
	case job.IsDiskFull(err), ok && failure.Code() == sqlite3.SQLITE_FULL:
		return diskFull(dir)
	case ok:
		return cmp.Or(checkRoom(dir), err)
	}
	return err
}

const selectHolder = `SELECT a.pid::bigint, coalesce(a.application_name, ''),
		coalesce(host(a.client_addr) || ' port ' || a.client_port, 'the database''s own machine')
	FROM pg_locks l JOIN pg_stat_activity a ON a.pid = l.pid
	WHERE l.locktype = 'advisory' AND (l.classid, l.objid, l.objsubid) = (` + writersLock + `, 2) AND l.granted
	AND a.datname = current_database() AND a.xact_start < clock_timestamp() - ? * interval '1 microsecond'`

// hindrance cannot see the server's disk, which PostgreSQL names itself when a write fails.
func (db *postgres) hindrance() error {
	var session int64
	var name, from string
	err := Reader{run: db}.scan([]any{&session, &name, &from}, selectHolder, heldFor.Microseconds())
	if err != nil || session == 0 {
		return err
	}
	return fmt.Errorf("%w by PostgreSQL's session %d (%s, from %s), which is ended once it has been silent for %s",
		ErrHeld, session, name, from, hungAfter)
}
