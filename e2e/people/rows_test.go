package people

import (
	"context"
	"database/sql"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/testenv"
)

const eightRows = `DROP TABLE IF EXISTS t; CREATE TABLE t (id int PRIMARY KEY, a int, note text);
	INSERT INTO t SELECT n, 100 + n FROM generate_series(1, 8) n`

func TestRowsOfRealPostgres(t *testing.T) {
	t.Parallel()
	pg := harness.Postgres(t)
	for name, test := range map[string]func(*testing.T, *harness.PostgresServer){
		"are shown and checked again": testRowsAreShownAndCheckedAgain,
		"are read only when of use":   testRowsAreReadOnlyWhenOfUse,
	} {
		pg.SQL(eightRows)
		t.Run(name, func(t *testing.T) { test(t, pg) })
	}
}

func testRowsAreShownAndCheckedAgain(t *testing.T, pg *harness.PostgresServer) {
	server, w := harness.Node(t, "node_modules/@bytebase/dbhub/dist/index.js"), harness.New(t)
	w.Env = append(w.Env, "DSN="+pg.URL)
	w.TrustConfig(People + fmt.Sprintf(`
		approval: {wait: 0s}
		servers:
		  db:
		    command: [%s, %s, --transport, stdio]
		    env: {DSN: "${env:DSN}"}
		    tools:
		      execute_sql: {class: act, sql: args.sql, dialect: postgres}`,
		harness.Quote(server[0]), harness.Quote(server[1])))
	host := w.Run("db", "--agent", "bookkeeper")
	run := func(text string) harness.Result { return host.Call("execute_sql", `{"sql":`+harness.Quote(text)+`}`) }
	sevens := func() string { return pg.SQL("SELECT count(*) FROM t WHERE a = 7")[0] }

	const slip = "UPDATE t SET a = 7 -- WHERE id = 1"
	id := run(slip).Held()
	shown := w.As("dana", "approve", id).OK().Says("updates all 8 rows of t", "Updates 8 rows of t", slip)
	for n := 1; n <= 8; n++ {
		shown.Says(fmt.Sprintf("%d   %d → 7  NULL", n, 100+n))
	}
	Want(t, "the calls held", len(RecordsOf(w, "pending")), 1)
	pg.SQL("UPDATE t SET note = 'NULL' WHERE id = 5")
	host.Wait(id).Refused("stale_preview")
	Want(t, "rows changed by a stale call", sevens(), "0")

	id = run(slip).Held()
	w.As("dana", "approve", id).OK().Says(`105 → 7  "NULL"`)
	Want(t, "rows changed before the call was sent", sevens(), "0")
	host.Wait(id).OK()
	Want(t, "rows changed", sevens(), "8")

	w.CLI("show", run("DELETE FROM t WHERE id > 6").Held()).OK().Says("Deletes 2 rows of t")
	w.CLI("show", run("UPDATE t SET note = now() WHERE id = 1").Held()).OK().Says("NULL → ⟨now()⟩")
	failed := w.CLI("show", run("DELETE FROM t WHERE absent = 1").Held()).OK().Stdout
	harness.Contains(t, strings.ReplaceAll(failed, "\n  ↪ ", ""), "No diff", "does not exist")
	harness.Lacks(t, host.Transcript()+w.CLI("audit", "export").OK().Stdout, "does not exist")
}

// querying answers with the first cell that the SQL in a call gives, within some words.
func querying(pg *harness.PostgresServer, options string) harness.Handler {
	return func(x *harness.Exchange) {
		conn, err := pgx.Connect(x.Context, pg.URL+options)
		if err != nil {
			x.Fail(-32603, err.Error())
			return
		}
		defer conn.Close(context.Background())
		results, err := conn.PgConn().Exec(x.Context, harness.TextAt(x.Arguments(), "query")).ReadAll()
		if err != nil {
			harness.ToolError(err.Error())(x)
			return
		}
		harness.Text(fmt.Sprintf("Rows: %s", results[0].Rows))(x)
	}
}

func testRowsAreReadOnlyWhenOfUse(t *testing.T, pg *harness.PostgresServer) {
	w := harness.New(t)
	db := w.Server("db")
	db.AddTool(`{"name":"read","inputSchema":{"type":"object"}}`, querying(pg, "&default_transaction_read_only=on"))
	db.AddTool(`{"name":"write","inputSchema":{"type":"object"}}`, querying(pg, ""))
	w.TrustConfig(People + `
		approval: {wait: 0s}
		servers:
		  db:
		    {{launch "db"}}
		    tools:
		      read: read
		      write: {class: act, sql: args.query, dialect: postgres, rows_from: read}
		rules:
		  - {name: scratch, allow: db.write, when: 'args.db in ["scratch", "metered"]'}
		  - {name: few, allow: db.write, when: 'args.db == "shop" && has(preview.count) && preview.count <= 2'}
		limits:
		  - {name: one, tools: db.write, when: 'args.db == "metered"', max: 1, per: 1h}`)
	host := w.Run("db", "--agent", "bookkeeper")
	run := func(database, text string) harness.Result {
		return host.Call("write", `{"db":"`+database+`","query":`+harness.Quote(text)+`}`)
	}

	run("scratch", "UPDATE t SET a = 1 WHERE id = 1").OK()
	run("metered", "UPDATE t SET a = 2 WHERE id = 1").OK()
	run("shop", "SELECT 1").OK()
	run("shop", "INSERT INTO t VALUES (9, 9)").Held()
	db.WantCalls("read", 0)
	w.CLI("show", run("metered", "UPDATE t SET a = 3 WHERE id = 1").Held()).OK().Says("2 → 3")
	Want(t, "the database that was read", harness.TextAt(db.Calls("read")[0].Arguments(), "db"), "metered")

	run("shop", "UPDATE t SET a = 4 WHERE id < 3").OK()
	run("shop", "UPDATE t SET a = 5 WHERE id < 4").Held()

	// A call that was approved without its rows is not stale once they can be read.
	db.OnCall("read", harness.ToolError("busy"))
	id := run("shop", "UPDATE t SET a = 6 WHERE id = 8").Held()
	w.As("dana", "approve", id).OK().Says("busy")
	db.OnCall("read", querying(pg, ""))
	host.Wait(id).OK()

	// However wide a grant is, it covers no kind of risk that its own call lacked.
	w.As("dana", "grant", run("other", "DELETE FROM t WHERE id = 8").Held(), "--unbounded").OK()
	run("other", "DELETE FROM t WHERE id = 7").OK()
	run("other", "DELETE FROM t").Held()
	Want(t, "what is left", strings.Join(pg.SQL("SELECT a FROM t ORDER BY id"), " "), "4 4 103 104 105 106 6")
}

func TestRowsOfSQLiteAreWholeAndUseTheCallsParameters(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	db := testenv.Must(sql.Open("sqlite", filepath.Join(w.Dir, "shop.db")))
	t.Cleanup(func() { db.Close() })
	testenv.Must(db.Exec(`CREATE TABLE t (id int, a int, note text);
		INSERT INTO t VALUES (1, 10, 'a → b'), (2, 20, char(27) || '[2J'), (3, 30, 'untouched')`))
	w.Server("db").AddTool(`{"name":"run","inputSchema":{"type":"object"}}`, func(x *harness.Exchange) {
		var cell string
		texts, below := harness.Get(x.Arguments(), "input", "texts"), harness.Get(x.Arguments(), "input", "below")
		text, _ := wire.Unquote(testenv.Must(wire.ParseArray(wire.Value(texts)))[0])
		if err := db.QueryRow(text, below).Scan(&cell); err != nil {
			cell = err.Error()
		}
		harness.Text("[{'cell': '" + cell + "'}]")(x)
	})
	w.TrustConfig(People + `
		approval: {wait: 0s}
		servers:
		  db:
		    {{launch "db"}}
		    tools:
		      run: {class: act, sql: args.input.texts, dialect: sqlite}`)
	host := w.Run("db", "--agent", "bookkeeper")
	show := func(text string) harness.Output {
		return w.CLI("show", host.Call("run", `{"input":{"texts":["`+text+`"],"below":3}}`).Held()).OK()
	}
	shown := show("UPDATE t SET a = a + 1 WHERE id < ?").Says("Updates 2 rows", `10 → 11  "a → b"`, "20 → 21")
	harness.Lacks(t, shown.Stdout, "\x1b", "untouched")
	harness.Contains(t, strings.ReplaceAll(show("DELETE FROM u WHERE id < ?").Stdout, "\n  ↪ ", ""), "no such table")
	show("DELETE FROM t WHERE id = 1; DELETE FROM t WHERE id = 2").Says("No diff", "several statements")
}
