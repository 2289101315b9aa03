package setup

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

// An editor is an agent's tools for files. Each returns once the call has succeeded.
type editor interface {
	write(name, text string)
	edit(name, old, new string)
	move(from, to string)
}

// hostTools are Claude Code's own Write and Edit, and the patches of Codex, which can move a file.
type hostTools struct{ *desk }

// do has the hook judge a tool use, runs it, and reports it.
func (h hostTools) do(host, tool string, input map[string]string, run func()) {
	h.T.Helper()
	h.uses++
	fire := func(event string) {
		h.CLIWithInput(fmt.Sprintf(
			`{"session_id":"s1","cwd":%s,"hook_event_name":%q,"tool_name":%q,"tool_input":%s,"tool_use_id":"use-%d"}`,
			harness.Quote(h.Dir), event, tool, testenv.Must(json.Marshal(input)), h.uses), "hook", host).OK()
	}
	fire("PreToolUse")
	run()
	fire("PostToolUse")
}

func (h hostTools) write(name, text string) {
	input := map[string]string{"file_path": h.path(name), "content": text}
	h.do("claude-code", "Write", input, func() { h.WriteFile(h.path(name), text) })
}

func (h hostTools) edit(name, old, new string) {
	input := map[string]string{"file_path": h.path(name), "old_string": old, "new_string": new}
	h.do("claude-code", "Edit", input, func() {
		h.WriteFile(h.path(name), strings.Replace(h.ReadFile(h.path(name)), old, new, 1))
	})
}

func (h hostTools) move(from, to string) {
	patch := "*** Begin Patch\n*** Update File: " + from + "\n*** Move to: " + to + "\n@@\n+moved\n*** End Patch\n"
	h.do("codex", "apply_patch", map[string]string{"command": patch}, func() {
		h.WriteFile(h.path(to), h.ReadFile(h.path(from))+"moved\n")
		os.Remove(h.path(from))
	})
}

// serverTools are those of the real filesystem server.
type serverTools struct {
	*desk
	host *harness.Host
}

func (s serverTools) makeFolderFor(name string) {
	if _, err := os.Stat(filepath.Dir(s.path(name))); err != nil {
		s.host.Call("create_directory", `{"path":`+s.quoted(filepath.Dir(name))+`}`).OK()
	}
}

func (s serverTools) write(name, text string) {
	s.makeFolderFor(name)
	s.host.Call("write_file", Writing(s.path(name), text)).OK()
}

func (s serverTools) edit(name, old, new string) {
	arguments := fmt.Sprintf(`{"path":%s,"edits":[{"oldText":%q,"newText":%q}]}`, s.quoted(name), old, new)
	s.host.Call("edit_file", arguments).OK()
}

func (s serverTools) move(from, to string) {
	s.makeFolderFor(to)
	s.host.Call("move_file", `{"source":`+s.quoted(from)+`,"destination":`+s.quoted(to)+`}`).OK()
}

// newEditingDesk has files that are easy to restore almost.
func newEditingDesk(t *testing.T) *desk {
	testenv.Slow(t)
	d := newDesk(t)
	d.WriteFile(filepath.Join(d.Home, ".codex", "config.toml"), "")
	for name, text := range map[string]string{
		"windows.txt": "\ufeffone\r\ntwo\r\nthree\r\n", "latin1.txt": "caf\xe9\ntwo\n", "unended.txt": "one\ntwo",
		"logo.png": "\x89PNG\x00\xff", "empty.txt": "", "build.sh": "#!/bin/sh\ntwo\n", "old/util.go": "broken\n",
	} {
		d.WriteFile(d.path(name), text)
	}
	os.Chmod(d.path("build.sh"), 0o751)
	return d
}

// thirtyEdits ends with one to f7.go.
func thirtyEdits(e editor) {
	for _, name := range []string{"windows.txt", "latin1.txt", "unended.txt", "build.sh"} {
		e.edit(name, "two", "2")
	}
	e.write("logo.png", "<svg/>\n")
	e.write("empty.txt", "full\n")
	e.edit("f0.go", "broken", "try 0")
	for i := range 4 {
		e.edit("f0.go", fmt.Sprint("try ", i), fmt.Sprint("try ", i+1))
	}
	e.move("f0.go", "cmd/shop/main.go")
	e.edit("cmd/shop/main.go", "try 4", "fixed")
	e.write("f0.go", "another file of that name\n")
	e.write("docs/api/v1/index.md", "draft\n")
	e.edit("docs/api/v1/index.md", "draft", "final")
	e.write("docs/api/v1/more.md", "more\n")
	e.move("docs/api/v1/more.md", "docs/more.md")
	e.move("old/util.go", "util.go")
	e.move("f1.go", "f1.tmp")
	e.move("f2.go", "f1.go")
	e.move("f1.tmp", "f2.go")
	e.write("f3.go", "rewritten\n")
	e.write("f3.go", "broken\n")
	e.write("f3.go", "rewritten again\n")
	for _, name := range []string{"f4.go", "f5.go", "f6.go", "f7.go"} {
		e.edit(name, "broken", "fixed")
	}
	e.edit("f7.go", "fixed", "polished")
}

// files returns the mode and bytes of all in the project.
func (d *desk) files() map[string]string {
	all := map[string]string{}
	filepath.WalkDir(d.Dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry.Name() == ".git" {
			return filepath.SkipDir
		}
		content, _ := os.ReadFile(path)
		all[strings.TrimPrefix(path, d.Dir+"/")] = fmt.Sprintf("%v %q", testenv.Must(entry.Info()).Mode(), content)
		return nil
	})
	return all
}

func (d *desk) wantFiles(want map[string]string) {
	d.T.Helper()
	got, all := d.files(), maps.Clone(want)
	maps.Copy(all, got)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if got[name] != want[name] {
			d.T.Errorf("%s is <%s>, want <%s>", name, got[name], want[name])
		}
	}
}

// askAboutWrites has undos wait for a signature, as the writes now would. It returns the agent's run.
func (d *desk) askAboutWrites() (run string) {
	d.EditPolicy("\nrules:\n", "\nrules:\n  - {name: writes, ask: \"*.*\", when: 'class == \"act\"'}\n")
	d.As("dana", "apply").OK()
	return RecordsOf(d.World, "sending")[0].RunID
}

// undoRun answers the one question that the command may ask.
func (d *desk) undoRun(run string, calls int) harness.Output {
	d.T.Helper()
	terminal := d.Terminal("undo", "--run", run, "--key", d.Key("dana"))
	return terminal.Answer(fmt.Sprintf(`Undo %d calls\?`, calls), "y").Finish().OK()
}

func TestARunOfAHostsEditsIsUndoneByteForByte(t *testing.T) {
	d := newEditingDesk(t)
	d.setUp()
	before, tools := d.files(), hostTools{d}
	thirtyEdits(tools)
	tools.edit("util.go", "broken", "fixed")
	d.wantOfCommands("allow", "go test ./...")
	tools.write("notes/plan.md", "the agent's\n")
	tools.edit("notes/plan.md", "agent's", "agent's own")
	d.WriteFile(d.path("notes/plan.md"), "dana's\n")
	edited := d.files()

	d.undoRun(d.askAboutWrites(), 31).Says("~/shop/notes/plan.md has changed since", "shell command",
		"made 34 writes: 31 can be undone, 3 cannot", "- polished", "Undid 31 of 31 calls")
	before["notes"], before["notes/plan.md"] = edited["notes"], edited["notes/plan.md"]
	d.wantFiles(before)
}

func TestARunOfTheFilesystemServerIsUndoneByteForByte(t *testing.T) {
	filesystem := harness.ReferenceServer(t, "filesystem")
	d := newEditingDesk(t)
	d.setUp(d.tapped("files", filesystem, d.Dir))
	before, tools := d.files(), serverTools{d, d.Connect(d.Claude, "files")}
	thirtyEdits(tools)
	tools.move("docs", "manual")
	tools.write("notes/plan.md", "the agent's\n")
	tools.host.Close()
	d.WriteFile(d.path("notes/plan.md"), "dana's\n")
	edited, received := d.files(), d.ReadFile(filepath.Join(d.Home, "files.log"))

	run := d.askAboutWrites()
	d.undoRun(run, 33).Says("~/shop/notes/plan.md has changed since", "33 can be undone, 2 cannot", "Undid 33 of 33")
	before["notes"], before["notes/plan.md"] = edited["notes"], edited["notes/plan.md"]
	d.wantFiles(before)
	Want(t, "what the server received", d.ReadFile(filepath.Join(d.Home, "files.log")), received)
	d.As("dana", "undo", "--run", run).Says("33 undone already")
}

// last returns the id of the latest call that was sent.
func (d *desk) last() string {
	sent := RecordsOf(d.World, "sending")
	return sent[len(sent)-1].CallID
}

func TestAnUndoOfFilesIsJudgedAsTheWriteWas(t *testing.T) {
	d := newEditingDesk(t)
	d.setUp()
	tools := hostTools{d}
	tools.edit("f0.go", "broken", "fixed")
	d.CLI("undo", d.last(), "--yes").OK().Says("restores f0.go", "was undone by") // the preset allows it
	Want(t, "f0.go", d.ReadFile(d.path("f0.go")), "broken\n")

	d.want("ask", "Write", `{"file_path":`+d.quoted("AGENTS.md")+`,"content":"x"}`)
	d.As("dana", "approve", d.AwaitPending()).OK().Says("can be undone")
	tools.write("AGENTS.md", "x")
	d.CLI("undo", d.last(), "--dry-run").OK().Says("it needs approval")
	d.As("dana", "undo", d.last()).OK().Says("RISK", "runs later", "Deletes the file")
	if _, err := os.Stat(d.path("AGENTS.md")); err == nil {
		t.Error("the new file is still there")
	}

	formatted := func() { d.WriteFile(d.path("f1.go"), "// formatted\nx") }
	tools.do("claude-code", "Write", map[string]string{"file_path": d.path("f1.go"), "content": "x"}, formatted)
	d.As("dana", "undo", d.last()).Exits(1).Says("f1.go is not what the call alone would have left")

	tools.edit("f2.go", "broken", "fixed")
	d.EditPolicy("\nrules:\n", `
rules:
  - {name: keep-f2, deny: claude-code.Edit, when: 'args.file_path.endsWith("f2.go")'}
  - {name: nothing-broken, deny: claude-code.Edit, when: 'args.new_string.contains("broken")'}
  - {name: no-way-back, ask: claude-code.Write, when: '!undoable'}
`)
	d.As("dana", "apply").OK()
	d.As("dana", "undo", d.last()).Exits(1).Says("is refused")
	Want(t, "f2.go", d.ReadFile(d.path("f2.go")), "fixed\n")

	// The edit takes away what a rule guards, so its undo would write that.
	tools.edit("f4.go", "broken", "fixed")
	d.CLI("undo", d.last(), "--yes").Exits(1).Says("held by rule nothing-broken", "has not been sent")
	Want(t, "f4.go", d.ReadFile(d.path("f4.go")), "fixed\n")
	d.As("dana", "undo", d.last()).OK()
	Want(t, "f4.go", d.ReadFile(d.path("f4.go")), "broken\n")

	d.want("allow", "Write", d.writing("f3.go"))
	d.CLI("policy", "explain", "claude-code.Write", "--args", d.writing("f3.go"), "--roots", d.Dir).OK().
		Says("allow by")
	os.Truncate(d.path("logo.png"), 9<<20)
	d.want("ask", "Write", d.writing("logo.png"))
	d.CLI("show", d.AwaitPending()).OK().Says("cannot be undone", "logo.png is over the limit of 8 MiB")
}
