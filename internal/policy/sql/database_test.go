package sql

import (
	database "database/sql"
	"math/rand/v2"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"
	_ "modernc.org/sqlite"

	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

// A session is one connection to a real database.
type session struct {
	*database.Conn
	dialect Dialect
}

func open(t *testing.T, dialect Dialect, address string) session {
	db := testenv.Must(database.Open(map[Dialect]string{Postgres: "pgx", SQLite: "sqlite"}[dialect], address))
	conn := testenv.Must(db.Conn(t.Context()))
	t.Cleanup(func() {
		conn.Close()
		db.Close()
	})
	return session{conn, dialect}
}

func (s session) run(t *testing.T, text string) {
	t.Helper()
	if _, err := s.ExecContext(t.Context(), text); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
}

// column returns the values of a query's one column.
func (s session) column(t *testing.T, query string) (values []string) {
	t.Helper()
	rows, err := s.QueryContext(t.Context(), query)
	if err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	defer rows.Close()
	for rows.Next() {
		var value string
		if err = rows.Scan(&value); err != nil {
			t.Fatal(err)
		}
		values = append(values, value)
	}
	return values
}

// The tests that need PostgreSQL share a server.
func TestOnPostgres(t *testing.T) {
	db := open(t, Postgres, harness.Postgres(t).URL+"&default_query_exec_mode=exec")
	t.Run("known", func(t *testing.T) { testPostgresLists(t, db) })
	t.Run("reads", func(t *testing.T) { testReadsDoNotWrite(t, db) })
	t.Run("rows", func(t *testing.T) { testRows(t, db) })
}

func TestOnSQLite(t *testing.T) {
	t.Run("reads", func(t *testing.T) { testReadsDoNotWrite(t, open(t, SQLite, ":memory:")) })
	t.Run("rows", func(t *testing.T) { testRows(t, open(t, SQLite, ":memory:")) })
}

// A generator expands each ‹name› in a text to one of that name's alternatives.
// An alternative that begins with a dialect's name and a colon is only for that dialect.
type generator struct {
	random  *rand.Rand
	dialect Dialect
	rules   map[string][]string
}

func (g generator) expand(text string, depth int) string {
	before, rest, found := strings.Cut(text, "‹")
	if !found {
		return text
	}
	name, after, _ := strings.Cut(rest, "›")
	alternatives := g.rules[name]
	if len(alternatives) == 0 {
		panic("no rule for " + name)
	}
	for {
		choice := strings.TrimPrefix(alternatives[g.random.IntN(len(alternatives))], string(g.dialect)+":")
		if depth > 5 {
			choice = alternatives[0] // which is always the simplest
		}
		if !strings.HasPrefix(choice, "postgres:") && !strings.HasPrefix(choice, "sqlite:") {
			return before + g.expand(choice, depth+1) + g.expand(after, depth)
		}
	}
}
