package hostdef

import "strings"

// CursorMCP starts Cursor's name for an MCP tool, which leaves out the server.
const CursorMCP = "MCP:"

// mcpNames says how a host names an MCP server's tools: start, the server, end, and then the tool.
type mcpNames struct {
	start   string
	end     string // empty if the server is left out
	kept    string // of the server's name, besides letters and digits; the rest become _
	longest int    // if it is set, the server's name is cut to this and put in lower case
	own     string // a tool of the host's that looks like one of these
}

// MayBeMCP reports whether a tool's name has the form that the host gives to an MCP server's tools.
func (h *Host) MayBeMCP(tool string) bool {
	return strings.HasPrefix(tool, h.mcp.start) && strings.Contains(tool, h.mcp.end) && tool != h.mcp.own
}

// MCPName returns a server's key as the host writes it in the names of its tools.
func (h *Host) MCPName(server string) string {
	name := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune(h.mcp.kept, r) {
			return r
		}
		return '_'
	}, server)
	if h.mcp.longest > 0 {
		return strings.ToLower(name[:min(len(name), h.mcp.longest)])
	}
	return name
}

// MayComeFrom reports whether the host would give that name to a tool of the server.
func (h *Host) MayComeFrom(tool, server string) bool {
	return h.mcp.end == "" || strings.HasPrefix(tool, h.mcp.start+h.MCPName(server)+h.mcp.end)
}
