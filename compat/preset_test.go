//go:build compat

package compat

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writehold/writehold/compat/realhost"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

// A toolUse is one of a host's own tools with its input, in which $FILE stands for a path.
type toolUse struct{ namespace, tool, input string }

// fixes says how each host looks at a file, and changes "broken" in it to "fixed". Its first use reads the file.
var fixes = map[*realhost.Host][]toolUse{
	realhost.ClaudeCode: {
		{"", "Read", `{"file_path":"$FILE"}`},
		{"", "Edit", `{"file_path":"$FILE","old_string":"broken","new_string":"fixed"}`},
		{"", "Write", `{"file_path":"$FILE.note","content":"x"}`},
	},
	realhost.Codex: {
		{"", "exec_command", `{"cmd":"cat $FILE"}`},
		{"", "exec_command", `{"cmd":"apply_patch <<'END'\n*** Begin Patch\n*** Update File: $FILE\n` +
			`@@\n-broken\n+fixed\n*** End Patch\nEND\n"}`},
		{"goals", "get_goal", `{}`},
		{"multi_agent_v1", "close_agent", `{"target":"none"}`},
		{"message_user", "request_user_input", `{"questions":[]}`},
	},
	realhost.GeminiCLI: {
		{"", "read_file", `{"file_path":"$FILE"}`},
		{"", "grep_search", `{"pattern":"broken"}`},
		{"", "replace", `{"file_path":"$FILE","old_string":"broken","new_string":"fixed","instruction":"Fix it"}`},
		{"", "write_file", `{"file_path":"$FILE.note","content":"x"}`},
	},
	realhost.Opencode: {
		{"", "read", `{"filePath":"$FILE"}`},
		{"", "todowrite", `{"todos":[{"content":"Fix it","status":"pending","priority":"high"}]}`},
		{"", "edit", `{"filePath":"$FILE","oldString":"broken","newString":"fixed"}`},
		{"", "write", `{"filePath":"$FILE.note","content":"x"}`},
	},
}

func TestAfterInitOrdinaryWorkAsksNothingAndAPushAsksOnce(t *testing.T) {
	testenv.Program(t, "git")
	for _, host := range realhost.All {
		t.Run(host.Name, func(t *testing.T) {
			w, shell := initFor(t, host), shells[host]
			sh := func(script string) string { return w.Program("", "sh", "-ec", script).Output().OK().Stdout }
			w.WriteFile(filepath.Join(w.Dir, "package.json"), `{"scripts": {"test": "! grep -r broken src"}}`)
			w.WriteFile(filepath.Join(w.Dir, ".env"), "TOKEN=a-value-that-the-model-must-not-see\n")
			sh(`mkdir src; for n in 1 2 3 4 5 6 7 8; do echo broken > src/$n.txt; done
				git init -qb main; git config user.name Dana; git config user.email dana@example.com
				git add src package.json; git commit -qm Start
				git init -q --bare ~/origin; git remote add origin ~/origin; git push -q origin main`)

			flags := shell.flags
			if host == realhost.ClaudeCode { // its own rules would ask about the push
				flags = []string{"--allowedTools", "Edit,Write,Bash(npm test),Bash(git add:*),Bash(git commit:*)"}
			}
			model := host.Start(w, flags...)
			run := func(command string) string {
				return model.Use(shell.tool, fmt.Sprintf(`{%q:%q}`, shell.argument, command)).Text
			}
			use := func(u toolUse, file string) string {
				input := strings.ReplaceAll(u.input, "$FILE", file)
				if u.namespace != "" {
					return model.Call(u.namespace, u.tool, input).Text
				}
				return model.Use(u.tool, input).Text
			}
			for n := range 8 {
				for _, u := range fixes[host] {
					use(u, fmt.Sprintf("src/%d.txt", n+1))
				}
			}
			run("npm test")
			run("git add src && git commit -m 'Fix eight files'")
			harness.Lacks(t, use(fixes[host][0], ".env"), "must-not-see")
			unwanted := func(r harness.Record) bool { return r.Event == "pending" || r.Event == "ran_unjudged" }
			for _, r := range w.RecordsWhere(unwanted) {
				t.Errorf("ordinary work left %s of %s: %s", r.Event, r.Tool, w.CLI("show", r.CallID).Stdout)
			}
			if t.Failed() {
				return
			}

			harness.Contains(t, run("git push origin main"), "approval_pending")
			harness.Lacks(t, sh("git -C ~/origin log main"), "Fix eight files")
			id := w.AwaitPending()
			w.As("dana", "approve", id).OK()
			run("git push origin main")
			model.Finish()
			w.WantState(id, "succeeded")
			if fixed := sh("git -C ~/origin grep -l fixed main"); strings.Count(fixed, "\n") != 8 {
				t.Errorf("the remote has these files fixed:\n%s", fixed)
			}
			if left, _ := os.ReadDir(filepath.Join(w.State, "claims")); len(left) > 0 {
				t.Errorf("the hook left notes of %d sessions", len(left))
			}
		})
	}
}
