// Package hostdef describes the agent hosts that can run writehold before each of their tools:
// their events, their settings, and their entries in a policy. It does no I/O.
package hostdef

import (
	"cmp"
	"embed"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The hosts' names. Each is also that of the host's server in a policy.
const (
	ClaudeCode = "claude-code"
	Codex      = "codex"
	Gemini     = "gemini"
	Opencode   = "opencode"
	Cursor     = "cursor"
	VSCode     = "vscode"
	Copilot    = "copilot"
)

// A Stage is what an event means, whatever its host calls it.
type Stage int

// The stages, of which only the first two can stop a tool.
const (
	Before     Stage = iota + 1 // a tool is about to run
	Permission                  // the host is about to ask its user about a tool
	After                       // a tool has run
	Failure                     // a tool has failed, or was interrupted
	BatchEnd                    // the tools that the event lists are over
	TurnEnd                     // the model has stopped, so the tools of its turn are over
	SessionEnd
)

// A Dialect is a form of answer.
type Dialect int

// The dialects.
const (
	ClaudeDialect  Dialect = iota // hookSpecificOutput.permissionDecision
	GeminiDialect                 // decision and reason
	CursorDialect                 // permission and agent_message; silence is a failure
	CopilotDialect                // permissionDecision too, since Copilot CLI and VS Code run each other's hooks
)

// A Host is a program whose own tools the hook puts before the gate.
type Host struct {
	Name, Title string
	OwnFile     bool   // the settings file holds nothing but the hook
	Note        string // a step that the user must take once the settings are in place

	Events  map[string]Stage
	Dialect Dialect
	// StatusHidesAnswer says that the host reads no answer after a status of 2, so a refusal ends with 0.
	StatusHidesAnswer bool
	// TakesAllow says that an answer to Before can spare the user the host's own question.
	TakesAllow bool
	// Guest says that the host also runs the hooks in other hosts' files.
	Guest bool
	// RootVariable names the project's folder, if the events do not.
	RootVariable string
	// TakesInput says that an answer to Before can insist on the input that was judged.
	TakesInput bool
	// Interactive lists the tools to whose input the host adds its user's reply.
	Interactive []string

	// fillsIn has, by tool, a glob for the arguments that the host sets after the hook has seen the call.
	fillsIn map[string]string

	place  place
	layout layout
	mcp    mcpNames
	kin    []kin
}

// FillsIn reports whether the host itself may set a tool's argument, which is then no sign of a rewrite.
func (h *Host) FillsIn(tool, argument string) bool {
	glob, has := h.fillsIn[tool]
	matches, _ := path.Match(glob, argument)
	return has && matches
}

// A place is a file in the host's own folder, which a variable can move.
type place struct {
	variable string
	usual    string // below the home folder, if the variable is not set
	folder   string // below that
	file     string
}

// A layout is the shape of a host's settings.
type layout struct {
	plugin     bool // the file is opencode.js
	flat       bool // each event lists handlers, and not groups of them; the file has a version
	timeoutKey string
	unit       time.Duration
	atEnd      int64          // the longest time-out that it takes for SessionEnd, if that is less
	failClosed map[string]any // what makes the host block a tool when its hook fails
	ending     ending
}

// All returns every host.
func All() []*Host {
	return []*Host{claudeCode(), codex(), gemini(), opencode(), cursor(), vsCode(), copilot()}
}

// Named returns the host of that name, or nil.
func Named(name string) *Host {
	all := All()
	i := slices.IndexFunc(all, func(h *Host) bool { return h.Name == name })
	if i < 0 {
		return nil
	}
	return all[i]
}

// StageOf returns what an event means, or zero. A guest spells an event as the file that names it does.
func (h *Host) StageOf(event string) Stage {
	if stage := h.Events[event]; stage != 0 || !h.Guest {
		return stage
	}
	for _, other := range []*Host{claudeCode(), vsCode()} {
		for name, stage := range other.Events {
			if strings.EqualFold(name, event) {
				return stage
			}
		}
	}
	return 0
}

// Folder returns where the host keeps its user's hooks.
func (h *Host) Folder(home string, getenv func(name string) string) string {
	moved := ""
	if h.place.variable != "" {
		moved = getenv(h.place.variable)
	}
	return filepath.Join(cmp.Or(moved, filepath.Join(home, h.place.usual)), h.place.folder)
}

// SettingsPath returns the user's own file that makes the host run the hook. It need not exist.
func (h *Host) SettingsPath(home string, getenv func(name string) string) string {
	return filepath.Join(h.Folder(home, getenv), h.place.file)
}

//go:embed entries
var entries embed.FS

// PolicyEntry returns the host's member of a policy's `servers`, as YAML that starts in the first column.
func (h *Host) PolicyEntry() string {
	text, _ := entries.ReadFile("entries/" + h.Name + ".yaml") // a test loads each
	return string(text)
}
