package store

import (
	"math"
	"time"

	"github.com/writehold/writehold/internal/record/audit"
)

// A Line is one row of a list of calls or records.
type Line struct {
	Seq     int64  // its place in the list, which for a call is that of its first record
	Text    []byte // the record, which for a stored call is its latest
	Stored  bool   // it is a call that has a row
	Request int    // how many bytes of its request are still kept
	Sealed  []byte // that request, if it is short
}

// requestColumns are a Line's Request and Sealed.
const requestColumns = `coalesce(length(d.sealed), 0), CASE WHEN length(d.sealed) <= 2048 THEN d.sealed END`

// A Span is the places between two others, which are left out.
type Span struct{ After, Before int64 }

// CallLines returns up to limit stored calls, newest first.
func (r Reader) CallLines(in Span, limit int) ([]Line, error) {
	return r.listLines(in, limit, `SELECT c.seq, r.line, true, `+requestColumns+`
		FROM calls c JOIN records r ON r.seq = c.last_seq LEFT JOIN details d ON d.seq = c.seq
		WHERE c.seq > ? AND c.seq < ? ORDER BY c.seq DESC LIMIT ?`)
}

// RecordLines returns up to limit records, newest first.
func (r Reader) RecordLines(in Span, limit int) ([]Line, error) {
	return r.listLines(in, limit, `SELECT seq, line, false, 0, NULL FROM records
		WHERE seq > ? AND seq < ? ORDER BY seq DESC LIMIT ?`)
}

// RecordAndCallLines is RecordLines with each stored call in the place of its first record.
func (r Reader) RecordAndCallLines(in Span, limit int) ([]Line, error) {
	return r.listLines(in, limit, `SELECT r.seq, coalesce(latest.line, r.line), c.seq IS NOT NULL, `+requestColumns+`
		FROM records r LEFT JOIN calls c ON c.seq = r.seq LEFT JOIN records latest ON latest.seq = c.last_seq
		LEFT JOIN details d ON d.seq = c.seq
		WHERE r.seq > ? AND r.seq < ? ORDER BY r.seq DESC LIMIT ?`)
}

func (r Reader) listLines(in Span, limit int, query string) ([]Line, error) {
	columns := func(l *Line) []any { return []any{&l.Seq, &l.Text, &l.Stored, &l.Request, &l.Sealed} }
	return list(r, columns, query, in.After, in.Before, limit)
}

// SeqAt returns the place of the first record from the given time on, or math.MaxInt64 if there is none.
// It bisects the log, so it takes the records to be in the order of their times.
func (r Reader) SeqAt(t time.Time) (int64, error) {
	last, err := r.RecordCount()
	found := int64(math.MaxInt64)
	for first := int64(1); first <= last && err == nil; {
		middle := first + (last-first)/2
		var line []byte // of the next record, where this one has been archived
		line, err = value[[]byte](r, `SELECT line FROM records WHERE seq >= ? ORDER BY seq LIMIT 1`, middle)
		if line != nil && audit.TimeOf(line).Before(t) {
			first = audit.SeqOf(line) + 1
			first = max(first, middle+1) // a record that was altered must not keep it in place
		} else {
			found, last = middle, middle-1
		}
	}
	return found, err
}
