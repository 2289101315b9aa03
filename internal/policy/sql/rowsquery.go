package sql

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/policy/reading"
)

// ErrNoRowsToShow is the error for SQL that has no UPDATE or DELETE.
var ErrNoRowsToShow = errors.New("only an UPDATE or a DELETE has rows to show")

// A RowsQuery asks which rows an UPDATE or DELETE would change, and how.
type RowsQuery struct {
	// SQL is one statement that begins with SELECT, and that Read takes for a read. It returns a
	// single cell of letters and digits, which no server's way of printing a result alters.
	SQL string

	plan plan
}

// A plan is what the templates in queries/ make a query of.
type plan struct {
	clauses
	dialect   Dialect
	statement tokens
	write     *write

	Values      []newValue        // in the statement's order, which is that of its parameters
	expressions map[string]string // for the columns that get no value from the query

	// Columns are those to show, where the dialect has no word for a whole row.
	Columns []tableColumn
	Partial bool // they are only those that the statement sets, and the query also asks for the others' names
}

type newValue struct{ Column, Expression string }

type tableColumn struct {
	Place int    `json:"place"`
	Name  string `json:"name"`
	Type  string `json:"type"`  // how the database converts what is stored in it, in the template's own words
	Scale int    `json:"scale"` // the digits after the point
}

// RowsQuery derives the query for a script that is one UPDATE or DELETE. An error says why there is none.
// The caller must send the statement's own parameters with the query.
func (s *Script) RowsQuery() (*RowsQuery, error) {
	if err := s.checkHasRows(); err != nil {
		return nil, err
	}
	o := s.outlines[0]
	p := plan{
		clauses: cutClauses(o.tokens, o.write.verb, s.dialect), dialect: s.dialect, statement: o.tokens, write: o.write,
		expressions: map[string]string{}, Partial: s.dialect != Postgres,
	}
	if o.write.limited && p.Tail.word(0) != "order" {
		return nil, errors.New("it has a LIMIT and no ORDER BY, so the database chooses the rows")
	}
	assignments := p.assignments(s.dialect)
	hasWhere := len(o.write.conditions) > 0 && !isNil(o.write.conditions[0])
	if len(assignments) != len(o.write.columns) || hasWhere != (len(p.Where) > 0) {
		return nil, errCannotDerive
	}
	p.assign(assignments)
	return p.query()
}

var errCannotDerive = errors.New("no SELECT could be derived from the statement")

func (s *Script) checkHasRows() error {
	if !slices.ContainsFunc(s.outlines, func(o *outline) bool { return o.write != nil }) {
		return ErrNoRowsToShow
	}
	switch o := s.outlines[0]; {
	case len(s.outlines) > 1:
		return errors.New("there are several statements, and each may change what the next one finds")
	case !s.Understood() || s.Has(reading.ReadsCredentials):
		isCause := func(r reading.Risk) bool { return r.Kind != reading.DropsData }
		return errors.New("it " + s.Risks[slices.IndexFunc(s.Risks, isCause)].Text)
	case o.writes > 1:
		return errors.New("another part of the statement also changes or locks something")
	case o.write.noRows != "":
		return errors.New(o.write.noRows)
	// A SELECT would read that query, while the write changes the table.
	case slices.ContainsFunc(o.queries, func(name string) bool { return strings.EqualFold(name, o.write.tables[0]) }):
		return errors.New("its WITH has a query with the table's name")
	}
	return nil
}

// assign sorts the new values into those that the query works out, and those that are shown as written.
func (p *plan) assign(assignments []assignment) {
	joinsClock := p.usesClock(p.With) || p.usesClock(p.From)
	earlier, values := map[string]bool{}, map[string]int{}
	for i, a := range assignments {
		name := p.write.columns[i]
		// MySQL assigns from left to right, so a value sees the new value of an earlier column.
		seesEarlier := p.dialect == MySQL &&
			slices.ContainsFunc(a.tokens, func(t token) bool { return earlier[strings.Trim(t.word, "`\"")] })
		// A value that differs each time would make the preview stale at once.
		varies := p.usesClock(a.tokens) || p.callsVarying(a.tokens) || joinsClock && len(a.tokens) > 1
		delete(p.expressions, name) // the last assignment to a column counts
		if a.value == "" || seesEarlier || varies || a.tokens.has("default") {
			p.expressions[name] = oneLine(a.tokens.String())
		}
		if !earlier[name] && p.Partial {
			p.Columns = append(p.Columns, tableColumn{Name: name})
		}
		earlier[name], values[name] = true, i
	}
	for _, i := range slices.Sorted(maps.Values(values)) {
		if name := p.write.columns[i]; p.expressions[name] == "" {
			p.Values = append(p.Values, newValue{name, assignments[i].value})
		}
	}
}

func (p *plan) callsVarying(ts tokens) bool {
	for i, t := range ts {
		if ts.word(i+1) == "(" && p.dialect.knows("varying", t.word) {
			return true
		}
	}
	return false
}

// usesClock also counts any call without arguments, since datetime() and unix_timestamp() mean now.
func (p *plan) usesClock(ts tokens) bool {
	for i, t := range ts {
		isCall := ts.word(i+1) == "(" && ts.word(i+2) == ")"
		if isCall && t.word != "over" || p.dialect.knows("clock", t.word) {
			return true
		}
	}
	return false
}

// key returns a column's name as the write's columns have it.
func (p *plan) key(column string) string {
	if p.dialect == Postgres {
		return column
	}
	return lower(column)
}
