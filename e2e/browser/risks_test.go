package browser

import (
	"path/filepath"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
)

func TestInboxApprovesARiskyCallOnlyWithItsBoxTicked(t *testing.T) {
	open, w := chromium(t), newWorld(t)
	files := StandIn(w, "files", "save")
	w.Signed(people + `
		approval: {wait: 0s}
		servers:
		  files:
		    {{launch "files"}}
		    tools:
		      save: {class: act, files: path}`)
	w.As("dana", "trust", "files").OK()
	host := w.Run("files", "--agent", "coder")
	save := func(name string) string { return host.Call("save", Writing(filepath.Join(w.Dir, name), "x")).Held() }
	ordinary, hook, workflow := save("main.go"), save(".git/hooks/<b>pre-commit"), save(".github/workflows/ci.yml")

	b := open().signIn(w, "dana", "/calls/"+hook)
	b.sees("#queue .risk", "Risky: changes")
	b.sees(".risks", "hooks/<b>pre-commit, which runs later")
	b.inspect("risky")
	b.click("#approve")
	b.sees("#toast", "needs its box ticked")
	w.WantState(hook, "pending")
	b.click(".risks input")
	b.click("#approve")
	w.AwaitState(hook, "approved")

	b.click("#choose-" + ordinary)
	b.click("#choose-" + workflow)
	b.click("#together")
	b.sees("h1", "2 calls together")
	b.click("#approve")
	b.sees("#toast", "needs its box ticked")
	w.WantState(ordinary, "pending")
	b.click(".risks input")
	b.click("#approve")
	w.AwaitState(workflow, "approved")
	for _, id := range []string{ordinary, hook, workflow} {
		host.Wait(id).OK()
	}
	files.WantCalls("save", 3)
}
