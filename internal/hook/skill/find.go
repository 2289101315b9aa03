package skill

import (
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// Places are the folders from which Claude Code takes skills.
type Places struct {
	Config  string // as ~/.claude
	Project string
	Dir     string // the working folder
}

// A shelf is a folder that has skills/ or commands/ in it.
type shelf struct{ folder, plugin string }

// maxFile is the most bytes in a skill that is read.
const maxFile = 1 << 20

// find returns every file that Claude Code could mean by a name: its folder's, its own, or that in its front matter.
func (p Places) find(name string) (files []file, err error) {
	short := name[strings.LastIndex(name, ":")+1:]
	for _, s := range p.shelves(name) {
		for _, path := range s.paths() {
			// What comes before the last colon names a plugin or a folder.
			if short != name && s.plugin == "" && !inFolder(path, name[:len(name)-len(short)-1]) {
				continue
			}
			named := strings.EqualFold(nameOf(path), short)
			text, err := read(path)
			if err != nil && named {
				return nil, err
			}
			f := file{path, s.plugin, text}
			// Most files do not hold the name at all, and are spared the parser.
			if named || short != "" && strings.Contains(text, short) && f.isCalled(name, short) {
				files = append(files, f)
			}
		}
	}
	return files, nil
}

// inFolder reports whether a path is below commands/a/b for the qualifier a:b, or below a/b/.claude for a/b.
func inFolder(path, qualifier string) bool {
	path = filepath.ToSlash(path)
	return strings.Contains(path, "/commands/"+strings.ReplaceAll(qualifier, ":", "/")+"/") ||
		strings.Contains(path, "/"+qualifier+"/.claude/")
}

func (f file) isCalled(names ...string) bool {
	name, _ := f.header()["name"].(string)
	return slices.Contains(names, name)
}

func nameOf(path string) string {
	if strings.EqualFold(filepath.Base(path), "SKILL.md") {
		return filepath.Base(filepath.Dir(path))
	}
	return strings.TrimSuffix(filepath.Base(path), ".md")
}

func read(path string) (string, error) {
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFile {
		return "", fmt.Errorf("%s is no plain file of up to %d MiB", path, maxFile>>20)
	}
	text, err := os.ReadFile(path)
	return string(text), err
}

func (s shelf) paths() (paths []string) {
	for _, pattern := range []string{"skills/*/SKILL.md", "commands/*.md", "commands/*/*.md", "commands/*/*/*.md"} {
		names, _ := fs.Glob(os.DirFS(s.folder), pattern) // fails only on a bad pattern
		for _, name := range names {
			paths = append(paths, filepath.Join(s.folder, name))
		}
	}
	return paths
}

// shelves returns the user's, those of the project and the folders above it, and those of installed plugins.
func (p Places) shelves(name string) []shelf {
	shelves := []shelf{{folder: p.Config}}
	starts := []string{p.Project, p.Dir}
	if below, _, qualified := strings.Cut(name, ":"); qualified && filepath.IsLocal(below) {
		starts = append(starts, filepath.Join(p.Project, below)) // as in apps/web:deploy
	}
	for _, dir := range starts {
		for ; filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if s := (shelf{folder: filepath.Join(dir, ".claude")}); !slices.Contains(shelves, s) {
				shelves = append(shelves, s)
			}
		}
	}
	var installed struct {
		Plugins map[string][]struct {
			Path string `json:"installPath"`
		} `json:"plugins"`
	}
	text, _ := read(filepath.Join(p.Config, "plugins", "installed_plugins.json"))
	json.Unmarshal([]byte(text), &installed) // without it, a plugin's skill is not found
	plugin, _, qualified := strings.Cut(name, ":")
	for _, id := range slices.Sorted(maps.Keys(installed.Plugins)) {
		for _, version := range installed.Plugins[id] {
			if filepath.IsAbs(version.Path) && (!qualified || strings.HasPrefix(id, plugin+"@")) {
				shelves = append(shelves, shelf{version.Path, version.Path})
			}
		}
	}
	return shelves
}
