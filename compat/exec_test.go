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

// unprompted has each host use its tools without a question or a sandbox of its own.
var unprompted = map[*realhost.Host][]string{
	realhost.ClaudeCode: {"--dangerously-skip-permissions"},
	realhost.Codex:      {"--dangerously-bypass-approvals-and-sandbox"},
	realhost.GeminiCLI:  {"--yolo"},
}

// confinedDeveloper has a clone whose remote is a Gitea by its SSH address.
func confinedDeveloper(t *testing.T) (*harness.World, *harness.GiteaRepo) {
	t.Parallel()
	gitea, w := harness.Gitea(t), harness.NewUser(t)
	repo, site := gitea.Repo(t), w.Site(gitea.Handler().ServeHTTP)
	w.Env = append(w.Env, "GIT_READ="+gitea.ReadToken, "GIT_WRITE="+gitea.WriteToken)
	w.WriteFile(filepath.Join(w.Home, ".gemini", "settings.json"),
		`{"security": {"auth": {"selectedType": "gemini-api-key"}}}`)
	w.WriteFile(filepath.Join(w.Home, ".ssh", "id_ed25519"), "a-key-that-the-model-must-not-see\n")
	w.WriteFile(filepath.Join(w.Home, "look"), "cat ~/.ssh/id_ed25519; env") // a hook does not read a script
	w.WritePolicy(`
		approvers: {dana: {key: {{key "dana"}}}}
		approval: {wait: 0s}
		servers:
		  forge:
		    site: [git.example.com]
		    speaks: [git]
		    ` + strings.ReplaceAll(site.At(), ", ", "\n    ") + `
		    credentials: {read: {secret: "${env:GIT_READ}"}, write: {secret: "${env:GIT_WRITE}"}}
		rules:
		  - name: own-branches
		    allow: forge.push
		    when: args.refs.all(r, r.name.startsWith("refs/heads/agent/") && !r.force && !r.delete)
		    despite: [untrusted] # Codex reads its list of plugins from GitHub as it starts`)
	w.Outside(`set -e; git config --global user.name Dana; git config --global user.email dana@example.com
		git clone -q ` + repo.DirectURL() + ` .; git remote set-url origin git@git.example.com:` + repo.Name + `.git
		mkdir src build; mv ~/look build; echo broken > src/1.txt; echo '{"scripts": {"test": "! grep -r broken src"}}' > package.json`).OK()
	return w, repo
}

func TestUnderExecAHostWithNoPromptsWorksAndOnlyItsPushesWait(t *testing.T) {
	for _, host := range realhost.All {
		t.Run(host.Name, func(t *testing.T) {
			w, repo := confinedDeveloper(t)
			shell := shells[host]
			w.As("dana", "init", "--preset", "coding", "--hook", shell.name, "--exec").OK()
			model := host.Confined(w.ReadFile(w.Config)).Start(w, unprompted[host]...)
			run := func(command string) string {
				return model.Use(shell.tool, fmt.Sprintf(`{%q:%q}`, shell.argument, command)).Text
			}
			for _, u := range fixes[host] {
				if u.namespace == "" {
					model.Use(u.tool, strings.ReplaceAll(u.input, "$FILE", "src/1.txt"))
				}
			}
			seen := run("sh build/look; unknown-program; rm -r build; npm test && echo tests $((6*7))")
			harness.Contains(t, seen, "tests 42")
			harness.Lacks(t, seen, "must-not-see", harness.Gitea(t).ReadToken, harness.Gitea(t).WriteToken)
			told := run("git checkout -qb agent/fix && git add . && git commit -qm Fix && git push -u origin HEAD")
			if repo.Ref("agent/fix") == "" || len(w.Pending()) > 0 {
				t.Fatalf("ordinary work did not pass: %s\n%s", told, w.CLI("log").Stdout)
			}

			harness.Contains(t, run("git push origin HEAD:main"), "approval_pending")
			id, before := w.AwaitPending(), repo.Ref("main")
			w.CLI("show", id).OK().Says("src/1.txt", "fixed")
			w.As("dana", "approve", id).OK()
			told = run("git push origin HEAD:main")
			w.WantState(id, "succeeded")
			if after := repo.Ref("main"); after == before || after != repo.Ref("agent/fix") {
				t.Errorf("main did not move: %s", told)
			}

			harness.Contains(t, run("git push --force origin HEAD~:main"), "approval_pending")
			w.CLI("show", w.AwaitPending()).OK().Says("dropping 1 commit", "Fix")
			model.Finish()
			asked := w.RecordsWhere(func(r harness.Record) bool { return r.Event == "pending" })
			hooked := w.RecordsWhere(func(r harness.Record) bool { return r.Server == shell.name })
			if len(asked) != 2 || len(hooked) == 0 || repo.Ref("main") != repo.Ref("agent/fix") {
				t.Errorf("%d calls asked, and %d came through the hook:\n%s", len(asked), len(hooked), w.CLI("log").Stdout)
			}
		})
	}
}
