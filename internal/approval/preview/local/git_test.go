//go:build unix

package local

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/policy/shell"
	"github.com/writehold/writehold/internal/testenv"
)

// A clone is a repository with one commit, which its bare remote ../remote has too.
type clone struct {
	testing.TB
	dir string
}

const firstCommit = `git init -q -b main --bare remote; git init -q -b main work
	cd work; git remote add origin ../remote
	mkdir sub; for f in a b c sub/d; do echo 1 > $f; done; echo ignored > .gitignore
	git add .; git commit -qm first; git push -qu origin main`

// newClones returns a way to make clones, each a copy of one that setup has run in.
func newClones(t testing.TB, setup string) func(testing.TB) clone {
	testenv.Program(t, "git")
	for _, name := range []string{"AUTHOR", "COMMITTER"} {
		t.Setenv("GIT_"+name+"_NAME", "Dana")
		t.Setenv("GIT_"+name+"_EMAIL", "dana@example.com")
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	model := clone{t, t.TempDir()}
	model.sh(firstCommit + "\n" + setup)
	return func(t testing.TB) clone {
		c := clone{t, testenv.Must(filepath.EvalSymlinks(t.TempDir()))}
		c.sh("cp -Rp " + model.dir + "/. .")
		return clone{t, filepath.Join(c.dir, "work")}
	}
}

func (c clone) sh(script string) string {
	c.Helper()
	var complaint strings.Builder
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Stderr = c.dir, &complaint
	out, err := cmd.Output()
	if err != nil {
		c.Fatalf("%s: %v\n%s%s", script, err, out, &complaint)
	}
	return strings.TrimSpace(string(out))
}

func (c clone) preview(command string) (preview.Preview, preview.Git) {
	m := machine{reading.Place{Dir: c.dir, Home: "/home/dana"}, true}
	p := m.ofScript(c.Context(), shell.Read(command, m.Place))
	var git preview.Git
	if !p.Failed() {
		testenv.Must(0, json.Unmarshal(p.Raw, &git))
	}
	return p, git
}

func listed(files preview.GitFiles) string {
	var lines []string
	for _, file := range files.First {
		lines = append(lines, strings.ToUpper(file.State[:1])+"\t"+file.Path)
	}
	return strings.Join(lines, "\n")
}

const untidy = `echo 2 > a; git add a; echo 2 > b; rm c; echo 2 > sub/d; echo 1 > 'new file'; echo 1 > sub/e
	echo 1 > ignored; echo 1 > ./-n; ln -s a link`

func TestACommitHasTheFilesThatGitThenCommits(t *testing.T) {
	newClone := newClones(t, untidy)
	for _, c := range []struct{ before, command string }{
		{"", "git commit -m x"},
		{"", "git commit -qam x"},
		{"", "git commit -m -a"},
		{"", "git commit -m x b"},
		{"", "git commit -i -m x -- b"},
		{"", "git commit --amend --no-edit -a"},
		{"", "git add -A && git commit -m \"$(cat <<'EOF'\nx\nEOF\n)\""},
		{"", "git add -u; git status; git commit --message=x"},
		{"", "git add 'new file' c -- -n && git commit -mx"},
		{"", "git add -f ignored && git commit -m x"},
		{"", "git add sub && git commit -m x sub/e"},
		{"", "git add ':!sub' && git commit -m x"},
		{"", "cd sub && git add . && git commit -m x"},
		{"", "cd .. && git -C work -C sub add e && git -C work -c user.name=x commit -m x"},
		{"", "git switch -c topic && git commit -am x"},
		{"echo 1 > a", "git commit -am x"},
		{"chmod +x .gitignore", "git commit -am x"},
		{"git rm -q --cached .gitignore", "git commit -am x"},
		{"git rm -q --cached .gitignore", "git add . && git commit -m x"},
		{"git add -N sub/e", "git commit -m x"},
		{"git add -N sub/e", "git commit -am x"},
		{"git checkout -q --orphan fresh", "git commit -am x"},
		{"git stash -q; echo 3 > b; git commit -qam b; git stash pop || true", "git add b && git commit -m x"},
	} {
		repo := newClone(t)
		repo.sh(c.before)
		base := repo.sh("git rev-parse -q --verify HEAD || git mktree")
		p, git := repo.preview(c.command)
		repo.sh(c.command)
		want := repo.sh("git diff-tree -r --name-status " + base + " HEAD")
		if p.Failed() || listed(git.Steps[0].Files) != want {
			t.Errorf("%s; %s: %s%s\nwant\n%s", c.before, c.command, p.Failure, p.Raw, want)
		}
	}
}

// main has two commits that the remote lacks. The branch old has two there that it lacks here, and one of its own.
const diverged = `git checkout -qb old; for n in 1 2; do echo $n > o; git add o; git commit -qm old$n; done
	git push -qu origin old; git reset -q --hard main; echo 1 > p; git add p; git commit -qm instead
	git checkout -q main; for n in 2 3; do echo $n > a; git commit -qam main$n; done; git tag -am v1 v1; echo 2 > b`

func TestAPushSendsAndDropsWhatGitThenDoes(t *testing.T) {
	newClone := newClones(t, diverged)
	for _, c := range []struct{ before, command, summary, risk string }{
		{"", "git push", "pushes 2 commits to origin/main", ""},
		{"", "env CI=1 sh -c 'git push'", "pushes 2 commits to origin/main", ""},
		{"", "git push -u origin HEAD:topic", "pushes 2 commits to origin/topic", ""},
		{"", "git push origin HEAD~1:main", "pushes 1 commit to origin/main", ""},
		{"", "git push origin tag v1", "pushes 2 commits to the tag v1 of origin", ""},
		{"", "git push origin +old", "pushes 1 commit to origin/old, dropping 2 commits",
			"rewrites origin/old, dropping 2 commits"},
		{"git checkout -q old", "git push --force-with-lease", "pushes 1 commit to origin/old, dropping 2 commits",
			"rewrites origin/old, dropping 2 commits"},
		{"git config remote.origin.push +refs/heads/main:refs/heads/old", "git push origin main",
			"pushes 2 commits to origin/old, dropping 2 commits", "rewrites origin/old, dropping 2 commits"},
		{"", "git push -f", "pushes 2 commits to origin/main by force",
			"overwrites origin/main, dropping whatever has reached it since the last fetch"},
		{"", "git push origin --delete old", "deletes origin/old, dropping 2 commits",
			"deletes origin/old, dropping 2 commits"},
		{"git branch -qD old", "git push --all", "pushes 2 commits to origin/main", ""},
		{"git checkout -qb t; git branch -qu origin/main; git config push.default upstream", "git push origin t",
			"pushes 2 commits to origin/main", ""},
		{"", "git commit -am x && git push", "commits 1 file to main, then pushes 3 commits to origin/main", ""},
		{"", "git checkout -b new && git commit -am x && git push -u origin new",
			"commits 1 file to new, then pushes 3 commits to origin/new", ""},
		{"git push -q", "git commit -a --amend -m x && git push -f",
			"amends the last commit of main with 1 file, then pushes 1 commit to origin/main, dropping 1 commit",
			"rewrites origin/main, dropping 1 commit"},
	} {
		repo := newClone(t)
		repo.sh(c.before)
		had := strings.Fields(repo.sh("git -C ../remote rev-list --all"))
		p, git := repo.preview(c.command)
		var risk string
		for _, r := range p.Builtin.Risks {
			risk += r.Text
		}
		if git.Summary() != c.summary || risk != c.risk {
			t.Errorf("%s: %s%s; %s", c.command, p.Failure, git.Summary(), risk)
			continue
		}
		update := git.Steps[len(git.Steps)-1].Updates[0]
		for _, commit := range update.Sent.Newest {
			had = append(had, commit.ID)
			if want := repo.sh("git show --format= --name-status " + commit.ID); listed(commit.Files) != want {
				t.Errorf("%s: %+v, want %s", c.command, commit, want)
			}
		}
		for _, commit := range update.Dropped.Newest {
			had = slices.DeleteFunc(had, func(id string) bool { return id == commit.ID })
		}
		has := strings.Fields(repo.sh("(" + c.command + ") >&2; git -C ../remote rev-list --all"))
		missing := slices.ContainsFunc(had, func(id string) bool { return !slices.Contains(has, id) })
		if missing || len(has) != len(had)+update.Unmade {
			t.Errorf("%s: the remote has %v, and the preview said %v", c.command, has, had)
		}
	}
}

func TestWhatCannotBeKnownIsSaidSo(t *testing.T) {
	repo := newClones(t, diverged)(t)
	for command, why := range map[string]string{
		"git checkout old && git push -f":            "runs git checkout first",
		"git pull --rebase; git push":                "runs git pull first",
		"gh pr checkout 7 && git push":               "runs gh pr checkout first",
		"git rm a && git commit -m x":                "runs git rm first",
		"git add -p && git commit -m x":              "the option -p of git add",
		"git add $FILES && git commit -m x":          "$FILES of git add is known only when it runs",
		"ls | xargs git add && git commit -m x":      "known only when it runs",
		"git push origin \"$BRANCH\"":                "known only when it runs",
		"cd \"$DIR\" && git push":                    "the folder that git runs in is not known",
		"GIT_DIR=../remote git push":                 "GIT_DIR",
		"export GIT_INDEX_FILE=x; git commit -m x":   "sets a variable",
		"git --git-dir ../remote push":               "does not follow git --git-dir",
		"git -c push.default=matching push":          "does not follow git -c push.default",
		"git push --mirror":                          "the option --mirror",
		"git push https://dana:pw@127.0.0.1:1/r.git": "https://127.0.0.1:1/r.git is not one of",
		"git push origin -- --output=x:main":         "does not follow the refspec",
		"git push origin +--output=x:main":           "does not follow the refspec",
		"git push origin nothing":                    "nothing names no commit",
		"git -C ../remote commit -m x":               "git rev-parse failed",
		"git -C nowhere push":                        "its folder does not exist yet",
	} {
		if p, _ := repo.preview(command); !strings.Contains(p.Failure, why) {
			t.Errorf("%s: %s%s", command, p.Failure, p.Raw)
		}
	}
	for command, says := range map[string]string{
		"make fmt && git commit -am x":            "runs make before git commit",
		"echo 1 > a; git commit -am x":            "runs echo before git commit",
		"git fetch && git push -f":                "fetches before it pushes",
		"git commit -am x; git commit -m y":       "makes another commit first",
		"git push; git rebase old; git push -f":   "runs git rebase first",
		"git push && git push -f origin old:main": "pushes to origin/main first",
	} {
		if p, _ := repo.preview(command); !strings.Contains(string(p.Raw), says) {
			t.Errorf("%s: %s%s", command, p.Failure, p.Raw)
		}
	}
}

func TestTheSummaryAndRisksLoseNothing(t *testing.T) {
	repo := newClones(t, diverged)(t)
	for _, command := range []string{"git push && npm publish", "git push > notes", "git push; git push"} {
		if p, _ := repo.preview(command); p.Failed() || p.Builtin.Summary != "" {
			t.Errorf("%s: %s%+v", command, p.Failure, p.Builtin)
		}
	}
	if p, _ := repo.preview("git push origin +old; git push --mirror"); len(p.Builtin.Risks) < 2 {
		t.Errorf("%s%+v", p.Failure, p.Builtin)
	}
}

func TestALongPushIsCountedInFull(t *testing.T) {
	repo := newClones(t, `for n in $(seq 60); do git commit -q --allow-empty -m $n; done
		for n in $(seq 600); do : > f$n; done; mkdir z; : > z/.env; git add .; git commit -qm many`)(t)
	p, _ := repo.preview("timeout 60 git push")
	wantShown(t, p, "pushes 61 commits", "11 older commits", "100 more files", "z/.env, sent with", "Dana 12")
	if strings.Contains(shown(p), "runs timeout") {
		t.Error("a wrapper is taken for an earlier command")
	}
}

func TestOnlyAChangeThatMattersChangesThePreview(t *testing.T) {
	newClone := newClones(t, diverged)
	for _, c := range []struct{ command, harmless, harmful string }{
		{"git commit -am x", "echo 1 > untracked; touch a b; git add b; git branch other", "echo 3 > b"},
		{"git add b && git commit -m x", "echo 9 > a", "git add a"},
		{"git commit -am x", "git tag v2", "git checkout -qb other"},
		{"git push", "echo 9 > a; git push -qf origin old; git gc -q", "git commit -qam more"},
		{"git push origin main", "git checkout -qb other", "git remote set-url origin ../other"},
		{"git push origin +old", "git commit -qam more", "git push -qf origin main:old"},
	} {
		repo := newClone(t)
		digest := func(after string) string {
			repo.sh(after)
			p, _ := repo.preview(c.command)
			return string(p.Digested())
		}
		if first := digest(""); first == "" || digest(c.harmless) != first || digest(c.harmful) == first {
			t.Errorf("%+v", c)
		}
	}
}

func BenchmarkGit(b *testing.B) {
	for _, size := range []struct{ files, commits int }{{10, 3}, {50_000, 5_000}} {
		repo := newClones(b, fmt.Sprintf(`awk 'BEGIN { for (c = 0; c < %d; c++) {
			print "commit refs/heads/main\ncommitter D <d@example.com> 1 +0000\ndata 1\nx"
			if (!c) print "from refs/remotes/origin/main"
			for (f = 0; f < (c ? 1 : %d); f++) print "M 644 inline d" f %% 500 "/" f "\ndata <<E\n" c "\nE"
		} }' | git fast-import --quiet; git reset -q --hard; echo 2 > a`, size.commits, size.files))(b)
		repo.sh("sleep 1; git status")
		for name, command := range map[string]string{"commit": "git add -A && git commit -m x", "push": "git push"} {
			b.Run(fmt.Sprint(name, "/", size.files), func(b *testing.B) {
				for b.Loop() {
					if p, _ := repo.preview(command); p.Failed() {
						b.Fatal(p.Failure)
					}
				}
			})
		}
	}
}
