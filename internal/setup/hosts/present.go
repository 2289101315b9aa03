package hosts

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/lib/fspath"
)

// Hookable returns the hosts that can ask writehold before they use a tool of their own.
func Hookable() (all []Host) {
	for _, def := range hostdef.All() {
		all = append(all, Host(def.Name))
	}
	return all
}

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

// SettingsFolder is where a hookable host keeps the user's settings.
func (m Machine) SettingsFolder(host Host) string {
	if host == VSCode { // which keeps only its hooks where Copilot CLI does
		return filepath.Join(m.appsFolder(), "Code", "User")
	}
	return fspath.From(m.Dir, hostdef.Named(string(host)).Folder(m.Home, m.Getenv))
}

// Program returns the name by which a hookable host is started.
func (h Host) Program() string {
	return cmp.Or(map[Host]string{ClaudeCode: "claude", VSCode: "code"}[h], string(h))
}

// Has reports whether a hookable host has been used on the machine, or is on its PATH.
func (m Machine) Has(host Host) bool {
	signs := []string{m.SettingsFolder(host)}
	switch host {
	case ClaudeCode:
		signs = append(signs, filepath.Join(m.folder("CLAUDE_CONFIG_DIR", ""), ".claude.json"))
	case Copilot: // VS Code's hook is in its folder too
		others := slices.DeleteFunc(matching(host, signs[0], "", "*", "hooks/*"), func(at location) bool {
			return filepath.Base(at.path) == "hooks" || at.path == m.hookPath(VSCode)
		})
		if len(others) == 0 && exists(m.hookPath(VSCode)) {
			signs = nil
		}
	case VSCode:
		signs = append(signs, filepath.Join(m.appsFolder(), "Code - Insiders", "User"))
	}
	path, _ := m.lookup("PATH")
	for _, dir := range filepath.SplitList(path) {
		if filepath.IsAbs(dir) {
			name := filepath.Join(dir, host.Program())
			signs = append(signs, name, name+".exe", name+".cmd")
		}
	}
	return slices.ContainsFunc(signs, exists)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
