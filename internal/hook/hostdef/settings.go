package hostdef

import (
	"bytes"
	"cmp"
	_ "embed"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tailscale/hujson"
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

// A handler is one hook in a host's settings, or a group of them.
type handler struct {
	Command    string           `json:"command"`
	Args       []string         `json:"args"` // with them, Command is a program and no shell runs
	Bash       string           `json:"bash"`
	PowerShell string           `json:"powershell"`
	Group      []jsontext.Value `json:"hooks"`
}

// ParseHandler returns the command of one handler in a host's settings, given as JSON, if it starts the hook.
// Of a group of handlers, it returns the first that does.
func ParseHandler(text []byte) (Command, bool) {
	var h handler
	if json.Unmarshal(text, &h) != nil {
		return Command{}, false
	}
	if h.Args != nil {
		return commandOf(slices.Concat([]string{h.Command}, h.Args))
	}
	if h.Group != nil {
		return firstHook(h.Group)
	}
	return ParseCommand(cmp.Or(h.Command, h.Bash, h.PowerShell))
}

func firstHook(handlers []jsontext.Value) (Command, bool) {
	for _, text := range handlers {
		if command, ours := ParseHandler(text); ours {
			return command, true
		}
	}
	return Command{}, false
}

// Installed returns the command that the text of a settings file runs before each tool, if that is the hook.
func (h *Host) Installed(text []byte) (Command, bool) {
	if h.layout.plugin {
		_, rest, _ := bytes.Cut(text, []byte(pluginLine))
		var settings pluginSettings
		json.UnmarshalDecode(jsontext.NewDecoder(bytes.NewReader(rest)), &settings) // else it has no command
		return commandOf(settings.Command)
	}
	handlers, _ := h.beforeTools(text)
	return firstHook(handlers)
}

// HasOtherHooks reports whether the text of a settings file may have the host run another hook before a tool.
func (h *Host) HasOtherHooks(text []byte) bool {
	handlers, plugins := h.beforeTools(text)
	return plugins || slices.ContainsFunc(handlers, func(handler jsontext.Value) bool {
		_, ours := ParseHandler(handler)
		return !ours
	})
}

// beforeTools returns the handlers that a settings file runs before tools, and whether it turns on any plugin.
func (h *Host) beforeTools(text []byte) (handlers []jsontext.Value, plugins bool) {
	var settings struct {
		Hooks   map[string]jsontext.Value `json:"hooks"`
		Plugins map[string]any            `json:"enabledPlugins"`
	}
	text, err := hujson.Standardize(bytes.Clone(bytes.TrimPrefix(text, []byte("\ufeff"))))
	if err != nil || json.Unmarshal(text, &settings, jsontext.AllowDuplicateNames(true)) != nil {
		return nil, false
	}
	for _, event := range slices.Sorted(maps.Keys(h.Events)) {
		var listed []jsontext.Value
		if h.Events[event] != Before || json.Unmarshal(settings.Hooks[event], &listed) != nil {
			continue
		}
		for _, item := range listed {
			var group handler
			if json.Unmarshal(item, &group) != nil || group.Group == nil {
				group.Group = []jsontext.Value{item}
			}
			handlers = append(handlers, group.Group...)
		}
	}
	for _, on := range settings.Plugins {
		plugins = plugins || on != false
	}
	return handlers, plugins
}
