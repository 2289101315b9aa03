package hook

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/hook/hostdef"
)

func FuzzEvent(f *testing.F) {
	const session = `{"session_id":"s","tool_use_id":"u","cwd":"/p",`
	for _, seed := range []string{
		session + `"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"ls"}}`,
		session + `"hook_event_name":"PostToolUse","tool_name":"mcp__a__b","tool_response":{"isError":true}}`,
		session + `"hook_event_name":"AfterTool","timestamp":"t","mcp_context":{"server_name":"a"},"tool_response":"x"}`,
		`{"conversation_id":"s","hook_event_name":"afterMCPExecution","workspace_roots":["/c:/p"],"result_json":"{}"}`,
		`{"sessionId":"s","toolName":"bash","toolArgs":"{\"command\":\"ls\"}","toolResult":{"resultType":"failure"}}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, host := range hostdef.All() {
			e, err := ReadEvent(strings.NewReader(text), host)
			if err != nil {
				continue
			}
			project := e.Project()
			if e.Session == "" || e.Stage != e.Host.StageOf(e.Name) || project != "" && !filepath.IsAbs(project) {
				t.Errorf("%s reads %+v, in the project %q", host.Name, e, project)
			}
		}
	})
}
