package harness

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/writehold/writehold/internal/testenv"
)

// A PostgresServer is a real PostgreSQL of one test's own.
type PostgresServer struct {
	// URL leads to its database as the superuser, postgres, and holds Password.
	URL      string
	Port     int
	Password string

	t        testing.TB
	bin, dir string
	process  *Process
}

// Postgres starts a server that asks for passwords. Without PostgreSQL it skips
// the test, or fails it when CI=true.
func Postgres(t testing.TB) *PostgresServer {
	t.Helper()
	testenv.Slow(t)
	s := &PostgresServer{t: t, bin: postgresFolder(t), Password: rand.Text()}
	var err error
	s.dir, err = os.MkdirTemp("", "writehold-postgres-") // t.TempDir is closed to the server's user
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(s.dir) })
	check(t, os.WriteFile(filepath.Join(s.dir, "password"), []byte(s.Password), 0o644))
	out, err := s.command("initdb", "-D", "data", "-U", "postgres", "-A", "scram-sha-256", "--pwfile", "password", "--no-sync", "-E", "UTF8", "--locale", "C").CombinedOutput()
	if err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	s.Port, s.process = startService(t, s.server, s.answers)
	s.URL = s.URLAt(s.Port)
	return s
}

func postgresFolder(t testing.TB) string {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Debian keeps it off the path
	if _, err := exec.LookPath("initdb"); err != nil && len(found) > 0 {
		return filepath.Dir(found[len(found)-1])
	}
	initdb, err := filepath.EvalSymlinks(testenv.Program(t, "initdb"))
	check(t, err)
	return filepath.Dir(initdb)
}

func (s *PostgresServer) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, program), args...)
	cmd.Dir = s.dir
	check(s.t, withoutRoot(cmd))
	return cmd
}

func (s *PostgresServer) server(port int) *exec.Cmd {
	return s.command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(port), "-k", "")
}

// URLAt is the URL for something on another port that leads to the server.
func (s *PostgresServer) URLAt(port int) string {
	return fmt.Sprintf("postgres://postgres:%s@127.0.0.1:%d/postgres?sslmode=disable", s.Password, port)
}

func (s *PostgresServer) answers(port int) bool {
	conn, err := pgx.Connect(context.Background(), s.URLAt(port))
	return err == nil && conn.Close(context.Background()) == nil
}

// Restart drops every connection, and returns when the server answers again.
func (s *PostgresServer) Restart() { s.restartBy(os.Interrupt) }

// Crash is Restart without a shutdown. The server loses what it had only in memory, and recovers from its log.
func (s *PostgresServer) Crash() { s.restartBy(syscall.SIGQUIT) }

// Keep copies the database under a name. Nothing may be connected to it.
func (s *PostgresServer) Keep(name string) {
	s.fromOutside(`CREATE DATABASE "` + name + `" TEMPLATE postgres`)
}

// Rewind puts a kept copy in the database's place, as a failover to a standby that is behind does.
func (s *PostgresServer) Rewind(name string) {
	s.fromOutside(`DROP DATABASE postgres WITH (FORCE)`, `CREATE DATABASE postgres TEMPLATE "`+name+`"`)
}

func (s *PostgresServer) fromOutside(statements ...string) {
	s.t.Helper()
	conn, err := pgx.Connect(context.Background(), s.URL+"&dbname=template1")
	check(s.t, err)
	defer conn.Close(context.Background())
	for _, statement := range statements {
		_, err := conn.Exec(context.Background(), statement)
		check(s.t, err)
	}
}

func (s *PostgresServer) restartBy(signal os.Signal) {
	s.t.Helper()
	s.process.Signal(signal)
	s.process.ExitCode()
	Eventually(s.t, "PostgreSQL's port to be free again", func() bool {
		s.process = awaitService(s.t, s.server(s.Port), func() bool { return s.answers(s.Port) })
		return !s.process.ended()
	})
}

// SQL runs statements as the superuser, and returns the last one's first column.
func (s *PostgresServer) SQL(statements string) (column []string) {
	s.t.Helper()
	conn, err := pgx.Connect(context.Background(), s.URL)
	check(s.t, err)
	defer conn.Close(context.Background())
	results, err := conn.PgConn().Exec(context.Background(), statements).ReadAll()
	check(s.t, err)
	for _, row := range results[len(results)-1].Rows {
		column = append(column, string(row[0]))
	}
	return column
}
