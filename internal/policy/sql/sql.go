// Package sql works out from the text of SQL what it would do. It does no I/O.
//
// A dialect's file (postgres.go, sqlite.go, mysql.go) runs its parser and says what each node of the
// tree means, in the terms of meaning.go. Everything else is written once, for all dialects.
package sql

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/policy/reading"
)

// A Dialect is a database's kind of SQL.
type Dialect string

// The dialects.
const (
	Postgres Dialect = "postgres"
	SQLite   Dialect = "sqlite"
	MySQL    Dialect = "mysql"
)

// Text beyond these limits is not understood.
const (
	maxBytes = 256 << 10
	maxDepth = 10_000 // of the tree, in which each operator of a chain is a level or more
	maxRun   = 1000   // of operator signs, or of strings, with nothing between them

	// A parser may read what is in brackets twice, to tell a subquery from an
	// expression. So a token inside n pairs of brackets counts as 2ⁿ tokens.
	maxTokens = 2_000_000
)

// A Script is the reading of some SQL.
type Script struct {
	reading.Reading
	Statements []Statement // none if the text could not be parsed

	dialect  Dialect
	outlines []*outline // one for each statement
}

// A Statement is one statement of a script.
type Statement struct {
	Kind   string   // select, insert, update, delete or merge, or else its first word, such as drop
	Tables []string // all that it names, as schema.table where it gives a schema
	// Writes are the kinds of its parts that change something, sorted. A DELETE in a WITH is one, whatever Kind is,
	// and an INSERT that overwrites rows is an update too.
	Writes []string

	Changes, Destructive bool
}

// Read works out what text would do. A part that cannot be read is a risk, and never an error.
func Read(text string, dialect Dialect) *Script {
	script := &Script{dialect: dialect}
	outlines, err := outlineAll(strings.TrimPrefix(text, "\ufeff"), dialect)
	if err != nil {
		script.Summary = "runs SQL that could not be read: " + oneLine(err.Error())
		script.Add(reading.NotUnderstood, script.Summary)
		return script
	}
	script.outlines = outlines
	for _, outline := range outlines {
		var own reading.Reading
		for _, action := range outline.actions {
			action.addTo(&own)
			action.addTo(&script.Reading)
		}
		statement := Statement{outline.kind, outline.tables, outline.changes, own.Changes, own.Destructive}
		script.Statements = append(script.Statements, statement)
	}
	script.Summary = summarize(outlines)
	return script
}

// Changed returns the tables that the script changes. Of a statement such as DROP, that is all that it names.
func (s *Script) Changed() (tables []string) {
	for i, outline := range s.outlines {
		switch {
		case outline.targets != nil:
			tables = append(tables, outline.targets...)
		case s.Statements[i].Changes && outline.kind != "select":
			tables = append(tables, outline.tables...)
		}
	}
	slices.Sort(tables)
	return slices.Compact(tables)
}

func outlineAll(text string, dialect Dialect) (outlines []*outline, err error) {
	defer func() {
		if failure := recover(); failure != nil { // in a parser that is not ours, and on a model's text
			outlines, err = nil, fmt.Errorf("the parser failed (%v)", failure)
		}
	}()
	grammar := dialect.grammar()
	switch {
	case grammar == nil:
		return nil, fmt.Errorf("%q is not a known dialect", dialect)
	case len(text) > maxBytes:
		return nil, fmt.Errorf("it is longer than %d KiB", maxBytes>>10)
	case strings.Contains(text, "\x00"):
		return nil, errors.New("it has a NUL byte, at which some drivers stop")
	case !utf8.ValidString(text):
		return nil, errors.New("it is not UTF-8")
	}
	spans, err := grammar.scan(text)
	if err != nil {
		return nil, err
	}
	rest, err := newTokens(text, spans)
	if err != nil {
		return nil, err
	}
	trees, err := grammar.parse(text, rest)
	if err != nil {
		return nil, err
	}
	for _, tree := range trees {
		var own tokens
		own, rest = rest.cutStatement(tree.end)
		outline, err := newOutline(dialect, tree.root, own)
		if err != nil {
			return nil, err
		}
		outlines = append(outlines, outline)
	}
	if slices.ContainsFunc(rest, func(t token) bool { return t.word != ";" }) {
		return nil, errors.New("the parser stopped before its end")
	}
	return outlines, nil
}

func (d Dialect) grammar() grammar {
	switch d {
	case Postgres:
		return postgres{}
	case SQLite:
		return sqlite{}
	case MySQL:
		return mysql{}
	}
	return nil
}

// oneLine makes a parser's message, or a name from the text, fit in a summary.
func oneLine(text string) string {
	return phrase.Clip(phrase.OneLine(text), 160)
}
