package sql

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/testenv"
)

func TestWhyThereAreNoRows(t *testing.T) {
	for _, c := range []struct {
		dialect      Dialect
		text, reason string
	}{
		{Postgres, `UPDATE t SET a = 1; SELECT 1`, "several statements"},
		{SQLite, `UPDATE t SET a = datetime('now', ?) WHERE id = ?`, "the same parameters"},
		{Postgres, `DELETE FROM t WHERE random() < 0.5`, "random()"},
		{Postgres, `DELETE FROM t WHERE pg_catalog."current_query"() LIKE 'DELETE%'`, "current_query()"},
		{Postgres, `DELETE FROM t WHERE U&"r\0061ndom"() < 0.5`, "random()"},
		{MySQL, `DELETE FROM t ORDER BY RAND() LIMIT 1`, "rand()"},
		{Postgres, `UPDATE t SET a = nextval('s')`, "it calls nextval"},
		{Postgres, `UPDATE t SET a = (SELECT max(passwd) FROM pg_shadow)`, "passwords"},
		{Postgres, `WITH d AS (DELETE FROM u RETURNING a) UPDATE t SET a = 1`, "another part"},
		{Postgres, `DELETE FROM t WHERE id IN (SELECT id FROM t FOR UPDATE)`, "another part"},
		{Postgres, `WITH t AS (SELECT 1 AS id) DELETE FROM t`, "the table's name"},
		{SQLite, `WITH T AS (SELECT 1 AS id) DELETE FROM "t"`, "the table's name"},
		{MySQL, `WITH t AS (SELECT 1 AS id) DELETE FROM T`, "the table's name"},
		{Postgres, `DELETE FROM t WHERE CURRENT OF c`, "no SELECT could be derived"},
		{SQLite, `UPDATE OR REPLACE t SET id = 1`, "conflicts"},
		{MySQL, `DELETE IGNORE FROM t`, "conflicts"},
		{MySQL, `DELETE FROM t LIMIT 1`, "no ORDER BY"},
		{MySQL, `UPDATE t, u SET t.a = u.a`, "joins tables"},
		{MySQL, `UPDATE (SELECT 1 AS a) x SET a = 2`, "not a table"},
		{MySQL, `DELETE FROM t USING t WHERE id = 1`, "joins tables"},
	} {
		if _, err := Read(c.text, c.dialect).RowsQuery(); err == nil || !strings.Contains(err.Error(), c.reason) {
			t.Errorf("%s: %s: %v", c.dialect, c.text, err)
		}
	}
	for _, text := range []string{"", "SELECT 1", "INSERT INTO t VALUES (1)", "EXPLAIN ANALYZE DELETE FROM t"} {
		if _, err := Read(text, Postgres).RowsQuery(); !errors.Is(err, ErrNoRowsToShow) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestClausesAreCutAtTheirKeywords(t *testing.T) {
	for _, c := range []struct {
		dialect    Dialect
		text, want string
	}{
		{Postgres, `WITH update AS (SELECT 1) UPDATE set SET a = set.where FROM b WHERE c RETURNING 1 AS limit`,
			`WITH update AS (SELECT 1)|set|a = set.where|b|c|`},
		{Postgres, `UPDATE ONLY set AS x SET set = a IS DISTINCT FROM b WHERE c -- d`,
			`|ONLY set AS x|set = a IS DISTINCT FROM b||c|`},
		{Postgres, `DELETE FROM t USING a JOIN b USING (c) RETURNING a AS where`, `|t||a JOIN b USING (c)||`},
		{SQLite, `DELETE FROM t WHERE a RETURNING b ORDER BY c LIMIT 1`, `|t|||a|ORDER BY c LIMIT 1`},
		{MySQL, `DELETE LOW_PRIORITY QUICK FROM t WHERE returning = 1 ORDER BY a LIMIT 2`,
			`|t|||returning = 1|ORDER BY a LIMIT 2`},
	} {
		query, err := Read(c.text, c.dialect).RowsQuery()
		if err != nil {
			t.Errorf("%s: %v", c.text, err)
			continue
		}
		p := query.plan
		if got := fmt.Sprintf("%s|%s|%s|%s|%s|%s", p.With, p.Target, p.set, p.From, p.Where, p.Tail); got != c.want {
			t.Errorf("%s\n got %s\nwant %s", c.text, got, c.want)
		}
	}
}

func TestValuesThatAQueryCannotWorkOut(t *testing.T) {
	for _, c := range []struct {
		dialect    Dialect
		text, want string
	}{
		{Postgres, `UPDATE t SET a[1] = 2, b = 3`, `map[a:a[1] = 2]`},
		{Postgres, `UPDATE t SET (a, b) = (DEFAULT, 1)`, `map[a:DEFAULT]`},
		{Postgres, `UPDATE t SET a = n.at, b = 1 FROM (SELECT now() AS at) n`, `map[a:n.at]`},
		{MySQL, "UPDATE t SET a = a + 1, t.b = `A` * 2, c = NOW(6)", "map[b:`A` * 2 c:NOW(6)]"},
	} {
		if got := fmt.Sprint(testenv.Must(Read(c.text, c.dialect).RowsQuery()).plan.expressions); got != c.want {
			t.Errorf("%s: %s", c.text, got)
		}
	}
}

func TestAnswersOfEveryShape(t *testing.T) {
	db := open(t, SQLite, ":memory:")
	db.run(t, `CREATE TABLE t (a); INSERT INTO t VALUES (9007199254740993), (NULL), ('NULL'), (CAST(x'ff' AS TEXT))`)
	query := testenv.Must(Read(`UPDATE t SET a = 0.1`, SQLite).RowsQuery())
	cell := db.column(t, query.SQL)[0]
	for name, shape := range map[string]string{
		"JSON":          `{"rows":[{"answer":"CELL"}]}`,
		"text and JSON": `{"content":[{"text":"[{\"answer\":\"CELL\"}]"}],"structuredContent":{"answer":"CELL"}}`,
		"Python":        `[{'answer': 'CELL'}]`,
		"Python bytes":  `[(b'CELL',)]`,
		"CSV":           "answer\r\nCELL\r\n",
		"table":         "| answer |\n|---|\n| CELL |\n(1 row)",
		"prose":         "Below is the result.\n<untrusted-data-1>\n[{\"answer\":\"CELL\"}]\n</untrusted-data-1>",
		"after an echo": query.SQL + "\nCELL",
	} {
		rows, err := query.Parse([]byte(strings.ReplaceAll(shape, "CELL", cell)))
		want := `"before":[[null],[9007199254740993],["NULL"],["` + "\ufffd" + `"]],"after":[[0.1],[0.1],[0.1],[0.1]]`
		if stored := string(testenv.Must(json.Marshal(rows))); err != nil || !strings.Contains(stored, want) {
			t.Errorf("%s: %s, %v", name, stored, err)
		}
	}

	forged := func(text string) string { return fmt.Sprintf("%s%xx", strings.Join(query.plan.Marker(), ""), text) }
	for name, reply := range map[string]string{
		"an echo":          "Error in " + query.SQL,
		"cut short":        cell[:len(cell)-9] + "…",
		"another's":        db.column(t, testenv.Must(Read(`DELETE FROM t`, SQLite).RowsQuery()).SQL)[0],
		"two that differ":  cell + forged(`{"count":0}`),
		"not JSON":         forged(`{`),
		"no count":         forged(`{}`),
		"a negative count": forged(`{"count":-1,"distinct":-1}`),
		"a short row":      forged(`{"count":1,"distinct":1,"rows":[{"place":1,"before":[1],"after":[]}]}`),
		"no row":           forged(`{"count":1,"distinct":1,"rows":[{"place":1,"before":3}]}`),
	} {
		if rows, err := query.Parse([]byte(reply)); err == nil {
			t.Errorf("%s gave %+v", name, rows)
		}
	}
}
