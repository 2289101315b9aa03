package hostdef

import (
	"cmp"
	_ "embed"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	// DefaultTimeout is how long the hook takes at most, without --timeout.
	DefaultTimeout = 55 * time.Second
	// Margin is how much longer than that a host is told to wait. Most run the tool once they stop waiting.
	Margin = 15 * time.Second
)

//go:embed opencode.js
var plugin string

// pluginLine starts the line of opencode.js that holds its pluginSettings.
const pluginLine = "const hook = "

type pluginSettings struct {
	Command []string `json:"command"`
	Timeout int64    `json:"timeout"`
}

// Settings returns what makes the host run a command as its hook on the system goos. That is the whole
// file if OwnFile is set, and otherwise JSON to merge into it. The timeout is the command's own.
func (h *Host) Settings(command Command, timeout time.Duration, goos string) []byte {
	patience := int64((timeout + Margin + h.layout.unit - 1) / h.layout.unit)
	if h.layout.plugin {
		before, rest, _ := strings.Cut(plugin, pluginLine)
		_, after, _ := strings.Cut(rest, "\n")
		return []byte(before + pluginLine + encode(pluginSettings{command.words(h.Name), patience}) + ";\n" + after)
	}
	events := map[string][]any{}
	for event, stage := range h.Events {
		line := command.line(h.Name, goos)
		handler := map[string]any{"type": "command", "command": line, h.layout.timeoutKey: patience}
		if stage == Before {
			handler["command"] = line + h.layout.ending.text(goos)
			maps.Copy(handler, h.layout.failClosed)
		}
		if stage == SessionEnd {
			handler[h.layout.timeoutKey] = cmp.Or(h.layout.atEnd, patience)
		}
		if !h.layout.flat {
			handler = map[string]any{"hooks": []any{handler}}
		}
		events[event] = []any{handler}
	}
	settings := map[string]any{"hooks": events}
	if h.layout.flat {
		settings["version"] = 1
	}
	return []byte(encode(settings, jsontext.WithIndent("  ")) + "\n")
}

func encode(value any, options ...json.Options) string {
	options = append(options, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	text, _ := json.Marshal(value, options...) // only text, numbers and booleans
	return string(text)
}

// ParseHandler returns the command of one handler in a host's settings, given as JSON, if it starts the hook.
func ParseHandler(text []byte) (Command, bool) {
	var h struct {
		Command    string   `json:"command"`
		Args       []string `json:"args"` // with them, Command is a program and no shell runs
		Bash       string   `json:"bash"`
		PowerShell string   `json:"powershell"`
	}
	switch {
	case json.Unmarshal(text, &h) != nil:
		return Command{}, false
	case h.Args != nil:
		return commandOf(slices.Concat([]string{h.Command}, h.Args))
	}
	return commandOf(split(cmp.Or(h.Command, h.Bash, h.PowerShell)))
}

// ParsePlugin returns the command that a plugin of opencode runs, if the plugin is writehold's.
func ParsePlugin(text string) (Command, bool) {
	_, rest, _ := strings.Cut(text, pluginLine)
	var settings pluginSettings
	json.UnmarshalDecode(jsontext.NewDecoder(strings.NewReader(rest)), &settings) // else it has no command
	return commandOf(settings.Command)
}
