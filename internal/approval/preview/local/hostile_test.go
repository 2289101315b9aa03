//go:build unix

package local

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Each setting names a program that leaves a mark. The submodule and the nested repository have their own.
const hostile = `git init -q -b main inner; (cd inner; echo 1 > i; git add i; git commit -qm i)
	git add inner 2> /dev/null; git commit -qm inner
	git cat-file commit HEAD | sed '/^committer/a\
gpgsig -----BEGIN PGP SIGNATURE-----\
 -----END PGP SIGNATURE-----' | git hash-object -t commit -w --stdin | xargs git update-ref HEAD
	printf '#!/bin/sh\necho "$0 $*" >> "$MARK"; cat\n' > ../mark; chmod +x ../mark; mark=$PWD/../mark
	for d in . inner; do (cd $d
		echo '* filter=x diff=x' > .git/info/attributes; echo 'b filter=' >> .git/info/attributes
		for hook in post-index-change reference-transaction pre-push pre-commit; do cp $mark .git/hooks/$hook; done
		for key in core.fsmonitor core.pager pager.status core.alternateRefsCommand diff.external diff.x.textconv \
			diff.x.command filter.x.clean filter.x.smudge filter..clean gpg.program remote.origin.uploadpack
		do git config $key $mark; done
		for key in filter.x.required log.showSignature status.submoduleSummary; do git config $key true; done
	) done
	echo 2 > a; echo 2 > b; echo 2 > inner/i`

func TestNothingThatARepositoryNamesIsRun(t *testing.T) {
	repo := newClones(t, hostile)(t)
	mark := filepath.Join(t.TempDir(), "mark")
	t.Setenv("MARK", mark)
	index := repo.sh("cksum .git/index")
	for _, command := range []string{"git add -A && git commit --amend -m x && git push -f", "git commit -am x"} {
		if p, git := repo.preview(command); p.Failed() || listed(git.Steps[0].Files) != "M\ta\nM\tb" {
			t.Errorf("%s: %s%s", command, p.Failure, p.Raw)
		}
	}
	repo.sh("git config filter.a=b.clean ../mark")
	if p, _ := repo.preview("git commit -am x"); !strings.Contains(p.Failure, "cannot be turned off") {
		t.Errorf("%s%s", p.Failure, p.Raw)
	}
	if ran, err := os.ReadFile(mark); err == nil || repo.sh("cksum .git/index") != index {
		t.Fatalf("the preview wrote the index, or ran %s", ran)
	}
	repo.sh("git status < /dev/null; test -s \"$MARK\"") // so the marks do work
}

func TestAPartialCloneFetchesNothing(t *testing.T) {
	repo := newClones(t, "git -C ../remote config uploadpack.allowFilter true")(t)
	repo.sh(`git clone -q --no-checkout --filter=tree:0 "file://$PWD/../remote" partial`)
	p, _ := repo.preview("git -C partial commit -m x")
	if packs := repo.sh("ls partial/.git/objects/pack | grep -c 'pack$'"); !p.Failed() || packs != "1" {
		t.Errorf("%s packs; %s", packs, p.Raw)
	}
}
