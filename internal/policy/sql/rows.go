package sql

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An answer has the first rows, as far as both of these allow.
const (
	maxRows      = 50
	maxRowsBytes = 64 << 10
)

// Rows says what an UPDATE or DELETE would do to its table.
type Rows struct {
	Table   string   `json:"table"`
	Deletes bool     `json:"deletes"`
	Count   int      `json:"count"` // of all the rows, of which Before has the first
	Columns []string `json:"columns"`
	Partial bool     `json:"partial,omitzero"` // the table has other columns too, which Wider asks for

	// A row has a value for each column, as JSON with the database's own digits. After is nil for a DELETE.
	Before [][]jsontext.Value `json:"before"`
	After  [][]jsontext.Value `json:"after,omitzero"`

	// Expressions has the text, such as now() or DEFAULT, of each column's new value that is
	// known only when the statement runs. After has that text as a string.
	Expressions map[string]string `json:"expressions,omitempty"`

	// Digest changes with any row, shown or not. On SQLite it covers only the length of those not shown.
	Digest string `json:"digest"`

	tableColumns []tableColumn // if the answer listed them
}

// An answer is the JSON that a query in queries/ returns.
type answer struct {
	Count    int           `json:"count"`    // of different pairs of a row and its new values
	Distinct int           `json:"distinct"` // of rows
	Digest   string        `json:"digest"`
	Rows     []answerRow   `json:"rows"`
	Columns  []tableColumn `json:"columns"`
}

type answerRow struct {
	Place  int            `json:"place"` // from 1. MySQL keeps no order, and has nulls for rows that did not fit
	Before jsontext.Value `json:"before"`
	After  jsontext.Value `json:"after"`
}

var errMalformed = errors.New("the server's answer does not hold the rows that were asked for")

// Parse finds the query's result in whatever a server answered, and reads it.
func (q *RowsQuery) Parse(reply []byte) (Rows, error) {
	cell, err := findCell(reply, strings.Join(q.plan.Marker(), ""))
	if err != nil {
		return Rows{}, err
	}
	a := answer{Count: -1}
	cell = bytes.ToValidUTF8(cell, []byte("\ufffd")) // SQLite stores any bytes as text
	if json.Unmarshal(cell, &a, jsontext.AllowDuplicateNames(true)) != nil || a.Count < 0 {
		return Rows{}, errMalformed
	}
	if a.Count != a.Distinct {
		return Rows{}, errors.New("a row matches several rows of FROM, and the database chooses its new values")
	}
	slices.SortFunc(a.Columns, func(a, b tableColumn) int { return cmp.Compare(a.Place, b.Place) })
	rows := Rows{
		Table: q.plan.write.tables[0], Deletes: !q.plan.Updates(), Count: a.Count, Partial: q.plan.Partial,
		Columns: each(q.plan.Columns, func(c tableColumn) string { return c.Name }), tableColumns: a.Columns,
	}
	if err = q.fill(&rows, a); err != nil {
		return Rows{}, err
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%d %q %s %s", a.Count, a.Digest, rows.Before, rows.After))
	rows.Digest = hex.EncodeToString(sum[:])
	return rows, nil
}

// fill puts the answer's rows in, in order.
func (q *RowsQuery) fill(rows *Rows, a answer) error {
	slices.SortFunc(a.Rows, func(a, b answerRow) int { return cmp.Compare(a.Place, b.Place) })
	a.Rows = slices.DeleteFunc(a.Rows, func(row answerRow) bool { return row.Place == 0 })
	if len(a.Rows) > min(a.Count, maxRows) {
		return errMalformed
	}
	for _, row := range a.Rows {
		names, before := cells(row.Before)
		if rows.Before == nil && names != nil {
			rows.Columns = names
		}
		_, after := cells(row.After)
		if len(before) != len(rows.Columns) || !rows.Deletes && len(after) != len(before) {
			return errMalformed
		}
		rows.Before = append(rows.Before, before)
		if !rows.Deletes {
			rows.After = append(rows.After, after)
		}
	}
	rows.Expressions = map[string]string{}
	for i, name := range rows.Columns {
		if text, ok := q.plan.expressions[q.plan.key(name)]; ok {
			rows.Expressions[name] = text
			for _, after := range rows.After {
				after[i], _ = jsontext.AppendQuote(nil, text) // which Read found to be UTF-8
			}
		}
	}
	return nil
}

// cells returns the values of a JSON array or object, and an object's names.
func cells(row jsontext.Value) (names []string, values []jsontext.Value) {
	decoder := jsontext.NewDecoder(bytes.NewReader(row), jsontext.AllowDuplicateNames(true))
	_, err := decoder.ReadToken()
	for err == nil && !bytes.ContainsRune([]byte("]}\x00"), rune(decoder.PeekKind())) {
		if row.Kind() == '{' {
			name, _ := decoder.ReadToken()
			names = append(names, name.String())
		}
		var value jsontext.Value
		value, err = decoder.ReadValue()
		values = append(values, storable(value.Clone()))
	}
	return names, values
}

// storable makes a string of a value that strict JSON refuses, such as an object with a name twice.
func storable(value jsontext.Value) jsontext.Value {
	if !value.IsValid() {
		value, _ = jsontext.AppendQuote(nil, string(value))
	}
	return value
}

// findCell returns the bytes whose hexadecimal is between the marker and an x.
// A server may give the cell twice, as text and as structured content.
func findCell(reply []byte, marker string) (cell []byte, err error) {
	for _, rest := range bytes.Split(reply, []byte(marker))[1:] {
		digits, _, ended := bytes.Cut(rest, []byte("x"))
		found, err := hex.AppendDecode(nil, digits)
		switch {
		case err != nil || !ended:
			continue
		case cell != nil && !bytes.Equal(cell, found):
			return nil, errMalformed
		}
		cell = found
	}
	switch {
	case cell != nil:
		return cell, nil
	case bytes.Contains(reply, []byte(marker)):
		return nil, errors.New("the server cut its answer short")
	}
	return nil, errMalformed
}

// Wider returns the query for whole rows if rows are Partial, and nil if there is nothing more to ask.
// SQLite and MySQL can put a row into one cell only by naming its columns, which the first answer lists.
func (q *RowsQuery) Wider(rows Rows) *RowsQuery {
	if len(rows.tableColumns) == 0 {
		return nil
	}
	wider := q.plan
	wider.Partial, wider.Columns = false, slices.Clone(rows.tableColumns)
	for _, set := range q.plan.Columns { // rowid can be set, and is not listed
		if !slices.ContainsFunc(wider.Columns, func(c tableColumn) bool { return wider.key(c.Name) == set.Name }) {
			wider.Columns = append(wider.Columns, set)
		}
	}
	query, _ := wider.query() // without which the rows stay Partial
	return query
}
