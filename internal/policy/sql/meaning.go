package sql

import (
	"strings"

	"github.com/writehold/writehold/internal/policy/reading"
)

// A grammar is all that differs between dialects in reading them.
type grammar interface {
	// scan finds the tokens, without comments. It refuses text that a server may split into others.
	scan(text string) ([]span, error)
	parse(text string, all tokens) ([]tree, error)
	// describe says what a node of a tree means by itself. It gets every node, of whatever type.
	describe(node any) meaning
}

// A span is a range of bytes.
type span struct{ start, end int }

// A tree is one parsed statement.
type tree struct {
	root any
	end  int // the offset at which its text ends
}

// The meaning of a node. Most nodes have none.
type meaning struct {
	// kind is set for a statement that this meaning and those below it wholly describe.
	// Any other statement is judged by its first words.
	kind      string
	actions   []action
	write     *write
	onlyPlans bool // it is an EXPLAIN that does not run its statement
	replaces  bool // it is an INSERT that overwrites the rows that exist

	tables    []string
	function  string // with its schema, if that is not the one of the built-in functions
	operator  string // likewise
	attribute string // a name after a dot, which may be a function's
	column    column

	with      []namedQuery
	recursive bool // each query of with can use all the others, and itself

	anyOf []any // the sides of an OR
	skip  []any // the nodes below it that are only names
}

// A column is named in an expression. Table is as written, and may be empty.
type column struct{ table, name string }

// A namedQuery is one query of a WITH.
type namedQuery struct {
	name  string
	query any
}

// A write is an UPDATE or a DELETE.
type write struct {
	verb       string   // update or delete
	tables     []string // that it may change
	alias      string   // by which its conditions know the table; empty if there are several
	conditions []any    // all of which a row must meet
	limited    bool     // it has a LIMIT

	columns []string // that it sets, in order
	noRows  string   // why its rows cannot be shown, if they cannot
}

// An action is one thing that a statement does.
type action struct {
	text  string       // follows "It"
	risk  reading.Kind // or none
	looks bool         // it changes nothing
}

func changes(text string) action { return action{text: text} }

func looks(text string) action { return action{text: text, looks: true} }

func risky(kind reading.Kind, text string) action { return action{text: text, risk: kind} }

func notKnown(text string) action {
	return risky(reading.NotUnderstood, text+", which is not known to be harmless")
}

func (a action) addTo(r *reading.Reading) {
	if a.risk != "" {
		r.Add(a.risk, a.text)
	} else if !a.looks {
		r.Changes = true
	}
}

// does is the meaning of a node that has actions and nothing else.
func does(actions ...action) meaning { return meaning{actions: actions} }

// The actions that more than one dialect has.

func inserts(table string, replaces bool) meaning {
	text := "inserts rows into " + oneLine(table)
	if replaces {
		text += " or overwrites those that exist"
	}
	return meaning{kind: "insert", tables: []string{table}, actions: []action{changes(text)}, replaces: replaces}
}

func dropsColumn(name string) action {
	return risky(reading.DropsData, "drops the column "+oneLine(name))
}

func writesFile(path string) action {
	return risky(reading.OutsideProject, "writes the file "+oneLine(path)+" on the database's machine")
}

func readsFile(path string) action {
	return risky(reading.Privileged, "reads the file "+oneLine(path)+" as the database's user")
}

func locksRows() action { return changes("locks the rows that it reads") }

// sets judges a setting. One that is not known may change what later statements mean, or who runs them.
func sets(dialect Dialect, name string) action {
	if dialect.knows("settings", name) {
		return looks("sets " + oneLine(name))
	}
	return notKnown("sets " + oneLine(name))
}

// dotted joins the parts of a name that are not empty.
func dotted(parts ...string) string {
	var given []string
	for _, part := range parts {
		if part != "" {
			given = append(given, part)
		}
	}
	return strings.Join(given, ".")
}

// each applies f to every item.
func each[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

func nodes[T any](items ...T) []any { return each(items, func(item T) any { return item }) }

// Reasons for a write's noRows.
const (
	conflictsDecide = "the rows that it changes depend on conflicts with the table's constraints"
	joinsTables     = "it joins tables, and MySQL cannot tell one joined row from another"
)
