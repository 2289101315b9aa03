package setup

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/mcp/pin"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/classify"
)

// WRITEHOLD_CORPUS names a folder of tools/list results, one SERVER.json each.
func TestCorpusGetsSoundEntriesAndOnlyLocalToolsAreAllowed(t *testing.T) {
	folder := os.Getenv("WRITEHOLD_CORPUS")
	if folder == "" {
		t.Skip("WRITEHOLD_CORPUS is not set")
	}
	local := []string{"desktop-commander", "filesystem", "git", "playwright"}
	lists, _ := filepath.Glob(filepath.Join(folder, "*.json"))
	for _, list := range lists {
		data, err := os.ReadFile(list)
		must(t, err)
		tools, err := classify.ParseList(data)
		must(t, err)
		p, schemas := planFor(t, "", cursor(`{"command": "a"}`)), map[string]policy.ToolSchemas{}
		for _, tool := range tools {
			definition, err := pin.Parse(tool.Value())
			must(t, err)
			p.Launches[0].Definitions = append(p.Launches[0].Definitions, definition)
			schemas[definition.Name] = policy.ToolSchemas{
				Input: tool.Get("inputSchema"), Output: tool.Get("outputSchema"),
			}
		}
		p.Preset = CodingPreset
		p.Propose()
		p.AssumeTheWorst()
		text, _, err := p.PolicyText(nil)
		must(t, err)
		source, err := config.Parse(list, text)
		must(t, err)
		if problems := policy.CheckTools(source, "s", schemas); problems != nil {
			t.Error(problems)
		}
		server := strings.TrimSuffix(filepath.Base(list), ".json")
		for _, rule := range source.Rules {
			if rule.Verdict != call.Allow || rule.Tools[0] == "*.*" {
				continue
			}
			t.Log(server, rule.Name, rule.Tools)
			if !slices.Contains(local, server) {
				t.Errorf("%s does not work on this machine, but %s allows %v", server, rule.Name, rule.Tools)
			}
		}
	}
}
