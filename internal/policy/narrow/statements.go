package narrow

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/policy/sql"
)

// A statement is a kind of SQL statement on its tables.
type statement struct{ kind, writes, tables, words string } // writes and tables are lists in CEL

func (st statement) term() string { return st.writes + st.tables }

var (
	errOtherSQL = errors.New("the SQL does more than insert, update or delete rows of one table in each statement")
	errDeletion = errors.New("rows of that table were deleted only once")
)

// readSQL frees the values and rows of plain statements. One that names several tables is not plain,
// since a rule could not tell the one that it changes from those that it reads.
func (s *sample) readSQL(script *sql.Script) error {
	var statements []statement
	for _, st := range script.Statements {
		plain := st.Kind == "select" && !st.Changes ||
			slices.Equal(st.Writes, []string{st.Kind}) && len(st.Tables) == 1 &&
				(st.Kind == "insert" || st.Kind == "update")
		if s.habit {
			plain = !st.Changes || slices.Contains([]string{"begin", "start", "commit", "rollback"}, st.Kind) ||
				slices.Contains([]string{"insert", "update", "delete"}, st.Kind) && len(st.Tables) == 1
		}
		switch {
		case s.habit && (st.Destructive || !plain):
			return errOtherSQL
		case st.Destructive || !plain:
			return nil // it has to stay word for word
		case s.habit && !st.Changes:
			statements = append(statements, statement{}) // it stands for any read
		default:
			words := strings.TrimSuffix(st.Kind+" on "+strings.Join(st.Tables, ", "), " on ")
			statements = append(statements, statement{st.Kind, list(st.Writes), list(st.Tables), words})
		}
	}
	if statements != nil {
		s.statements = statements
		s.bounded(s.tool.TextArguments()...)
	}
	return nil
}

func (b *bounds) ofStatements() {
	if b.first.statements == nil {
		return
	}
	byTerm := map[string]statement{}
	terms := b.choose(choice{
		name: "the tables", isPart: true,
		of: func(s *sample) (terms []string) {
			for _, st := range s.statements {
				byTerm[st.term()], terms = st, append(terms, st.term())
			}
			return terms
		},
		rare: func(term string, times int) error {
			if times < minSaved && strings.Contains(byTerm[term].writes, "delete") {
				return errDeletion
			}
			return nil
		},
	})
	var tests, words, tables, tableless []string
	if b.first.habit { // it would pass by itself
		tests, words = []string{`s.class == "read"`}, []string{"a read"}
	}
	for i, term := range terms {
		st := byTerm[term]
		switch {
		case st == statement{}:
			continue
		case b.first.habit && st.tables == list(nil):
			tableless, words = append(tableless, st.writes), append(words, st.words)
			continue
		}
		tables, words = append(tables, st.tables), append(words, st.words)
		if i+1 == len(terms) || byTerm[terms[i+1]].writes != st.writes {
			tests, tables = append(tests, fmt.Sprintf("s.writes == %s && %s", st.writes, oneOf("s.tables", tables))), nil
		}
	}
	if tableless != nil {
		tests = append(tests, oneOf("s.writes", tableless))
	}
	b.add(`sql.statements.all(s, `+strings.Join(tests, b.or())+`) && !("destructive" in effects)`,
		"each statement is "+strings.Join(words, ", or ")+", with any values and rows")
}

// or gives each alternative of a suggested rule a line of its own.
func (b *bounds) or() string {
	if b.first.habit {
		return " ||\n"
	}
	return " || "
}
