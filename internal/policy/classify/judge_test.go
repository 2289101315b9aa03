package classify

import (
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/lib/wire"
)

const text = `{"type":"string"}`

// judged says how a server's only tool has its calls judged. The launch is a command line or a URL.
func judged(t *testing.T, launch, name, description, properties string) string {
	l := Launch{Name: "s", Command: strings.Fields(launch)}
	if strings.HasPrefix(launch, "http") {
		l = Launch{Name: "s", URL: launch}
	}
	def := define(t, name, description, properties)
	return strings.Join(NewServer(l, []wire.Object{def}).Tool(def).ByArguments(), "; ")
}

func TestAShellIsReadOnlyWhereItIsThisMachines(t *testing.T) {
	const command, runs = `"command!":` + text, "Runs a shell command."
	for _, c := range []struct{ launch, name, description, properties, want string }{
		{"sh-mcp", "run_command", runs, command + `,"timeout":{"type":"number"},"reason":{}`,
			"a shell command in args.command"},
		{"/home/docker/bin/sh-mcp", "bash", "", command + `,"cwd":` + text,
			"a shell command in args.command; a working folder in args.cwd"},
		{"sh-mcp", "exec", runs, command + `,"env":{"type":"object"},"sudo":{"type":"boolean"}`,
			"a shell command in has(args.env) || has(args.sudo) ? null : args.command"},
		{"sh-mcp", "start_process", "Starts a terminal process.", command + `,"shell":` + text,
			`a shell command in has(args.shell) && !args.shell.matches("^(/usr)?(/bin/)?(ba|z)?sh$") ? null : args.command`},

		{"docker run -i sh-mcp", "exec", runs, command, ""},
		{"npx ssh-mcp", "exec", runs, command, ""},
		{"npx sh-mcp --host db1", "exec", runs, command, ""},
		{"npx bridge https://example.com/mcp", "exec", runs, command, ""},
		{"http://localhost:8000/mcp", "exec", runs, command, ""},
		{"sh-mcp", "exec", "Runs a shell command on the remote server.", command, ""},
		{"sh-mcp", "exec", "Runs a shell command in a Pod.", command, ""},
		{"sh-mcp", "exec", runs, command + `,"host":` + text, ""},
		{"sh-mcp", "exec", runs, command + `,"session!":` + text, ""},
		{"sh-mcp", "exec", "Runs a PowerShell command in a terminal.", command, ""},
		{"sh-mcp", "exec", "Runs a Redis command.", command, ""},
		{"sh-mcp", "exec", runs, `"command!":{"type":"array"}`, ""},
		{"sh-mcp", "schedule_command", runs, command, ""},
	} {
		if got := judged(t, c.launch, c.name, c.description, c.properties); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestSQLIsReadOnlyInADialectThatAllSignsAgreeOn(t *testing.T) {
	const sql = `"sql!":` + text
	for _, c := range []struct{ launch, name, description, properties, want string }{
		{"db-mcp postgresql://me@db/shop", "query", "Runs a query.", sql, "SQL for postgres in args.sql"},
		{"uvx mcp-server-sqlite", "read_query", "", `"query":{"description":"SQL to run"}`,
			"SQL for sqlite in args.query"},
		{"https://example.com/mcp", "execute_sql", "Runs SQL on MariaDB.", sql, "SQL for mysql in args.sql"},
		{"db-mcp --dsn=mysql://db/postgres", "execute_sql", "For PostgreSQL or MySQL.", sql,
			"SQL for mysql in args.sql"},

		{"db-mcp", "execute_sql", "Runs SQL.", sql, ""},
		{"/opt/mysql/bin/db-mcp", "execute_sql", "Runs SQL.", sql, ""},
		{"db-mcp", "execute_sql", "For PostgreSQL or MySQL.", sql, ""},
		{"db-mcp postgres://a mysql://b", "execute_sql", "", sql, ""},
		{"postgres-mcp", "execute_sql", "Runs SQL on Snowflake.", sql, ""},
		{"postgres-mcp", "save_query", "Saves SQL.", sql, ""},
		{"postgres-mcp", "apply_migration", "Applies SQL.", sql, ""},
		{"postgres-mcp", "run_query", "Runs SQL.", sql + `,"output_path":` + text, ""},
		{"postgres-mcp", "search_docs", "Searches the manual.", `"query":` + text, ""},
	} {
		if got := judged(t, c.launch, c.name, c.description, c.properties); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestPathsPatchesAddressesAndModes(t *testing.T) {
	const path, disk = `"path!":` + text, "It works in the allowed directories."
	const isURL = `args.path.matches(r"^\s*[A-Za-z][A-Za-z0-9+.-]+:")`
	for _, c := range []struct{ launch, name, description, properties, want string }{
		{"fs", "write_file", disk, path + `,"content":{}`, "paths on this machine in path"},
		{"fs", "move_file", disk, `"source":{},"destination":{}`, "paths on this machine in destination, source"},
		{"fs", "git_add", "Adds to the staging area.", `"repo_path":{},"files":{}`,
			"a working folder in args.repo_path; paths on this machine in repo_path"},
		{"fs", "write_file", "", `"path":{"description":"Relative to the working directory"}`,
			`a working folder in "."; paths on this machine in path`},
		{"fs", "apply_patch", disk, `"patch":{},"cwd":{}`, "a patch in args.patch; a working folder in args.cwd"},
		{"fs", "patch_file", disk, `"patch":{},` + path, "paths on this machine in path"},
		{"fs", "upload_file", disk, path, ""},
		{"fs", "write_file", "Writes a note.", path, ""},
		{"fs", "write_file", "Writes to the Dropbox file system.", path, ""},
		{"fs", "write_file", disk, path + `,"bucket":{}`, ""},
		{"docker run fs", "write_file", disk, path, ""},

		{"x", "read_file", "", path + `,"isUrl":{"type":"boolean"}`,
			"external when has(args.isUrl) && args.isUrl != false || " + isURL},
		{"x", "read_file", "", `"path!":{"description":"A path or URL"}`, "external when " + isURL},
		{"x", "tabs", "", `"action!":{"enum":["list","new"]},"url":{}`,
			`a read when args.action in ["list"]; external when has(args.url)`},

		{"x", "put_stash", "", `"mode!":{"enum":["push","clear"]}`, `destructive when args.mode in ["clear"]`},
		{"x", "git_reset", "", `"mode":{"enum":["soft","hard"],"default":"hard"}`,
			`destructive when (!has(args.mode) || args.mode in ["hard"])`},
		{"x", "put_shelf", "", `"force":{"type":"boolean"}`, "destructive when has(args.force) && args.force != false"},
		{"x", "delete_shelf", "", `"mode":{"enum":["soft","hard"]}`, ""},
	} {
		if got := judged(t, c.launch, c.name, c.description, c.properties); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
