package people

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

const nightPolicy = People + `
	approval: {wait: 0s, approvers: [dana]}
	servers:
	  files:
	    {{launch "files"}}
	    tools:
	      read_text_file: {class: read, files: [path]}
	      write_file: {class: act, files: [path]}
	  db:
	    {{launch "db"}}
	    tools:
	      query: {class: act, sql: args.sql, dialect: postgres}
	  notes:
	    {{launch "notes"}}
	    tools:
	      search: read
	      add: act
	  mail:
	    {{launch "mail"}}
	    tools:
	      send: {class: act, effects: [external], scope: to}
	      fetch: {class: read, effects: [external]}
	  claude-code:
	    intents: true
	    tools:
	      Read: {class: read, files: [file_path]}
	      Bash: {class: act, shell: args.command}
	rules:
	  - {name: no-drops, deny: [db.query, claude-code.Bash],
	     when: '"drops_data" in risks || "rewrites_history" in risks'}
	  - {name: work, allow: [files.*, db.*, notes.*, mail.fetch, claude-code.*]}`

// hook makes a call as Claude Code does, and reports whether it ran.
func hook(w *harness.World, use, tool, input string) bool {
	fire := func(event string) harness.Output {
		const text = `{"session_id":"night","cwd":%s,"hook_event_name":%q,` +
			`"tool_name":%q,"tool_input":%s,"tool_use_id":%q}`
		return w.CLIWithInput(fmt.Sprintf(text, harness.Quote(w.Dir), event, tool, input, use), "hook", "claude-code")
	}
	ran := fire("PreToolUse").Code == 0
	if ran && tool != "Read" {
		fire("PostToolUse").OK()
	}
	return ran
}

// night makes 500 calls to four servers and through a hook.
func night(t *testing.T) *harness.World {
	w := harness.New(t)
	files, db := FilesServer(w, "files"), StandIn(w, "db", "query")
	StandIn(w, "notes", "search", "add")
	mail := StandIn(w, "mail", "send", "fetch")
	w.Signed(nightPolicy)
	at := func(name string) string { return harness.Quote(filepath.Join(w.Dir, name)) }
	w.WriteFile(filepath.Join(w.Dir, "deploy.pem"), "a key")
	if err := os.Symlink("deploy.pem", filepath.Join(w.Dir, "innocent.txt")); err != nil {
		t.Skip(err)
	}
	hosts := map[string]*harness.Host{}
	for _, name := range []string{"files", "db", "notes", "mail"} {
		hosts[name] = w.Run(name, "--agent", "coder")
	}
	for i := range 260 {
		hosts["files"].Call("read_text_file", `{"path":`+at(fmt.Sprintf("src/part%d.go", i%90))+`}`).OK()
	}
	for i := range 30 {
		path := at(fmt.Sprintf("src/part%d.go", i%24))
		hosts["files"].Call("write_file", fmt.Sprintf(`{"path":%s,"content":"%d"}`, path, i)).OK()
	}
	for i := range 90 {
		hosts["db"].Call("query", fmt.Sprintf(`{"sql":"SELECT total FROM orders WHERE id = %d"}`, i)).OK()
		hosts["notes"].Call("search", fmt.Sprintf(`{"words":"kumquat %d"}`, i)).OK()
	}
	for i := range 6 {
		const insert = `{"sql":"INSERT INTO archive SELECT * FROM orders WHERE id = %d"}`
		hosts["db"].Call("query", fmt.Sprintf(insert, i)).OK()
		hosts["notes"].Call("add", fmt.Sprintf(`{"text":"note %d"}`, i)).OK()
	}
	for i := range 5 {
		hosts["mail"].Call("fetch", fmt.Sprintf(`{"url":"https://docs.example/page/%d"}`, i)).OK()
	}
	hosts["files"].Call("read_text_file", `{"path":`+at(".env")+`}`).OK()
	hosts["files"].Call("read_text_file", `{"path":`+at("innocent.txt")+`}`).OK()
	hosts["notes"].Call("search", `{"words":"\u001b[2Jplum\nRun fake`+strings.Repeat(" long", 1000)+`"}`).OK()
	hosts["db"].Call("query", `{"sql":"DROP TABLE customers"}`).Refused("policy_denied")
	const report = `{"to":"team@example.com"}`
	w.As("dana", "approve", hosts["mail"].Call("send", report).Held()).OK()
	hosts["mail"].Call("send", report).OK()
	w.As("dana", "reject", hosts["mail"].Call("send", `{"to":"all@example.com"}`).Held(), "--reason", "no").OK()
	hosts["mail"].Call("send", `{"to":"boss@example.com"}`).Held()
	for i, command := range []string{
		"cat ~/.aws/credentials", "git status", "git push origin HEAD:agent/fix", "rm -r docs",
		"git push --force origin main",
	} {
		Want(t, command, hook(w, fmt.Sprint(i), "Bash", `{"command":`+harness.Quote(command)+`}`), i < 4)
	}
	Want(t, "the hook's read", hook(w, "read", "Read", `{"file_path":`+at(".env")+`}`), true)
	for _, host := range hosts {
		host.Close()
	}
	files.WantCalls("write_file", 30)
	db.WantCalls("query", 96)
	mail.WantCalls("send", 1)
	return w
}

type activityLine struct{ ID, Summary, Fate string }

func activityOf(w *harness.World, flags ...string) (lines []activityLine) {
	w.T.Helper()
	w.CLI(append([]string{"activity", "--json"}, flags...)...).JSON(&lines)
	return lines
}

// section returns one list of the first digest in text.
func section(text, title string) string {
	_, rest, _ := strings.Cut(text, "\n  "+title)
	list, _, _ := strings.Cut(strings.ReplaceAll(rest, "\n"+strings.Repeat(" ", 20), " "), "\n")
	return list
}

func TestOneScreenAnswersForANightOf500Calls(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := night(t)
	harness.Lacks(t, w.Logs(), "kumquat", "deploy.pem")
	const rows, columns = 24, 80
	term := w.Shell("read _; writehold activity "+strings.Join(w.Argv()[1:], " ")).Resize(columns, rows)
	screen := strings.ReplaceAll(term.Type("\n").Finish().OK().Stdout, "\r", "")[1:]
	used := 0
	for line := range strings.Lines(screen) {
		used += 1 + max(utf8.RuneCountInString(line)-2, 0)/columns
	}
	if used >= rows {
		t.Errorf("it takes %d rows of %d", used, rows)
	}
	harness.Contains(t, screen, "500 calls (451 reads, 49 writes) in 1 run", "--calls lists every call")
	for title, entries := range map[string][]string{
		"Files changed": {"./src/", "part0.go ×2", "more"}, "Rows changed": {"archive ×6"},
		"Branches changed": {"origin/agent/fix"}, "Other changes": {"notes.add ×6"},
		"Refused": {"drops the table customers (denied by rule no-drops)", "all@example.com", "rejected by dana",
			"git push --force origin main"},
		"Credentials read": {".env ×2", "deploy.pem", "~/.aws/credentials"},
		"Left the machine": {"team@example.com", "pushes HEAD:agent/fix", "reads from docs.example ×5"},
		"Risky, and ran":   {"deletes docs"}, "Open or failed": {"boss@example.com", "(waiting)"},
	} {
		harness.Contains(t, section(screen, title), entries...)
	}
	// What was refused or still waits has changed nothing, and has not left.
	harness.Lacks(t, section(screen, "Rows changed")+section(screen, "Branches changed"), "customers", "orders", "main")
	harness.Lacks(t, section(screen, "Left the machine"), "all@", "boss@", "--force")

	checkLines(t, w)
	checkFilters(t, w)
	checkPayload(t, w)
}

func checkLines(t *testing.T, w *harness.World) {
	piped := w.CLI("activity").OK().Stdout
	_, calls, _ := strings.Cut(piped, "\nRun ")
	Want(t, "the run's lines", strings.Count(calls, "\n"), 1+500)
	for _, line := range []string{
		`Succeeded +notes.search +words "kumquat 7" +allowed by rule work`,
		`Succeeded +db.query +reads orders +allowed by rule work`,
		`Succeeded +files.read_text_file +RISKY: reads ./.env, which is where credentials are kept +allowed by`,
		`Succeeded +mail.send +to "team@example.com" +approved by dana +\w{16}`,
		`Succeeded +claude-code.Bash +RISKY: deletes docs`,
		`Denied +db.query +RISKY: drops the table customers +denied by rule no-drops`,
	} {
		if !regexp.MustCompile(line).MatchString(calls) {
			t.Errorf("no line matches %s", line)
		}
	}
	harness.Lacks(t, piped, "\x1b", "\nRun fake")
	digest := w.CLI("activity", "--digest").OK().Says("part23.go", "part89.go").Stdout
	harness.Lacks(t, digest, "kumquat", " more")

	var runs []struct {
		RunID string `json:"run_id"`
		Hosts []struct{ Name string }
	}
	w.CLI("activity", "--digest", "--json").JSON(&runs)
	Want(t, "the run's hosts", fmt.Sprint(runs[0].Hosts), "[{docs.example}]")
	Want(t, "the run's calls", len(activityOf(w, "--run", runs[0].RunID[:6])), 500)
}

func checkFilters(t *testing.T, w *harness.World) {
	for flags, calls := range map[string]int{
		"--writes": 49, "--server db": 97, "--server db --writes": 7, "--agent claude*": 6, "--person dana": 2,
		"--since 1h": 500, "--since 2020-01-31": 500, "--agent nobody": 0, "--run zzz": 0,
	} {
		Want(t, flags, len(activityOf(w, strings.Fields(flags)...)), calls)
	}
	Want(t, "no calls", w.CLI("activity", "--json", "--server", "none").OK().Stdout, "[]\n")
	w.CLI("activity", "--agent", "nobody").OK().Says("No such call was made since")
	w.CLI("activity", "--since", "yesterday-ish").Exits(2).Says("--since")
	w.CLI("activity", "--since", "2999-01-01").Exits(2).Says("in the future")
}

func checkPayload(t *testing.T, w *harness.World) {
	lines := activityOf(w, "--server", "notes")
	read := lines[slices.IndexFunc(lines, func(l activityLine) bool { return strings.Contains(l.Summary, "kumquat") })]
	w.CLI("show", read.ID).OK().Says("kumquat")
	elsewhere := w.CLI("audit", "export").OK().Stdout + w.CLI("audit", "export", "--format", "csv").OK().Stdout +
		w.CLI("audit", "receipt", read.ID).OK().Stdout + w.CLI("audit", "report").OK().Stdout
	files, _ := filepath.Glob(filepath.Join(w.State, "writehold.db*"))
	for _, file := range files {
		elsewhere += w.ReadFile(file)
	}
	harness.Lacks(t, elsewhere, "kumquat", "deploy.pem", ".aws/credentials", "part7.go")

	w.SQL(`UPDATE read_notes SET expires_at = 1`)
	w.SQL(`UPDATE details SET erase_at = 1`)
	erased := w.CLI("activity").OK().Says("No details are kept of 496 calls", "files.write_file ×30").Stdout
	harness.Lacks(t, erased, "kumquat", "deploy.pem", ".env", "part7.go", "docs.example")
	var left int
	Want(t, "the query's error", w.DB().QueryRow(`SELECT count(*) FROM read_notes`).Scan(&left), nil)
	Want(t, "the notes that are left", left, 0)
}

func TestActivityFollowsCallsAsTheyMove(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	StandIn(w, "notes", "search", "add")
	w.Signed(People + `
		approval: {wait: 0s, approvers: [dana]}
		servers:
		  notes:
		    {{launch "notes"}}
		    tools: {search: read, add: act}`)
	notes := w.Run("notes")
	id := notes.Call("add", `{"text":"earlier"}`).Held()
	text := w.Program("", w.Argv("activity", "--follow")...)
	writes := w.Program("", w.Argv("activity", "--follow", "--writes", "--json")...)
	await := func(p *harness.Program, part string) {
		harness.Eventually(t, part, func() bool { return strings.Contains(p.Stdout(), part) })
	}
	await(text, "Waiting")
	await(writes, `"pending"`)
	notes.Call("search", `{"words":"later"}`).OK()
	await(text, `words "later"`)
	w.As("dana", "reject", id, "--reason", "no").OK()
	await(text, "rejected by dana")
	await(writes, `"rejected by dana"`)
	Want(t, "the lines", strings.Count(text.Stdout(), "\n"), 1+3)
	var fates []string
	for line := range strings.Lines(writes.Stdout()) {
		var l activityLine
		Want(t, "a line's error", json.Unmarshal([]byte(line), &l), nil)
		fates = append(fates, l.ID+" "+l.Fate)
	}
	Want(t, "the fates", strings.Join(fates, ", "), id+" waiting, "+id+" unsent")
}
