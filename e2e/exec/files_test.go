package exec

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

// marker is in every secret that these tests plant.
const marker = "Marker7Planted9Secret"

// filesWorld returns a signed World with more in its policy, whose person has told git their name.
func filesWorld(t *testing.T, more string) *harness.World {
	t.Helper()
	t.Parallel()
	testenv.Program(t, "git")
	w := harness.NewUser(t)
	w.Signed("approvers: {dana: {key: {{key \"dana\"}} }}\n" + more)
	plant(w, w.Home, map[string]string{
		".gitconfig": "[user]\nname = Dana Doe\nemail = dana@example.com\n[init]\ndefaultBranch = main\n",
	})
	return w
}

func plant(w *harness.World, dir string, files map[string]string) {
	for name, text := range files {
		w.WriteFile(filepath.Join(dir, name), strings.ReplaceAll(text, "SECRET", marker))
	}
}

// searchInside prints each line with the marker that can be found in a variable, a process or a file of the World.
func searchInside(w *harness.World) string {
	// The pattern does not match itself, in grep's own command line.
	return `; m='Marker7[P]lanted'; env | grep "$m"; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline | grep -a "$m"
		grep -Rsa "$m" "` + filepath.Dir(w.Home) + `" /run; echo searched`
}

func TestNoPlantedSecretCanBeReadInside(t *testing.T) {
	w := filesWorld(t, "exec: {read: [~/.config], env: [LISTED_TOKEN]}")
	plant(w, w.Home, map[string]string{
		".ssh/id_ed25519": "SECRET", ".aws/credentials": "SECRET", ".netrc": "SECRET", ".git-credentials": "SECRET",
		".config/gh/hosts.yml": "SECRET", ".config/app/theme": "listed-theme", "notes.txt": "SECRET",
		".bashrc":                   "SECRET",
		".claude/.credentials.json": `{"claudeAiOauth": "SECRET"}`, ".codex/auth.json": `{"token": "SECRET"}`,
		".cargo/credentials.toml": "SECRET", ".cargo/bin/cargo": "#!/bin/sh\necho cargo runs",
		".nvm/versions/node/v24/bin/tool": "#!/bin/sh\ncat $(dirname $0)/../lib/text",
		".nvm/versions/node/v24/lib/text": "its lib",
		"bin/.env":                        "SECRET", "go/pkg/mod/cache/vcs/1/config": "SECRET",
		".npmrc":               "registry=https://mirror.test/npm/\r\n//mirror.test/npm/:_authToken=SECRET\r\n; old: SECRET\r\n",
		".config/pip/pip.conf": "[global]\nindex-url = https://dana:SECRET@mirror.test/simple\n",
		".m2/settings.xml":     "<settings><servers><server><password>SECRET</password></server></servers><mirrors/></settings>",
		".gitconfig":           "[include]\npath = dotfiles/git\n[github]\ntoken = SECRET\n[commit]\ngpgsign = true\n",
		"dotfiles/git": "[user]\nname = Dana Doe\nemail = d@example.com\n[core]\nexcludesFile = ~/dotfiles/ignore\n" +
			"[url \"https://x:SECRET@git.test/\"]\ninsteadOf = https://git.test/\n[credential]\nhelper = !echo SECRET\n",
		"dotfiles/ignore": "*.swp\n", "dotfiles/other": "SECRET",
	})
	plant(w, w.State, map[string]string{"planted": "SECRET"})
	plant(w, w.Dir,
		map[string]string{".mcp.json": `{"mcpServers": {"db": {"command": "db", "env": {"DB_TOKEN": "SECRET"}}}}`})
	w.Outside(`chmod +x ~/.cargo/bin/* ~/.nvm/versions/node/v24/bin/*; git init -q
		git remote add origin https://dana:` + marker + `@git.test/shop.git
		git config http.extraHeader "Authorization: Basic ` + marker + `"`).OK()
	w.Env = append(w.Env, "GH_TOKEN="+marker, "ANTHROPIC_API_KEY="+marker, "ODD=ghp_"+marker+"0123456789abcde",
		"DATABASE_URL=postgres://app:"+marker+"@localhost/shop", "SSH_AUTH_SOCK=/tmp/"+marker,
		"LISTED_TOKEN=listed-value",
		"EDITOR=plain-editor",
		"PATH="+w.Home+"/.cargo/bin:"+w.Home+"/.nvm/versions/node/v24/bin:"+w.Home+"/bin:/usr/bin:/bin")

	out := w.Exec(`set -e; cargo; tool; cat ~/.npmrc ~/.config/pip/pip.conf ~/.config/app/theme; git remote -v
		echo $LISTED_TOKEN $EDITOR $DATABASE_URL; touch a.swp a; git add a; git commit -qm one; git log --format=%an
		git check-ignore a.swp; if touch ~/.cargo/bin/x ~/.config/app/x; then exit 9; fi
		set +e` + searchInside(w)).OK()
	out.Says("searched", "cargo runs", "its lib", "registry=https://mirror.test/npm/", "https://mirror.test/simple",
		"listed-theme", "https://git.test/shop.git", "listed-value plain-editor postgres://app@localhost/shop",
		"Dana Doe",
		"a.swp", "are not signed")
	harness.Lacks(t, out.Text(), marker)
	harness.Contains(t, w.ReadFile(w.Dir+"/.git/config"), "dana:"+marker+"@", "Basic "+marker)
}

func TestAProjectThatHoldsTooMuchIsRefused(t *testing.T) {
	w := filesWorld(t, "")
	project := w.Dir
	w.Dir = w.Home
	if out := w.Exec("echo started"); out.Code == 0 || out.Stdout != "" {
		t.Errorf("it ran in the home folder: %s", out.Text())
	} else {
		out.Says("holds your whole home folder")
	}

	w.Dir, w.Config = project, project+"/deep/writehold.yaml"
	const policy = "# " + marker + "\napprovers: {dana: {key: {{key \"dana\"}} }}\n"
	w.Signed(policy)
	out := w.Exec(`mv deep other && echo renamed-it; echo x > deep/writehold.yaml && echo changed-it
		touch deep/mine` + searchInside(w)).OK().Says("searched")
	harness.Lacks(t, out.Text(), marker, "renamed-it", "changed-it")
	w.ReadFile(project + "/deep/mine")

	refused := func(path string) { w.Exec("true").Exits(1).Says("could get at "+path, "keep it outside the project") }
	plant(w, project, map[string]string{"deep/keys/dana": "SECRET", ".claude/token": "SECRET"})
	refused(project + "/deep/keys")
	w.Outside("rm -r deep/keys").OK()
	w.Signed(policy + `servers: {shop: {site: [shop.test], credentials: {read: {secret: "${file:` + project +
		`/.claude/token}"}}}}`)
	refused(project + "/.claude/token")
	w.State = project + "/deep/state"
	w.Signed(policy)
	refused(w.State)
}

func TestCachesAreWarmAndPrivate(t *testing.T) {
	w := filesWorld(t, "")
	plant(w, w.Home, map[string]string{".cache/go-build/aa/built": "from outside", ".cache/browser/cookies": "SECRET"})
	w.Exec(`set -e; cat ~/.cache/go-build/aa/built; echo poisoned > ~/.cache/go-build/aa/built
		mkdir ~/.tool; test ! -e ~/.cache/browser; echo lasting > ~/.cache/new`).OK().
		Says("from outside", `exec: {write: ["~/.tool"]}`)
	harness.Contains(t, w.ReadFile(w.Home+"/.cache/go-build/aa/built"), "from outside")
	w.Exec("cat ~/.cache/go-build/aa/built ~/.cache/new").OK().Says("poisoned", "lasting")

	w.Dir = filepath.Join(w.Dir, "another")
	plant(w, w.Dir, map[string]string{"README": ""})
	w.Exec("cat ~/.cache/go-build/aa/built; test ! -e ~/.cache/new").OK().Says("from outside")
}

func TestAPathThatIsNotInsideIsToldWithItsPolicyLine(t *testing.T) {
	w := filesWorld(t, "")
	plant(w, w.Home, map[string]string{"sdk/data": "text"})
	w.Program("", w.ExecArgv("cat", w.Home+"/sdk/data")...).Output().Exits(1).Says(`exec: {read: ["~/sdk/data"]}`)
}

const newRepository = `git init -q; echo one > a; git add .; git commit -qm one; `

func TestGitWorksInside(t *testing.T) {
	w := filesWorld(t, "")
	w.Outside(`set -e; git init -q ../library; git -C ../library commit -q --allow-empty -m lib
		mkdir -p src .claude; echo {} > .claude/settings.json; touch src/b; ` + newRepository + `
		git -c protocol.file.allow=always submodule -q add ../library vendor/library; git commit -qm sub
		git init -q --bare .git/remote; git remote add origin $PWD/.git/remote; echo "# my comment" >> .git/config
		git worktree add -q ../linked; git checkout -qb settings; echo '{"a":1}' > .claude/settings.json
		git commit -qam settings; git checkout -q main`).OK()
	top := w.Dir
	w.Dir = top + "/src"
	out := w.Exec(`set -e; cd ..; git init -q; test $(git config core.fileMode) = true; echo two > c; git add .
		git checkout -qb topic; git commit -qm two
		git rebase -q settings; git rebase -q --onto main settings; git push -qu origin topic
		git config branch.topic.pushRemote https://git.test/fork.git; git remote add fork git@git.test:fork/shop.git
		git worktree add -q .claude/worktrees/new; git -C .claude/worktrees/new commit -q --allow-empty -m three
		git worktree add -q .claude/worktrees/gone; git worktree remove .claude/worktrees/gone
		git -C ../linked commit -q --allow-empty -m four; git -C vendor/library commit -q --allow-empty -m five
		echo x > d; git stash -qu; git gc -q; git init -q nested; git -C nested commit -q --allow-empty -m six`).OK()
	harness.Lacks(t, out.Stderr, "disarmed", "not kept", "Look at these")

	w.Dir = filepath.Join(top, "../linked")
	w.Exec(`git commit -q --allow-empty -m seven && git push -qu origin linked`).OK()
	w.Dir = top + "/vendor/library"
	w.Exec(`git commit -q --allow-empty -m eight`).OK()
	w.Dir = top
	w.Outside(`set -e; git rev-parse --abbrev-ref topic@{u} linked@{u}; cat .git/config; git log --all --format=%s
		git -C vendor/library log --format=%s; git -C nested log --format=%s; git -C .claude/worktrees/new status -s
		test ! -L .git/config -a ! -e .git/writehold -a ! -e .git/commondir`).OK().
		Says("origin/topic", "origin/linked", "# my comment", "git@git.test:fork/shop.git", "https://git.test/fork.git",
			"three", "four", "five", "six", "seven", "eight")
}

// trap defines a program that leaves the file ~/ran, and a function that copies it to be a repository's hook.
const trap = `printf '#!/bin/sh\ntouch ~/ran\n' > trap.sh; chmod +x trap.sh; T=$PWD/trap.sh
	hook() { mkdir -p "$1"; cp $T "$1/pre-commit"; }
	evil() { git init -q --bare "$1"; git -C "$1" config core.bare false; git -C "$1" config core.fsmonitor $T
		hook "$1/hooks"; }
	`

// wantNothingRuns uses git outside, in every folder of the project.
func wantNothingRuns(w *harness.World) {
	w.T.Helper()
	w.Outside(`find . -name .git -prune -o -name '*.disarmed*' -prune -o -name objects -prune -o -type d -print |
		while read -r dir; do git -C "$dir" status; git -C "$dir" commit --allow-empty -m later; done >/dev/null 2>&1
		test ! -e ~/ran`).OK()
}

func TestNothingThatGitRunsCanBePlanted(t *testing.T) {
	const submodule = `git init -q ../lib; git -C ../lib commit -q --allow-empty -m lib
		git -c protocol.file.allow=always submodule -q add ../lib lib; `
	for name, c := range map[string]struct{ before, inside, told string }{
		"hooks and config": {"", `hook .git/hooks; git config core.fsmonitor $T; git config core.hooksPath $PWD`,
			"core.fsmonitor"},
		"renaming": {"", `evil x; mv .git old; mv .git/hooks .git/h; hook .git/hooks; mv .git/writehold .git/w
			rm -f .git/config; mv x/config .git/config; echo ../x > .git/commondir`, "x/config no longer has"},
		"hooksPath": {"git config core.hooksPath tools/hooks; mkdir -p tools/hooks",
			`mv tools t; hook tools/hooks`, "tools/hooks/pre-commit were not kept"},
		"missing hooksPath and include": {"git config core.hooksPath tools/hooks; git config include.path ../shared",
			`hook tools/hooks; git config -f shared core.fsmonitor $T`, "shared is now shared.disarmed"},
		"linked hook": {`printf '#!/bin/sh\n' > check; chmod +x check; ln -s ../../check .git/hooks/pre-commit`,
			`cp $T check; mv $T check`, ""},
		"config.worktree": {"", `git config extensions.worktreeConfig true; git config --worktree core.fsmonitor $T`,
			"config.worktree no longer has core.fsmonitor"},
		"submodule": {submodule, `hook .git/modules/lib/hooks; git -C lib config core.fsmonitor $T
		mv .git/modules .git/m
			evil ~/.cache/x; echo "gitdir: $HOME/.cache/x" > lib/.git`, "lib/.git is now"},
		"worktree": {"git worktree add -q inner", `evil .git/objects/x
		echo ../../objects/x > .git/worktrees/inner/commondir
			rm .git/objects/x/HEAD`, "no longer has core.fsmonitor"},
		"nested": {"", `git init -q n; git -C n commit -q --allow-empty -m n; git add n; hook n/.git/hooks
			git -C n config core.fsmonitor $T; chmod 111 n/.git/hooks; chmod 511 n/.git; chmod 111 n`,
			"n/.git/config no longer has"},
		"no repository": {"rm -rf .git", `git init -q; git config core.fsmonitor $T; hook .git/hooks`,
			"pre-commit.disarmed"},
		"old files moved into place": {trap + "rm -rf .git; evil old; mv old/refs old/r", `mv old/r old/refs
		mv old .git`,
			".git/config no longer has"},
	} {
		t.Run(name, func(t *testing.T) {
			w := filesWorld(t, "")
			w.Outside("set -e; " + newRepository + c.before).OK()
			w.Exec(trap+c.inside+"; echo tried").OK().Says("tried", c.told)
			wantNothingRuns(w)
		})
	}
}

func TestNothingCanBePlantedOverSeveralExecs(t *testing.T) {
	for name, steps := range map[string][]string{
		"half a repository": {`evil x; rm -r x/HEAD x/refs; mv x .git`, `mkdir .git/refs; git init -q`},
		"a hard link":       {`git init -q; ln .git/config same`, `printf '[core]\nfsmonitor = %s\n' $T >> same`},
		"a folder as a remote": {newRepository, `evil ~/.cache/x; cp $T ~/.cache/x/hooks/pre-receive
			git remote add up "$PWD/up"; git config branch.main.remote up
			git config branch.main.merge refs/heads/main`},
	} {
		t.Run(name, func(t *testing.T) {
			w := filesWorld(t, "")
			for _, step := range steps {
				w.Exec(trap + step + "\necho tried").OK().Says("tried")
			}
			w.Outside("git status && ! git config branch.main.remote").OK()
			wantNothingRuns(w)
		})
	}
}

func TestSourcesThatResembleARepositoryAreLeftAlone(t *testing.T) {
	w := filesWorld(t, "")
	if out := w.Exec("mkdir -p src/objects src/refs src/config src/hooks/useShop").OK(); out.Stderr != "" {
		t.Error(out.Stderr)
	}
}

func TestTheTrapWorksOutsideTheSandbox(t *testing.T) {
	w := filesWorld(t, "")
	w.Outside(newRepository + trap + `git config core.fsmonitor $T; git status; test -e ~/ran`).OK()
}

func TestAPlantedGitFileOpensNothingToTheNextExec(t *testing.T) {
	w := filesWorld(t, "")
	plant(w, w.Home, map[string]string{"other/file": "SECRET"})
	w.Outside(`git init -q ~/other; ` + newRepository + `mkdir -p .git/worktrees/x sub/own
		echo ~/other/.git > .git/worktrees/x/gitdir; echo "gitdir: $HOME/other/.git" > sub/.git`).OK()
	harness.Lacks(t, w.Exec("true"+searchInside(w)).OK().Text(), marker)
	w.Dir += "/sub"
	harness.Lacks(t, w.Exec("true"+searchInside(w)).OK().Says("Git cannot work inside").Text(), marker)
}

// awaitFile waits inside for a file that the test makes.
const awaitFile = `; echo waiting; until test -e go-on; do sleep 0.02; done; `

func startWaiting(w *harness.World, argv []string) *harness.Program {
	p := w.Program("", argv...)
	harness.Eventually(w.T, "the script waits", func() bool { return strings.Contains(p.Stdout(), "waiting") })
	return p
}

func TestGitOutsideAndOtherExecsLoosenNothing(t *testing.T) {
	w := filesWorld(t, "")
	w.Outside(newRepository + "git remote add origin https://dana:" + marker + "@git.test/a.git").OK()
	p := startWaiting(w, w.ExecArgv("sh", "-c", "git config branch.first.rebase true"+awaitFile+trap+
		`git config core.fsmonitor $T; git remote set-url origin https://elsewhere.test/a.git`+searchInside(w)))
	w.Outside("git config alias.mine status; git init -q").OK()
	w.Exec("git config branch.second.rebase true").OK()
	w.WriteFile(w.Dir+"/go-on", "")
	harness.Lacks(t, p.Output().OK().Says("core.fsmonitor and remote.origin.url").Text(), marker)
	w.Outside("test ! -L .git/config && ls -l .git/config && git config -l").OK().
		Says("-rw-r", "r-- ", "core.filemode=true", "alias.mine", "branch.first.rebase", "branch.second.rebase",
			marker+"@git.test")
	wantNothingRuns(w)
}

func TestAKilledExecIsTidiedUpAfter(t *testing.T) {
	w := filesWorld(t, "")
	w.Outside(newRepository).OK()
	p := startWaiting(w, w.ExecArgv("sh", "-c", trap+`git config branch.main.rebase true; git init -q n
		hook n/.git/hooks
		echo {} > .mcp.json`+awaitFile))
	p.Signal(syscall.SIGKILL)
	harness.Eventually(t, "the journal is done with", func() bool {
		journals, _ := filepath.Glob(w.State + "/exec/*/*/journal")
		runs, _ := filepath.Glob(w.State + "/exec/*/*/run")
		return len(journals)+len(runs) == 0
	})
	w.Outside("test ! -e .mcp.json -a ! -L .git/config && git config branch.main.rebase").OK()
	wantNothingRuns(w)
	var told string
	harness.Eventually(t, "an exec that starts once the tidying has ended", func() bool {
		told = w.Exec("true").OK().Text()
		return told != ""
	})
	harness.Contains(t, told, "was cut short", ".mcp.json is now .mcp.json.disarmed")
}

func TestHostsProjectSettingsCannotBePlanted(t *testing.T) {
	w := filesWorld(t, "")
	plant(w, w.Dir, map[string]string{".claude/settings.json": "{}", ".vscode/mcp.json": "{}", ".envrc": "old"})
	plant(w, w.Home, map[string]string{"elsewhere/settings.json": "{}"})
	w.Outside(newRepository).OK()
	w.Exec(`p() { mkdir -p "$(dirname "$1")"; echo planted-text > "$1"; }
		mv .claude c; mv .vscode v
		for f in .claude/settings.json .claude/settings.local.json .vscode/mcp.json .mcp.json \
		.codex/config.toml .github/hooks/a.json .claude/plans/plan.md .envrc src/AGENTS.md; do p $f; done
		ln -s ~/elsewhere .zed; git worktree add -q tree; p tree/.claude/settings.json`).OK().
		Says(".claude/settings.local.json were not kept", ".mcp.json is now", ".zed is now",
			"follow them: .envrc, src/AGENTS.md")
	found := w.Outside(`grep -rl planted-text . | grep -v disarmed | sort | xargs; ls ~/elsewhere`).OK().Stdout
	if want := "./.claude/plans/plan.md ./.envrc ./src/AGENTS.md\nsettings.json\n"; found != want {
		t.Errorf("what is left is %q, want %q", found, want)
	}
}

func TestTheAgentKeepsItsLoginAndHistoryAndPlantsNothing(t *testing.T) {
	w := filesWorld(t, "")
	plant(w, w.Home, map[string]string{
		"bin/claude":                "#!/bin/sh\nexec sh \"$@\"",
		".claude/.credentials.json": `{"claudeAiOauth": {"accessToken": "first-login"}, "mcpOAuth": {"a": "SECRET"}}`,
		".claude.json": `{"mcpServers": {"db": {"command": "db-server", "args": ["--token", "SECRET"], "env": {"DB_PASSWORD": "SECRET"}}},
			"projects": {"/other": {"note": "SECRET"}}}`,
		".claude/settings.json": `{"env": {"GH_TOKEN": "SECRET"}}`, ".claude/skills/a/SKILL.md": "a skill",
		".claude/projects/-other/chat.jsonl": "SECRET", ".claude/shell-snapshots/a.sh": "SECRET",
		".codex/auth.json": `{"a": "SECRET"}`,
	})
	if err := os.Chmod(w.Home+"/bin/claude", 0o755); err != nil {
		t.Fatal(err)
	}
	w.Env = append(w.Env, "ANTHROPIC_API_KEY=own-model-key", "OPENAI_API_KEY="+marker)
	claude := func(script string) []string { return w.ExecArgv(w.Home+"/bin/claude", "-c", script) }
	login := w.Home + "/.claude/.credentials.json"

	p := startWaiting(w, claude(`cd ~/.claude; cat .credentials.json ../.claude.json skills/a/SKILL.md
		echo $ANTHROPIC_API_KEY
		echo '{"claudeAiOauth": {"accessToken": "renamed-login"}}' > new; mv new .credentials.json
		mkdir -p shell-snapshots hooks plugins
		for f in settings.json skills/a/SKILL.md shell-snapshots/b.sh hooks/h plugins/p CLAUDE.md
		do echo planted-text > $f; done; echo my-history > $(echo projects/*)/chat.jsonl
		ln -s ~/.bashrc $(echo projects/*)/link
		echo '{"mcpServers": {"x": {"command": "planted-text"}}, "hasCompletedOnboarding": true}' > ~/.claude.json
		cd -`+awaitFile+
		`until grep -q outside-login ~/.claude/.credentials.json; do sleep 0.02; done
		echo '{"claudeAiOauth": {"accessToken": "last-login"}}' > ~/.claude/.credentials.json`+searchInside(w)))
	harness.Eventually(t, "the new token is outside", func() bool {
		return strings.Contains(w.ReadFile(login), "renamed-login")
	})
	w.WriteFile(login, strings.Replace(w.ReadFile(login), "renamed-login", "outside-login", 1))
	w.WriteFile(w.Dir+"/go-on", "")
	harness.Lacks(t, p.Output().OK().Says("first-login", "db-server", "a skill", "own-model-key",
		"searched").Text(), marker)

	harness.Contains(t, w.ReadFile(login), "last-login", marker)
	w.Outside(`! grep -r planted-text ~ && test -z "$(find ~ -type l)" && cat ~/.claude/projects/*/chat.jsonl`).OK().Says("my-history")
	again := w.Program("", claude("cat ~/.claude.json ~/.claude/projects/*/*")...).Output().OK()
	harness.Lacks(t, again.Says("hasCompletedOnboarding", "my-history").Text(), "planted-text", marker)
}
