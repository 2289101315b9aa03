package store

import "database/sql"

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

func (r Reader) visit(visit Visit, query string, before int64, limit int) error {
	for ; limit > 0; limit -= visitPage {
		last, more, err := r.visitOnce(visit, query, before, min(limit, visitPage))
		before = last
		if err != nil || !more {
			return err
		}
	}
	return nil
}

func (r Reader) visitOnce(visit Visit, query string, before int64, limit int) (seq int64, more bool, err error) {
	rows, err := r.run.query(query, before, limit)
	if err != nil {
		return 0, false, err
	}
	defer rows.Close()
	var line sql.RawBytes
	for ; rows.Next(); limit-- {
		if err := rows.Scan(&seq, &line); err != nil || !visit(seq, line) {
			return 0, false, err
		}
	}
	return seq, limit == 0, rows.Err()
}
