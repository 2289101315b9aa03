package store

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/writehold/writehold/internal/call"
)

// SendWithin is how long after its claim a call may leave. A process that was
// suspended or cut off in between must not send what was checked long ago.
const SendWithin = 15 * time.Second

// SendBy returns the last moment, by this machine's clock, at which a call
// that this transaction claims may leave.
func (tx *Tx) SendBy() time.Time { return call.OnThisMachine(tx.Now.Add(SendWithin)) }

// Enlist makes this process one that may claim calls, and returns its name.
func (s *Store) Enlist() (string, error) { return s.self, s.db.enlist() }

// Alive reports whether the named process could still send what it has claimed. In doubt it says yes.
func (s *Store) Alive(owner string) bool {
	return owner != "" && (owner == s.self || s.db.alive(owner))
}

// Gateways returns how many enlisted processes run, and clears away what dead ones left.
func (s *Store) Gateways() (int, error) { return s.db.gateways() }

// Lead waits, without polling, until this is the one process on the machine that
// has the named job, such as serving a port. The system passes the job on if the process dies.
func (s *Store) Lead(ctx context.Context, job string) (resign func(), err error) {
	return lockFile(ctx, s.Dir, s.Key.Tag("job", []byte(job)))
}

// TakeChore reports whether it falls to this process to do the named chore, because none on the machine has
// taken it within the interval. Two may take it at once.
func (s *Store) TakeChore(name string, interval time.Duration) bool {
	path := filepath.Join(s.Dir, locksFolder, "chore-"+name)
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()).Abs() < interval {
		return false
	}
	os.WriteFile(path, []byte{'\n'}, 0o600) // without the file, every process does it
	return true
}

// Self returns the name under which this process enlists.
func (s *Store) Self() string { return s.self }

// SetServing notes that a process serves and why, if so, it is advisory. It forgets those that have gone.
func (tx *Tx) SetServing(owner string, cause call.Cause) error {
	others, err := list(tx.Reader, one[string], `SELECT owner FROM serving`)
	for _, other := range others {
		if err == nil && !tx.store.Alive(other) {
			err = tx.exec(`DELETE FROM serving WHERE owner = ?`, other)
		}
	}
	if err != nil {
		return err
	}
	return tx.exec(`INSERT INTO serving (owner, cause) VALUES (?, ?) ON CONFLICT (owner) DO UPDATE SET cause = excluded.cause`, owner, string(cause))
}

// Serving returns, sorted, what each live process has said with SetServing.
func (s *Store) Serving() (causes []call.Cause, err error) {
	err = s.each(func(row scanner) error {
		var owner string
		var cause call.Cause
		err := row.Scan(&owner, &cause)
		if s.Alive(owner) {
			causes = append(causes, cause)
		}
		return err
	}, `SELECT owner, cause FROM serving ORDER BY cause`)
	return causes, err
}
