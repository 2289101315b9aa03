package hosts

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// errNeedsHost reports a value that only the running host can supply.
var errNeedsHost = errors.New("only the host can fill it in")

// A variable is a place in a text that the host fills in.
type variable struct {
	span
	source     string // "env", "input", "file" and so on; empty for the host's own, such as workspaceFolder
	name       string
	fallback   string
	hasDefault bool
}

type span struct{ start, end int }

const (
	shellStyle  = `\$\{(?P<env>[A-Za-z_]\w*)(?P<default>:-[^}]*)?\}`
	envPrefixed = `\$\{env:(?P<env>[^}]+)\}`
	editorOwn   = `\$\{(?P<own>workspaceFolder|workspaceFolderBasename|workspaceRoot|userHome|pathSeparator|/)\}`
)

// syntax has no pattern for the hosts that expand nothing.
var syntax = map[Host]lazyregexp.Regexp{
	ClaudeCode: lazyregexp.Compile(shellStyle),
	Gemini:     lazyregexp.Compile(shellStyle + `|\$(?P<env>[A-Za-z_]\w*)`),
	Cursor:     lazyregexp.Compile(envPrefixed + `|` + editorOwn),
	VSCode:     lazyregexp.Compile(envPrefixed + `|` + editorOwn + `|\$\{(?P<source>input|config|command|workspaceFolder):(?P<name>[^}]+)\}`),
	Windsurf:   lazyregexp.Compile(envPrefixed + `|\$\{(?P<source>file):(?P<name>[^}]+)\}`),
	Devin:      lazyregexp.Compile(envPrefixed + `|\$\{(?P<source>file):(?P<name>[^}]+)\}`),
	Kiro:       lazyregexp.Compile(envPrefixed + `|` + shellStyle),
	Cline:      lazyregexp.Compile(envPrefixed),
	OpenCode:   lazyregexp.Compile(`\{(?P<source>env|file):(?P<name>[^}]+)\}`),
	Other:      lazyregexp.Compile(envPrefixed + `|` + editorOwn + `|` + shellStyle + `|\$\{(?P<source>input):(?P<name>[^}]+)\}`),
}

func (h Host) variables(text string) (found []variable) {
	pattern := syntax[h]
	if pattern == nil || !strings.ContainsAny(text, "${") {
		return nil
	}
	for _, match := range pattern().FindAllStringSubmatchIndex(text, -1) {
		v := variable{span: span{match[0], match[1]}}
		for i, group := range pattern().SubexpNames() {
			if match[2*i] < 0 {
				continue
			}
			switch part := text[match[2*i]:match[2*i+1]]; group {
			case "env":
				v.source, v.name = "env", part
			case "source":
				v.source = part
			case "own", "name":
				v.name = part
			case "default":
				v.fallback, v.hasDefault = strings.CutPrefix(part, ":-")
			}
		}
		found = append(found, v)
	}
	return found
}

// substitute replaces each variable. What it puts in is not looked at again.
func (h Host) substitute(text string, value func(v variable, written string) string) string {
	var out strings.Builder
	at := 0
	for _, v := range h.variables(text) {
		out.WriteString(text[at:v.start] + value(v, text[v.start:v.end]))
		at = v.end
	}
	return out.String() + text[at:]
}

var notInName = lazyregexp.Compile(`\W`)

// neutral writes the variable in the same way for every host.
func (v variable) neutral() string {
	name := v.name
	if v.source != "env" && v.source != "" {
		name = v.source + "_" + name
	}
	return "${" + notInName().ReplaceAllString(name, "_") + "}"
}

// workspace is the folder in which the host would have the entry open.
func (e *Entry) workspace() string { return cmp.Or(e.Project, e.File.machine.Dir) }

// value returns what the host would put in the place of a variable.
func (e *Entry) value(v variable, written string) (string, error) {
	m := e.File.machine
	switch v.source {
	case "env":
		if value, set := m.lookup(v.name); set {
			return value, nil
		}
		switch host := e.File.Host; {
		case v.hasDefault:
			return v.fallback, nil
		case host == ClaudeCode:
			return "", fmt.Errorf("%s is not set; set it and try again", v.name)
		case host == Gemini, host == Cline, host == Kiro:
			return written, nil
		}
		return "", nil
	case "file":
		text, err := readText(m.path(filepath.Dir(e.File.Path), v.name))
		return strings.TrimSpace(text), err
	case "":
		switch v.name {
		case "workspaceFolder", "workspaceRoot":
			return e.workspace(), nil
		case "workspaceFolderBasename":
			return filepath.Base(e.workspace()), nil
		case "userHome":
			return m.Home, nil
		}
		if m.OS == "windows" {
			return `\`, nil
		}
		return "/", nil
	}
	return "", fmt.Errorf("it uses %s, and %w", written, errNeedsHost)
}

// path resolves a path that may start with ~/ or be relative to dir.
func (m Machine) path(dir, path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		return filepath.Join(m.Home, rest)
	}
	return fspath.From(dir, path)
}
