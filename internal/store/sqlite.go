package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/atomicfile"
)

// lockTimeout is how long a write waits for other processes' writes.
const lockTimeout = 5 * time.Second

// A commit need not wait for the file's times to be synced. Where the call is missing, SQLite uses fsync.
func init() { sqlite.Fdatasync(true) }

// An sqliteDB is an SQLite file: one connection that writes, and a few that read.
type sqliteDB struct {
	dir     string
	self    string
	opened  map[string]os.FileInfo // the database and its write-ahead log, by path
	readers *sql.DB
	writers *sql.DB
	conn    *sql.Conn
	read    *statements
	write   *statements

	ownWaiting bool         // whenFree does the waiting, not SQLite
	presence   *flock.Flock // nil until this process enlists
}

// createSQLite makes an empty database under another name and moves it into
// place, since processes that race to switch one file to WAL refuse each other.
func createSQLite(dir string) error {
	draft := filepath.Join(dir, databaseFile+".new")
	if err := os.WriteFile(draft, nil, 0o600); err != nil {
		return err
	}
	db, err := sql.Open("sqlite", dataSource(draft))
	if err != nil {
		return err
	}
	_, err = db.Exec("PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL")
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	// SQLite would apply the write-ahead log of a deleted database to this one.
	final := filepath.Join(dir, databaseFile)
	if err := os.RemoveAll(final + "-wal"); err != nil {
		return err
	}
	if err := os.Rename(draft, final); err != nil {
		return err
	}
	return atomicfile.SyncName(draft)
}

func openSQLite(dir, self string) (db *sqliteDB, err error) {
	db = &sqliteDB{dir: dir, self: self, opened: map[string]os.FileInfo{}}
	path := filepath.Join(dir, databaseFile)
	db.opened[path], err = os.Stat(path)
	if err != nil {
		return nil, err
	}
	busyTimeout := fmt.Sprintf("busy_timeout(%d)", lockTimeout.Milliseconds())
	db.readers, err = sql.Open("sqlite", dataSource(path, busyTimeout, "query_only(1)"))
	if err != nil {
		return nil, err
	}
	db.readers.SetMaxOpenConns(4)
	// With less than FULL a power cut can lose a commit and revive a spent approval.
	db.writers, err = sql.Open("sqlite", dataSource(path, busyTimeout, "synchronous(FULL)", "fullfsync(1)",
		"secure_delete(FAST)", "wal_autocheckpoint(4000)", "journal_size_limit(33554432)"))
	if err != nil {
		return nil, err
	}
	db.conn, err = db.writers.Conn(context.Background())
	if err != nil {
		return nil, errors.Join(err, db.writers.Close())
	}
	db.read, db.write = newStatements(db.readers), newStatements(db.conn)
	if _, err := db.schemaVersion(); err != nil { // the first read opens the write-ahead log
		return nil, errors.Join(err, db.close())
	}
	if log, err := os.Stat(path + "-wal"); err == nil {
		db.opened[path+"-wal"] = log
	}
	return db, nil
}

func (db *sqliteDB) reading() querier { return db.read }
func (db *sqliteDB) writing() runner  { return db.write }

func isDamaged(err error) bool {
	failure, ok := errors.AsType[*sqlite.Error](err)
	return ok && (failure.Code()&0xff == sqlite3.SQLITE_CORRUPT || failure.Code() == sqlite3.SQLITE_NOTADB)
}

func dataSource(path string, pragmas ...string) string {
	path, _ = filepath.Abs(path)
	path = "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")
	return (&url.URL{Scheme: "file", Path: path, RawQuery: url.Values{"_pragma": pragmas}.Encode()}).String()
}

func (db *sqliteDB) begin() error {
	// SQLite would go on writing to a file that nobody can find again.
	for path, opened := range db.opened {
		if now, err := os.Stat(path); err != nil || !os.SameFile(now, opened) {
			return fmt.Errorf("%s was moved or deleted; stop every writehold that uses it, and start again", path)
		}
	}
	return db.whenFree("BEGIN IMMEDIATE")
}

// neverWait turns SQLite's own waiting off. It sleeps for up to 100 ms at a time,
// and so starves one process while another is busy.
func (db *sqliteDB) neverWait() (err error) {
	if !db.ownWaiting {
		_, err = db.write.exec("PRAGMA busy_timeout = 0")
		db.ownWaiting = err == nil
	}
	return err
}

// whenFree runs a statement that takes the writers' lock, once other processes let it.
func (db *sqliteDB) whenFree(statement string) error {
	if err := db.neverWait(); err != nil {
		return err
	}
	for start := time.Now(); ; {
		_, err := db.write.exec(statement)
		if failure, ok := errors.AsType[*sqlite.Error](err); !ok || failure.Code()&0xff != sqlite3.SQLITE_BUSY {
			return err
		}
		waited := time.Since(start)
		if waited > lockTimeout {
			return heldBy(db.holder())
		}
		time.Sleep(100*time.Microsecond + rand.N(min(waited, 2*time.Millisecond)+1))
	}
}

func (db *sqliteDB) began() time.Time { return call.Now() }

func (db *sqliteDB) commit(wake bool) error {
	_, err := db.write.exec("COMMIT")
	if err == nil && wake {
		db.wakeOthers()
	}
	return err
}

// rollback fails, and does no harm, if the database has already rolled back.
func (db *sqliteDB) rollback() { db.write.exec("ROLLBACK") }

func (db *sqliteDB) connections() int { return 1 }

func (db *sqliteDB) schemaVersion() (version int, err error) {
	err = db.conn.QueryRowContext(context.Background(), "PRAGMA user_version").Scan(&version)
	return version, err
}

func (db *sqliteDB) migrateTo(version int, migration string) error {
	// Only INTEGER makes a primary key the row's own id.
	migration = strings.NewReplacer("BIGINT", "INTEGER", "BYTEA", "BLOB").Replace(migration)
	_, err := db.conn.ExecContext(context.Background(), fmt.Sprintf("%s; PRAGMA user_version = %d", migration, version))
	return err
}

// shortLog is the size up to which reading a write-ahead log again costs the next process less than emptying it.
const shortLog = 512 << 10

// closeForExit leaves the connections to the system while the write-ahead log is short. The last to close would
// move the log into the file and delete it, and the next would make it again, which is three syncs for each process.
// Every commit is synced already, and the next process reads the log as it would after a crash.
func (db *sqliteDB) closeForExit() error {
	if _, log := Database(db.dir); log == nil || log.Size() > shortLog {
		return db.close()
	}
	db.leave()
	return nil
}

func (db *sqliteDB) close() error {
	defer db.leave()
	db.read.close()
	db.write.close()
	return errors.Join(db.readers.Close(), db.conn.Close(), db.writers.Close())
}
