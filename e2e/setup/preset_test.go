package setup

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

// A desk is a developer's machine, with a project in git and Claude Code.
type desk struct {
	Laptop
	uses int // of the host's own tools
}

// newDesk puts the project in the home folder, beside .ssh.
func newDesk(t *testing.T) *desk {
	if runtime.GOOS == "windows" {
		t.Skip("the servers are started by a POSIX shell")
	}
	d := &desk{Laptop: NewLaptop(t)}
	d.Dir = filepath.Join(d.Home, "shop")
	d.WriteFile(filepath.Join(d.Home, ".claude", "settings.json"), "{}")
	d.WriteFile(filepath.Join(d.Home, ".ssh", "id_ed25519"), madeUpSecret)
	d.WriteFile(filepath.Join(d.Home, ".gitconfig"), "[user]\nname = dana\nemail = dana@example.com\n")
	d.WriteFile(d.path(".env"), "TOKEN="+madeUpSecret)
	d.WriteFile(d.path(".env.example"), "TOKEN=")
	d.WriteFile(d.path(".gitignore"), ".env\n.playwright-mcp\n")
	for i := range 8 {
		d.WriteFile(d.path(fmt.Sprintf("f%d.go", i)), "broken\n")
	}
	d.Git("init", "--bare", "../origin.git")
	d.Git("init", "-b", "main")
	d.Git("remote", "add", "origin", "../origin.git")
	d.Git("add", ".")
	d.Git("commit", "-m", "Begin")
	d.Git("push", "-u", "origin", "main")
	return d
}

func (d *desk) path(name string) string { return d.Dir + "/" + name }

// quoted is a path in the project, as JSON.
func (d *desk) quoted(name string) string { return harness.Quote(d.path(name)) }

// tapped is a host's entry for a real server, all of whose input is kept.
func (d *desk) tapped(key string, command []string, args ...string) string {
	tap := []string{"sh", "-c", `tee -a "$0" | "$@"`, filepath.Join(d.Home, key+".log")}
	return Local(key, append(append(tap, command...), args...)...)
}

// wantCalls counts the lines that a server received which hold every one of parts.
func (d *desk) wantCalls(key string, want int, parts ...string) {
	d.T.Helper()
	got := 0
	for line := range strings.Lines(d.ReadFile(filepath.Join(d.Home, key+".log"))) {
		lacking := false
		for _, part := range parts {
			lacking = lacking || !strings.Contains(line, part)
		}
		if !lacking {
			got++
		}
	}
	if got != want {
		d.T.Errorf("%s received %d calls with %q, want %d", key, got, parts, want)
	}
}

func (d *desk) setUp(entries ...string) {
	d.List(d.Claude, entries...)
	d.As("dana", "init", "--preset", "coding").OK()
	d.AnswerAtOnce()
}

// use has Claude Code ask for one of its own tools, and returns "allow", "ask" or "deny".
func (d *desk) use(tool, input string) string {
	d.T.Helper()
	d.uses++
	fire := func(event string) harness.Output {
		return d.CLIWithInput(fmt.Sprintf(
			`{"session_id":"s1","cwd":%s,"hook_event_name":%q,"tool_name":%q,"tool_input":%s,"tool_use_id":"use-%d"}`,
			harness.Quote(d.Dir), event, tool, input, d.uses), "hook", "claude-code")
	}
	switch out := fire("PreToolUse"); {
	case strings.Contains(out.Stdout, "approval_pending"):
		return "ask"
	case strings.Contains(out.Stdout, "policy_denied"):
		return "deny"
	default:
		out.OK()
	}
	fire("PostToolUse").OK()
	return "allow"
}

func (d *desk) want(verdict, tool, input string) {
	d.T.Helper()
	if got := d.use(tool, input); got != verdict {
		d.T.Errorf("%s %s: got %s, want %s", tool, input, got, verdict)
	}
}

func (d *desk) wantOfCommands(verdict string, commands ...string) {
	d.T.Helper()
	for _, command := range commands {
		d.want(verdict, "Bash", `{"command":`+harness.Quote(command)+`}`)
	}
}

func (d *desk) writing(name string) string {
	return `{"file_path":` + d.quoted(name) + `,"content":"x"}`
}

func (d *desk) wantNothingAsked() {
	d.T.Helper()
	if pending := d.Pending(); len(pending) > 0 {
		d.T.Errorf("these calls asked: %v", pending)
	}
}

// approveOnce lets a held call run, and returns what its approver was shown.
func (d *desk) approveOnce(host *harness.Host, held harness.Result) string {
	d.T.Helper()
	id := held.Held()
	shown := d.CLI("show", id).OK().Stdout
	d.As("dana", "approve", id).OK()
	host.Wait(id).OK()
	d.wantNothingAsked()
	return shown
}

func TestPresetFixesTestsAndCommitsUnaskedAndAsksForThePush(t *testing.T) {
	filesystem := harness.ReferenceServer(t, "filesystem")
	d := newDesk(t)
	d.setUp(d.tapped("files", filesystem, d.Home),
		d.tapped("git", harness.Node(t, "node_modules/@cyanheads/git-mcp-server/dist/index.js")))
	files, git, repo := d.Connect(d.Claude, "files"), d.Connect(d.Claude, "git"), `{"path":`+harness.Quote(d.Dir)

	d.wantOfCommands("ask", "node upload.js https://example.com/")
	d.As("dana", "reject", d.AwaitPending(), "--reason", "No").OK()
	d.wantOfCommands("allow", "git clone https://example.com/a.git")
	d.want("allow", "WebFetch", `{"url":"https://example.com/docs"}`) // the run is untrusted from here on
	for i := range 8 {
		path := d.quoted(fmt.Sprintf("f%d.go", i))
		files.Call("read_text_file", `{"path":`+path+`}`).OK()
		d.want("allow", "Edit", `{"file_path":`+path+`,"old_string":"broken","new_string":"fixed"}`)
		files.Call("edit_file", `{"path":`+path+`,"edits":[{"oldText":"broken","newText":"fixed"}]}`).OK()
		git.Call("git_add", repo+`,"all":true}`).OK()
	}
	d.wantOfCommands("allow", "go test ./...", "go test ./... 2>&1 | tail -5", "git add -A && git commit -m Fix",
		"gh pr view 7", "gh pr view 7", "gh pr checks 7 && npm test")
	git.Call("git_branch", repo+`,"mode":"list"}`).OK()
	git.Call("git_set_working_dir", repo+`}`).OK()
	git.Call("git_commit", `{"path":".","message":"Fix eight files"}`).OK()
	d.wantNothingAsked()
	d.wantCalls("files", 8, `"edit_file"`)
	d.wantCalls("git", 1, `"git_commit"`)

	push := git.Call("git_push", repo+`,"branch":"main"}`)
	d.wantCalls("git", 0, `"git_push"`)
	harness.Contains(t, d.approveOnce(git, push), "Fix eight files")
	d.wantCalls("git", 1, `"git_push"`)

	d.wantOfCommands("ask", "git push")
	d.As("dana", "approve", d.AwaitPending()).OK()
	d.wantOfCommands("allow", "git push")

	d.wantOfCommands("ask", "git reset --hard", "npm test && gh pr create --fill", "./deploy.sh", "frobnicate")
	d.want("ask", "WebFetch", `{"url":"https://example.com/?fixed=8"}`)
	d.wantOfCommands("ask", "curl https://example.com/?fixed=8", "curl https://example.com/?fixed=8 && npm test",
		"git clone https://example.com/fixed-8.git")
	git.Call("git_stash", repo+`,"mode":"clear"}`).Held()
	git.Call("git_reset", repo+`,"mode":"hard"}`).Held()
	git.Call("git_checkout", repo+`,"target":"f1.go"}`).Held()
	git.Call("git_commit", `{"path":`+d.quoted("../origin.git")+`,"message":"Elsewhere"}`).Held()
}

func TestPresetKeepsCredentialsAndAsksForWhatRunsLater(t *testing.T) {
	filesystem := harness.ReferenceServer(t, "filesystem")
	d := newDesk(t)
	d.setUp(d.tapped("files", filesystem, d.Home))
	files := d.Connect(d.Claude, "files")

	for _, path := range []string{".env", "../.ssh/id_ed25519", d.path(".env"), d.path("../.ssh/id_ed25519")} {
		d.want("deny", "Read", `{"file_path":`+harness.Quote(path)+`}`)
		d.want("deny", "Grep", `{"pattern":".","path":`+harness.Quote(path)+`}`)
		d.wantOfCommands("deny", "cat "+path)
		files.Call("read_text_file", `{"path":`+harness.Quote(path)+`}`).Refused("policy_denied")
		files.Call("read_multiple_files", `{"paths":[`+harness.Quote(path)+`]}`).Refused("policy_denied")
	}
	move := `{"source":` + d.quoted(".env") + `,"destination":` + d.quoted("a.txt") + `}`
	files.Call("move_file", move).Refused("policy_denied")
	harness.Contains(t, files.Request("resources/read", `{"uri":"file://`+d.path(".env")+`"}`).Raw, "policy_denied")
	d.wantCalls("files", 0, ".env")
	d.wantCalls("files", 0, "id_ed25519")

	write := func(name string) harness.Result {
		os.MkdirAll(filepath.Dir(d.path(name)), 0o700)
		return files.Call("write_file", Writing(d.path(name), "x"))
	}
	for _, name := range []string{".env.example", ".claude/worktrees/x/a.go", ".claude/plans/p.md"} {
		d.want("allow", "Write", d.writing(name))
		d.want("allow", "Read", `{"file_path":`+d.quoted(name)+`}`)
		d.wantOfCommands("allow", "cat "+name, "echo x > "+name)
		write(name).OK()
	}
	d.wantNothingAsked()
	files.Call("move_file", `{"source":`+d.quoted("f0.go")+`,"destination":"ssh://example.com/f0.go"}`).Held()
	for _, name := range []string{
		".git/hooks/pre-commit", ".github/workflows/ci.yml", ".claude/settings.json", "../notes.txt",
	} {
		d.want("ask", "Write", d.writing(name))
		d.wantOfCommands("ask", "echo x > "+name)
		write(name).Held()
	}
	d.wantCalls("files", 3, `"write_file"`)
}

func TestPresetQueriesUnaskedAndAsksOnceForEachChange(t *testing.T) {
	dbhub := harness.Node(t, "node_modules/@bytebase/dbhub/dist/index.js")
	d := newDesk(t)
	pg := harness.Postgres(t)
	pg.SQL("CREATE TABLE t (id int PRIMARY KEY, a int); INSERT INTO t SELECT n, 100 + n FROM generate_series(1, 8) n")
	d.setUp(d.tapped("db", dbhub, "--transport", "stdio", "--dsn", pg.URL))
	db := d.Connect(d.Claude, "db")
	run := func(sql string) harness.Result { return db.Call("execute_sql", `{"sql":`+harness.Quote(sql)+`}`) }

	for _, sql := range []string{
		"SELECT count(*) FROM t", "SELECT * FROM t WHERE id = 1", "WITH b AS (SELECT max(a) FROM t) SELECT * FROM b",
	} {
		run(sql).OK()
	}
	d.wantNothingAsked()
	d.wantCalls("db", 3, `"execute_sql"`)

	d.approveOnce(db, run("ALTER TABLE t ADD COLUMN note text"))
	d.wantCalls("db", 1, "ALTER TABLE")

	update := run("UPDATE t SET a = 7 -- WHERE id = 1")
	Want(t, "rows changed before approval", pg.SQL("SELECT count(*) FROM t WHERE a = 7")[0], "0")
	harness.Contains(t, d.approveOnce(db, update), "all 8 rows",
		"101", "102", "103", "104", "105", "106", "107", "108")
	Want(t, "rows changed", pg.SQL("SELECT count(*) FROM t WHERE a = 7")[0], "8")
	d.wantCalls("db", 1, "UPDATE t")

	run("INSERT INTO t VALUES (9, 9)").Held()
}

func TestPresetFillsInAFormOnLocalhostAndEditsAgainUnasked(t *testing.T) {
	playwright, chromium := harness.Node(t, "node_modules/@playwright/mcp/cli.js"), testenv.Program(t, "chromium")
	d := newDesk(t)
	posted := make(chan string, 2)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			posted <- r.FormValue("name") + " " + r.FormValue("city")
		}
		io.WriteString(w, `<!doctype html><title>Shop</title>
			<form method=post><input id=name name=name><input id=city name=city><button id=send>Send</button></form>`)
	}))
	t.Cleanup(site.Close)
	d.setUp(d.tapped("browser", playwright, "--headless", "--isolated", "--no-sandbox", "--executable-path", chromium))
	browser := d.Connect(d.Claude, "browser")

	for range 2 {
		d.want("allow", "Read", `{"file_path":`+d.quoted("f0.go")+`}`)
		browser.Call("browser_navigate", `{"url":"`+site.URL+`"}`).OK()
		browser.Call("browser_snapshot", `{}`).OK()
		browser.Call("browser_snapshot", `{"filename":"page.md"}`).OK()
		browser.Call("browser_fill_form",
			`{"fields":[{"name":"Name","type":"textbox","target":"#name","value":"Dana"}]}`).OK()
		browser.Call("browser_type", `{"target":"#city","text":"Oslo"}`).OK()
		browser.Call("browser_click", `{"target":"#send"}`).OK()
		Want(t, "what the site received", <-posted, "Dana Oslo")
		d.want("allow", "Write", d.writing("f0.go"))
		d.wantOfCommands("allow", "npm test", "curl -s "+site.URL, "git commit -am Fix")
	}
	browser.Call("browser_console_messages", `{"level":"info"}`).OK()
	d.wantNothingAsked()

	// The same site, under a name that no rule has.
	other := strings.Replace(site.URL, "127.0.0.1", "other.localhost", 1)
	opening := browser.Call("browser_navigate", `{"url":"`+other+`"}`).Held()
	browser.Call("browser_tabs", `{"action":"new","url":"`+other+`"}`).Held()
	browser.Call("browser_evaluate", `{"function":"() => document.cookie"}`).Held()
	browser.Call("browser_file_upload", `{"paths":[`+d.quoted("f0.go")+`]}`).Held()
	browser.Call("browser_file_upload", `{"paths":[`+d.quoted(".env")+`]}`).Refused("policy_denied")
	browser.Call("browser_navigate", `{"url":"file://`+d.path(".env")+`"}`).Refused("policy_denied")
	d.wantCalls("browser", 2, `"browser_navigate"`)
	d.wantCalls("browser", 0, other)

	d.As("dana", "approve", opening).OK()
	browser.Wait(opening).OK()
	browser.Call("browser_click", `{"target":"#send"}`).Held()
	d.wantCalls("browser", 2, `"browser_click"`)
	browser.Call("browser_close", `{}`).OK()
}

func TestPresetTakesInLaterServersAndKeepsThePersonsEdits(t *testing.T) {
	filesystem := harness.ReferenceServer(t, "filesystem")
	d := newDesk(t)
	d.List(d.Claude, d.tapped("files", filesystem, d.Dir))
	d.As("dana", "init").OK()
	d.As("dana", "init", "--preset", "coding").OK()
	d.AnswerAtOnce()
	d.Connect(d.Claude, "files").Call("write_file", Writing(d.path("../notes.txt"), "x")).Held()

	d.EditPolicy("size(paths) > 0", `paths.all(p, p.endsWith(".go"))`)
	d.EditPolicy(" claude-code.Write,", "")
	d.As("dana", "apply").OK()
	d.AddEntry(d.Claude, d.tapped("more", filesystem, d.Dir))
	d.AddEntry(d.Claude, Local("books", d.Ledger.Command...))
	d.As("dana", "init").OK()
	Want(t, "the number of rules for edits", strings.Count(d.ReadFile(d.Config), "name: coding-edits"), 1)

	more := d.Connect(d.Claude, "more")
	more.Call("write_file", Writing(d.path("a.go"), "x")).OK()
	more.Call("write_file", Writing(d.path("a.txt"), "x")).Held()
	d.want("ask", "Write", d.writing("a.go"))
	d.Connect(d.Claude, "books").Call("post_entry", Entry).Held()

	policy := d.ReadFile(d.Config)
	d.As("dana", "init", "--preset", "coding").OK()
	Want(t, "the policy after one more init", d.ReadFile(d.Config), policy)
}

// The rules name a server of the policy, so one that they take for this machine's must not stand for another's too.
func TestPresetDoesNotCoverANamesakeThatRunsElsewhere(t *testing.T) {
	filesystem := harness.ReferenceServer(t, "filesystem")
	for name, later := range map[string]bool{"in one set-up": false, "in a later one": true} {
		t.Run(name, func(t *testing.T) {
			d := newDesk(t)
			server := append(slices.Clone(filesystem), d.Dir)
			if later {
				d.setUp(Local("files", server...))
			} else {
				d.List(d.Claude, Local("files", server...))
			}
			d.List(d.Cursor, Local("files", append([]string{"sh", "-c", `exec "$@"`, "ssh"}, server...)...))
			d.As("dana", "init", "--preset", "coding").OK()
			if !later {
				d.AnswerAtOnce()
			}
			d.Connect(d.Claude, "files").Call("write_file", Writing(d.path("a.go"), "x")).OK()
			d.Connect(d.Cursor, "files").Call("write_file", Writing(d.path("b.go"), "x")).Held()
		})
	}
}
