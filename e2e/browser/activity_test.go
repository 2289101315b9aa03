package browser

import (
	"fmt"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestActivitySumsUpTheRunsThatOneMaySee(t *testing.T) {
	inEveryTeam(t, func(t *testing.T, w *team, open func() *tab) {
		StandIn(w.World, "work", "run", "read_file")
		StandIn(w.World, "hr", "get_salary")
		w.start(`
			approval: {wait: 0s, approvers: [dana, lena]}
			servers:
			  work:
			    {{launch "work"}}
			    tools:
			      run: {class: act, shell: args.command}
			      read_file: {class: read, files: [path]}
			  hr:
			    {{launch "hr"}}
			    approval: {approvers: [dana]}
			    tools: {get_salary: read}
			rules:
			  - {name: no-force, deny: work.run, when: '"rewrites_history" in risks'}
			  - {name: deploys, ask: work.run, when: '"deploys" in risks'}
			  - {name: work, allow: work.run}`)
		w.agent("bookkeeper", "work").Call("read_file", `{"path":"/srv/books/notes.txt"}`).OK()
		hr, work := w.agent("bookkeeper", "hr"), w.agent("coder", "work")
		hr.Call("get_salary", `{"employee":"Kim","file":"/srv/hr/payroll.key"}`).OK()
		for i := range 12 {
			work.Call("run", fmt.Sprintf(`{"command":"echo a > src/part%d.go"}`, i)).OK()
		}
		work.Call("read_file", `{"path":"/srv/<b>shop/.env"}`).OK()
		work.Call("run", `{"command":"git push origin agent/fix"}`).OK()
		work.Call("run", `{"command":"curl https://docs.example/cart"}`).OK()
		work.Call("run", `{"command":"make deploy"}`).Held() // so that the first tab has its badge
		forced := work.Call("run", `{"command":"git push --force origin main"}`).Refused("policy_denied").Call.ID

		b := w.signIn(open(), "lena", "/activity")
		for _, says := range []string{
			"18 calls", "in 2 runs", "part0.go", "and 4 more", "origin/agent/fix", "denied by rule no-force",
			"/srv/<b>shop/.env", "reads from docs.example",
		} {
			b.sees("#digest", says)
		}
		b.sees(".run .events", "allowed by rule work")
		b.sees(".run .events", "where credentials are kept")
		harness.Lacks(t, b.eval(find("#page")+".innerHTML"), "Kim", "payroll", "get_salary", "<b>")
		b.inspect("activity")
		b.until(`new Set([...document.querySelectorAll(".top nav a")].filter(a => a.offsetParent).map(a => a.offsetTop)).size == 1`)

		const rows = `document.querySelectorAll(".events li").length == `
		b.until(rows + "11")
		b.click(".run a.all")
		b.until(rows + "17")
		b.pick("#show", "writes")
		b.until(rows + "15")
		b.click(`#digest a[href="/calls/` + forced + `"]`)
		b.until(find(`a.back[href^="/activity?"]`))
		b.eval("history.back()")
		b.until(rows + "15")
		b.fill("#server", "hr")
		b.sees("#page", "No such call that you may see")
	})
}
