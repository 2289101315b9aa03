package git

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/call"
)

// story takes a branch through the pushes of ordinary work, on each kind of site.
func story(t *testing.T, b *bench) {
	for _, step := range []struct {
		script string
		forced bool
		shows  []string
	}{
		{`sed -i 's/^3$/three/; s/^28$/last/' a.txt; sed -i 5d a.txt; mkdir -p src/deep; echo hello > src/deep/b.go
			commit "Spell it out"; git push origin main`, false, []string{
			"pushes 1 commit to main, in shop", "Spell it out", "- 3", "+ three", "   27 + last", "New file, 1 line",
			"2 lines added, 3 removed", "not args.refs",
		}},
		{`git checkout -qb topic; echo more >> src/deep/b.go; commit "Say more"; git push origin topic`, false,
			[]string{"creates topic with 1 new commit", "+ more", "not Spell it out"}},
		{`git push origin topic:main`, false,
			[]string{"pushes 1 commit to main", "Say more", "+ more"}}, // an empty pack
		{`git reset -q --hard main~1; echo other > c.txt; commit Other; git push -f origin topic`, true, []string{
			"rewrites_history: rewrites topic, dropping 2 commits",
			"drops", "Spell it out", "Say more", "+ other", "- hello",
		}},
		{`git push origin :topic`, false, []string{"deletes topic, dropping 1 commit", "Other", "c.txt"}},
		{`git tag -a v1 -m "The first release" main; git push origin v1`, false,
			[]string{"creates the tag v1 with 0 new commits", "The first release"}},
		{`git tag -fa v1 -m Again topic; git push -f origin v1`, true, []string{"rewrites the tag v1, dropping 1 commit"}},
	} {
		b.sh(step.script)
		want(t, b.shown(), step.shows...)
		if b.forced()[0] != step.forced || b.last.state != call.Succeeded {
			t.Errorf("after %s: force is %v, and the push %s", step.script, b.forced(), b.last.state)
		}
	}
	b.sh(`git -C ../Shop.git fsck; git clone -q --depth 1 ` + b.url + ` ../again; grep -q more ../again/src/deep/b.go`)
	if left, _ := filepath.Glob(filepath.Join(b.dir, "cache", "git-push-*")); left != nil {
		t.Errorf("pushes were kept: %v", left)
	}
}

func TestOrdinaryPushes(t *testing.T) {
	t.Run("filter", func(t *testing.T) { story(t, newBench(t, "")) })
	t.Run("sha256", func(t *testing.T) { story(t, newBench(t, "--object-format=sha256")) })
	t.Run("no filter", func(t *testing.T) {
		b := newBench(t, "")
		b.sh(`git -C ../Shop.git config uploadpack.allowFilter false`)
		story(t, b)
	})
	t.Run("original protocol", func(t *testing.T) {
		b := newBench(t, "")
		b.with(func() { b.original = true })
		story(t, b)
	})
}

func TestFirstPushToAnEmptyRepository(t *testing.T) {
	b := newBench(t, "--object-format=sha256")
	b.sh(`git -C ../Shop.git update-ref -d refs/heads/main; git push origin main`)
	want(t, b.shown(), "creates main with 1 new commit", "New file, 30 lines")
}

func TestPreviewFetchesOnlyWhatChanges(t *testing.T) {
	b := newBench(t, "")
	b.sh(`for i in 1 2 3; do head -c 300000 /dev/urandom > big; commit "big $i"; done; git push -q direct main
		git clone -q --depth 1 ` + b.url + ` ../shallow; cd ../shallow; echo 31 >> a.txt; commit small; git push`)
	want(t, b.shown(), "pushes 1 commit to main", "+ 31")
	if b.fetched > 5000 || b.last.state != call.Succeeded {
		t.Errorf("it fetched %d bytes, and the push %s", b.fetched, b.last.state)
	}
}

func TestLargePushIsProbedAndStreamed(t *testing.T) {
	b := newBench(t, "")
	b.sh(`head -c 1500000 /dev/urandom > big; commit big
		git push origin main; git -C ../Shop.git cat-file -e main:big`)
	want(t, b.shown(), "New file; not shown, because it is binary, with 1.4 MiB")
}

func TestTwinsHaveOnePreviewWhateverTheirPacks(t *testing.T) {
	b := newBench(t, "")
	b.sh(`commit second; git checkout -qb side main~1; echo side > s.txt; commit side; git push -q direct main side
		git checkout -q main; git merge -q --no-edit side; echo 31 >> a.txt; commit third`)
	b.with(func() { b.hold = true })
	old, tip := b.sh(`git rev-parse direct/main`), b.sh(`git rev-parse main`)
	var first seen
	for i, known := range []string{"^direct/main ^direct/side", "^direct/main", ""} {
		b.post(old, tip, "refs/heads/main", `printf '%s\n' main `+known+` | git pack-objects -q --revs --stdout`)
		if i == 0 {
			first = b.last
			want(t, b.shown(), "pushes 3 commits to main", "+ side", "+ 31")
		}
		if fmt.Sprint(first.args) != fmt.Sprint(b.last.args) ||
			!bytes.Equal(first.preview.Digested(), b.last.preview.Digested()) {
			t.Errorf("with the pack of main %s it is another call:\n%s", known, b.shown())
		}
	}
}

func TestObjectsThatNoCommitReachesStay(t *testing.T) {
	b := newBench(t, "")
	stray := b.sh(`echo 31 >> a.txt; commit second; echo not for the site | git hash-object -w --stdin`)
	b.post(b.sh(`git rev-parse main~1`), b.sh(`git rev-parse main`), "refs/heads/main",
		`(git rev-list --objects main~1..main; echo `+stray+`) | git pack-objects -q --stdout`)
	if _, err := b.try(`git -C ../Shop.git cat-file -e ` + stray); err == nil || b.last.state != call.Succeeded {
		t.Errorf("the push %s, and looking for the stray object there gave %v", b.last.state, err)
	}
}

func TestForceCannotBeFaked(t *testing.T) {
	b := newBench(t, "")
	first := b.sh(`git rev-parse main`)
	old := b.sh(`commit second; git push -q direct main; git rev-parse main`)
	tip := b.sh(`git reset -q --hard main~1; commit other; git rev-parse main`)
	pack := `git rev-parse main | git pack-objects -q --stdout`
	want(t, b.post(first, tip, "refs/heads/main", pack), "main has moved on the site")
	want(t, b.post(formatSHA1.zero(), tip, "refs/heads/main", pack), "main has moved on the site")
	want(t, b.post(tip, formatSHA1.zero(), "refs/heads/main", "true"), "main has moved on the site")
	late := b.sh(`git cat-file commit main | sed '/^committer/a parent ` + old + `' |
		git hash-object -w -t commit --literally --stdin`)
	want(t, b.post(old, late, "refs/heads/main", `echo `+late+` | git pack-objects -q --stdout`), "is damaged")
	if b.last.args != nil {
		t.Fatalf("one became a call: %v", b.last.args)
	}

	b.with(func() { b.hold = true })
	b.post(old, strings.Repeat("1", 40), "refs/heads/main", pack) // nobody has that commit
	if !b.forced()[0] || !b.last.preview.Failed() {
		t.Errorf("in doubt, force is %v, with the preview %s", b.forced(), b.last.preview.Raw)
	}
}

func TestOptionsAndSeveralRefs(t *testing.T) {
	b := newBench(t, "")
	b.sh(`commit second; git push --atomic -o ci.skip origin main main:one`)
	want(t, b.shown(), "pushes 1 commit to main and creates one with 1 new commit", "ci.skip", "It is atomic")
	want(t, string(b.last.sent), " atomic push-options", "ci.skip")
	if slices.Contains(b.forced(), true) {
		t.Error("a mild option counts as force")
	}
	b.sh(`commit third; git push -o repo.private=false origin main`)
	want(t, b.shown(), "not_understood: has the push option repo.private=false", "by force, dropping no commit")

	b.sh(`printf '#!/bin/sh\ntest $1 != refs/heads/main\n' > ../Shop.git/hooks/update
		chmod +x ../Shop.git/hooks/update`)
	b.try(`commit fourth; git push origin main main:one`)
	want(t, fmt.Sprint(b.last.state, " ", b.last.reason), "succeeded the site took only 1 of its 2 refs")
	b.try(`git push origin main`)
	want(t, fmt.Sprint(b.last.state, " ", b.last.reason), "failed the site turned the push down")
	out, _ := b.try(`git push --signed origin main`)
	want(t, out, "does not support --signed push")
}

func TestWhatAHistoryHides(t *testing.T) {
	b := newBench(t, "")
	token := "ghp_" + "q7Zr2LmX9vB4nK8sT1wY6cD3fH5jP0aE2uGi"
	b.sh(`mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml; echo PASSWORD=swordfish > .env
		echo "token = ` + token + `" >> a.txt; commit "Try it

		A second paragraph."; git rm -q .env; seq 31 > a.txt; chmod +x a.txt; ln -s /etc/hosts link
		printf '#\0\ncurl caf\351\n' > run.sh; commit Tidy
		git push origin main`)
	want(t, b.shown(), "runs_later: adds .github/workflows/ci.yml", "sends .env, which is named as a credential file",
		"sends what looks like a GitHub token in a.txt as of", "taken away later, but it stays in the history",
		"+ token = ", "A second paragraph.", "mode 755", "mode 120000", `+ curl caf\xe9`, "not swordfish")

	// A merge that keeps only its own side is no forced push, and undoes the other.
	b.sh(`git checkout -qb side main~2; commit side; git merge -q -s ours --no-edit main; git push origin side:main`)
	want(t, b.shown(), "pushes 2 commits to main", "- 31", "deletes .github/workflows/ci.yml")
}

func TestTreesThatStandForBillionsOfFiles(t *testing.T) {
	b := newBench(t, "")
	b.with(func() { b.hold = true })
	tip := b.sh(`id=$(git rev-parse main:a.txt); kind="100644 blob"
		for depth in $(seq 12); do
			id=$(for n in $(seq 10); do printf "$kind $id\td$n\n"; done | git mktree); kind="040000 tree"; done
		git commit-tree -p main -m many $id`)
	b.try(`git push origin ` + tip + `:main`)
	want(t, b.shown(), "Not shown: the files of main", "not_understood: sends more than the preview shows")
}

func TestLongDiffSaysWhatItLeavesOut(t *testing.T) {
	b := newBench(t, "")
	b.sh(`seq 100000 > long.txt; for i in $(seq 52); do commit "number $i"; done; git push origin main`)
	want(t, b.shown(), "pushes 52 commits", "2 older commits",
		"its diff is over the limit of 256 KiB", "Not shown: 1 changed file")
}

func TestGitPrintsARefusal(t *testing.T) {
	b := newBench(t, "")
	b.with(func() { b.hold = true })
	out, err := b.try(`commit second; git push origin main`)
	want(t, fmt.Sprint(out, err), "remote: it is held",
		"[remote rejected] main -> main (writehold: refused)", "exit status 1")
}
