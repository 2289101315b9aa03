package inbox

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
)

// One request reads at most searchWindow lines, however long the log is, and
// the page asks for a few more windows by itself. An index would tax every call instead.
const (
	historyRows  = 50
	searchWindow = 4000
	// parseBudget bounds the visible lines that hold the words somewhere and so must be parsed.
	parseBudget = 500
)

type historyPage struct {
	Query      string
	Everything bool // every record, not only stage, act and held calls
	Events     []*audit.Entry
	Older      string    // the link to what comes next, if anything does
	Searching  bool      // the window ended before the page was full
	Reached    time.Time // how far back it then went
	First      bool
}

func (s *server) historyPage(v *visit) (string, any, error) {
	query := v.URL.Query()
	p := historyPage{Query: query.Get("q"), Everything: query.Has("all")}
	before, err := strconv.ParseInt(query.Get("before"), 10, 64)
	p.First = err != nil
	if p.First {
		before = math.MaxInt64
	}
	if found, err := s.byID(v, p.Query); err != nil || found != nil {
		p.Events = found
		return "history", p, err
	}

	words := strings.Fields(strings.ToLower(p.Query))
	sieve := audit.NewSieve(p.Query)
	visitLines, read, parsed := s.Store.VisitCalls, 0, 0
	if p.Everything {
		visitLines = s.Store.VisitRecords
	}
	var last []byte
	err = visitLines(before, searchWindow, func(seq int64, line []byte) bool {
		before, read, last = seq, read+1, append(last[:0], line...)
		if !sieve.Passes(line) {
			return true
		}
		// Where a search stops must not depend on what matches in calls that the person may not see.
		if entry, err := audit.ParseEntry(line); err == nil && v.SeesRecord(&entry.Call) {
			parsed++
			if holdsAll(searchText(entry), words) {
				p.Events = append(p.Events, entry)
			}
		}
		return len(p.Events) < historyRows && parsed < parseBudget
	})
	if full := len(p.Events) == historyRows; full || read == searchWindow || parsed == parseBudget {
		query.Set("before", strconv.FormatInt(before, 10))
		p.Older, p.Searching = "/history?"+query.Encode(), !full
		if entry, err := audit.ParseEntry(last); err == nil && p.Everything {
			p.Reached = entry.Time
		} else if err == nil {
			p.Reached = entry.RequestedAt
		}
	}
	return "history", p, err
}

// byID finds a whole id at once, however old its call is.
func (s *server) byID(v *visit, query string) ([]*audit.Entry, error) {
	if len(strings.TrimSpace(query)) < len(call.NewID()) {
		return nil, nil
	}
	id, err := s.Store.FindID(query)
	if err != nil {
		return nil, nil // it is not an id, so it is searched for
	}
	entries, err := s.timeline(id)
	if err != nil {
		return nil, err
	}
	entries = slices.DeleteFunc(entries, func(e *audit.Entry) bool { return e.Event == audit.Opened })
	last := entries[len(entries)-1]
	if !v.Sees(&last.Call) {
		return nil, nil
	}
	return []*audit.Entry{last}, nil
}

// searchText is what a search sees of a record.
func searchText(e *audit.Entry) string {
	parts := []string{e.ID, e.Server + "." + e.Tool, e.Agent, e.For, e.RunID, e.Event, e.Reason, e.Viewer.Name}
	parts = append(append(parts, e.Approvers...), string(e.State), string(e.Code), string(e.Class))
	for _, f := range facts(e.Scope, e.Shown) {
		parts = append(parts, f.Value)
	}
	return strings.Join(parts, " ")
}

func holdsAll(text string, words []string) bool {
	text = strings.ToLower(text)
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
