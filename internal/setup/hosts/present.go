package hosts

import (
	"os"
	"path/filepath"
	"slices"
)

// Hookable are the hosts that can ask writehold before they use a tool of their own.
var Hookable = []Host{ClaudeCode, Codex, Gemini, OpenCode, Cursor, VSCode, Copilot}

// appsFolder is where desktop programs keep their settings.
func (m Machine) appsFolder() string {
	switch m.OS {
	case "darwin":
		return filepath.Join(m.Home, "Library/Application Support")
	case "windows":
		return m.folder("APPDATA", "AppData/Roaming")
	}
	return m.folder("XDG_CONFIG_HOME", ".config")
}

// settingsFolder is where a hookable host keeps the user's settings.
func (m Machine) settingsFolder(host Host) string {
	switch host {
	case ClaudeCode:
		return m.folder("CLAUDE_CONFIG_DIR", ".claude")
	case Codex:
		return m.folder("CODEX_HOME", ".codex")
	case Gemini:
		return filepath.Join(m.folder("GEMINI_CLI_HOME", ""), ".gemini")
	case OpenCode:
		return filepath.Join(m.folder("XDG_CONFIG_HOME", ".config"), "opencode")
	case VSCode:
		return filepath.Join(m.appsFolder(), "Code", "User")
	case Copilot:
		return m.folder("COPILOT_HOME", ".copilot")
	}
	return filepath.Join(m.Home, "."+string(host))
}

// Has reports whether a hookable host has been used on the machine, or is on its PATH.
func (m Machine) Has(host Host) bool {
	signs, program := []string{m.settingsFolder(host)}, string(host)
	switch host {
	case ClaudeCode:
		signs, program = append(signs, filepath.Join(m.folder("CLAUDE_CONFIG_DIR", ""), ".claude.json")), "claude"
	case Copilot: // VS Code's hook is in its folder too
		others := slices.DeleteFunc(matching(host, signs[0], "", "*", "hooks/*"), func(at location) bool {
			return filepath.Base(at.path) == "hooks" || at.path == m.hookPath(VSCode)
		})
		if len(others) == 0 && exists(m.hookPath(VSCode)) {
			signs = nil
		}
	case VSCode:
		signs, program = append(signs, filepath.Join(m.appsFolder(), "Code - Insiders", "User")), "code"
	}
	path, _ := m.lookup("PATH")
	for _, dir := range filepath.SplitList(path) {
		if filepath.IsAbs(dir) {
			name := filepath.Join(dir, program)
			signs = append(signs, name, name+".exe", name+".cmd")
		}
	}
	return slices.ContainsFunc(signs, exists)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
