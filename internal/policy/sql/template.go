package sql

import (
	"crypto/sha256"
	"embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"text/template"
)

//go:embed queries/*.sql
var queryFiles embed.FS

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.ParseFS(queryFiles, "queries/*.sql"))
})

func (p plan) query() (*RowsQuery, error) {
	var text strings.Builder
	if err := templates().ExecuteTemplate(&text, string(p.dialect)+".sql", &p); err != nil {
		return nil, fmt.Errorf("%w: %w", errCannotDerive, err)
	}
	query := &RowsQuery{SQL: strings.TrimSpace(text.String()), plan: p}
	// The query is sent without anybody's approval, so nothing above is trusted to have made a read.
	derived := Read(query.SQL, p.dialect)
	switch {
	case len(query.SQL) > maxBytes:
		return nil, errors.New("the statement is too long to derive a SELECT from")
	case derived.Changes || len(derived.outlines) != 1:
		return nil, errCannotDerive
	case len(derived.outlines[0].varying) > 0:
		return nil, fmt.Errorf("what it changes depends on %s(), whose result may differ each time",
			derived.outlines[0].varying[0])
	case !slices.Equal(parameters(derived.outlines[0].tokens), parameters(p.statement)):
		return nil, errors.New("a SELECT of its rows could not take the same parameters")
	}
	return query, nil
}

// parameters returns the placeholders that need a value: each ?, and the first use of each other one.
func parameters(ts tokens) (placeholders []string) {
	seen := map[string]bool{}
	for _, t := range ts {
		named := len(t.word) > 1 && strings.Contains("?$:@", t.word[:1]) && isWordByte(t.word[1])
		named = named && !strings.HasSuffix(t.word, "$") // a string in dollar quotes
		if t.word == "?" || named && !seen[t.word] {
			placeholders, seen[t.word] = append(placeholders, t.word), true
		}
	}
	return placeholders
}

// The rest is for the templates.

// Marker returns the two halves of what comes before the answer. The query has them apart, so that an echo of it
// is no answer, and they depend on the statement, so that the statement cannot contain them.
func (p *plan) Marker() []string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%t %s", p.Partial, p.statement))
	return []string{"writehold", fmt.Sprintf("%xx", sum[:12])}
}

// Shown is the condition for a row to be in the answer.
func (p *plan) Shown() string {
	return fmt.Sprintf("place <= %d AND size <= %d", maxRows, maxRowsBytes)
}

// MaxRows is the most rows that an answer has.
func (p *plan) MaxRows() int { return maxRows }

// Alias is the name that the statement has for its table, in quotes.
func (p *plan) Alias() string { return p.Name(p.write.alias) }

// Name quotes a name.
func (p *plan) Name(name string) string {
	if p.dialect == Postgres {
		return quoted(name, `"`)
	}
	return quoted(name, "`")
}

// Text quotes a string.
func (p *plan) Text(text string) string { return quoted(text, "'") }

// Table returns the schema of the table, which may be empty, and its name.
func (p *plan) Table() []string {
	if schema, name, qualified := strings.Cut(p.write.tables[0], "."); qualified {
		return []string{schema, name}
	}
	return []string{"", p.write.tables[0]}
}

// Updates reports whether there are rows after.
func (p *plan) Updates() bool { return p.write.verb == "update" }

// NewValue returns the name of the result column that has a column's new value, if one has.
func (p *plan) NewValue(column string) string {
	if i := slices.IndexFunc(p.Values, func(v newValue) bool { return v.Column == p.key(column) }); i >= 0 {
		return fmt.Sprintf("writehold_new_%d", i)
	}
	return ""
}

func quoted(text, quote string) string {
	return quote + strings.ReplaceAll(text, quote, quote+quote) + quote
}
