package sites

import (
	"net/http"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestGitUndoPutsTheRefBackUnlessSomebodyHasPushedSince(t *testing.T) {
	w := newGitWorld(t, harness.NewUser, "0s")
	first := w.Ref("main")
	id := w.held(`commit "Round the total"; git push origin main`)
	w.CLI("show", id).OK().Says("It can be undone")
	w.As("dana", "approve", id).OK()
	w.inside(`git push origin main`).OK()

	w.As("dana", "undo", id).OK().Says("moves main back by 1 commit", "- Round the total", "was undone by")
	Want(t, "main", w.Ref("main"), first)
	w.As("dana", "undo", id).Exits(1).Says("undone already")
	w.wantPushes(2)

	// A rule allows these, and a colleague pushes on top of the first.
	w.inside(`git push origin HEAD:agent/tax`).OK()
	overtaken := lastCall(w.World, "push").CallID
	w.inside(`git push origin HEAD:agent/vat`).OK()
	raced := lastCall(w.World, "push").CallID
	asColleague := func(branch string) string {
		w.Outside(gitHelpers + `commit "Work of a colleague"; git push -q ` + w.DirectURL() + ` HEAD:` + branch).OK()
		return w.Ref(branch)
	}
	theirs := asColleague("agent/tax")
	w.As("dana", "undo", overtaken).Exits(1).Says("the branch agent/tax of git.acme.test/", "has changed since")
	Want(t, "the calls that wait", len(w.Pending()), 0)
	Want(t, "agent/tax", w.Ref("agent/tax"), theirs)
	w.wantPushes(4)

	// This one comes after writehold's last look, so it is Gitea that refuses.
	arrived, pushed := make(chan struct{}), make(chan struct{})
	w.onPush.Store(new(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		close(arrived)
		<-pushed
		w.Handler().ServeHTTP(out, r)
	})))
	undone := make(chan harness.Output, 1)
	go func() { undone <- w.As("dana", "undo", raced) }()
	select {
	case <-arrived:
	case output := <-undone:
		t.Fatalf("the undo was not sent:\n%s", output.Text())
	}
	theirs = asColleague("agent/vat")
	close(pushed)
	(<-undone).Exits(1).Says("was sent and failed", "a ref has just moved")
	Want(t, "agent/vat", w.Ref("agent/vat"), theirs)
	w.wantPushes(5)
	for _, record := range w.Records() {
		harness.Lacks(t, record.Line, w.Name, "agent/tax", w.WriteToken)
	}
}

func TestGitRunIsUndoneNewestFirst(t *testing.T) {
	w := newGitWorld(t, harness.NewUser, "0s")
	w.EditPolicy("rules:", `rules:
  - {name: with-a-way-back, allow: gitea.push, when: undoable, despite: [untrusted]}`)
	w.As("dana", "apply").OK()
	w.Outside(gitHelpers + `git checkout -qb old; commit "An old idea"; git push -q ` + w.DirectURL() + ` old
		git checkout -q main`).OK()
	main, old := w.Ref("main"), w.Ref("old")
	w.inside(`commit "Add the tax"; git push origin main main:topic
		git commit -q --amend -m "Add the VAT"; git push -f origin main :old`).OK()
	run := lastCall(w.World, "push").RunID
	w.CLI("show", w.held(`git push origin main:refs/for/main`)).Says("cannot be undone", "neither a branch nor a tag")

	w.As("dana", "undo", "--run", run).OK().Says("An old idea", "deletes topic", "Undid 2 of 2 calls")
	Want(t, "the refs", [3]string{w.Ref("main"), w.Ref("old"), w.Ref("topic")}, [3]string{main, old, ""})
	w.wantPushes(4)

	// No gateway runs but that of the web inbox, so it shows the commits and sends the undo itself.
	w.inside(`git push origin main:topic`).OK()
	page, next := undoOnTheWeb(w.World, lastCall(w.World, "push").CallID)
	harness.Contains(t, page, "deletes topic, dropping 1 commit", "Add the VAT")
	undo := strings.TrimPrefix(next, "/calls/")
	w.As("dana", "approve", undo).OK()
	w.AwaitState(undo, "succeeded")
	Want(t, "topic", w.Ref("topic"), "")
	w.wantPushes(6)
}
