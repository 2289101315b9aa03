package hosts

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/setup/hosts/splice"
)

// addPlugins adds the servers of the plugins that Claude Code would load in the working folder.
func (s *Survey) addPlugins(m Machine) {
	folder := cmp.Or(m.Getenv("CLAUDE_CODE_PLUGIN_CACHE_DIR"), filepath.Join(m.SettingsFolder(ClaudeCode), "plugins"))
	index := s.openBeside(m, filepath.Join(m.path(m.Dir, folder), "installed_plugins.json"))
	if index == nil {
		return
	}
	for _, plugin := range index.doc.Root.Get("plugins").Members() {
		installs := plugin.Items()
		if plugin.Kind() == splice.Object { // the first version of the file has one
			installs = append(installs, plugin)
		}
		i := slices.IndexFunc(installs, func(install *splice.Node) bool {
			project := install.Get("projectPath").Text()
			return filepath.IsAbs(install.Get("installPath").Text()) && (project == "" || fspath.Inside(m.Dir, project))
		})
		if i >= 0 && s.enables(plugin.Name) {
			name, _, _ := strings.Cut(plugin.Name, "@")
			s.addPlugin(m, name, installs[i].Get("installPath").Text())
		}
	}
}

// enables reports whether the last of Claude Code's settings that names the plugin, if any does, leaves it on.
func (s *Survey) enables(plugin string) bool {
	for _, file := range slices.Backward(s.Files) {
		if setting := file.doc.Root.Get("enabledPlugins", plugin); setting != nil && file.Host == ClaudeCode {
			return setting.Text() != "false"
		}
	}
	return true
}

// addPlugin reads a plugin's .mcp.json, its manifest, and the files that this names.
func (s *Survey) addPlugin(m Machine, name, root string) {
	files := []*File{s.openBeside(m, filepath.Join(root, ".mcp.json"))}
	if manifest := s.openBeside(m, filepath.Join(root, ".claude-plugin", "plugin.json")); manifest != nil {
		files = append(files, manifest)
		named := manifest.doc.Root.Get("mcpServers")
		for _, path := range append(named.List(), named.Text()) {
			if filepath.Ext(path) == ".json" && filepath.Clean(path) != ".mcp.json" {
				files = append(files, s.openBeside(m, filepath.Join(root, path)))
			}
		}
	}
	var off []string // with /mcp, which keeps that by project
	for _, file := range s.Files {
		for _, dir := range m.projectFolders() {
			off = append(off, file.doc.Root.Get("projects", filepath.ToSlash(dir), "disabledMcpServers").List()...)
		}
	}
	for _, file := range files {
		if file == nil || len(file.Entries) == 0 {
			continue
		}
		file.Plugin = name
		file.Entries = file.entriesIn(file.doc)
		for _, e := range file.Entries {
			e.Disabled = e.Disabled || slices.Contains(off, e.Key)
		}
		s.Files = append(s.Files, file)
	}
}

// openBeside reads a file of Claude Code's without adding it. It returns nil for one that is missing or broken.
func (s *Survey) openBeside(m Machine, path string) *File {
	one := m.openAll([]location{{host: ClaudeCode, path: path}}, false)
	s.Broken = append(s.Broken, one.Broken...)
	if len(one.Files) == 0 {
		return nil
	}
	return one.Files[0]
}
