package change

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/lib/phrase"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy/sql"
)

// becomes stands between a cell's values before and after.
const becomes = " → "

var errBadRows = errors.New("the rows in the preview cannot be read")

// ofRows shows the rows of an UPDATE or DELETE as a table. The statement is listed with it, like every argument.
func ofRows(p preview.Preview, _ wire.Object) (*Change, []string, error) {
	var rows sql.Rows
	if json.Unmarshal(p.Raw, &rows) != nil || !rows.Deletes && len(rows.After) != len(rows.Before) {
		return nil, nil, errBadRows
	}
	verb := "Updates "
	if rows.Deletes {
		verb = "Deletes "
	}
	c := &Change{Kind: KindTable, Notes: notesOn(rows)}
	c.Summary = verb + phrase.Count(rows.Count, "row") + " of " + oneLine(rows.Table)
	for _, name := range rows.Columns {
		c.Columns = append(c.Columns, join("", name))
	}
	for i, before := range rows.Before {
		after := before
		if !rows.Deletes {
			after = rows.After[i]
		}
		if len(before) != len(rows.Columns) || len(after) != len(before) {
			return nil, nil, errBadRows
		}
		row := make([]string, len(before))
		for j, name := range rows.Columns {
			row[j] = cell(before[j], after[j], rows.Expressions[name])
		}
		c.Rows = append(c.Rows, row)
	}
	return c, nil, nil
}

func notesOn(rows sql.Rows) (notes []string) {
	if len(rows.Before) < rows.Count {
		notes = append(notes, fmt.Sprintf("Rows shown: %d of %d.", len(rows.Before), rows.Count))
	}
	if rows.Partial {
		notes = append(notes, "The table's other columns are not shown.")
	}
	for _, name := range slices.Sorted(maps.Keys(rows.Expressions)) {
		notes = append(notes, "The new value of "+join("", name)+" is known only when the statement runs.")
	}
	return append(notes, "What triggers and foreign keys would change is not shown.")
}

// cell shows one value, and what it becomes if that differs.
// An expression stands for a new value that is not known yet.
func cell(before, after wire.Value, expression string) string {
	switch {
	case expression != "":
		return sqlValue(before) + becomes + "⟨" + oneLine(expression) + "⟩"
	case canonical(before) == canonical(after):
		return sqlValue(before)
	case sqlValue(before) == sqlValue(after): // 10 is not "10"
		return asJSON(before) + becomes + asJSON(after)
	}
	return sqlValue(before) + becomes + sqlValue(after)
}

// sqlValue puts quotes round text that could pass for NULL or for a change.
func sqlValue(value wire.Value) string {
	text, _ := wire.Unquote(value)
	switch {
	case value.Kind() == 'n':
		return "NULL"
	case strings.EqualFold(text, "null"), strings.Contains(text, strings.TrimSpace(becomes)):
		return asJSON(value)
	}
	return display(value)
}
