package hook

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// Gateways names the MCP servers that are writehold, where a host's files do not show it.
type Gateways struct {
	URL   string   // of the team's gateway; empty on a laptop
	Named []string // the host's servers that the user vouches for
	// Company returns the address of the gateway that this laptop has joined, or "". It may be nil.
	Company func() string
}

// resourceReaders are hosts' own tools that read a resource of the MCP server which they are given.
var resourceReaders = []string{"ReadMcpResourceTool", "ReadMcpResourceDirTool", "read_mcp_resource"}

// judgedElsewhere reports whether the event's tool reaches the gate without this event.
func (h *Hook) judgedElsewhere(e *Event) bool {
	if slices.Contains(resourceReaders, e.Tool) {
		named := *e
		named.MCPServer = wire.ObjectOf(e.Input).Text("server")
		return named.MCPServer != "" && h.Gateways.offer(h.Machine, &named)
	}
	if !e.Host.MayBeMCP(e.Tool) {
		return false
	}
	// Cursor's own settings have a later event for an MCP tool, which names the server.
	if e.Host.Name == hostdef.Cursor && e.Name != "beforeMCPExecution" {
		users := func(own *hosts.Hook) bool { return own.File.Project == "" }
		if h.Settings.Name == hostdef.Cursor || slices.ContainsFunc(h.survey(hostdef.Cursor).Hooks(), users) {
			return true
		}
	}
	return h.Gateways.offer(h.Machine, e)
}

// offer reports whether the event's tool belongs to a server that is writehold. A name
// is not enough, since a project can give its own server any: every entry that
// the tool could come from must be a gateway. In doubt, the hook gates it too.
func (g Gateways) offer(m hosts.Machine, e *Event) bool {
	offers := func(server string) bool {
		if e.MCPServer != "" {
			return e.MCPServer == server
		}
		return e.Host.MayComeFrom(e.Tool, server)
	}
	anyServer := e.Host.Name == hostdef.Cursor && e.MCPServer == ""
	if !anyServer && slices.ContainsFunc(g.Named, offers) {
		return true
	}
	found := false
	for _, entry := range serversOf(m, e.Host) {
		if !offers(entry.Key) || entry.Project != "" && !fspath.Inside(m.Dir, entry.Project) {
			continue
		}
		found = true
		if !g.isGateway(entry) {
			return false
		}
	}
	return found
}

// serversOf returns the entries of the MCP servers that a host may have started.
func serversOf(m hosts.Machine, host *hostdef.Host) []*hosts.Entry {
	if host.Name == hostdef.Copilot {
		own := filepath.Join(m.SettingsFolder(hosts.Copilot), "mcp-config.json")
		return hosts.Find(m, own, ".mcp.json", ".github/mcp.json").Entries()
	}
	return slices.DeleteFunc(hosts.Find(m).Entries(), func(entry *hosts.Entry) bool {
		shared := host.Name == hostdef.VSCode && filepath.Base(entry.File.Path) == ".mcp.json"
		return string(entry.File.Host) != host.Name && !shared
	})
}

func (g Gateways) isGateway(e *hosts.Entry) bool {
	if e.Wrapped != nil {
		return true
	}
	gateway := g.URL
	if g.Company != nil && e.Launch.URL != "" {
		gateway = g.Company()
	}
	endpoint := strings.TrimRight(gateway, "/") + "/mcp"
	return gateway != "" && (e.Launch.URL == endpoint || strings.HasPrefix(e.Launch.URL, endpoint+"/"))
}
