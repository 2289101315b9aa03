package hosts

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/lib/fspath"
)

// A HookSurvey is the files that can hold a host's hooks, or switch them off. Of
// two files of one host, the settings of the later take precedence.
type HookSurvey struct {
	*Survey
	Host Host

	machine Machine
	def     *hostdef.Host
}

// FindHooks reads a hookable host's files: at user level, in the project, and those of an administrator.
func (m Machine) FindHooks(host Host) *HookSurvey {
	s := &HookSurvey{Host: host, machine: m, def: hostdef.Named(string(host))}
	locations := []location{{host: host, path: s.Path()}}
	switch host {
	case ClaudeCode:
		locations = append(locations, m.inProject(host, ".claude/settings.json", ".claude/settings.local.json")...)
	case Codex:
		locations = append(locations, m.below(host, "config.toml", "hooks.json")...)
	case Gemini:
		locations = append(locations, m.below(host, "settings.json")...)
	case OpenCode:
		locations = append(locations, m.below(host, "plugin*/*.js", "plugin*/*.ts")...)
	case Cursor:
		locations = append(locations, m.below(host, "hooks.json")...)
	case VSCode:
		locations = slices.Concat(locations, matching(host, filepath.Dir(s.Path()), "", "*.json"),
			m.below(host, "settings.json"), m.inProject(host, ".github/hooks/*.json"))
	case Copilot:
		locations = slices.Concat(locations, matching(host, m.SettingsFolder(host), "", "hooks/*.json", "settings.json"),
			m.inProject(host, ".github/hooks/*.json", ".github/copilot/settings.json", ".github/copilot/settings.local.json"))
	}
	managed := m.managedLocations(host)
	defaults := slices.DeleteFunc(slices.Clone(managed), func(at location) bool { // which users can overrule
		return filepath.Base(at.path) != "config.toml" && filepath.Base(at.path) != "system-defaults.json"
	})
	s.Survey = m.openAll(slices.Concat(defaults, locations, managed), false)
	for _, file := range s.Files {
		file.Managed = slices.ContainsFunc(managed, func(at location) bool { return at.path == file.Path })
	}
	return s
}

// Path returns the user-level file in which the hook is installed.
func (s *HookSurvey) Path() string { return s.machine.hookPath(s.Host) }

func (m Machine) hookPath(host Host) string {
	return fspath.From(m.Dir, hostdef.Named(string(host)).SettingsPath(m.Home, m.Getenv))
}

// Getenv returns a variable of the machine, or "".
func (m Machine) Getenv(name string) string {
	value, _ := m.lookup(name)
	return value
}

// matching returns the files of a folder that globs name.
func matching(host Host, dir, project string, globs ...string) (found []location) {
	for _, glob := range globs {
		names, _ := fs.Glob(os.DirFS(dir), glob) // fails only on a bad pattern
		for _, name := range names {
			found = append(found, location{host, filepath.Join(dir, name), project})
		}
	}
	return found
}

// inProject matches globs in each of the project's folders, the outermost first.
func (m Machine) inProject(host Host, globs ...string) (found []location) {
	for _, dir := range slices.Backward(m.projectFolders()) {
		found = append(found, matching(host, dir, dir, globs...)...)
	}
	return found
}

// below matches globs in the host's user-level folder, and then in its folder of the project.
func (m Machine) below(host Host, globs ...string) []location {
	found := matching(host, m.SettingsFolder(host), "", globs...)
	for _, glob := range globs {
		found = append(found, m.inProject(host, "."+string(host)+"/"+glob)...)
	}
	return found
}

// managedLocations are the files in which an administrator sets up a host for all users.
func (m Machine) managedLocations(host Host) []location {
	system := func(linux, darwin, windows string, globs ...string) []location {
		dir := linux
		switch m.OS {
		case "darwin":
			dir = darwin
		case "windows":
			dir = windows
		}
		return matching(host, m.System+dir, "", globs...)
	}
	switch host {
	case ClaudeCode:
		return system("/etc/claude-code", "/Library/Application Support/ClaudeCode", `C:\Program Files\ClaudeCode`,
			"managed-settings.json", "managed-settings.d/*.json")
	case Codex:
		return system("/etc/codex", "/etc/codex", `C:\ProgramData\OpenAI\Codex`,
			"config.toml", "hooks.json", "managed_config.toml", "requirements.toml")
	case Gemini:
		if path := m.Getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"); path != "" {
			return []location{{host: host, path: fspath.From(m.Dir, path)}}
		}
		return system("/etc/gemini-cli", "/Library/Application Support/GeminiCli", `C:\ProgramData\gemini-cli`,
			"system-defaults.json", "settings.json")
	case Cursor:
		return system("/etc/cursor", "/Library/Application Support/Cursor", `C:\ProgramData\Cursor`, "hooks.json")
	case VSCode:
		if m.OS == "linux" { // elsewhere its policies are not in files
			return matching(host, m.System+"/etc/vscode", "", "policy.json")
		}
	}
	return nil
}
