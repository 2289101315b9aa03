package store

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/writehold/writehold/e2e/harness"
)

// postgresVariable holds the URL of a server on which the tests make their stores.
const postgresVariable = "WRITEHOLD_TEST_POSTGRES"

// TestEverythingOnPostgreSQL runs this package's tests again, on PostgreSQL.
// -run 'Everything|Name' narrows them.
func TestEverythingOnPostgreSQL(t *testing.T) {
	if os.Getenv(postgresVariable) != "" {
		return
	}
	t.Parallel()
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.timeout=5m")
	if only := flag.Lookup("test.run").Value.String(); only != t.Name() {
		again.Args = append(again.Args, "-test.run="+only)
	}
	again.Env = append(os.Environ(), postgresVariable+"="+harness.Postgres(t).URL)
	if out, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v:\n%s", err, out)
	}
}

// testPlace returns where the store of a folder is: in it, or in a schema of its own.
func testPlace(t testing.TB, dir string) Location {
	t.Helper()
	url := os.Getenv(postgresVariable)
	if url == "" {
		return Location{Dir: dir, Freeze: freezeNothing}
	}
	schema := fmt.Sprintf("s%.8x", sha256.Sum256([]byte(dir)))
	conn, err := pgx.Connect(t.Context(), url)
	if err == nil {
		defer conn.Close(t.Context())
		_, err = conn.Exec(t.Context(), `CREATE SCHEMA IF NOT EXISTS `+schema)
	}
	if err != nil {
		t.Fatal(err)
	}
	return Location{Dir: dir, URL: url + "&search_path=" + schema, Freeze: freezeNothing}
}

func freezeNothing(*Tx, string) error { return nil }

// vanish makes a process look long dead to the others. It can still write.
func vanish(t *testing.T, s *Store, others ...*Store) {
	t.Helper()
	switch db := s.db.(type) {
	case *sqliteDB:
		db.presence.Close()
	case *postgres:
		must(t, s.Update(func(tx *Tx) error { return tx.exec(`DELETE FROM owners WHERE id = ?`, s.self) }))
		for _, other := range others {
			other.db.(*postgres).liveOwners.Store(nil)
		}
	}
}
