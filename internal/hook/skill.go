package hook

import (
	"slices"
	"strings"

	"github.com/writehold/writehold/internal/hook/skill"
	"github.com/writehold/writehold/internal/intent"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/setup/hosts"
)

const skillTool = "Skill"

// skillIntents returns what loading a skill amounts to. Claude Code runs the commands
// in a skill's text as it loads it, with no event for Bash, so they are put to the gate here.
func (h *Hook) skillIntents(e *Event, asked intent.Intent) []intent.Intent {
	input := wire.ObjectOf(e.Input)
	places := skill.Places{Config: h.Machine.SettingsFolder(hosts.ClaudeCode), Project: h.Machine.Dir, Dir: e.Dir}
	commands, err := places.Commands(input.Text("skill"), input.Text("args"))
	more := asked
	switch {
	case err != nil:
		more.Tool, more.Arguments = policy.UnreadSkill, input.With("problem", wire.String(err.Error())).Value()
	case commands == nil:
		return []intent.Intent{asked}
	default:
		more.Tool, more.Arguments = "Bash", wire.Object{
			{Name: "command", Value: wire.String(script(commands))},
			{Name: "description", Value: wire.String("Run by the skill " + input.Text("skill") + " as it loads")},
		}.Value()
	}
	return []intent.Intent{asked, more}
}

// script joins commands that each get a shell of their own, so that a quote or a cd in one cannot reach the next.
func script(commands []string) string {
	if len(commands) == 1 {
		return commands[0]
	}
	lines := slices.Clone(commands)
	for i, command := range lines {
		lines[i] = "bash -c '" + strings.ReplaceAll(command, "'", `'\''`) + "'"
	}
	return strings.Join(lines, "\n")
}
