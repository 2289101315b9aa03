// Package history lists the calls or records that a filter picks, newest first.
//
// There is no index: one would tax every call, and could not hold encrypted arguments.
// A page takes a bounded amount of work instead, and says where the next one begins.
package history

import (
	"slices"
	"strings"
	"time"

	"github.com/writehold/writehold/internal/approval"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/record/evidence"
)

// A Scope says what a list is of.
type Scope int

// The scopes. Only Records has writehold's own previews and probes.
const (
	Writes  Scope = iota // the calls that are not plain reads, and any that was held or that a rule denied
	Calls                // every call
	Records              // every record, as it was written
)

// A Query picks what meets all of its parts. The zero Query picks all Writes.
type Query struct {
	Scope Scope
	// Filter has the period in which a call was made, and globs for its agent, server, tool and the like.
	evidence.Filter
	Person  string // a glob for the person for whom the agent acts, or anybody who decided
	Outcome string // an approval.Fate or a call.State
	Words   string // see approval.Search. A whole id finds its call, whatever else the query says

	Viewer *approval.Access // nil for somebody who can read the store, and so sees all
	Before int64            // an earlier page's Next; 0 for the newest
	Limit  int              // the most rows on the page
}

// A Row is a call as it stands, or a record.
type Row struct {
	approval.Summary
	Record *audit.Entry   // the call's latest, unless the list is of Records
	Time   time.Time      // when the call was made, or the record written
	Deeds  approval.Deeds // what people did about the call; nil in a list of Records

	UndoneBy string // the call that has taken it back; empty in a list of Records
}

// Undo says that the call is an undo, or has been undone.
func (r Row) Undo() string {
	switch {
	case r.UndoneBy != "":
		return "undone by call " + r.UndoneBy
	case r.Undoes != "":
		return "undo of call " + r.Undoes
	}
	return ""
}

// StateText names the call's state.
func (r Row) StateText() string { return approval.StateText(r.Call) }

// Credit says who did what: about the call, or in the record.
func (r Row) Credit() string {
	if r.Deeds != nil {
		return r.Deeds.String()
	}
	return approval.Credit(r.Record)
}

// Why says why a call went no further or failed, if the record does.
func (r Row) Why() string {
	if fate := approval.FateOf(r.Call); fate == approval.FateUnsent || fate == approval.FateFailed || fate == "" {
		return r.Reason
	}
	return ""
}

// A Page is some rows, and how to go on.
type Page struct {
	Rows []Row
	Next int64 // 0 if nothing older is left
	// Reached is set if the page is not full but has done its share of work. It is how far back that went.
	Reached time.Time
}

// picks reports whether a row meets the parts of the query that need only its record.
func (q *Query) picks(row *Row) bool {
	c := row.Call
	outcome := q.Outcome == "" || q.Outcome == string(approval.FateOf(c)) || q.Outcome == string(c.TrueState())
	return outcome && q.Contains(row.Time) && q.Meets(row.Record)
}

// namesPerson reports whether one of the names is the query's Person, under any identity that the policy gives them.
func (q *Query) namesPerson(file *config.File, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return name != "" && (config.Match(strings.ToLower(q.Person), strings.ToLower(name)) || file.Same(q.Person, name))
	})
}

// isCall reports whether a record is all that there is of a call.
func isCall(event string) bool {
	return event == audit.Read || event == string(call.Denied) || event == audit.RanUnjudged
}
