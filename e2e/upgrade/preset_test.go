package upgrade

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// releasedEntry is as the release's example had it, but for a tool that its owner wants to be asked about.
const releasedEntry = `servers:
  claude-code:
    intents: true
    tools:
      Read: &look {class: read, returns: [private]}
      Grep: *look
      Write: &edit {class: act, scope: file_path, repeatable: true}
      Edit: *edit  # like Write
      Bash: {class: act, effects: [external, destructive], repeatable: true}
      NotebookEdit: {class: act, always_ask: true}
`

func TestThePresetCoversTheServersThatTheReleaseSetUp(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("one server is started by a POSIX shell")
	}
	filesystem := harness.ReferenceServer(t, "filesystem")
	l := NewLaptop(t)
	l.Install(harness.Release(t))
	l.Git("init")
	l.List(l.Claude,
		Local("files", append(filesystem, l.Dir)...),
		Local("far", append([]string{"sh", "-c", `exec "$@"`, "docker"}, append(filesystem, l.Dir)...)...),
		Local("git", harness.Node(t, "node_modules/@cyanheads/git-mcp-server/dist/index.js")...),
		Local("browser", harness.Node(t, "node_modules/@playwright/mcp/cli.js")...),
		Local("db", append(harness.Node(t, "node_modules/@bytebase/dbhub/dist/index.js"),
			"--transport", "stdio", "--dsn", harness.Postgres(t).URL)...))
	l.As("dana", "init").OK()
	l.EditPolicy("servers:\n", releasedEntry)
	l.WriteFile(l.Config, "\ufeff"+strings.ReplaceAll(l.ReadFile(l.Config), "\n", "\r\n"))
	l.As("dana", "apply").OK()

	l.Install(harness.Binary(t))
	l.As("dana", "init", "--preset", "coding").OK().Says("execute_sql: sql, dialect")
	policy := l.ReadFile(l.Config)
	harness.Contains(t, policy, "\ufeff", "# like Write", "NotebookEdit: {class: act, always_ask: true}\r\n")
	Want(t, "the lines that end in CRLF", strings.Count(policy, "\r\n"), strings.Count(policy, "\n"))
	file := harness.Quote(filepath.Join(l.Dir, "a.go"))
	for call, want := range map[string]string{
		`files.create_directory {"path":` + file + `}`:                 "allow",
		`far.create_directory {"path":` + file + `}`:                   "ask",
		`git.git_branch {"path":".","mode":"list"}`:                    "allow",
		`git.git_add {"path":` + harness.Quote(l.Dir) + `,"all":true}`: "allow",
		`git.git_stash {"path":".","mode":"clear"}`:                    "ask",
		`git.git_clean {"path":"."}`:                                   "ask",
		`browser.browser_snapshot {}`:                                  "allow",
		`browser.browser_navigate {"url":"http://localhost:3000"}`:     "allow",
		`db.execute_sql {"sql":"SELECT 1"}`:                            "allow",
		`db.execute_sql {"sql":"DROP TABLE t"}`:                        "ask",
		`claude-code.Bash {"command":"go test ./..."}`:                 "allow",
		`claude-code.Bash {"command":"git push"}`:                      "ask",
		`claude-code.Write {"file_path":` + file + `,"content":"x"}`:   "allow",
		`claude-code.Edit {"file_path":` + file + `}`:                  "allow",
		`claude-code.Grep {"path":".env"}`:                             "deny",
	} {
		tool, args, _ := strings.Cut(call, " ")
		explained := l.CLI("policy", "explain", tool, "--args", args, "--json").Stdout
		Want(t, "the verdict on "+call, harness.TextAt(explained, "verdict"), want)
	}
	harness.Contains(t, policy, "browser.browser_click")

	l.EditPolicy(", shell: args.command", "")
	l.As("dana", "apply").OK()
	l.As("dana", "init", "--preset", "coding").OK().Says("Nothing was changed")
}
