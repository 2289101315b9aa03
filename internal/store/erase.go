package store

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
)

// One transaction erases no more than this, so that calls get their turn in between.
const eraseRows, eraseBytes = 1000, 16 << 20

// What an open or forwarded call has is needed to send, resolve or undo it.
const (
	needsDetails  = `(` + isOpen + ` OR ` + isForwarded + `)`
	pastRetention = `SELECT d.seq, length(d.sealed) FROM details d LEFT JOIN calls c ON c.seq = abs(d.seq)
		WHERE d.erase_at <= ? AND (c.seq IS NULL OR NOT ` + needsDetails + `) LIMIT ?`
	overBudget = `SELECT l.seq, coalesce(length(d.sealed), 0) FROM large_details l
		LEFT JOIN details d ON d.seq = l.seq LEFT JOIN calls c ON c.seq = l.call_seq
		WHERE l.account = '' AND (c.seq IS NULL OR NOT ` + needsDetails + `) LIMIT ?`
)

func (s *Store) eraseDetails(now time.Time) error {
	return errors.Join(s.eraseAll("were past their retention", pastRetention, micros(now), eraseRows),
		s.eraseAll("were over their requester's budget of bytes", overBudget, eraseRows))
}

type sizedDetail struct{ seq, size int64 }

func (r Reader) sized(query string, args ...any) ([]sizedDetail, error) {
	return list(r, func(d *sizedDetail) []any { return []any{&d.seq, &d.size} }, query, args...)
}

// eraseAll erases the details that a query lists, and records why. An idle process takes no lock.
func (s *Store) eraseAll(why, query string, args ...any) error {
	for {
		if due, err := s.sized(query, args...); err != nil || due == nil {
			return err
		}
		s.hasErased.Store(true)
		if err := s.Update(func(tx *Tx) error { return tx.eraseSome(why, query, args) }); err != nil {
			return err
		}
	}
}

func (tx *Tx) eraseSome(why, query string, args []any) error {
	due, err := tx.sized(query, args...)
	var erased, bytes int64
	for _, d := range due {
		if err != nil || bytes >= eraseBytes {
			break
		}
		err = tx.exec(`DELETE FROM details WHERE seq = ?`, d.seq)
		err = errors.Join(err, tx.exec(`DELETE FROM large_details WHERE seq = ?`, d.seq))
		erased, bytes = erased+min(d.size, 1), bytes+d.size
	}
	if err != nil || erased == 0 {
		return err
	}
	reason := fmt.Sprintf("%d payloads %s", erased, why)
	return tx.Record(&audit.Record{Event: audit.DetailsErased, Call: call.Call{Reason: reason}})
}

// A timedTable has payloads, each with a time to go and under the place of a record of its call.
type timedTable struct{ name, seq, due string }

var timedTables = []timedTable{
	{"details", "seq", "erase_at"}, {"read_notes", "seq", "expires_at"}, {"probes", "call_seq", "erase_at"},
}

// retentionCursor holds the terms that Shorten has last been through with.
const retentionCursor = "(retention)"

// Shorten brings forward the erasure of what is stored, wherever retain now gives it less time. Zero from
// retain leaves a call as it is. Terms stands for retain, and is 0 for the defaults: the same are applied only once.
func (s *Store) Shorten(ctx context.Context, terms int64, retain func(*call.Call) time.Duration) error {
	if applied, err := s.Cursor(retentionCursor); err != nil || applied == terms {
		return err
	}
	for _, table := range timedTables {
		for after, more := int64(math.MinInt64), true; more; {
			var err error
			after, more, err = s.shortenPage(table, after, retain)
			if err := errors.Join(err, ctx.Err()); err != nil {
				return err
			}
		}
	}
	return s.Update(func(tx *Tx) error { return tx.PutCursor(retentionCursor, terms) })
}

func (s *Store) shortenPage(t timedTable, after int64, retain func(*call.Call) time.Duration) (int64, bool, error) {
	type row struct {
		seq, due, size int64
		line           []byte
	}
	rows, err := list(s.Reader, func(r *row) []any { return []any{&r.seq, &r.due, &r.size, &r.line} }, fmt.Sprintf(
		`SELECT t.%[2]s, t.%[3]s, coalesce(length(t.sealed), 0), r.line FROM %[1]s t
		LEFT JOIN records r ON r.seq = abs(t.%[2]s) WHERE t.%[2]s > ? ORDER BY t.%[2]s LIMIT ?`, t.name, t.seq, t.due),
		after, eraseRows)
	var sooner []row
	var bytes int64
	for _, r := range rows {
		if bytes >= eraseBytes { // SQLite writes the whole row again
			break
		}
		after = r.seq
		entry, err := audit.ParseEntry(r.line)
		if err != nil {
			continue
		}
		kept := retain(&entry.Call)
		if due := micros(entry.Time.Add(kept)); kept > 0 && due < r.due {
			sooner, bytes = append(sooner, row{seq: r.seq, due: due}), bytes+r.size
		}
	}
	if err != nil || sooner == nil {
		return after, rows != nil, err
	}
	update := fmt.Sprintf(`UPDATE %s SET %s = ? WHERE %s = ?`, t.name, t.due, t.seq)
	return after, true, s.Update(func(tx *Tx) (err error) {
		for _, r := range sooner {
			err = errors.Join(err, tx.exec(update, r.due, r.seq))
		}
		return err
	})
}
