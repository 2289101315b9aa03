package history

import (
	"math"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// Moved returns the calls that a query picks and whose present state was recorded
// after one record and no later than another, in the order of those records.
func Moved(service approval.Service, snapshot *authority.Snapshot, q Query, after, through int64) ([]Row, error) {
	s := newScan(service, snapshot, q)
	records, err := service.Store.RecordLines(store.Span{After: after, Before: through + 1}, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	rows := make([]Row, len(records))
	first := len(rows)
	for _, record := range records {
		line := &record
		if string(audit.EventOf(record.Text)) != audit.Read {
			line, err = s.lineOf(string(audit.CallOf(record.Text)))
		}
		if err != nil {
			return nil, err
		}
		if line == nil || audit.SeqOf(line.Text) != record.Seq || s.Scope == Writes && !line.Stored {
			continue
		}
		row, err := s.take(*line)
		if err != nil {
			return nil, err
		}
		if row != nil {
			first--
			rows[first] = *row
		}
	}
	return rows[first:], nil
}
