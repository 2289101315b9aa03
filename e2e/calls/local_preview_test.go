package calls

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/hook/hostdef"
	"github.com/writehold/writehold/internal/testenv"
)

// askingPolicy has Claude Code's entry as init writes it, a tool for patches, and no rule, so that every write asks.
func askingPolicy() string {
	entry := hostdef.Named("claude-code").PolicyEntry() + "    Patch: {class: act, patch: args.text}\n"
	return `approvers:
  dana: {key: {{key "dana"}}}
approval: {wait: 0s}
agents: {claude-code: {for: omar, token: "${env:TOKEN}"}}
servers:
  ` + strings.ReplaceAll(entry, "\n", "\n  ")
}

// A project is a hooked host in a folder of its own.
type project struct {
	*hooked
}

func newProject(t *testing.T) project {
	testenv.Slow(t)
	t.Parallel()
	w := harness.New(t)
	w.Signed(askingPolicy())
	return project{hooked: hookUp(w)}
}

func (p project) sh(script string) {
	p.T.Helper()
	p.Program("", "sh", "-ec", script).Output().OK()
}

// hold makes a call that must wait, and returns its id and what show prints, on one line.
func (p project) hold(tool, input string) (id, shown string) {
	p.T.Helper()
	p.fire(pre, "first", tool, input).Says("approval_pending")
	id = p.AwaitPending()
	printed := p.CLI("show", id).OK().Stdout
	return id, strings.Join(strings.Fields(printed), " ")
}

func (p project) approve(id string) { p.As("dana", "approve", id).OK() }

func (p project) wantStale(id, tool, input string) {
	p.T.Helper()
	p.fire(pre, "again", tool, input).Exits(2)
	p.CLI("show", id).OK().Says("stale_preview")
}

func TestAHostsEditHasADiffThatIsCheckedAgain(t *testing.T) {
	p := newProject(t)
	path := filepath.Join(p.Dir, "todo.txt")
	edit := `{"file_path":` + harness.Quote(path) + `,"old_string":"bank","new_string":"auditor","replace_all":true}`
	p.WriteFile(path, "Monday\ncall the bank\npay the bank\n")
	id, shown := p.hold("Edit", edit)
	harness.Contains(t, shown, "1 1 Monday 2 - call the bank 3 - pay the bank 2 + call the auditor", "replace_all true")
	p.approve(id)
	p.WriteFile(filepath.Join(p.Dir, "other.txt"), "harmless")
	p.fire(pre, "edit", "Edit", edit).OK().Says(`"allow"`)
	p.passes("PostToolUse", "edit", "Edit", edit)

	write := `{"file_path":` + harness.Quote(path) + `,"content":"Monday\n"}`
	id, shown = p.hold("Write", write)
	harness.Contains(t, shown, "0 lines added, 2 removed")
	p.approve(id)
	p.WriteFile(path, "Monday\nwritten by hand meanwhile\n")
	p.wantStale(id, "Write", write)
}

func TestAPatchHasADiffOfEachFile(t *testing.T) {
	p := newProject(t)
	p.WriteFile(filepath.Join(p.Dir, "a.go"), "package a\nvar x = 1\n")
	patch := `{"text":` + harness.Quote("*** Begin Patch\n*** Update File: a.go\n@@\n-var x = 1\n+var x = 2\n"+
		"*** Add File: b.go\n+package a\n*** End Patch") + `}`
	id, shown := p.hold("Patch", patch)
	harness.Contains(t, shown, "edits a.go and adds b.go", "2 - var x = 1 2 + var x = 2", "b.go ⟨New file, 1 line⟩")
	p.approve(id)
	p.WriteFile(filepath.Join(p.Dir, "b.go"), "in the way\n")
	p.wantStale(id, "Patch", patch)
}

func TestACommitShowsItsFilesAndAPushItsCommits(t *testing.T) {
	testenv.Program(t, "git")
	p := newProject(t)
	p.sh(`git init -q --bare remote.git; git init -q -b main app; cd app; git remote add origin ../remote.git
		git config user.name Dana; git config user.email dana@example.com
		for n in 0 1 2 3; do echo $n > old$n; git add .; git commit -qm "Old $n"; done; git push -qu origin main
		git reset -q --hard HEAD~3; echo 1 > old0; echo 1 > .env
		printf '#!/bin/sh\ntouch "$0.ran"; cat\n' > ../trap; chmod +x ../trap; cp .git/config ../plain
		echo '* diff=x filter=x' > .git/info/attributes
		for key in core.fsmonitor diff.x.textconv filter.x.clean; do git config $key "$PWD/../trap"; done`)

	commit := `{"command":"cd app && git add -A && git commit -m New"}`
	id, shown := p.hold("Bash", commit)
	harness.Contains(t, shown, "commits 2 files to main", "old0 ⟨modified, in the new commit⟩", "a credential file")
	p.approve(id)
	p.fire(pre, "commit", "Bash", commit).OK().Says(`"allow"`)
	if _, err := os.Stat(filepath.Join(p.Dir, "trap.ran")); err == nil {
		t.Error("a program in the repository's settings ran")
	}
	p.sh("cd app; cp ../plain .git/config; git commit -qam New")
	p.passes("PostToolUse", "commit", "Bash", commit)

	push := `{"command":"git -C app push --force"}`
	id, shown = p.hold("Bash", push)
	harness.Contains(t, shown, "rewrites origin/main, dropping 3 commits", "Dana Old 3", "Dana New",
		"old0 ⟨modified, sent with", "old3 ⟨added, dropped with")
	p.approve(id)
	p.sh("git -C app commit -q --allow-empty -m Unseen")
	p.wantStale(id, "Bash", push)
}

func TestAGatewayUnderServeDoesNotReadItsOwnDisk(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	w := harness.New(t)
	w.Env = append(w.Env, "TOKEN=token-of-claude")
	w.TrustConfig(askingPolicy())
	p := project{hooked: hookUp(w, "--url", w.Serve().URL, "--token-env", "TOKEN")}
	path := filepath.Join(w.Dir, "notes.txt")
	w.WriteFile(path, "the gateway's own\nbank\n")

	id, shown := p.hold("Edit", `{"file_path":`+harness.Quote(path)+`,"old_string":"bank","new_string":"auditor"}`)
	harness.Contains(t, shown, "never under serve", "- bank + auditor")
	harness.Lacks(t, w.CLI("show", id, "--json").OK().Stdout, "gateway's own", "sha256:")
	w.As("dana", "reject", id, "--reason", "no").OK()
	_, shown = p.hold("Bash", gitPush)
	harness.Contains(t, shown, "No diff", "never under serve")
}

func TestAServersPatchIsShownAlone(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	server := StandIn(w, "editor", "apply")
	w.TrustConfig(`approvers:
  dana: {key: {{key "dana"}}}
approval: {wait: 0s}
servers:
  editor:
    {{launch "editor"}}
    tools: {apply: {class: act, patch: args.diff}}
`)
	host, diff := w.Run("editor"), `{"diff":"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-one\n+two\n"}`
	host.Call("apply", diff)
	id := w.AwaitPending()
	w.CLI("show", id).OK().Says("- one", "+ two", "the call's own text")
	w.As("dana", "approve", id).OK()
	host.Call("apply", diff)
	Want(t, "the calls that the server got", len(server.Calls("apply")), 1)
}

func TestAHostsEditsToDifferentLinesOfOneFileAllPass(t *testing.T) {
	p := newProject(t)
	path := filepath.Join(p.Dir, "todo.txt")
	edit := func(from, to string) string {
		return `{"file_path":` + harness.Quote(path) + `,"old_string":"` + from + `","new_string":"` + to + `"}`
	}
	p.WriteFile(path, "one\ntwo and a half\nthree\n")
	edits := []string{edit("one", "1"), edit("two", "2"), edit("half", "bit")}
	args := []string{"approve"}
	for i, input := range edits {
		p.fire(pre, "held", "Edit", input).Says("approval_pending")
		args = append(args, p.Pending()[i].ID)
	}
	p.As("dana", args...).OK()
	for i, after := range []string{"1\ntwo and a half\nthree\n", "1\n2 and a half\nthree\n"} {
		p.fire(pre, args[i+1], "Edit", edits[i]).OK().Says(`"allow"`)
		p.WriteFile(path, after)
		p.passes("PostToolUse", args[i+1], "Edit", edits[i])
	}
	p.wantStale(args[3], "Edit", edits[2]) // its line is no longer the one that was shown
}

// BenchmarkHookKeepsAnUndo takes turns between Edit and a tool whose entry gives no undo, and reports their medians.
func BenchmarkHookKeepsAnUndo(b *testing.B) {
	w := harness.New(b)
	w.Signed(askingPolicy() + "    Plain: {class: act, files: [file_path], scope: file_path, repeatable: true}\n" +
		"rules: [{name: all, allow: \"claude-code.*\", when: size(risks) == 0}]\n")
	path := filepath.Join(w.Dir, "a.txt")
	input := `{"file_path":` + harness.Quote(path) + `,"old_string":"old","new_string":"new"}`
	for _, kB := range []int{10, 100, 8000} {
		b.Run(fmt.Sprint(kB, " kB"), func(b *testing.B) {
			text, times := strings.Repeat("a line of some thirty-odd bytes or more\n", kB*25), map[string][]time.Duration{}
			for b.Loop() {
				for _, tool := range []string{"Edit", "Plain"} {
					var spent time.Duration
					for _, step := range [][2]string{{pre, "old\n"}, {"PostToolUse", "new\n"}} {
						w.WriteFile(path, text+step[1])
						began := time.Now()
						w.CLIWithInput(hookEvent(w, step[0], "e", tool, input), "hook", "claude-code").OK()
						spent += time.Since(began)
					}
					times[tool] = append(times[tool], spent)
				}
			}
			for tool, all := range times {
				slices.Sort(all)
				b.ReportMetric(all[len(all)/2].Seconds()*1000, "ms/"+tool)
			}
		})
	}
}
