//go:build unix

package credentials

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/writehold/writehold/e2e/harness"
)

// runSQL answers a call by running its statement as the process that received it.
func runSQL(x *harness.Exchange) {
	address := x.Start.Getenv("DATABASE_URL")
	var answer string
	conn, err := pgx.Connect(x.Context, address)
	if err == nil {
		err = conn.QueryRow(x.Context, harness.TextAt(x.Arguments(), "sql")).Scan(&answer)
		conn.Close(x.Context)
	}
	if err != nil {
		harness.ToolError(err.Error() + " at " + address)(x)
	} else {
		harness.Text(answer + " at " + address)(x)
	}
}

func TestApprovedWriteRunsAsARoleMadeForIt(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	db, vault := harness.Postgres(t), harness.Vault(t)
	db.SQL(`CREATE TABLE entries (author text DEFAULT current_user)`)
	vault.Manage(db, map[string]string{
		"reader": `GRANT SELECT ON entries TO "{{name}}";`,
		"writer": `GRANT SELECT, INSERT ON entries TO "{{name}}";`,
	})
	server := w.Server("db")
	for _, tool := range []string{"query", "execute"} {
		server.AddPlainTool(tool, runSQL)
	}
	address, _ := url.Parse(db.URL)
	w.Env = append(w.Env, "VAULT_ADDR="+vault.URL, "VAULT_TOKEN="+vault.Token, "DB_HOST="+address.Host)
	credential := func(role string) string {
		return `{vault: {address: "${env:VAULT_ADDR}", token: "${env:VAULT_TOKEN}", path: database/creds/` + role + `}, ` +
			`env: {DATABASE_URL: "postgres://{username}:{password}@${env:DB_HOST}/postgres?sslmode=disable"}}`
	}
	w.Signed(`
		approvers:
		  dana: {key: {{key "dana"}}}
		approval: {wait: 0s}
		servers:
		  db:
		    {{launch "db"}}
		    credentials:
		      read: ` + credential("reader") + `
		      write: ` + credential("writer") + `
		    tools: {query: read, execute: act}`)
	roles := func() []string { return db.SQL(`SELECT rolname FROM pg_roles WHERE rolname LIKE 'v-%'`) }
	const insert = `{"sql":"INSERT INTO entries DEFAULT VALUES RETURNING author"}`

	host := w.Run("db")
	harness.Contains(t, host.Call("query", insert).Text, "permission denied for table entries")
	id := host.Call("execute", insert).Held()
	w.As("dana", "approve", id).OK()
	reader := roles()
	if len(reader) != 1 || !strings.Contains(reader[0], "reader") {
		t.Fatalf("before the write, the roles are %v", reader)
	}

	result := host.Wait(id).OK()
	authors := db.SQL(`SELECT author FROM entries`)
	if len(authors) != 1 || !strings.Contains(authors[0], "writer") || !strings.HasPrefix(result.Text, authors[0]) {
		t.Fatalf("the entries are by %v, and the result is %s", authors, result.Text)
	}
	if left := roles(); !slices.Equal(left, reader) {
		t.Errorf("after the write, the roles are %v", left)
	}
	harness.Contains(t, host.Call("query", insert).Text, "permission denied for table entries")
	harness.Contains(t, w.WantEvents(id, "pending", "decision", "approved", "sending", "succeeded")[4].Line,
		`"credential":{"use":"write","kind":"vault","id":"database/creds/writer/`, `"issued_at"`)

	host.Close()
	host.ExitCode()
	if left := roles(); left != nil {
		t.Errorf("after exit, the roles are %v", left)
	}
	seen := host.Transcript() + w.Logs() + w.CLI("audit", "export").OK().Stdout
	for _, start := range server.Starts() {
		address, _ := url.Parse(start.Getenv("DATABASE_URL"))
		password, _ := address.User.Password()
		harness.Lacks(t, seen, password, vault.Token)
		harness.Lacks(t, strings.Join(start.Env, "\n"), vault.Token)
	}
}
