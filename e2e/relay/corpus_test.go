package relay

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// WRITEHOLD_CORPUS names a folder of tools/list results, one SERVER.json each.
func TestCorpusToolsArePinnedListedUnchangedAndValidated(t *testing.T) {
	t.Parallel()
	folder := os.Getenv("WRITEHOLD_CORPUS")
	if folder == "" {
		t.Skip("WRITEHOLD_CORPUS is not set")
	}
	files, _ := filepath.Glob(filepath.Join(folder, "*.json"))
	if len(files) == 0 {
		t.Fatalf("%s has no .json file", folder)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			var compact bytes.Buffer
			var list struct{ Tools []json.RawMessage }
			if err := json.Compact(&compact, []byte(w.ReadFile(file))); err != nil {
				t.Fatal(err)
			}
			if err := json.Unmarshal(compact.Bytes(), &list); err != nil {
				t.Fatal(err)
			}
			server := w.Server("real")
			server.OnMethod("tools/list", harness.Reply(`{"tools":`+harness.Get(compact.String(), "tools")+`}`))
			server.OnMethod("tools/call", harness.ToolError("reached"))
			// A signed store lists only what is pinned, and a plain read would be sent whatever its arguments.
			w.Signed(People + strings.Replace(readOnlyServers("real"), ": read", ": stage", 1))
			host := w.Run("real")
			listed := host.Tools()
			Want(t, "the number of tools", len(listed), len(list.Tools)+1)

			var refusals, passes int
			for _, definition := range list.Tools {
				var tool struct {
					Name        string
					InputSchema struct {
						Required   []string
						Properties map[string]json.RawMessage
					}
				}
				if err := json.Unmarshal(definition, &tool); err != nil {
					t.Fatal(err)
				}
				Want(t, "the definition of "+tool.Name, listed[tool.Name], string(definition))
				tool.InputSchema.Required = slices.DeleteFunc(tool.InputSchema.Required, func(name string) bool {
					return harness.Get(string(tool.InputSchema.Properties[name]), "default") != ""
				})
				// Each refusal must name the fault, which shows that the schema compiled.
				if empty := host.Call(tool.Name, `{}`); empty.Text == "reached" {
					passes++
					Want(t, "what "+tool.Name+" requires", strings.Join(tool.InputSchema.Required, ", "), "")
				} else {
					empty.Refused("invalid_arguments")
					if len(tool.InputSchema.Required) > 0 {
						refusals++
						harness.Contains(t, empty.Text, tool.InputSchema.Required[0])
					} else {
						t.Logf("%s needs arguments for another reason than `required`: %s", tool.Name, empty.Text)
					}
				}
				for name, property := range tool.InputSchema.Properties {
					if kind := harness.Get(string(property), "type"); strings.HasPrefix(kind, `"`) {
						wrong := map[bool]string{true: `{}`, false: `[]`}[kind == `"array"`]
						host.Call(tool.Name, `{`+harness.Quote(name)+`:`+wrong+`}`).Refused("invalid_arguments")
						refusals++
					}
				}
			}
			Want(t, "the number of calls that reached the server", len(server.Requests("tools/call")), passes)
			t.Logf("%d tools, %d calls refused, %d passed", len(list.Tools), refusals, passes)
		})
	}
}
