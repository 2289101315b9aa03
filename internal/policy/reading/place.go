package reading

import (
	"path/filepath"
	"strings"
)

// A Place is where a call runs. An empty field is not known.
type Place struct {
	Dir  string `json:"dir,omitzero"`  // the working folder
	Home string `json:"home,omitzero"` // what ~ stands for
}

// Path returns a path that a tool was given, as a File has it.
func (p Place) Path(written string) string {
	written = filepath.ToSlash(written)
	switch {
	case p.Home != "" && (written == "~" || strings.HasPrefix(written, "~/")):
		return filepath.ToSlash(p.Home) + written[1:]
	case p.Dir == "" || IsAbsolute(written) || strings.HasPrefix(written, "~"):
		return written
	}
	return strings.TrimSuffix(filepath.ToSlash(p.Dir), "/") + "/" + written
}

// Short returns a path as a person at this place would write it.
func (p Place) Short(path string) string {
	if below, ok := strings.CutPrefix(path, filepath.ToSlash(p.Dir)+"/"); ok && p.Dir != "" && below != "" {
		return below
	}
	if below, ok := strings.CutPrefix(path, filepath.ToSlash(p.Home)+"/"); ok && p.Home != "" {
		return "~/" + below
	}
	return path
}

// IsAbsolute goes by any system's rules, since a requester may be on another.
func IsAbsolute(path string) bool {
	return strings.HasPrefix(path, "/") || len(path) > 2 && path[1] == ':' && (path[2] == '/' || path[2] == '\\')
}
