//go:build compat

package compat

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/approval/preview"
)

// A fileTools has the names and arguments of a host's tools for files.
type fileTools struct{ read, write, edit, path, old, new, all string }

var fileToolsOf = map[string]fileTools{
	"claude-code": {"Read", "Write", "Edit", "file_path", "old_string", "new_string", "replace_all"},
	"gemini":      {"read_file", "write_file", "replace", "file_path", "old_string", "new_string", "allow_multiple"},
	"opencode":    {"read", "write", "edit", "filePath", "oldString", "newString", "replaceAll"},
}

func TestHookShowsWhatAnEditThenLeaves(t *testing.T) {
	onEach(t, []hookHost{claudeCode, gemini, opencode}, func(t *testing.T, k *hooked) {
		tools := fileToolsOf[k.name]
		k.start()
		for i, c := range []struct {
			text, old, new string // without old, new is written
			all            bool
		}{
			{"\ufeffa\r\nb\r\n", "", "a\nc", false},
			{"a\nb\nc", "b", "$& \\n", false},
			{"a\nb\na\n", "a", "x", true},
			{"a\r\nb\r\nc\r\n", "a\nb", "x\ny", false},
			{"\ufeffa\nb\n", "b", "x", false},
			{"a b\nc\n", " b", "", false},
		} {
			path := filepath.Join(k.Dir, fmt.Sprint(i, ".txt"))
			k.WriteFile(path, c.text)
			args := map[string]any{tools.path: path}
			use := func(tool string) string {
				text, _ := json.Marshal(args)
				return k.model.Use(tool, string(text)).Text
			}
			use(tools.read)
			tool := tools.edit
			if c.old == "" {
				tool, args["content"] = tools.write, c.new
			} else {
				args[tools.old], args[tools.new], args[tools.all] = c.old, c.new, c.all
			}
			if tool == "replace" {
				args["instruction"] = "Change it."
			}
			harness.Contains(t, use(tool), "approval_pending")
			id := k.wantLast("pending")
			var shown struct{ Preview preview.Files }
			k.CLI("show", id, "--json").JSON(&shown)
			k.As("dana", "approve", id).OK()
			use(tool)
			k.WantState(id, "succeeded")
			file := shown.Preview.Files[0]
			want := strings.Replace(c.text, file.Parts[0].Before, file.Parts[0].After, 1)
			got := k.ReadFile(path)
			if c.old == "" { // the approver is told that some hosts keep these
				got = strings.NewReplacer("\ufeff", "", "\r\n", "\n").Replace(got)
			}
			if got != want {
				t.Errorf("%#v left %q, and the approver saw %#v", c, got, file)
			}
		}
		k.model.Finish()
	})
}
