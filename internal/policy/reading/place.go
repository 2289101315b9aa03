package reading

import (
	"path/filepath"
	"strings"
	"unicode"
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

// Temporary returns the folders for temporary files. On macOS they are links.
func (p Place) Temporary() []string {
	if hasDrive(p.Home) {
		return []string{filepath.ToSlash(p.Home) + "/AppData/Local/Temp"}
	}
	return []string{"/tmp", "/var/tmp", "/var/folders"}
}

// FromShell returns a path of a shell command as the system has it. Git Bash, in which
// hosts run commands on Windows, has /c for the drive C: and a /tmp of its own.
func (p Place) FromShell(path string) string {
	top, rest, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	switch {
	case !hasDrive(p.Home) || !strings.HasPrefix(path, "/"):
	case top == "tmp":
		return p.Temporary()[0] + "/" + rest
	case len(top) == 1 && unicode.IsLetter(rune(top[0])):
		return strings.ToUpper(top) + ":/" + rest
	}
	return path
}

// IsAbsolute goes by any system's rules, since a requester may be on another.
func IsAbsolute(path string) bool { return strings.HasPrefix(path, "/") || hasDrive(path) }

func hasDrive(path string) bool {
	return len(path) > 2 && path[1] == ':' && (path[2] == '/' || path[2] == '\\')
}
