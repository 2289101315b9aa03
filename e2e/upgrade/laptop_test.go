package upgrade

import (
	"fmt"
	"runtime"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestHostEntriesOfTheReleaseStartTodaysGateway(t *testing.T) {
	const token = "made-up-0123456789abcdefghij"
	l := NewLaptop(t)
	l.Install(harness.Release(t))
	remote := l.World.Ledger("remote")
	l.List(l.Claude, Local("books", l.Ledger.Command...))
	l.List(l.Cursor, `"remote": {"url": "`+remote.URL+`", "headers": {"X-Api-Key": "`+token+`"}}`)
	claude, cursor := l.ReadFile(l.Claude), l.ReadFile(l.Cursor)
	l.As("dana", "init").OK()
	l.AnswerAtOnce()
	entries := []struct {
		file, key string
		server    *harness.Ledger
		waiting   string
	}{
		{file: l.Claude, key: "books", server: l.Ledger},
		{file: l.Cursor, key: "remote", server: remote},
	}
	for i, entry := range entries {
		host := l.Connect(entry.file, entry.key)
		entries[i].waiting = host.Call("post_entry", Entry).Held()
		host.Close()
	}

	l.Install(harness.Binary(t))
	for _, entry := range entries {
		Want(t, entry.key+"'s starting the installed binary", l.Wrapped(entry.file, entry.key), true)
		host := l.Connect(entry.file, entry.key)
		host.Call("get_balance", `{}`).OK()
		Want(t, "the call that a twin joins", host.Call("post_entry", Entry).Held(), entry.waiting)
		l.As("dana", "approve", entry.waiting).OK()
		host.Wait(entry.waiting).OK()
		entry.server.WantCalls("post_entry", 1)
	}
	Want(t, "the server's token", remote.Calls("post_entry")[0].Header.Get("X-Api-Key"), token)
	l.As("dana", "init").OK().Says("Nothing was changed")
	l.CLI("init", "--undo").OK().Says("Restored")
	Want(t, "Claude Code's file", l.ReadFile(l.Claude), claude)
	Want(t, "Cursor's file", l.ReadFile(l.Cursor), cursor)
}

func TestHookSettingsOfTheReleaseRunTodaysHook(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the settings need a POSIX shell")
	}
	l := NewLaptop(t)
	l.Install(harness.Release(t))
	l.Signed(`
		approvers: {dana: {key: {{key "dana"}}}}
		approval: {wait: 0s}
		servers:
		  claude-code:
		    intents: true
		    tools: {Bash: {class: act, repeatable: true}}
		rules:
		  - {name: known, allow: claude-code.Bash, when: 'args.command == "make"'}`)
	var settings struct {
		Hooks map[string][]struct{ Hooks []struct{ Command string } }
	}
	l.CLI("hook", "claude-code", "--settings").JSON(&settings)
	fire := func(event, use, command string) harness.Output {
		const format = `{"session_id":"s1","cwd":%q,"hook_event_name":%q,"tool_use_id":%q,` +
			`"tool_name":"Bash","tool_input":{"command":%q}}`
		input := fmt.Sprintf(format, l.Dir, event, use, command)
		return l.Program(input, "sh", "-c", settings.Hooks[event][0].Hooks[0].Command).Output()
	}
	fire("PreToolUse", "build", "make").OK()
	fire("PreToolUse", "push", "git push").Exits(2).Says("approval_pending")
	running, waiting := RecordsOf(l.World, "sending")[0].CallID, l.AwaitPending()

	l.Install(harness.Binary(t))
	fire("PostToolUse", "build", "make").OK()
	l.WantState(running, "succeeded")
	l.As("dana", "approve", waiting).OK()
	fire("PreToolUse", "push again", "git push").OK()
	fire("PostToolUse", "push again", "git push").OK()
	l.WantState(waiting, "succeeded")
	fire("PreToolUse", "push once more", "git push").Exits(2).Says("approval_pending")
}
