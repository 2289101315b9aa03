package sql

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/writehold/writehold/internal/testenv"
)

// anyWrite makes an UPDATE or DELETE of t.
var anyWrite = map[string][]string{
	"write": {
		"UPDATE t SET ‹set› ‹where›", "UPDATE t SET ‹set› ‹where› ‹returning›", "DELETE FROM t ‹where› ‹returning›",
		"update T as x set ‹set› where x.id > ‹small› -- WHERE id = 1",
		"postgres:UPDATE ONLY public.t x SET ‹set› ‹where›",
		"UPDATE t SET n = u.amount + n, ‹other› FROM u WHERE u.owner = t.id AND u.amount < 5 AND ‹condition›",
		"UPDATE t SET ‹other› FROM u JOIN u AS v USING (owner) WHERE owner = id",
		"WITH c AS (SELECT owner FROM u WHERE amount > ‹small›) DELETE FROM t WHERE id IN (SELECT owner FROM c)",
		"WITH c(k) AS (VALUES (2), (3)) UPDATE t SET n = k, ‹other› FROM c WHERE k = id;",
		"postgres:DELETE FROM t x USING u JOIN u v USING (owner) WHERE owner = x.id AND ‹condition›",
		"sqlite:UPDATE OR ABORT main.t NOT INDEXED SET ‹set› ‹where›",
	},
	"set": {
		"n = ‹number›", "‹other›", "n = ‹number› /* , */, ‹other›", `(n, "Note") = (‹number›, ‹text›)`,
		`(price, n) = (SELECT max(amount), count(*) FROM u WHERE owner = id), "from" = ‹text›`,
		"postgres:(n, price) = ROW(‹number›, n)", "n = price, price = n",
	},
	"other": {
		"price = ‹number›", `"Note" = ‹text›`, `"Note" = ‹number›`, "t = n IS DISTINCT FROM 3", "ratio = ‹number›",
		`postgres:doc = '{"k": [1, "x"]}'`, "postgres:doc = to_jsonb(n)", "postgres:tags = tags || (‹text›)::text",
		"postgres:tags = '{a,b}'", "postgres:day = '2020-01-02 03:04'::timestamp", "postgres:day = day + 1",
		"sqlite:doc = x'00ff'", "sqlite:n = '1e2'", "sqlite:ratio = 'abc'", "sqlite:doc = json_array(n)",
	},
	"number": {
		"7", "'12'", "NULL", "n + 1", "price * 1.175", "2.5", "9007199254740993", "ratio + 0.5", "-id",
		"(SELECT max(amount) FROM u WHERE owner = id)", "CASE WHEN ‹condition› THEN 1 ELSE 0 END",
	},
	"text":      {"'a'", "'NULL'", "NULL", "''", `upper("Note")`, `'it''s, "é" \n' || id`, "' WHERE 1 = 0'", `"from"`},
	"where":     {"", "WHERE ‹condition›", "WHERE ‹condition›", "/* WHERE id = 1 */"},
	"returning": {"", "RETURNING *", "RETURNING id, n"},
	"small":     {"1", "3", "5", "99"},
	"condition": {
		"id > ‹small›", "n IS NULL", `"Note" LIKE 'n%'`, "(‹condition› OR ‹condition›)", "NOT ‹condition›",
		"id IN (SELECT owner FROM u WHERE amount > ‹small› ORDER BY 1 LIMIT 2)", "n IS NOT DISTINCT FROM id",
	},
}

func testRows(t *testing.T, db session) {
	others := map[Dialect]string{Postgres: "doc jsonb, tags text[], day date", SQLite: "doc, tags, day"}[db.dialect]
	db.run(t, `CREATE TABLE t (id int PRIMARY KEY, n bigint, price numeric(20, 2), ratio float8, "Note" text,
			"from" text, t boolean, `+others+`);
		CREATE TABLE u (owner int, amount int);
		INSERT INTO u VALUES (1, 1), (1, 8), (2, 4), (3, 9), (10, 2), (10, 2);
		INSERT INTO t (id, n, price, ratio, "Note", "from", tags, day) VALUES
			(10, 3, 9.99, 0.1, 'note', 'x', '{}', '2020-01-01'), (1, 1, 0.5, 2, 'NULL', NULL, NULL, NULL),
			(2, NULL, 100, 1e-7, NULL, '', '{z}', NULL), (3, -4, NULL, NULL, 'a"b', 'y', NULL, NULL),
			(7, 7, 1, 1, 'n', 'z', NULL, '1999-12-31')`)
	t.Run("are what the write does", func(t *testing.T) { testRowsAreWhatTheWriteDoes(t, db) })
	t.Run("of a large table", func(t *testing.T) { testRowsOfALargeTable(t, db) })
	t.Run("special values", func(t *testing.T) { testSpecialValues(t, db) })
	if db.dialect == Postgres {
		t.Run("of every type", func(t *testing.T) { testPostgresTypes(t, db) })
	}
}

// preview asks as the gate does.
func (s session) preview(t *testing.T, text string, parameters ...any) (rows Rows, err error) {
	query, err := Read(text, s.dialect).RowsQuery()
	for ; query != nil && err == nil; query = query.Wider(rows) {
		var cell []byte
		if err = s.QueryRowContext(t.Context(), query.SQL, parameters...).Scan(&cell); err != nil {
			return rows, fmt.Errorf("%w\n%s", err, query.SQL)
		}
		rows, err = query.Parse(cell)
	}
	return rows, err
}

// table returns the rows of t by their ids. It shares no code with the derived query.
func (s session) table(t *testing.T) map[string]string {
	row := `to_json(t.*)::text`
	if s.dialect == SQLite {
		row = `json_object('id', id, 'n', n, 'price', price, 'ratio', ratio, 'Note', "Note", 'from', "from", 't', t,
			'doc', iif(typeof(doc) = 'blob', quote(doc), doc), 'tags', tags, 'day', day)`
	}
	rows := map[string]string{}
	for _, text := range s.column(t, "SELECT "+row+" FROM t") {
		_, values := cells(jsontext.Value(text))
		rows[string(values[0])] = rowText(values)
	}
	return rows
}

func rowText(row []jsontext.Value) string { return string(testenv.Must(json.Marshal(row))) }

func testRowsAreWhatTheWriteDoes(t *testing.T, db session) {
	g := generator{rand.New(rand.NewPCG(3, 4)), db.dialect, anyWrite}
	before, changedRows := db.table(t), 0
	const writes = 400
	for range writes {
		text := g.expand("‹write›", 0)
		rows, err := db.preview(t, text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		db.run(t, "BEGIN")
		result, err := db.ExecContext(t.Context(), text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		got := db.table(t)
		db.run(t, "ROLLBACK")

		want := maps.Clone(before)
		for i, row := range rows.Before {
			id := string(row[0])
			if rowText(row) != before[id] {
				t.Fatalf("%s\nshows %s for %s", text, row, before[id])
			}
			delete(want, id)
			if !rows.Deletes {
				want[id] = rowText(rows.After[i])
			}
		}
		if count := testenv.Must(result.RowsAffected()); !maps.Equal(got, want) || int(count) != rows.Count {
			t.Fatalf("%s\nchanged %d rows, leaving %v\nshows   %d rows, leaving %v", text, count, got, rows.Count, want)
		}
		changedRows += rows.Count
	}
	if changedRows < writes {
		t.Errorf("only %d rows were changed", changedRows)
	}
}

func testRowsOfALargeTable(t *testing.T, db session) {
	db.run(t, `CREATE TABLE big (id int, note text); INSERT INTO big
		WITH RECURSIVE n(i) AS (SELECT 500 UNION ALL SELECT i - 1 FROM n WHERE i > 1) SELECT i, 'a' FROM n`)
	rows := testenv.Must(db.preview(t, `DELETE FROM big`))
	if rows.Count != 500 || len(rows.Before) != maxRows || rowText(rows.Before[9]) != `[10,"a"]` || rows.After != nil {
		t.Errorf("%+v", rows)
	}
	db.run(t, `UPDATE big SET note = note WHERE id < 30`) // which moves the rows in PostgreSQL
	if testenv.Must(db.preview(t, `DELETE FROM big`)).Digest != rows.Digest {
		t.Error("the digest changed, and no row did")
	}
	db.run(t, `UPDATE big SET note = '`+map[Dialect]string{Postgres: "b", SQLite: "bb"}[db.dialect]+`' WHERE id = 400`)
	if testenv.Must(db.preview(t, `DELETE FROM big`)).Digest == rows.Digest {
		t.Error("a row that is not shown changed, and the digest did not")
	}
	db.run(t, `UPDATE big SET note = '`+strings.Repeat("a", maxRowsBytes/3)+`' WHERE id < 9`)
	rows = testenv.Must(db.preview(t, `DELETE FROM big`))
	if rows.Count != 500 || len(rows.Before) != 2 {
		t.Errorf("%d of %d large rows are shown", len(rows.Before), rows.Count)
	}
}

func testSpecialValues(t *testing.T, db session) {
	late := map[Dialect][]string{
		Postgres: {"now()", "CURRENT_DATE", "DEFAULT", "gen_random_uuid()", "'now'"},
		SQLite:   {"datetime('now')", "CURRENT_TIMESTAMP", "unixepoch()", "randomblob(4)"},
	}
	for _, value := range late[db.dialect] {
		text := `UPDATE t SET "Note" = ` + value + `, n = 5 WHERE id = 1 AND CURRENT_DATE > '2000-01-01'`
		rows := testenv.Must(db.preview(t, text))
		after := rows.After[0]
		if rows.Expressions["Note"] != value || string(after[4]) != `"`+value+`"` || string(after[1]) != "5" {
			t.Errorf("%s: %+v", value, rows)
		}
	}

	rows, err := db.preview(t, `UPDATE t SET "Note" = $1 WHERE id = $2`, "given", 7)
	if err != nil || rows.Count != 1 || string(rows.After[0][4]) != `"given"` {
		t.Errorf("with parameters: %+v, %v", rows, err)
	}
	rows, err = db.preview(t, `DELETE FROM u WHERE owner = 10`)
	if err != nil || rows.Count != 2 || len(rows.Before) != 2 || fmt.Sprint(rows.Columns) != "[owner amount]" {
		t.Errorf("equal rows: %+v, %v", rows, err)
	}
	_, err = db.preview(t, `UPDATE t SET n = amount FROM u WHERE owner = id`)
	if err == nil || !strings.Contains(err.Error(), "matches several rows") {
		t.Errorf("a row with two matches: %v", err)
	}
}

func testPostgresTypes(t *testing.T, db session) {
	db.run(t, `CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE TYPE pair AS (a int, b text); CREATE DOMAIN age AS int;
		CREATE TABLE typed (j json, m mood, p pair, a age, b bytea, z timestamptz, i interval, c char(3), r int4range,
			g point, s text, u uuid, grid int[][]);
		INSERT INTO typed (j, g) VALUES ('[1]', '(1,2)'); CREATE VIEW seen AS SELECT * FROM typed`)
	const update = `UPDATE seen SET j = '[2]', m = 'ok', p = ROW(1, 'x y'), a = 2.5, b = '\x00ff',
		z = '2020-01-02'::date, i = '90 minutes', c = 'a', r = '[1,3]', g = point(3, 4),
		s = '2020-01-02 03:04'::timestamp, u = 'A0EEBC999C0B4EF8BB6D6BB9BD380A11',
		grid = ARRAY[[1, 2], [3, NULL]]`
	rows := testenv.Must(db.preview(t, update))
	_, want := cells(jsontext.Value(db.column(t, update+" RETURNING to_json(seen.*)::text")[0]))
	if rowText(rows.After[0]) != rowText(want) {
		t.Errorf("shows %s, and left %s", rows.After[0], want)
	}
}
