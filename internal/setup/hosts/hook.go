package hosts

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/setup/hosts/splice"
)

// A Hook is writehold's hook as one file has it.
type Hook struct {
	hostdef.Command
	File *File
	Line int // 0 in a plugin

	survey *HookSurvey
}

// A handler is one command that a host runs at an event: an item of
// hooks.EVENT, or of the list hooks in such an item, which is then its group.
type handler struct {
	event       string
	stage       hostdef.Stage
	item, inner int // inner is -1 without a group
	group, node *splice.Node
}

func handlersIn(host Host, doc *splice.Doc) (found []handler) {
	def := hostdef.Named(string(host))
	for _, event := range doc.Root.Get("hooks").Members() {
		stage := def.StageOf(event.Name)
		for i, item := range event.Items() {
			if item.Get("hooks") == nil {
				found = append(found, handler{event.Name, stage, i, -1, item, item})
			}
			for j, node := range item.Get("hooks").Items() {
				found = append(found, handler{event.Name, stage, i, j, item, node})
			}
		}
	}
	return found
}

// command returns what the handler runs, if that is writehold's hook for the host.
func (h handler) command(host Host) (hostdef.Command, bool) {
	command, ok := hostdef.ParseHandler([]byte(h.node.JSON()))
	return command, ok && command.Host == string(host)
}

func (h handler) alone() bool { return h.inner < 0 || len(h.group.Get("hooks").Items()) == 1 }

func (h handler) before() bool { return h.stage == hostdef.Before }

// ours returns the handlers that run writehold's hook for the host.
func ours(host Host, doc *splice.Doc) []handler {
	return slices.DeleteFunc(handlersIn(host, doc), func(h handler) bool {
		_, ok := h.command(host)
		return !ok
	})
}

// Hooks returns writehold's hook from each file that has it.
func (s *HookSurvey) Hooks() (hooks []*Hook) {
	for _, file := range s.Files {
		hook, found := &Hook{File: file, survey: s}, false
		if isScript(file.Path) {
			hook.Command, found = hostdef.ParsePlugin(file.doc.Text)
		} else if handlers := ours(s.Host, file.doc); len(handlers) > 0 {
			first := handlers[max(0, slices.IndexFunc(handlers, handler.before))]
			hook.Command, found = first.command(s.Host)
			hook.Line = file.doc.LineOf(first.node)
		}
		if found {
			hooks = append(hooks, hook)
		}
	}
	return hooks
}

// settings returns what runs the command as the host's hook, as a file of its own.
func (s *HookSurvey) settings(file *File, command hostdef.Command) (*splice.Doc, error) {
	timeout, err := time.ParseDuration(FlagValue(command.Flags, "--timeout"))
	if err != nil {
		timeout = hostdef.DefaultTimeout
	}
	text := string(s.def.Settings(command, timeout, s.machine.OS))
	if isScript(file.Path) {
		return file.parse(text)
	}
	return splice.Parse(splice.JSONC, text)
}

// Install puts the hook into the user-level file, which Save makes if there is none.
func (s *HookSurvey) Install(command hostdef.Command) error {
	at := location{host: s.Host, path: s.Path()}
	i := slices.IndexFunc(s.Files, func(f *File) bool { return f.Path == at.path })
	if i < 0 {
		if _, err := open(s.machine, at); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		i, s.Files = 0, slices.Insert(s.Files, 0, newFile(s.machine, at))
	}
	file := s.Files[i]
	if _, isOurs := hostdef.ParsePlugin(file.doc.Text); isScript(file.Path) && file.doc.Text != "" && !isOurs {
		return fmt.Errorf("%s is not writehold's plugin; move it away", file.Path)
	}
	return (&Hook{File: file, survey: s}).Set(command)
}

// Set makes the file run the command at every event that the hook needs, and
// writehold at no other. For Codex it also records that the hook is trusted.
func (h *Hook) Set(command hostdef.Command) error {
	file, before := h.File, h.File.doc
	want, err := h.survey.settings(file, command)
	if err == nil {
		err = file.merge(h.survey.Host, want)
	}
	if err == nil && h.survey.Host == Codex {
		err = h.survey.trustInCodex(file)
	}
	if err != nil {
		file.doc = before
		return fmt.Errorf("%s: %w", file.Path, err)
	}
	file.journal.Hooked = append(file.journal.Hooked, h.survey.Host)
	return nil
}
