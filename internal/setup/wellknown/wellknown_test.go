package wellknown

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/mcp/gated"
	"github.com/writehold/writehold/internal/mcp/protocol"
	"github.com/writehold/writehold/internal/policy"
)

// source is a policy that gives server s the entry.
func source(t *testing.T, e *Entry) *config.Source {
	t.Helper()
	text := "servers:\n  s:\n    tools:\n      '*': read\n      "
	if e.Undo != nil && e.Undo.Tool != "" && e.Undo.Tool != e.tool {
		text += e.Undo.Tool + ": act\n      "
	}
	text += e.tool + ":\n" +
		strings.ReplaceAll("\nclass: act\n"+e.YAML(true), "\n", "\n        ")
	src, err := config.Parse("p.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return src
}

func load(t *testing.T, e *Entry) *policy.Tool {
	t.Helper()
	p, err := policy.Check(source(t, e))
	if err != nil {
		t.Fatal(err)
	}
	return p.Tool("s", e.tool)
}

func TestEntriesSurviveTheirYAML(t *testing.T) {
	for _, e := range all() {
		if tool := load(t, &e); !reflect.DeepEqual(tool.Preview, e.Preview) || len(tool.Scope) != len(e.Scope) {
			t.Errorf("%s came back as %+v, %v", e.tool, tool.Preview, tool.Scope)
		} else if !reflect.DeepEqual(tool.Undo, e.Undo) {
			t.Errorf("the undo of %s came back as %+v", e.tool, tool.Undo)
		}
	}
}

func TestNamesakesAreNotRecognised(t *testing.T) {
	read := wire.Value(`{"properties":{"path":{},"head":{}},"required":["path"]}`)
	write := wire.Value(`{"properties":{"path":{},"content":{}}}`)
	for name, c := range map[string]struct {
		write, read wire.Value
		known       bool
	}{
		"the real one":           {write, read, true},
		"one that can append":    {wire.Value(`{"properties":{"path":{},"content":{},"mode":{}}}`), read, false},
		"other argument names":   {wire.Value(`{"properties":{"file":{},"content":{}}}`), read, false},
		"no tool to read with":   {write, nil, false},
		"a read that needs more": {write, wire.Value(`{"properties":{"path":{},"host":{}},"required":["host"]}`), false},
	} {
		if got := For("write_file", map[string]wire.Value{"write_file": c.write, "read_text_file": c.read}); (got != nil) != c.known {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

// The answers have the shapes that github-mcp-server's source gives them.
func TestGitHub(t *testing.T) {
	text := func(s string) string { return `{"type":"text","text":` + string(wire.String(s)) + `}` }
	file := func(message, body string) string {
		return `{"content":[` + text(message) + `,{"type":"resource","resource":{"uri":"repo://volatile"` + body + `}}]}`
	}
	const write = `{"owner":"o","repo":"r","branch":"b","path":"a.md","content":"new\n"}`
	pull := `{"content":[` + text(`{"title":"Fix","state":"open","draft":false,"updated_at":"volatile","head":{"ref":"fix","sha":"abc123"},"base":{"ref":"main","sha":"volatile"}}`) + `]}`
	for _, c := range []struct{ tool, args, result, want string }{
		{"create_or_update_file", write, file("successfully downloaded text file (SHA: 0a)", `,"text":"old\n"`), "1 line added, 1 removed"},
		{"create_or_update_file", write, file("successfully downloaded empty file (SHA: 0a)", ""), "1 line added, 0 removed"},
		{"create_or_update_file", write, file("successfully downloaded binary file (SHA: 0a)", `,"blob":"AA=="`), "No diff"},
		{"create_or_update_file", write, file("successfully downloaded text file (SHA: 0a) Note: the provided ref", `,"text":"x"`), "No diff"},
		{"create_or_update_file", write, `{"content":[` + text("Resolved potential matches in the repository tree") + `]}`, "No diff"},
		{"create_or_update_file", write, `{"isError":true,"content":[` + text("failed to get git tree") + `]}`, "No diff"},
		{"create_or_update_file", write, `{"isError":true,"content":[` + text("Failed to get file contents. The path does not point to a file or directory") + `]}`, "New file"},
		{"delete_file", write, file("successfully downloaded text file (SHA: 0a)", `,"text":"old\n"`), "Deletes the file, 1 line"},
		{"issue_write", `{"method":"update","issue_number":1,"state":"closed"}`, `{"content":[` + text(`{"state":"open","updated_at":"volatile"}`) + `]}`, "Changes state"},
		{"update_pull_request", `{"pullNumber":1,"base":"main","body":"Why"}`, pull, "Changes body\n"},
		{"merge_pull_request", `{"pullNumber":1}`, pull, "abc123"},
	} {
		tool := load(t, &github[slices.IndexFunc(github, func(e Entry) bool { return e.tool == c.tool })])
		args, _ := wire.DecodeObject([]byte(c.args))
		result, _ := wire.ParseObject([]byte(c.result))
		p, _ := preview.Of(tool, args, gated.ReadAnswer(protocol.Reply{Result: result}))
		if got := change.Text(change.Of(tool, wire.Value(c.args), p), 100); !strings.Contains(got, c.want) || strings.Contains(string(p.Raw), "volatile") {
			t.Errorf("%s on %s: want %q in\n%s", c.tool, p.Raw, c.want, got)
		}
	}
}

// WRITEHOLD_CORPUS names a folder of tools/list results, one SERVER.json each.
func TestAgainstRealToolLists(t *testing.T) {
	dir := os.Getenv("WRITEHOLD_CORPUS")
	if dir == "" {
		t.Skip("WRITEHOLD_CORPUS is not set")
	}
	for server, entries := range map[string][]Entry{
		"filesystem": filesystem, "memory": memory, "github": github, "git": git()[:1], "playwright": playwright(),
	} {
		data, err := os.ReadFile(filepath.Join(dir, server+".json"))
		if err != nil {
			t.Fatal(err)
		}
		if result, err := wire.ParseObject(data); err == nil {
			data = result.Get("tools")
		}
		listed, _ := wire.ParseArray(data)
		inputs, schemas := map[string]wire.Value{}, map[string]policy.ToolSchemas{}
		for _, raw := range listed {
			tool, _ := wire.ParseObject(raw)
			inputs[tool.Text("name")] = tool.Get("inputSchema")
			schemas[tool.Text("name")] = policy.ToolSchemas{Input: tool.Get("inputSchema"), Output: tool.Get("outputSchema")}
		}
		for _, e := range entries {
			if problems := policy.CheckTools(source(t, &e), "s", schemas); For(e.tool, inputs) == nil || problems != nil {
				t.Errorf("%s.%s is not recognised, or does not fit: %v", server, e.tool, problems)
			}
		}
	}
}
