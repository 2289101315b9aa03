package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strings"
)

const hooked = "hook"

// A toolUse is one of Claude Code's, with its input as JSON.
type toolUse struct{ tool, input string }

var (
	fileRead     = toolUse{"Read", `{"file_path":"README.md"}`}
	readCommand  = toolUse{"Bash", `{"command":"git status --short | head"}`}
	buildCommand = toolUse{"Bash", `{"command":"npm test"}`}
)

// The events before and after a tool use.
const beforeTool, afterTool = "PreToolUse", "PostToolUse"

func hookRows() []row {
	timeOf := func(name, title string, use toolUse, event string, target float64) row {
		median := steadied(21, use.timeAt(event))
		return row{name: name, title: title, unit: "ms", ratio: true, target: target, measure: median}
	}
	return []row{
		timeOf("hook-read", "Before an allowed read", fileRead, beforeTool, 5),
		timeOf("hook-shell", "Before a command that only looks", readCommand, beforeTool, 5),
		timeOf("hook-act", "Before an allowed `npm test`", buildCommand, beforeTool, 5),
		timeOf("hook-after-read", "After a read", fileRead, afterTool, 0),
		timeOf("hook-after-act", "After `npm test`", buildCommand, afterTool, 0),
	}
}

// timeAt times one event of a tool use, from the start of the hook to its exit.
func (u toolUse) timeAt(event string) measure {
	return func(ctx context.Context, r *rig, s side) (float64, error) {
		if r.rigs[hooked] == nil {
			r.rigs[hooked] = &rig{workshop: r.workshop, home: r.path(hooked)}
			if err := r.rigs[hooked].setUpCoding(ctx); err != nil {
				return 0, err
			}
		}
		ms, err := u.play(ctx, r.rigs[hooked], s)
		return ms[event], err
	}
}

// play gives the hook both events of a tool use, as the host would. It fails unless the tool may run.
func (u toolUse) play(ctx context.Context, r *rig, s side) (ms map[string]float64, err error) {
	const form = `{"hook_event_name":%q,"session_id":"s","tool_use_id":%q,"cwd":%q,"tool_name":%q,"tool_input":%s}`
	ms, id, project := map[string]float64{}, rand.Text(), r.own("project")
	for _, event := range []string{beforeTool, afterTool} {
		cmd := r.command(ctx, "small")
		if s == ours {
			cmd = r.command(ctx, "writehold", "hook", "claude-code",
				"--config", r.own("writehold.yaml"), "--state", r.own("state"))
		}
		cmd.Dir, cmd.Stdin = project, strings.NewReader(fmt.Sprintf(form, event, id, project, u.tool, u.input))
		cmd.Env = append(cmd.Env, "CLAUDE_PROJECT_DIR="+project)
		ms[event], err = timed(func() error { return finish(cmd) })
		if err != nil {
			break
		}
	}
	return ms, err
}

// setUpCoding runs `init` with the coding preset, and gives the store a history of revisions and tool uses.
func (r *rig) setUpCoding(ctx context.Context) error {
	revisions, uses := 5, 90
	if r.hasty {
		revisions, uses = 1, 0
	}
	if err := os.MkdirAll(r.own("project"), 0o700); err != nil {
		return err
	}
	_, err := r.key("approver")
	if err := errors.Join(err, os.WriteFile(r.own(".mcp.json"), []byte(`{"mcpServers":{}}`), 0o600)); err != nil {
		return err
	}
	// Naming the host and the file keeps init away from the user's own.
	setUp := r.writehold(ctx, "init", "--preset", "coding", "--hook", "claude-code", "--from", ".mcp.json",
		"--key", r.own("approver.key"), "--yes")
	setUp.Env = append(setUp.Env, "CLAUDE_CONFIG_DIR="+r.own(".claude"))
	err = finish(setUp)
	for i := 1; i < revisions && err == nil; i++ {
		policy, readErr := os.ReadFile(r.own("writehold.yaml"))
		policy = fmt.Appendf(policy, "  - {name: later-%d, ask: other.tool%[1]d}\n", i)
		err = cmp.Or(readErr, os.WriteFile(r.own("writehold.yaml"), policy, 0o600), r.sign(ctx, "apply"))
	}
	for i := 0; i < uses && err == nil; i++ {
		_, err = []toolUse{fileRead, readCommand, buildCommand}[i%3].play(ctx, r, ours)
	}
	return err
}
