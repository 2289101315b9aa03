package git

import (
	"fmt"
	"testing"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/egress"
	"github.com/writehold/writehold/internal/policy/request"
	"github.com/writehold/writehold/internal/testenv"
)

const listRefs = `git -C ../Shop.git for-each-ref --format='%(refname) %(objectname)'`

// reverseLast returns the undo of the last push.
func (b *bench) reverseLast() *egress.Reverse {
	b.last.args[request.Host], b.last.args[request.Path] = b.last.request.Host, b.last.request.URL.Path
	push := egress.Write{Tool: request.GitPush, Args: b.last.args}
	r := testenv.Must(Protocol{}.Reverse(b.t.Context(), b, push, nil, b.last.answer))
	r.Args[request.Host] = b.last.request.Host
	return r
}

// sendUndo previews an undo, and sends it without a look at the refs.
func (b *bench) sendUndo(r *egress.Reverse) {
	named := Protocol{}.Recall(r.Tool, r.Args)
	b.last = seen{args: r.Args, preview: named.Preview(b.t.Context(), b)}
	answer := b.send(testenv.Must(named.Build(b.t.Context(), b, r.Args)))
	b.last.state = Protocol{}.Outcome(r.Tool, r.Args, answer.Code, answer.Body.Bytes())
}

func TestUndoPutsEachKindOfUpdateBack(t *testing.T) {
	for name, options := range map[string]string{"sha256": "--object-format=sha256", "original protocol": ""} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t, options)
			b.with(func() { b.original = options == "" })
			b.sh(`git -C ../Shop.git config uploadpack.allowAnySHA1InWant true`)
			var undos []*egress.Reverse
			var earlier []string
			steps := [][2]string{
				{`echo 31 >> a.txt; commit second; git push origin main`, "rewrites main, dropping 1 commit"},
				{`commit third; git push origin HEAD:topic`, "deletes topic, dropping 1 commit"},
				{`git commit -q --amend --allow-empty -m other; git push -f origin HEAD:topic`, "third"},
				{`git tag -a v1 -m One; git push origin v1 :topic`, "creates topic with 1 new commit"},
				{`git tag -fa v1 -m Two main~2; git push -f origin v1`, "One"},
			}
			for _, step := range steps {
				earlier = append(earlier, b.sh(listRefs))
				b.sh(step[0])
				undos = append(undos, b.reverseLast())
			}
			for i := len(steps) - 1; i >= 0; i-- {
				states := testenv.Must(Protocol{}.Look(t.Context(), b, undos[i].Args))
				for _, touch := range undos[i].Touches {
					want(t, states[touch.Thing], touch.Left)
				}
				b.sendUndo(undos[i])
				want(t, b.shown(), steps[i][1], "not args.")
				if now := b.sh(listRefs); now != earlier[i] || b.last.state != call.Succeeded {
					t.Fatalf("the undo of %s %s, and left\n%s\nfor\n%s", steps[i][0], b.last.state, now, earlier[i])
				}
			}
		})
	}
}

func TestUndoOfSeveralRefsIsAllOrNothing(t *testing.T) {
	b := newBench(t, "")
	b.sh(`git push -q direct main:one main:two
		printf '#!/bin/sh\ntest $1 != refs/heads/two\n' > ../Shop.git/hooks/update; chmod +x ../Shop.git/hooks/update`)
	b.try(`commit second; git push origin main main:one main:two`)
	undo := b.reverseLast()
	want(t, fmt.Sprint(undo.Touches), "the branch main of git.test/shop", "branch one", "not two")

	// Here the push comes after the last look, so only the site can refuse.
	before := b.sh(`commit theirs; git push -q direct main:one; ` + listRefs)
	b.sendUndo(undo)
	if now := b.sh(listRefs); now != before || b.last.state != call.Failed {
		t.Errorf("the undo %s, and left\n%s\nfor\n%s", b.last.state, now, before)
	}
}

func TestUndoNeedsTheSiteToHaveTheOldCommits(t *testing.T) {
	b := newBench(t, "")
	b.sh(`commit second; git push -q direct main:topic; git push origin :topic`)
	undo := b.reverseLast()
	b.sh(`git -C ../Shop.git gc -q --prune=now`)
	_, err := Protocol{}.Look(t.Context(), b, undo.Args)
	want(t, fmt.Sprint(err), "the site no longer has "+b.sh(`git rev-parse main`)[:8], "the branch topic")
}

func TestPushesThatMayDoMoreThanMoveRefsAreNotUndone(t *testing.T) {
	b := newBench(t, "")
	why := func(script string) string {
		b.sh(script)
		return request.WhyNoUndo([]string{"git"}, request.GitPush, b.last.args) + b.last.whyNoUndo + "."
	}
	want(t, why(`commit second; git push -o ci.skip origin main`), "not it")
	want(t, why(`git push -o merge_request.create origin main:topic`), "its push options")
	want(t, why(`git push origin main:refs/for/main`), "neither a branch nor a tag")
	want(t, why(`git -C ../Shop.git update-ref -d refs/heads/main; git push origin main`), "default branch")
}
