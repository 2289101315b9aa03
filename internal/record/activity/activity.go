// Package activity says what agents did: history's calls, grouped by run and summed up.
package activity

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/evidence"
	"github.com/writehold/writehold/internal/record/history"
)

// Day is how far back a Query looks, unless it says.
const Day = 24 * time.Hour

// searchedPages is how many pages of history are looked through for a run, unless the Query has a period.
var searchedPages = 20

// A Query picks the calls that meet all of its parts. The zero Query picks those of the last Day.
type Query struct {
	Since                 time.Time
	Agent, Person, Server string // globs; see history.Query for Person
	Run                   string // the beginning of its id; without Since it may be of any age
	Writes                bool   // leave out every read

	Viewer *approval.Access `json:"-"` // nil for somebody who can read the store
	Limit  int              // the most calls, which are then the newest; 0 for all
	Pages  int              // the most pages of history that it looks through; 0 for all
}

// An Activity is the calls of a period.
type Activity struct {
	Since  time.Time // zero if the whole log was searched
	Cut    bool      // a limit left out older calls, and Since is how far back it got
	Digest Digest
	Runs   []*Run // the one that was last heard of comes first

	lines    Lines // oldest first
	archived bool  // its period reaches into an archive
}

// Caveat says that it may lack calls of its period, if it may.
func (a *Activity) Caveat() string {
	if !a.archived {
		return ""
	}
	return "Some calls of that time may have been archived, and are then not counted."
}

// A Run is those of its calls that a Query picks.
type Run struct {
	ID     string    `json:"run_id"`
	Who    []string  `json:"who"` // "AGENT for PERSON"
	First  time.Time `json:"first"`
	Last   time.Time `json:"last"`
	Digest `json:",embed"`
	Lines  []Line `json:"-"` // oldest first
}

// A Line is one call. Whatever displays it must make it inert.
type Line struct {
	Time             time.Time `json:"time"`
	approval.Summary `json:",embed"`
	Basis            string         `json:"basis"` // who or what allowed, held or refused it
	Deeds            approval.Deeds `json:"decisions,omitempty"`
	Fate             approval.Fate  `json:"fate"`
	UndoneBy         string         `json:"undone_by,omitzero"`
	Undo             string         `json:"-"` // see history.Row
}

func lineOf(row history.Row) Line {
	// A call that ran unjudged has no state, and nobody has said how it ended.
	fate := cmp.Or(approval.FateOf(row.Call), approval.FateUnknown)
	return Line{row.Time, row.Summary, approval.Basis(row.Call, row.Deeds), row.Deeds, fate, row.UndoneBy, row.Undo()}
}

// Filtered reports whether the query leaves out any call of its period.
func (q Query) Filtered() bool { return q.Agent+q.Person+q.Server+q.Run != "" || q.Writes }

func (q Query) history() history.Query {
	h := history.Query{Scope: history.Calls, Person: q.Person, Viewer: q.Viewer}
	h.Since = q.Since
	if q.Writes {
		h.Scope = history.Writes
	}
	for field, glob := range map[string]string{"agent": q.Agent, "server": q.Server} {
		if glob != "" {
			h.Conditions = append(h.Conditions, evidence.Where(field, glob))
		}
	}
	if q.Run != "" {
		h.Conditions = append(h.Conditions, evidence.Where("run", q.Run+"*"))
	}
	return h
}

func (q Query) appendLines(lines []Line, rows []history.Row) []Line {
	for _, row := range rows {
		if !q.Writes || row.Class != call.Read {
			lines = append(lines, lineOf(row))
		}
	}
	return lines
}

// Of returns the activity that a query picks.
func Of(service approval.Service, snapshot *authority.Snapshot, q Query) (*Activity, error) {
	if q.Since.IsZero() && q.Run == "" {
		q.Since = call.Now().Add(-Day)
	}
	a, h := &Activity{Since: q.Since}, q.history()
	var lines []Line
	for pages := 1; ; pages++ {
		h.Limit = history.MaxLines
		if q.Limit > 0 {
			h.Limit = min(h.Limit, q.Limit+1-len(lines)) // one more tells whether any is left out
		}
		page, err := history.List(service, snapshot, h)
		if err != nil {
			return nil, err
		}
		lines, h.Before = q.appendLines(lines, page.Rows), page.Next
		if q.Since.IsZero() && searchedEnough(lines, pages, page.Reached) {
			a.Since = page.Reached
			break
		}
		if q.Limit > 0 && len(lines) > q.Limit {
			lines = lines[:q.Limit]
			a.Cut, a.Since = true, lines[q.Limit-1].Time
		} else if page.Next != 0 && pages == q.Pages {
			a.Cut, a.Since = true, page.Reached
			if page.Reached.IsZero() {
				a.Since = page.Rows[len(page.Rows)-1].Time
			}
		}
		if a.Cut || page.Next == 0 {
			break
		}
	}
	slices.Reverse(lines)
	slices.SortStableFunc(lines, byTime)
	a.sumUp(lines)
	if snapshot.ArchivedThrough() == 0 {
		return a, nil
	}
	first, err := service.Store.SeqAt(a.Since)
	a.archived = first <= snapshot.ArchivedThrough()
	return a, err
}

func (a *Activity) sumUp(lines Lines) {
	a.lines, a.Digest, a.Runs = lines, digestOf(lines), runsOf(lines)
}

// searchedEnough ends the search for a run, of which no index says whether it exists or where it began.
func searchedEnough(newestFirst []Line, pages int, reached time.Time) bool {
	switch {
	case reached.IsZero():
		return false
	case len(newestFirst) == 0:
		return pages >= searchedPages
	}
	return newestFirst[len(newestFirst)-1].Time.Sub(reached) > Day
}

func byTime(a, b Line) int { return a.Time.Compare(b.Time) }

// Moved is history.Moved for a query of this package.
func Moved(service approval.Service, snapshot *authority.Snapshot, q Query, after, through int64) ([]Line, error) {
	rows, err := history.Moved(service, snapshot, q.history(), after, through)
	return q.appendLines(nil, rows), err
}

// Lines returns the calls of all runs, oldest first.
func (a *Activity) Lines() []Line {
	lines := make([]Line, 0, a.Digest.Calls)
	for _, run := range a.Runs {
		lines = append(lines, run.Lines...)
	}
	slices.SortStableFunc(lines, byTime)
	return lines
}

func runsOf(lines []Line) (runs []*Run) {
	byID := map[string]*Run{}
	for _, line := range lines {
		run := byID[line.RunID]
		if run == nil {
			run = &Run{ID: line.RunID, First: line.Time}
			byID[run.ID], runs = run, append(runs, run)
		}
		if who := line.Who(); !slices.Contains(run.Who, who) {
			run.Who = append(run.Who, who)
		}
		run.Last, run.Lines = line.Time, append(run.Lines, line)
	}
	for _, run := range runs {
		run.Digest = digestOf(run.Lines)
	}
	slices.SortStableFunc(runs, func(a, b *Run) int { return b.Last.Compare(a.Last) })
	return runs
}

// Who names the agent, and the person for whom it acts.
func (l Line) Who() string { return strings.TrimSuffix(l.Agent+" for "+l.For, " for ") }

// Subject returns server.tool, or as much of it as the call has.
func (l Line) Subject() string { return strings.Trim(l.Server+"."+l.Name(), ".") }
