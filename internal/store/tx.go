package store

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store/statekey"
)

// A Tx is a transaction that excludes every other writer, in every process.
type Tx struct {
	Reader
	Now time.Time

	store       *Store
	db          runner
	start, head head
	buffered    []recordRow // appended to the log, not yet inserted
	notes       bufferedNotes
	moved       []*call.Call // for the Observer, if this commits
	writes      int
	wake        bool
	broken      error

	// Answers that are the same for many calls of a batch.
	guards   map[string][]Turn
	doubtful map[string][]*call.Call
	labels   map[string]call.Labels

	// See prefetch.
	newTwins       map[string]bool // twin digests that no call has
	claims         map[int64]int64 // the last_seq of this process's claims, by seq
	prefetchClaims bool            // the batch is large enough to ask for claims
}

// head is the row that every transaction reads first and writes last.
type head struct {
	audit.Head
	epoch     int64
	rotations int // of the key
}

func (c *committer) newTx(at head) *Tx {
	tx := &Tx{
		store: c.store, db: c.db.writing(), start: at, head: at,
		guards: map[string][]Turn{}, doubtful: map[string][]*call.Call{}, labels: map[string]call.Labels{},
	}
	tx.Reader = Reader{Key: c.store.Key, run: tx.db, tx: tx}
	return tx
}

// Wake has every process look at the store again once this commits.
func (tx *Tx) Wake() { tx.wake = true }

// runAll runs each write. One that refuses before writing fails alone; any
// other failure takes the batch with it.
func (tx *Tx) runAll(writes []write) error {
	for i := range writes {
		if tx.broken != nil {
			break
		}
		before := tx.writes
		writes[i].err = writes[i].run(tx)
		if writes[i].err != nil && tx.writes != before {
			return writes[i].err
		}
	}
	return tx.broken
}

// exec counts as a write even if it matches no row, since on PostgreSQL it is not sent yet.
func (tx *Tx) exec(query string, args ...any) error {
	tx.writes++
	return tx.failed(tx.db.queue(query, args...))
}

// change is exec that says how many rows it matched. It costs a round trip.
func (tx *Tx) change(query string, args ...any) (rows int64, err error) {
	rows, err = tx.db.exec(query, args...)
	if rows > 0 {
		tx.writes++
	}
	return rows, tx.failed(err)
}

// finish writes the buffered records and the new head.
func (tx *Tx) finish(sign bool) error {
	if err := errors.Join(tx.flush(), tx.flushNotes()); err != nil {
		return err
	}
	if sign {
		line := audit.Sign(tx.Key, tx.head.Head, tx.Now)
		if err := tx.exec(`INSERT INTO checkpoints (seq, line) VALUES (?, ?) ON CONFLICT (seq) DO UPDATE SET line = excluded.line`,
			tx.head.Seq, string(line)); err != nil {
			return err
		}
	}
	if tx.head == tx.start {
		return nil
	}
	secret, err := tx.Key.Generation(tx.head.rotations)
	if err != nil {
		return err
	}
	return tx.exec(`UPDATE head SET seq = ?, hash = ?, epoch = ?, seal = ?`, tx.head.Seq, tx.head.Hash, tx.head.epoch, tx.head.seal(secret))
}

// ErrHeadForged reports a head that writehold did not write.
var ErrHeadForged = errors.New("the head of the log was altered, or the key is not this store's; restore the state folder from a backup")

// readHead also has the key follow the store's rotations.
func (r Reader) readHead() (h head, err error) {
	seen := r.Key.InForce() // before the head is read, which a rotation may follow
	var seal string
	if err := r.scan([]any{&h.Seq, &h.Hash, &h.epoch, &seal}, `SELECT seq, hash, epoch, seal FROM head`); err != nil {
		return h, err
	}
	if rotations, _, rotated := strings.Cut(seal, ":"); rotated {
		h.rotations, _ = strconv.Atoi(rotations)
	}
	secret, err := r.Key.Generation(h.rotations)
	if err != nil {
		return h, fmt.Errorf("the store's key has been rotated, and %w; give this process the whole key", err)
	}
	if h.rotations < seen.Number || subtle.ConstantTimeCompare([]byte(seal), []byte(h.seal(secret))) != 1 {
		return h, ErrHeadForged
	}
	if h.rotations > seen.Number {
		secret.Adopt()
	}
	return h, nil
}

// seal begins with the number of rotations, if there have been any.
func (h head) seal(secret statekey.Generation) string {
	stamp := secret.Stamp("head", fmt.Appendf(nil, "%d %s %d", h.Seq, h.Hash, h.epoch))
	if h.rotations == 0 {
		return stamp
	}
	return strconv.Itoa(h.rotations) + ":" + stamp
}

func micros(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMicro()
}

func fromMicros(n int64) time.Time {
	if n == 0 {
		return time.Time{}
	}
	return time.UnixMicro(n).UTC()
}
