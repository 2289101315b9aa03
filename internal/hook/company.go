package hook

import (
	"os"
	"path/filepath"
	"slices"
)

// hasCompany reports whether the host may be running another hook beside this one, which could rewrite the input.
// It is false for a host that gives no way to prevent that.
func (h *Hook) hasCompany(e *Event) bool {
	if e.Host.ProjectFiles == nil {
		return false
	}
	paths := []string{e.Host.SettingsPath(h.Machine.Home, os.Getenv)}
	for _, name := range e.Host.ProjectFiles {
		paths = append(paths, filepath.Join(h.Machine.Dir, name))
	}
	return slices.ContainsFunc(paths, func(path string) bool { return e.Host.HasOtherHooks(readSmall(path)) })
}

// maxSmall is the most bytes in a file of settings or a skill that the hook reads.
const maxSmall = 4 << 20

// readSmall returns what a file holds, or nil if it is missing, unreadable, too large or no plain file.
func readSmall(path string) []byte {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxSmall {
		return nil
	}
	text, _ := os.ReadFile(path)
	return text
}
