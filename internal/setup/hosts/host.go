package hosts

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/setup/hosts/splice"
)

// A Host is a program that starts MCP servers. Its value suits --agent.
type Host string

// The hosts.
const (
	ClaudeCode    Host = hostdef.ClaudeCode
	ClaudeDesktop Host = "claude-desktop"
	Cursor        Host = hostdef.Cursor
	VSCode        Host = hostdef.VSCode
	Codex         Host = hostdef.Codex
	Gemini        Host = hostdef.Gemini
	Windsurf      Host = "windsurf"
	Zed           Host = "zed"
	Cline         Host = "cline"
	Kiro          Host = "kiro"
	Devin         Host = "devin"
	OpenCode      Host = hostdef.Opencode
	Copilot       Host = hostdef.Copilot
	Other         Host = "other" // an unknown host with the common mcpServers shape
)

// A Machine is all that the package knows of its surroundings.
type Machine struct {
	Home string   // absolute
	Dir  string   // the working directory, absolute
	OS   string   // as runtime.GOOS
	Env  []string // as os.Environ

	System string // goes before folders such as /etc; empty but in tests
}

func (m Machine) lookup(name string) (value string, set bool) {
	for _, pair := range slices.Backward(m.Env) {
		if key, value, _ := strings.Cut(pair, "="); key == name || m.OS == "windows" && strings.EqualFold(key, name) {
			return value, true
		}
	}
	return "", false
}

// folder returns the folder that a variable names, or else a folder in Home.
func (m Machine) folder(variable, inHome string) string {
	if value, _ := m.lookup(variable); value != "" {
		return fspath.From(m.Dir, value)
	}
	return filepath.Join(m.Home, inHome)
}

// A location is a place where a host may keep a file.
type location struct {
	host    Host
	path    string
	project string // empty at user level
}

func (m Machine) userLocations() (found []location) {
	add := func(host Host, dir string, globs ...string) {
		found = append(found, matching(host, dir, "", globs...)...)
	}
	xdg := m.folder("XDG_CONFIG_HOME", ".config")
	apps, zed, devin := m.appsFolder(), filepath.Join(xdg, "zed"), filepath.Join(xdg, "devin")
	switch m.OS {
	case "darwin":
		zed = filepath.Join(m.Home, ".config/zed")
	case "windows":
		zed, devin = filepath.Join(apps, "Zed"), filepath.Join(apps, "devin")
		add(ClaudeDesktop, m.folder("LOCALAPPDATA", "AppData/Local"), "Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json")
	}
	add(ClaudeCode, m.folder("CLAUDE_CONFIG_DIR", ""), ".claude.json")
	add(ClaudeCode, m.SettingsFolder(ClaudeCode), "settings.json")
	add(ClaudeDesktop, apps, "Claude/claude_desktop_config.json")
	add(Cursor, m.SettingsFolder(Cursor), "mcp.json")
	for _, edition := range []string{"Code", "Code - Insiders", "VSCodium"} {
		add(VSCode, filepath.Join(apps, edition), "User/mcp.json", "User/profiles/*/mcp.json")
		add(Cline, filepath.Join(apps, edition), "User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json")
	}
	add(Codex, m.SettingsFolder(Codex), "config.toml")
	add(Gemini, m.SettingsFolder(Gemini), "settings.json")
	add(Windsurf, m.Home, ".codeium/windsurf/mcp_config.json")
	add(Devin, devin, "mcp_config.json", "config.json")
	add(Kiro, m.folder("KIRO_HOME", ".kiro"), "settings/mcp.json", "agents/*.json")
	add(Zed, zed, "settings.json")
	add(Cline, m.Home, ".cline/data/settings/cline_mcp_settings.json")
	add(OpenCode, m.SettingsFolder(OpenCode), "config.json", "opencode.json", "opencode.jsonc")
	return found
}

// projectFiles are globs, relative to a project's folder.
var projectFiles = []location{
	{host: ClaudeCode, path: ".mcp.json"},
	{host: ClaudeCode, path: ".claude/settings.json"},
	{host: ClaudeCode, path: ".claude/settings.local.json"},
	{host: Cursor, path: ".cursor/mcp.json"},
	{host: VSCode, path: ".vscode/mcp.json"},
	{host: Codex, path: ".codex/config.toml"},
	{host: Gemini, path: ".gemini/settings.json"},
	{host: Kiro, path: ".kiro/settings/mcp.json"},
	{host: Kiro, path: ".kiro/agents/*.json"},
	{host: Devin, path: ".devin/mcp_config.json"},
	{host: Devin, path: ".devin/mcp_config.local.json"},
	{host: Devin, path: ".devin/config.json"},
	{host: Devin, path: ".devin/config.local.json"},
	{host: Zed, path: ".zed/settings.json"},
	{host: OpenCode, path: ".opencode/opencode.json"},
	{host: OpenCode, path: ".opencode/opencode.jsonc"},
	{host: OpenCode, path: "opencode.json"},
	{host: OpenCode, path: "opencode.jsonc"},
}

func (m Machine) projectLocations() (found []location) {
	for _, dir := range m.projectFolders() {
		for _, file := range projectFiles {
			if strings.Contains(file.path, "*") {
				found = append(found, matching(file.host, dir, dir, file.path)...)
			} else { // one that cannot be read is still reported
				found = append(found, location{file.host, filepath.Join(dir, file.path), dir})
			}
		}
	}
	return found
}

// projectFolders returns Dir and, in a repository, the folders up to its top.
func (m Machine) projectFolders() (found []string) {
	top, _ := repository(m.Dir)
	if top == "" || top == m.Home {
		top = m.Dir
	}
	for dir := m.Dir; ; dir = filepath.Dir(dir) {
		found = append(found, dir)
		if dir == top || dir == filepath.Dir(dir) {
			return found
		}
	}
}

// locate places a file that a person named. The host is empty if the name does not tell.
func (m Machine) locate(path string) location {
	path = fspath.From(m.Dir, path)
	for _, known := range m.userLocations() {
		if known.path == path {
			return known
		}
	}
	for _, file := range projectFiles {
		dir := filepath.Join(path, strings.Repeat("../", 1+strings.Count(file.path, "/")))
		inside, _ := filepath.Rel(dir, path)
		if ok, _ := filepath.Match(filepath.FromSlash(file.path), inside); ok {
			return location{file.host, path, dir}
		}
	}
	if isTOML(path) {
		return location{host: Codex, path: path}
	}
	name := strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(filepath.Base(path)))
	named := []Host{ClaudeDesktop, Cursor, VSCode, Gemini, Windsurf, Zed, Cline, Kiro, Devin, OpenCode, ClaudeCode}
	for _, host := range named {
		if word := strings.TrimSuffix(string(host), "-code"); strings.Contains("-"+name+"-", "-"+word+"-") {
			return location{host: host, path: path}
		}
	}
	return location{path: path}
}

// hostOf tells the host from the keys that only it uses.
func hostOf(root *splice.Node) Host {
	has := func(key string) bool {
		return slices.ContainsFunc(root.Get("mcpServers").Members(), func(entry *splice.Node) bool { return entry.Get(key) != nil })
	}
	switch {
	case root.Get("context_servers") != nil:
		return Zed
	case root.Get("servers") != nil, root.Get("mcp", "servers") != nil:
		return VSCode
	case root.Get("projects") != nil, root.Get("permissions") != nil:
		return ClaudeCode
	case has("httpUrl"), has("includeTools"):
		return Gemini
	case has("serverUrl"):
		return Windsurf
	case has("envFile"):
		return Cursor
	case root.Get("mcp") != nil && root.Get("mcpServers") == nil:
		return OpenCode
	}
	return Other
}
