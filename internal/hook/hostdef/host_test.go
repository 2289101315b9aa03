package hostdef

import (
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/policy"
)

func TestEachEntryIsAValidPolicy(t *testing.T) {
	for _, h := range All() {
		source, err := config.Parse(h.Name, []byte("servers:\n  "+strings.ReplaceAll(h.PolicyEntry(), "\n", "\n  ")))
		if err == nil {
			_, err = policy.Compile(source.File)
		}
		if err != nil {
			t.Errorf("%s: %v", h.Name, err)
		} else if !source.File.Servers[h.Name].Intents {
			t.Errorf("%s has no server of its name that takes intents", h.Name)
		}
	}
}

// A glob that starts with a wildcard would also class the tools of any MCP server.
func TestNoEntryHasAToolThatStartsWithAWildcard(t *testing.T) {
	for _, h := range All() {
		if strings.Contains(h.PolicyEntry(), `    "*`) {
			t.Errorf("%s has one", h.Name)
		}
	}
}
