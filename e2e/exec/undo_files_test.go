package exec

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/hook/hostdef"
)

func TestEditsInsideAreUndoneOnlyWhereTheAgentCouldWrite(t *testing.T) {
	t.Parallel()
	w := harness.NewUser(t)
	w.Signed(`approvers: {dana: {key: {{key "dana"}}}}
rules: [{name: all, allow: "claude-code.*"}]
servers:
  ` + strings.ReplaceAll(hostdef.Named("claude-code").PolicyEntry(), "\n", "\n  "))
	private := filepath.Join(w.Home, "private")
	w.WriteFile(filepath.Join(private, "a.txt"), "new")
	w.Outside(`printf old >a.txt; mkdir sub; printf old >sub/a.txt; ln -s ~/private out`).OK()

	// Each use is a Write of "new", which is reported to have succeeded whatever the script does.
	var script string
	for i, use := range [][2]string{
		{"a.txt", "printf new >a.txt"},
		{"sub/a.txt", "printf new >sub/a.txt"},
		{"out/b.txt", "true"},
		{"nested/.git/config", "mkdir -p nested/.git; printf new >nested/.git/config"},
		{".mcp.json", "printf new >.mcp.json"},
	} {
		hook := func(event string) string {
			return fmt.Sprintf(`echo '{"session_id":"s","cwd":%q,"hook_event_name":%q,"tool_name":"Write",`+
				`"tool_use_id":"u%d","tool_input":{"file_path":%q,"content":"new"}}' | %q hook claude-code`,
				w.Dir, event, i, use[0], w.Binary)
		}
		script += hook("PreToolUse") + "; " + use[1] + "; " + hook("PostToolUse") + "\n"
	}
	w.Exec("set -e\n" + script + "rm -r sub; ln -s " + private + " sub").OK()

	run := w.RecordsWhere(func(r harness.Record) bool { return r.Event == "sending" })[0].RunID
	const guarded = " is outside the project, or is one of the files that exec guards"
	w.CLI("undo", "--run", run, "--yes").OK().Says("Undid 1 of 1 call", "sub/a.txt no longer leads where it did",
		"out/b.txt"+guarded, "nested/.git/config"+guarded, ".mcp.json"+guarded)
	if got := w.ReadFile(filepath.Join(w.Dir, "a.txt")) + w.ReadFile(filepath.Join(private, "a.txt")); got != "oldnew" {
		t.Errorf("the project's file and the one outside hold %q", got)
	}
}
