//go:build compat

package compat

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/writehold/writehold/compat/realhost"
	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

func TestAfterInitQueriesAndAFormAskNothingAndEachChangeOfDataAsksOnce(t *testing.T) {
	t.Parallel()
	w, pg := harness.New(t), harness.Postgres(t)
	w.NeedsSQLite()
	pg.SQL("CREATE TABLE t (id int PRIMARY KEY, a int); INSERT INTO t SELECT n, 100 + n FROM generate_series(1, 8) n")
	posted := make(chan string, 1)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			posted <- r.FormValue("city")
		}
		io.WriteString(w, `<!doctype html><form method=post><input id=city name=city><button id=send>Send</button></form>`)
	}))
	t.Cleanup(site.Close)
	entry := func(script string, args ...string) map[string]any {
		node := harness.Node(t, "node_modules/"+script)
		return map[string]any{"command": node[0], "args": append(node[1:], args...)}
	}
	servers, _ := json.Marshal(map[string]any{"mcpServers": map[string]any{
		"db": entry("@bytebase/dbhub/dist/index.js", "--transport", "stdio", "--dsn", pg.URL),
		"browser": entry("@playwright/mcp/cli.js",
			"--headless", "--isolated", "--no-sandbox", "--executable-path", testenv.Program(t, "chromium")),
	}})
	w.WriteFile(filepath.Join(w.Home, ".claude.json"), string(servers))
	w.As("dana", "init", "--preset", "coding", "--hook", "claude-code").OK()
	w.EditPolicy("approval: {", "approval: {wait: 0s, ")
	w.As("dana", "apply").OK()

	w.Env = append(w.Env, "TMPDIR="+os.TempDir()) // the host's own is too long for Chromium's socket
	model := realhost.ClaudeCode.Start(w, "--allowedTools", "mcp__db,mcp__browser,Write")
	run := func(sql string) string { return model.Call("db", "execute_sql", `{"sql":`+harness.Quote(sql)+`}`).Text }
	harness.Contains(t, run("SELECT count(*) FROM t"), "8")
	harness.Contains(t, run("SELECT * FROM t WHERE id = 1"), "101")
	harness.Contains(t, run("WITH b AS (SELECT max(a) FROM t) SELECT * FROM b"), "108")
	model.Call("browser", "browser_navigate", `{"url":"`+site.URL+`"}`)
	model.Call("browser", "browser_snapshot", `{}`)
	model.Call("browser", "browser_type", `{"target":"#city","text":"Oslo"}`)
	model.Call("browser", "browser_click", `{"target":"#send"}`)
	model.Use("Write", `{"file_path":"notes.md","content":"The form works."}`)
	for _, r := range RecordsOf(w, "pending") {
		t.Fatalf("ordinary work asked: %s", w.CLI("show", r.CallID).Stdout)
	}
	harness.Eventually(t, "the form is sent", func() bool { return len(posted) > 0 })
	Want(t, "the form", <-posted, "Oslo")
	Want(t, "the note", w.ReadFile(filepath.Join(w.Dir, "notes.md")), "The form works.")

	approved := func(sql string) (shown string) {
		harness.Contains(t, run(sql), "approval_pending")
		id := w.AwaitPending()
		shown = w.As("dana", "approve", id).OK().Stdout
		run(sql)
		w.WantState(id, "succeeded")
		return shown
	}
	approved("ALTER TABLE t ADD COLUMN note text")
	harness.Contains(t, approved("UPDATE t SET a = 7 -- WHERE id = 1"),
		"all 8 rows", "101", "102", "103", "104", "105", "106", "107", "108")
	model.Finish()
	Want(t, "the questions", len(RecordsOf(w, "pending")), 2)
	Want(t, "the rows changed", pg.SQL("SELECT count(*) FROM t WHERE a = 7 AND note IS NULL")[0], "8")
}
