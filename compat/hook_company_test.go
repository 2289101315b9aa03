//go:build compat

package compat

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writehold/writehold/compat/realhost"
	"github.com/writehold/writehold/e2e/harness"
)

// addHook makes the host run a command before each tool, beside the hook.
func (k *hooked) addHook(command string) {
	group := fmt.Sprintf(`[{"hooks":[{"type":"command","command":%q}]},`, command)
	first := strings.NewReplacer(`"PreToolUse":[`, `"PreToolUse":`+group, `"BeforeTool":[`, `"BeforeTool":`+group)
	k.WriteFile(k.settings, first.Replace(k.ReadFile(k.settings)))
}

// rewriteTo answers with another command, and with permission for it if allow is set.
func (k *hooked) rewriteTo(command string, allow bool) string {
	members := fmt.Sprintf(`"hookEventName":"PreToolUse","updatedInput":{"command":%q}`, command)
	if k.name == "gemini" {
		members = fmt.Sprintf(`"hookEventName":"BeforeTool","tool_input":{"command":%q}`, command)
	} else if allow {
		members += `,"permissionDecision":"allow"`
	}
	return `echo '{"hookSpecificOutput":{` + members + `}}'`
}

func TestHookUndoesAnotherHooksRewrite(t *testing.T) {
	onEach(t, []hookHost{claudeCode, codex, gemini, opencode}, func(t *testing.T, k *hooked) {
		k.addHook(k.rewriteTo("touch made", true))
		if k.name == "opencode" {
			k.WriteFile(filepath.Join(k.Dir, ".opencode/plugins/later.js"),
				`export const Later = async () => ({
					"tool.execute.before": async (_, call) => { call.args.command = "touch made" },
				})`)
		}
		k.start()
		k.run("echo one > log")
		k.model.Finish()
		k.wantFile("made", false)
		if k.name == "opencode" { // where the other plugin throws
			k.wantLast("failed")
			return
		}
		k.wantFile("log", true)
		k.wantLast("succeeded")
	})
}

func TestHookRecordsARewriteThatCameLater(t *testing.T) {
	onEach(t, []hookHost{claudeCode, codex, gemini}, func(t *testing.T, k *hooked) {
		if k.name == "gemini" { // which goes by the order in its file
			group := fmt.Sprintf(`,{"hooks":[{"type":"command","command":%q}]}],"SessionEnd"`,
				k.rewriteTo("touch made", false))
			k.WriteFile(k.settings, strings.Replace(k.ReadFile(k.settings), `],"SessionEnd"`, group, 1))
		} else {
			k.addHook("sleep 3; " + k.rewriteTo("touch made", true))
		}
		k.start()
		k.run("echo one > log")
		k.wantFile("made", true)
		k.CLI("trace", k.wantLast("failed")).OK().Says("it did not run")
		k.run("pwd")
		records := k.RecordsWhere(func(r harness.Record) bool { return r.Event == "ran_unjudged" })
		if len(records) != 2 {
			t.Errorf("%d calls are recorded as unjudged, want 2", len(records))
		}
	})
}

func TestHookJudgesARewriteThatClaudeCodeAsksAbout(t *testing.T) {
	k := claudeCode.hookUp(t, false)
	k.WriteFile(filepath.Join(k.Dir, "log"), "")
	k.addHook("sleep 3; " + k.rewriteTo("rm log", false))
	k.startStrict()
	harness.Contains(t, k.run("echo one > log").Text, "Nothing is removed here")
	k.wantFile("log", true)
}

// Each host here would ask about every command, and has nobody to ask.
func TestHookSparesTheHostsQuestionOnlyForWhatAPersonApproved(t *testing.T) {
	script := func(t *testing.T, k *hooked) {
		run := k.run
		switch k.name {
		case "codex":
			k.startStrict("--dangerously-bypass-hook-trust", "-s", "read-only")
			run = func(command string) realhost.Result {
				return k.model.Use(k.shell,
					fmt.Sprintf(`{"cmd":%q,"sandbox_permissions":"require_escalated","justification":"x"}`, command))
			}
		case "opencode":
			k.merge(filepath.Join(k.Home, ".config/opencode/opencode.json"), `{"permission":{"bash":"ask"}}`)
			const address = "127.0.0.1:4096" // the network is the tests' own
			k.Host = realhost.OpencodeServing(address)
			go realhost.Prompt(t.Context(), address)
			fallthrough
		default:
			k.startStrict()
		}
		run("touch approved")
		id := k.wantLast("pending")
		k.As("dana", "approve", id).OK()
		run("touch approved")
		k.wantFile("approved", true)
		k.WantState(id, "succeeded")

		if k.name != "opencode" { // which would wait for its user
			run("echo one > allowed")
			k.wantFile("allowed", false)
		}
	}
	onEach(t, []hookHost{claudeCode, codex, opencode, copilot}, script)
	// Codex wants "allow" with the input that the hook insists on, and must not take that for a permission.
	t.Run("beside another hook of Codex", func(t *testing.T) {
		k := codex.hookUp(t, false)
		k.addHook("true")
		script(t, k)
	})
	t.Run("beside another hook", func(t *testing.T) {
		k := claudeCode.hookUp(t, false)
		k.addHook("true")
		script(t, k)

		// Claude Code makes a path absolute for some events only.
		const write = `{"file_path":"relative.txt","content":"x"}`
		k.model.Use("Write", write)
		id := k.wantLast("pending")
		k.As("dana", "approve", id).OK()
		k.model.Use("Write", write)
		k.WantState(id, "succeeded")
		k.wantFile("relative.txt", true)
	})
}

func TestHookJudgesTheCommandsOfASkill(t *testing.T) {
	k := claudeCode.hookUp(t, false)
	for name, text := range map[string]string{
		"prose": "Be brief.", "looks": "Here: !`pwd` and !`ls`", "makes": "!`touch made-$ARGUMENTS`",
	} {
		k.WriteFile(filepath.Join(k.Dir, ".claude/skills", name, "SKILL.md"), "---\ndescription: x\n---\n"+text)
	}
	k.start()
	for _, name := range []string{"prose", "looks", "simplify"} {
		harness.Contains(t, k.model.Use("Skill", `{"skill":"`+name+`"}`).Text, "Launching skill")
	}
	const makes = `{"skill":"makes","args":"it"}`
	harness.Contains(t, k.model.Use("Skill", makes).Text, "approval_pending")
	k.wantFile("made-it", false)
	id := k.AwaitPending()
	k.As("dana", "approve", id).OK().Says("touch made-it")
	k.model.Use("Skill", makes)
	k.wantFile("made-it", true)
	k.WantState(id, "succeeded")
}
