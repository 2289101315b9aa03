package history

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store"
)

// What one page may cost, however long the log is.
const (
	// MaxLines is how many calls or records it looks at.
	MaxLines = 5000
	// maxOpened is how many bytes of requests it decrypts. The call that goes over is its last.
	maxOpened = 16 << 20
)

// clockSlack is how far a record may be from the place that its time suggests: a call is
// recorded after it has been previewed, and the clocks of replicas differ.
const clockSlack = 15 * time.Minute

// A scan is the making of one page.
type scan struct {
	Query
	service  approval.Service
	snapshot *authority.Snapshot
	search   approval.Search
	notes    *store.Notes
	opened   int // the bytes of requests that take has decrypted

	// These spare most lines a parse.
	mayMeet func(line []byte) bool
	words   *audit.Sieve
}

func newScan(service approval.Service, snapshot *authority.Snapshot, q Query) *scan {
	s := &scan{Query: q, service: service, snapshot: snapshot, search: approval.NewSearch(q.Words)}
	s.notes = service.Store.Notes()
	s.mayMeet, s.words = q.Sieve(), audit.NewSieve(strings.Join(s.search.Verbatim(), " "))
	if q.Viewer != nil && q.Viewer.SeesAll() {
		s.Viewer = nil
	}
	return s
}

// List returns one page of what a query picks.
//
// Nothing about it depends on what is in a call that the viewer may not see: the
// words are not looked for in such a call, and it counts as one line like any other.
func List(service approval.Service, snapshot *authority.Snapshot, q Query) (p Page, err error) {
	s := newScan(service, snapshot, q)
	p.Rows, err = s.byID()
	if err != nil || p.Rows != nil {
		return p, err
	}
	span, err := s.span()
	if err != nil {
		return p, err
	}
	// The first rows are usually enough, so it reads more at a time only as it goes on.
	for read, opened, batch := 0, 0, q.Limit+1; ; batch = min(4*batch, 1000) {
		lines, err := s.lines(span, batch)
		if err != nil {
			return p, err
		}
		var ahead []taken
		for i, line := range lines {
			if len(p.Rows) == q.Limit {
				p.Next = span.Before
				return p, nil
			}
			if read == MaxLines || opened >= maxOpened {
				p.Next, p.Reached = span.Before, audit.TimeOf(line.Text)
				if row, err := s.parse(line); err == nil {
					p.Reached = row.Time
				}
				return p, nil
			}
			if len(ahead) == 0 {
				ahead = s.takeAhead(lines[i:], min(q.Limit-len(p.Rows), MaxLines-read))
			}
			if ahead[0].err != nil {
				return p, ahead[0].err
			}
			if ahead[0].row != nil {
				p.Rows = append(p.Rows, *ahead[0].row)
			}
			read, opened, span.Before, ahead = read+1, opened+ahead[0].opened, line.Seq, ahead[1:]
		}
		if len(lines) < batch {
			return p, nil
		}
	}
}

// span returns the part of the log that can hold the period.
func (s *scan) span() (span store.Span, err error) {
	span.Before = cmp.Or(s.Before, math.MaxInt64)
	if !s.Since.IsZero() {
		first, err := s.service.Store.SeqAt(s.Since.Add(-clockSlack))
		if err != nil {
			return span, err
		}
		span.After = first - 1
	}
	if !s.Until.IsZero() && s.Before == 0 {
		span.Before, err = s.service.Store.SeqAt(s.Until.Add(clockSlack))
	}
	return span, err
}

func (s *scan) lines(in store.Span, limit int) ([]store.Line, error) {
	switch s.Scope {
	case Calls:
		return s.service.Store.RecordAndCallLines(in, limit)
	case Records:
		return s.service.Store.RecordLines(in, limit)
	}
	return s.service.Store.CallLines(in, limit)
}

// take returns a line's row, or nil if the query does not pick it.
func (s *scan) take(line store.Line) (*Row, error) {
	if s.Scope == Calls && !line.Stored && !isCall(string(audit.EventOf(line.Text))) {
		return nil, nil
	}
	// A shortcut for a line that somebody may not see would tell them, by its speed, what is in it.
	if s.Viewer == nil && (!s.mayMeet(line.Text) || s.saysAll(line) && !s.words.Passes(line.Text)) {
		return nil, nil
	}
	row, err := s.parse(line)
	if err != nil || !s.sees(row) || !s.picks(row) {
		return nil, err
	}
	if s.Scope == Records {
		return s.takeRecord(row), nil
	}
	if row.Own() {
		return nil, nil
	}
	return s.takeCall(row, line.Request)
}

// saysAll reports whether a row has nothing but what is in its line: no payload, and no deeds from earlier records.
func (s *scan) saysAll(line store.Line) bool {
	if s.Scope == Calls && string(audit.EventOf(line.Text)) == audit.Read {
		return false // it may have a note
	}
	has := func(text string) bool { return bytes.Contains(line.Text, []byte(text)) }
	return line.Request == 0 && !(line.Stored && (has(`"verdict":"ask"`) || has(`"approvers":`)))
}

func (s *scan) parse(line store.Line) (*Row, error) {
	e, err := audit.ParseEntry(line.Text)
	if err != nil {
		return nil, fmt.Errorf("record %d cannot be read; run `writehold audit verify`", line.Seq)
	}
	e.Tracking = call.Tracking{Seq: line.Seq, LastSeq: e.Seq, ChangedAt: e.Time, SealedRequest: line.Sealed}
	row := &Row{Summary: approval.Summarize(&e.Call), Record: e, Time: e.Time}
	if s.Scope != Records && !e.RequestedAt.IsZero() {
		row.Time = e.RequestedAt
	}
	return row, nil
}

// sees asks of a call what opening it would, since its row has payload. A record has none.
func (s *scan) sees(row *Row) bool {
	switch {
	case s.Viewer == nil:
		return true
	case row.Record.Machine != "":
		return s.Viewer.SeesOfLaptop(&row.Record.Record)
	case s.Scope == Records:
		return s.Viewer.SeesRecord(row.Call)
	}
	return s.Viewer.Sees(row.Call)
}

func (s *scan) takeRecord(row *Row) *Row {
	e := row.Record
	if s.Person != "" && !s.namesPerson(s.snapshot.File, slices.Concat(e.Approvers, []string{e.For, e.Viewer.Name, e.Delegate})...) {
		return nil
	}
	if len(s.search.NotIn(e.Event, e.Viewer.Name, row.Credit()).NotOnRecord(row.Call)) > 0 {
		return nil
	}
	return row
}

// takeCall completes a row from the call's other records and its request, which has so many bytes.
func (s *scan) takeCall(row *Row, request int) (_ *Row, err error) {
	byDeeds := s.Person != "" && !s.namesPerson(s.snapshot.File, row.For)
	row.Deeds, err = s.service.Deeds(row.Call)
	theirs := func(d approval.Deed) bool { return s.namesPerson(s.snapshot.File, d.Who...) }
	if err != nil || byDeeds && !slices.ContainsFunc(row.Deeds, theirs) {
		return nil, err
	}
	search := s.search.NotIn(row.Credit())
	s.opened += request
	var found bool
	switch {
	case row.Record.Event == audit.Read:
		note, err := s.notes.Of(row.Call)
		if err != nil {
			return nil, err
		}
		row.Summary = approval.RowOfRead(s.snapshot, row.Call, note)
		found = len(search.NotOnRecord(row.Call).NotInRow(row.Summary)) == 0
	case request == 0:
		found = len(search.NotOnRecord(row.Call)) == 0
	default:
		row.Summary, found = s.service.Find(s.snapshot, row.Call, search)
	}
	if !found {
		return nil, nil
	}
	if row.Undoable && row.TookEffect() {
		undo, err := s.service.Store.UndoOf(row.ID)
		if err != nil {
			return nil, err
		}
		if undo != nil && undo.TookEffect() {
			row.UndoneBy = undo.ID
		}
	}
	return row, nil
}

// byID finds a call by its whole id at once, however old it is.
func (s *scan) byID() ([]Row, error) {
	id := strings.ToLower(strings.TrimSpace(s.Words))
	if len(id) < len(call.NewID()) || s.Scope == Records {
		return nil, nil
	}
	line, err := s.lineOf(id)
	if err != nil || line == nil {
		return nil, err
	}
	row, err := s.parse(*line)
	if err != nil || !s.sees(row) {
		return nil, err
	}
	row, err = newScan(s.service, s.snapshot, Query{}).takeCall(row, line.Request)
	if err != nil {
		return nil, err
	}
	return []Row{*row}, nil
}

// lineOf returns the line of the call with that id, or nil if it is no call's.
func (s *scan) lineOf(id string) (*store.Line, error) {
	if id == "" {
		return nil, nil
	}
	trace, err := s.service.Store.Trace(id)
	if err != nil || len(trace) == 0 {
		return nil, err
	}
	first := audit.SeqOf(trace[0])
	lines, err := s.service.Store.RecordAndCallLines(store.Span{After: first - 1, Before: first + 1}, 1)
	if err != nil || len(lines) == 0 || !lines[0].Stored && !isCall(string(audit.EventOf(lines[0].Text))) {
		return nil, err
	}
	return &lines[0], nil
}
