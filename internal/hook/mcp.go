package hook

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/setup/hosts"
)

// Gateways names the MCP servers that are writehold, where a host's files do not show it.
type Gateways struct {
	URL   string   // of the team's gateway; empty on a laptop
	Named []string // the host's servers that the user vouches for
}

// cursorMCP starts Cursor's name for an MCP tool, which leaves out the server.
const cursorMCP = "MCP:"

// resourceReaders are hosts' own tools that read a resource of the MCP server which they are given.
var resourceReaders = []string{"ReadMcpResourceTool", "ReadMcpResourceDirTool", "read_mcp_resource"}

// judgedElsewhere reports whether the event's tool reaches the gate without this event.
func (h *Hook) judgedElsewhere(e *Event) bool {
	if slices.Contains(resourceReaders, e.Tool) {
		named := *e
		named.MCPServer = wire.ObjectOf(e.Input).Text("server")
		return named.MCPServer != "" && h.Gateways.offer(h.Machine, &named)
	}
	if !mayBeMCP(e) {
		return false
	}
	// Cursor's own settings have a later event for an MCP tool, which names the server.
	if e.Host.Name == hostdef.Cursor && e.Name != "beforeMCPExecution" {
		text := readSmall(e.Host.SettingsPath(h.Machine.Home, os.Getenv))
		if _, installed := e.Host.Installed(text); installed || h.Settings.Name == hostdef.Cursor {
			return true
		}
	}
	return h.Gateways.offer(h.Machine, e)
}

func mayBeMCP(e *Event) bool {
	switch e.Host.Name {
	case hostdef.Cursor:
		return strings.HasPrefix(e.Tool, cursorMCP)
	case hostdef.Opencode:
		return strings.Contains(e.Tool, "_") && e.Tool != "apply_patch"
	case hostdef.Copilot:
		return strings.Contains(e.Tool, "-")
	}
	return strings.HasPrefix(e.Tool, "mcp_")
}

// mayComeFrom reports whether the host would give that name to a tool of the server.
func mayComeFrom(e *Event, server string) bool {
	if e.MCPServer != "" {
		return e.MCPServer == server
	}
	// safe replaces all but letters, digits and the characters in kept.
	safe := func(kept string) string {
		return strings.Map(func(r rune) rune {
			if r <= unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) || strings.ContainsRune(kept, r) {
				return r
			}
			return '_'
		}, server)
	}
	prefix := cursorMCP
	switch e.Host.Name {
	case hostdef.ClaudeCode:
		prefix = "mcp__" + hosts.ClaudeName(server) + "__"
	case hostdef.Codex:
		prefix = "mcp__" + safe("") + "__"
	case hostdef.Gemini:
		prefix = "mcp_" + safe("-.:") + "_"
	case hostdef.Opencode:
		prefix = safe("-") + "_"
	case hostdef.Copilot:
		prefix = safe("-") + "-"
	case hostdef.VSCode:
		const longest = 13
		name := strings.ToLower(safe("-."))
		prefix = "mcp_" + name[:min(len(name), longest)] + "_"
	}
	return strings.HasPrefix(e.Tool, prefix)
}

// offer reports whether the event's tool belongs to a server that is writehold. A name
// is not enough, since a project can give its own server any: every entry that
// the tool could come from must be a gateway. In doubt, the hook gates it too.
func (g Gateways) offer(m hosts.Machine, e *Event) bool {
	offers := func(server string) bool { return mayComeFrom(e, server) }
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
		own := filepath.Dir(filepath.Dir(host.SettingsPath(m.Home, os.Getenv)))
		return hosts.Find(m, filepath.Join(own, "mcp-config.json"), ".mcp.json", ".github/mcp.json").Entries()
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
	endpoint := strings.TrimRight(g.URL, "/") + "/mcp"
	return g.URL != "" && (e.Launch.URL == endpoint || strings.HasPrefix(e.Launch.URL, endpoint+"/"))
}
