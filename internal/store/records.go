package store

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/writehold/writehold/internal/record/audit"
)

type recordRow struct {
	seq    int64
	callID string
	line   string
}

// Record appends r to the log. A change of a call's state goes through Move.
func (tx *Tx) Record(r *audit.Record) error {
	tx.append(r.ID, r.Body())
	tx.note(tx.store.noted(r))
	return nil
}

// RecordLater appends r to the log in a moment.
func (s *Store) RecordLater(r *audit.Record) { s.RecordRead(r, nil, 0) }

func (tx *Tx) append(callID string, body []byte) {
	line := tx.head.Append(body, tx.Now)
	tx.buffered = append(tx.buffered, recordRow{tx.head.Seq, callID, line})
	tx.writes++
}

const (
	insertRecord  = `INSERT INTO records (seq, call_id, line) VALUES (?, ?, ?)`
	rowsPerInsert = 8
)

var insertRecords = insertRecord + strings.Repeat(`, (?, ?, ?)`, rowsPerInsert-1)

func (tx *Tx) flush() error {
	args := make([]any, 0, 3*rowsPerInsert)
	for len(tx.buffered) > 0 {
		query, n := insertRecord, 1
		if len(tx.buffered) >= rowsPerInsert {
			query, n = insertRecords, rowsPerInsert
		}
		args = args[:0]
		for _, row := range tx.buffered[:n] {
			args = append(args, row.seq, row.callID, row.line)
		}
		if err := tx.db.queue(query, args...); err != nil {
			return tx.failed(err)
		}
		tx.buffered = tx.buffered[n:]
	}
	return nil
}

// flushed makes this transaction's own records visible to its next query.
func (r Reader) flushed() error {
	if r.tx == nil {
		return nil
	}
	return r.tx.flush()
}

// recordAt returns where the log stood after a record. Found is false if it is missing or was edited.
func (r Reader) recordAt(seq int64) (h audit.Head, found bool, err error) {
	line, err := value[[]byte](r, `SELECT line FROM records WHERE seq = ?`, seq)
	h, found = audit.HeadOf(line)
	return h, found, err
}

func (r Reader) lines(query string, args ...any) (lines [][]byte, err error) {
	if err := r.flushed(); err != nil {
		return nil, err
	}
	return list(r, one[[]byte], query, args...)
}

// Trace returns one call's records, oldest first.
func (r Reader) Trace(callID string) ([][]byte, error) { return r.TraceAfter(callID, 0) }

// TraceAfter is Trace without the records up to seq.
func (r Reader) TraceAfter(callID string, seq int64) ([][]byte, error) {
	return r.lines(`SELECT line FROM records WHERE call_id = ? AND seq > ? ORDER BY seq`, callID, seq)
}

// LatestRecords returns the last n records, oldest first.
func (r Reader) LatestRecords(n int) ([][]byte, error) {
	return r.lines(`SELECT line FROM (SELECT seq, line FROM records ORDER BY seq DESC LIMIT ?) AS latest ORDER BY seq`, n)
}

// LatestOf returns the last n records that are filed under an id, newest first.
func (r Reader) LatestOf(id string, n int) ([][]byte, error) {
	return r.lines(`SELECT line FROM records WHERE call_id = ? ORDER BY seq DESC LIMIT ?`, id, n)
}

// RecordCount returns the length of the log.
func (r Reader) RecordCount() (int64, error) {
	h, err := r.readHead()
	return h.Seq, err
}

// ErrUnknownCall reports an id that no call has.
var ErrUnknownCall = errors.New("no call has that id")

// FindID returns the id of the one call that begins with prefix.
func (r Reader) FindID(prefix string) (string, error) {
	prefix = strings.ToLower(strings.TrimSpace(prefix))
	// Ids are digits and letters, so all that have the prefix sort below prefix~.
	ids, err := r.lines(`SELECT DISTINCT call_id FROM records WHERE call_id >= ? AND call_id < ? AND call_id <> '' LIMIT 2`, prefix, prefix+"~")
	switch {
	case err != nil:
		return "", err
	case len(ids) == 0 || prefix == "":
		return "", r.notFound(prefix)
	case len(ids) > 1:
		return "", fmt.Errorf("%q begins more than one id (%s, %s); give more of it", prefix, ids[0], ids[1])
	}
	return string(ids[0]), nil
}

func (r Reader) notFound(prefix string) error {
	switch archived, err := r.archivedCalls(prefix); {
	case err != nil:
		return err
	case len(archived) == 0 || prefix == "":
		return fmt.Errorf("%w: %q", ErrUnknownCall, prefix)
	case len(archived) > 1:
		return fmt.Errorf("%q begins more than one archived id (%s, %s); give more of it", prefix, archived[0].ID, archived[1].ID)
	default:
		return &archived[0]
	}
}

// VisitUnfiled visits the records before seq that belong to no call, such as those of the policy.
func (r Reader) VisitUnfiled(before int64, visit Visit) error {
	return r.visit(visit, `SELECT seq, line FROM records WHERE call_id = '' AND seq < ? ORDER BY seq DESC LIMIT ?`, before, math.MaxInt)
}

// IsSpent reports whether the log says that the call has been claimed before, or has ended.
func (r Reader) IsSpent(callID string) (bool, error) {
	lines, err := r.Trace(callID)
	for _, line := range lines {
		if entry, err := audit.ParseEntry(line); err != nil || entry.Event == string(entry.State) && !entry.State.Waiting() {
			return true, err
		}
	}
	return false, err
}

// RecordIfRoom is RecordLater for the record of a refusal while the store is
// failing. Past the queue's bound it is dropped, so that memory stays bounded.
func (s *Store) RecordIfRoom(r *audit.Record) {
	if s.writer.queued.Load() < maxQueued {
		s.RecordLater(r)
	}
}
