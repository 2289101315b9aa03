// Package skill finds the commands that Claude Code runs as it loads a skill.
package skill

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/writehold/writehold/internal/lib/lazyregexp"
)

// bundled are the skills that are part of Claude Code, and so in no file.
const bundled = "batch claude-api code-review dataviz debug fewer-permission-prompts init keybindings-help loop " +
	"plugin-authoring review run schedule security-review simplify update-config verify workflow-authoring"

// Commands returns those that loading a skill with these arguments would run. If several files
// have its name, it returns the commands of all. An error says why the commands cannot be known.
func (p Places) Commands(name, arguments string) (commands []string, err error) {
	name = strings.TrimPrefix(strings.TrimSpace(name), "/")
	files, err := p.find(name)
	if err != nil {
		return nil, err
	}
	if files == nil && !slices.Contains(strings.Fields(bundled), name) {
		return nil, errors.New("writehold found no file of this skill, so it cannot tell which commands the skill runs")
	}
	found := commandsIn(arguments) // they become part of the text
	for _, f := range files {
		own, err := f.commands(arguments)
		if err != nil {
			return nil, fmt.Errorf("%s %w", f.path, err)
		}
		found = append(found, own...)
	}
	seen := map[string]bool{}
	for _, command := range found {
		if !seen[command] {
			seen[command], commands = true, append(commands, command)
		}
	}
	return commands, nil
}

// A file is a skill, or a command in the older form.
type file struct {
	path   string
	plugin string // the folder of the plugin that has it, if any
	text   string
}

// header returns what a file's front matter says. Claude Code forgives
// front matter that is not YAML, so then the keys are taken line by line.
func (f file) header() map[string]any {
	rest, has := strings.CutPrefix(strings.TrimPrefix(f.text, "\ufeff"), "---")
	if !has {
		return nil
	}
	front, _, _ := strings.Cut(rest, "\n---")
	header := map[string]any{}
	if yaml.Unmarshal([]byte(front), &header) == nil {
		return header
	}
	header = map[string]any{}
	for line := range strings.Lines(front) {
		key, value, _ := strings.Cut(line, ":")
		header[strings.Trim(key, `"' `)] = strings.Trim(value, "\"' \t\r\n")
	}
	return header
}

var (
	// These are Claude Code's own patterns, but that JavaScript's \s has more characters than Go's.
	inline = lazyregexp.Compile("(?:^|[\\s\\v\\p{Z}\\x{feff}])!`([^`]+)`")
	fenced = lazyregexp.Compile("(?s)```!(.*?)```")
	// byPosition is a placeholder for one word of the arguments.
	byPosition = lazyregexp.Compile(`\$(ARGUMENTS\[|\d)`)
)

func commandsIn(text string) (commands []string) {
	matches := slices.Concat(fenced().FindAllStringSubmatch(text, -1), inline().FindAllStringSubmatch(text, -1))
	for _, match := range matches {
		if command := strings.TrimSpace(match[1]); command != "" {
			commands = append(commands, command)
		}
	}
	return commands
}

// maxFilled bounds a skill's text with its arguments in place.
const maxFilled = 4 * maxFile

func (f file) commands(arguments string) ([]string, error) {
	header, written := f.header(), strings.Join(commandsIn(f.text), "\n")
	_, hooks := header["hooks"]
	_, named := header["arguments"]
	picksWords := byPosition().MatchString(written) || named && strings.Contains(written, "$") ||
		strings.Contains(f.text, "!$") && strings.Contains(arguments, "`")
	switch {
	case hooks:
		return nil, errors.New("has hooks of its own, which run commands later")
	case written != "" && header["shell"] != nil && header["shell"] != "bash":
		return nil, errors.New("has commands for a shell other than bash")
	case arguments != "" && picksWords:
		return nil, errors.New("puts single words of its arguments into its commands")
	case strings.Contains(written, "$ARGUMENTS") && strings.Contains(arguments, "`"):
		return nil, errors.New("puts arguments with a backtick into its commands")
	case strings.Count(f.text, "$ARGUMENTS")*len(arguments) > maxFilled:
		return nil, errors.New("is too long with these arguments in it")
	}
	known := []string{"$ARGUMENTS", arguments, "${CLAUDE_SKILL_DIR}", filepath.ToSlash(filepath.Dir(f.path))}
	if f.plugin != "" {
		known = append(known, "${CLAUDE_PLUGIN_ROOT}", filepath.ToSlash(f.plugin))
	}
	// The arguments may hide a command here, or complete one, so the text is read without them too.
	fill := strings.NewReplacer(known...).Replace
	commands := commandsIn(fill(f.text))
	for _, command := range commandsIn(f.text) {
		commands = append(commands, fill(command))
	}
	return commands, nil
}
