package hook

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// Gateways tells the MCP tools that go through writehold already from all others.
type Gateways struct {
	Machine hosts.Machine
	URL     string   // of the team's gateway; empty on a laptop
	Named   []string // the host's servers that the user vouches for
}

// Gated reports whether the tool belongs to a server that is writehold. A name
// is not enough, since a project can give its own server any: every entry that
// the tool could come from must be a gateway. In doubt, the hook gates it too.
func (g Gateways) Gated(tool string) bool {
	if !strings.HasPrefix(tool, "mcp__") {
		return false
	}
	offers := func(server string) bool { return strings.HasPrefix(tool, "mcp__"+hosts.ClaudeName(server)+"__") }
	if slices.ContainsFunc(g.Named, offers) {
		return true
	}
	survey, found := hosts.Find(g.Machine), false
	for _, e := range survey.Entries() {
		if e.File.Host != hosts.ClaudeCode || !offers(e.Key) || e.Project != "" && !fspath.Inside(g.Machine.Dir, e.Project) {
			continue
		}
		found = true
		if !g.isGateway(e) {
			return false
		}
	}
	return found
}

func (g Gateways) isGateway(e *hosts.Entry) bool {
	if e.Wrapped != nil {
		return true
	}
	endpoint := strings.TrimRight(g.URL, "/") + "/mcp"
	return g.URL != "" && (e.Launch.URL == endpoint || strings.HasPrefix(e.Launch.URL, endpoint+"/"))
}
