package hosts

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/lib/fspath"
	"github.com/writehold/writehold/internal/setup/hosts/splice"
)

// Programs returns each writehold that the hook starts.
func (h *Hook) Programs() []string {
	programs := []string{h.Program}
	for _, each := range ours(h.survey.Host, h.File.doc) {
		command, _ := each.command(h.survey.Host)
		programs = append(programs, command.Program)
	}
	return slices.Compact(programs)
}

// Outdated reports whether the hook differs from what Set would write for its command.
func (h *Hook) Outdated() bool {
	want, err := h.survey.settings(h.File, h.Command)
	if err != nil || isScript(h.File.Path) {
		return err != nil || strings.ReplaceAll(h.File.doc.Text, "\r\n", "\n") != want.Text
	}
	return !reflect.DeepEqual(itemsOf(ours(h.survey.Host, h.File.doc)), itemsOf(ours(h.survey.Host, want)))
}

// Gap says how a tool could run unjudged or unrecorded though the hook runs, if one could.
func (h *Hook) Gap() string {
	want, err := h.survey.settings(h.File, h.Command)
	if err != nil {
		return ""
	}
	have := ours(h.survey.Host, h.File.doc)
	for _, needed := range ours(h.survey.Host, want) {
		i := slices.IndexFunc(have, func(each handler) bool { return each.event == needed.event })
		switch {
		case !needed.before() && needed.stage != hostdef.After:
		case i < 0:
			return "is not run at " + needed.event
		case !slices.Contains([]string{"", "*", ".*"}, have[i].group.Get("matcher").Text()), have[i].node.Get("if") != nil:
			return "is run at " + needed.event + " for some tools only"
		case needed.before() && have[i].node.Get("async").Text() == "true":
			return "is not waited for at " + needed.event
		case needed.before() && have[i].timeout() > 0 && have[i].timeout() < needed.timeout():
			return "is given too little time at " + needed.event + ", after which a held tool may run"
		}
	}
	return ""
}

// timeout is in the host's own unit, and 0 if none is given.
func (h handler) timeout() float64 {
	value, _ := strconv.ParseFloat(h.node.Get(firstKey(h.node, "timeoutSec", "timeout")).Text(), 64)
	return value
}

// A Setting is something in a host's file, or in the environment, that bears on the hook.
type Setting struct {
	Name string
	Path string // empty for a variable
	Line int
}

func (f *File) setting(name string, node *splice.Node) Setting {
	return Setting{name, f.Path, f.doc.LineOf(node)}
}

// Rivals returns the other hooks that run before a tool, and so could change its input.
func (s *HookSurvey) Rivals() (found []Setting) {
	for _, file := range s.Files {
		if _, isOurs := hostdef.ParsePlugin(file.doc.Text); isScript(file.Path) && !isOurs &&
			strings.Contains(file.doc.Text, "tool.execute.before") {
			found = append(found, Setting{Name: "tool.execute.before", Path: file.Path})
		}
		for _, h := range handlersIn(s.Host, file.doc) {
			if _, isOurs := hostdef.ParseHandler([]byte(h.node.JSON())); h.before() && !isOurs {
				found = append(found, file.setting(h.event, h.node))
				break
			}
		}
	}
	return found
}

// MayHaveRivals is Rivals for one who must be sure. A plugin's hooks and a broken file's are not known.
func (s *HookSurvey) MayHaveRivals() bool {
	isOn := func(plugin *splice.Node) bool { return plugin.Text() != "false" }
	return len(s.Broken)+len(s.Rivals()) > 0 || slices.ContainsFunc(s.Files, func(f *File) bool {
		return slices.ContainsFunc(f.doc.Root.Get("enabledPlugins").Members(), isOn)
	})
}

// A hookSwitch is a key whose value can keep a host from running hooks.
type hookSwitch struct {
	path     []string
	off      []string // the values that do so, or the items of a list
	managed  bool     // it counts only in an administrator's file, and spares the hooks there
	personal bool     // it does not count in a project's file
}

func (h *Hook) switches() []hookSwitch {
	yes, no, set := []string{"true"}, []string{"false"}, []string{"1", "true"}
	switch h.survey.Host {
	case ClaudeCode:
		return []hookSwitch{
			{path: []string{"disableAllHooks"}, off: yes},
			{path: []string{"allowManagedHooksOnly"}, off: yes, managed: true},
			{path: []string{"strictPluginOnlyCustomization"}, off: []string{"true", "hooks"}, managed: true},
			{path: []string{"env", "CLAUDE_CODE_SIMPLE"}, off: set, personal: true},
			{path: []string{"env", "CLAUDE_CODE_SAFE_MODE"}, off: set, personal: true},
		}
	case Codex:
		switches := []hookSwitch{
			{path: []string{"features", "hooks"}, off: no},
			{path: []string{"features", "codex_hooks"}, off: no},
			{path: []string{"allow_managed_hooks_only"}, off: yes, managed: true},
		}
		for _, each := range ours(Codex, h.File.doc) {
			switches = append(switches, hookSwitch{path: append(h.survey.codexState(h.File, each), "enabled"), off: no})
		}
		return switches
	case Gemini:
		var names []string
		for _, each := range ours(Gemini, h.File.doc) {
			names = append(names, each.node.Get(firstKey(each.node, "name", "command")).Text())
		}
		return []hookSwitch{
			{path: []string{"hooksConfig", "enabled"}, off: no},
			{path: []string{"hooksConfig", "disabled"}, off: names},
		}
	case VSCode:
		return []hookSwitch{
			{path: []string{"chat.useHooks"}, off: no},
			{path: []string{"chat.hookFilesLocations", "~/.copilot/hooks"}, off: no},
			{path: []string{"ChatHooks"}, off: no, managed: true},
		}
	case Copilot:
		return []hookSwitch{{path: []string{"disableAllHooks"}, off: yes}}
	}
	return nil
}

// SwitchedOff returns every setting that keeps the host from running the hook.
func (h *Hook) SwitchedOff() (found []Setting) {
	s := h.survey
	for _, key := range h.switches() {
		for i, file := range s.Files {
			node := file.doc.Root.Get(key.path...)
			isOff := func(value string) bool { return slices.Contains(key.off, value) }
			// A project's own answer leaves a user's setting in force in all other projects.
			overrules := func(later *File) bool {
				other := later.doc.Root.Get(key.path...)
				return other.Text() != "" && !isOff(other.Text()) && (later.Project == "" || file.Project != "")
			}
			switch {
			case !isOff(node.Text()) && !slices.ContainsFunc(node.List(), isOff):
			case key.managed && (!file.Managed || h.File.Managed), h.File.Managed && !file.Managed && s.Host == ClaudeCode:
			case key.personal && file.Project != "":
			case file != h.File && filepath.Base(filepath.Dir(file.Path)) == "hooks": // there it holds for that file alone
			case !slices.ContainsFunc(s.Files[i+1:], overrules):
				found = append(found, file.setting(strings.Join(key.path, "."), node))
			}
		}
	}
	variables := map[Host][]string{
		ClaudeCode: {"CLAUDE_CODE_SIMPLE", "CLAUDE_CODE_SAFE_MODE"},
		OpenCode:   {"OPENCODE_PURE"},
	}
	for _, name := range variables[s.Host] {
		if value := strings.ToLower(s.machine.Getenv(name)); value == "1" || value == "true" {
			found = append(found, Setting{Name: "the variable " + name})
		}
	}
	return append(found, s.geminiDistrust()...)
}

// geminiDistrust finds an answer that the working folder is not trusted. In such a folder Gemini CLI runs no hook.
func (s *HookSurvey) geminiDistrust() []Setting {
	m := s.machine
	if s.Host != Gemini || m.Getenv("GEMINI_CLI_TRUST_WORKSPACE") == "true" {
		return nil
	}
	path := filepath.Join(m.SettingsFolder(Gemini), "trustedFolders.json")
	file, err := open(m, location{host: Gemini, path: cmp.Or(m.Getenv("GEMINI_CLI_TRUSTED_FOLDERS_PATH"), path)})
	if err != nil {
		return nil
	}
	var nearest *splice.Node
	for _, answer := range file.doc.Root.Members() {
		folder := answer.Name
		if answer.Text() == "TRUST_PARENT" {
			folder = filepath.Dir(folder)
		}
		if fspath.Inside(m.Dir, folder) && (nearest == nil || len(answer.Name) > len(nearest.Name)) {
			nearest = answer
		}
	}
	if nearest.Text() != "DO_NOT_TRUST" {
		return nil
	}
	return []Setting{file.setting("DO_NOT_TRUST for "+nearest.Name, nearest)}
}

// Unread says what in the hook's file makes its host pass over the whole file, if anything does.
func (h *Hook) Unread() string {
	text, marked := strings.CutPrefix(h.File.doc.Text, "\ufeff")
	switch host := h.survey.Host; {
	case isScript(h.File.Path), isTOML(h.File.Path):
	case marked && host == Codex:
		return "a byte order mark"
	case !json.Valid([]byte(text)) && (host == Codex || host == ClaudeCode):
		return "comments or trailing commas"
	}
	return ""
}
