package store

import (
	"database/sql"
	"errors"

	"github.com/writehold/writehold/internal/call"
)

// A Visit is given each line and its place, newest first, until it returns
// false. The line is good only until it returns, and it must not use the store.
type Visit func(seq int64, line []byte) (more bool)

// VisitCalls visits the latest record of up to limit stored calls that began before seq.
func (r Reader) VisitCalls(before int64, limit int, visit Visit) error {
	return r.visit(visit, `SELECT c.seq, r.line FROM calls c JOIN records r ON r.seq = c.last_seq WHERE c.seq < ? ORDER BY c.seq DESC LIMIT ?`, before, limit)
}

// VisitRecords visits up to limit records before seq.
func (r Reader) VisitRecords(before int64, limit int, visit Visit) error {
	return r.visit(visit, `SELECT seq, line FROM records WHERE seq < ? ORDER BY seq DESC LIMIT ?`, before, limit)
}

// visitPage is how many lines one query reads, since PostgreSQL's results come whole.
const visitPage = 1000

var errEnough = errors.New("no more rows are wanted")

func (r Reader) visit(visit Visit, query string, before int64, limit int) error {
	for seen := visitPage; seen == visitPage && limit > 0; limit -= visitPage {
		seen = 0
		var line sql.RawBytes
		err := r.each(func(row scanner) error {
			seen++
			if err := row.Scan(&before, &line); err != nil || visit(before, line) {
				return err
			}
			return errEnough
		}, query, before, min(limit, visitPage))
		if errors.Is(err, errEnough) {
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// CROSS JOIN makes SQLite start from the payloads, which are few beside the calls of all time.
const retainedRequests = `details d CROSS JOIN calls kept WHERE kept.seq = d.seq AND kept.state <> 'unjudged'`

// RetainedCalls returns up to limit judged calls after seq whose requests have not been erased, oldest first.
func (r Reader) RetainedCalls(after int64, limit int) ([]*call.Call, error) {
	return r.calls(`c.seq IN (SELECT d.seq FROM `+retainedRequests+`
		AND d.seq > ? ORDER BY d.seq LIMIT ?) ORDER BY c.seq`, after, limit)
}

// CallCounts returns how many judged calls are stored, and how many of them still have their requests.
func (r Reader) CallCounts() (stored, retained int, err error) {
	err = r.scan([]any{&stored, &retained},
		`SELECT (SELECT count(*) FROM calls WHERE state <> 'unjudged'), (SELECT count(*) FROM `+retainedRequests+`)`)
	return stored, retained, err
}
