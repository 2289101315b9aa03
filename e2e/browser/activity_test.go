package browser

import (
	"fmt"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestActivitySumsUpTheRunsThatOneMaySee(t *testing.T) {
	atBothSizes(t, func(t *testing.T, open func() *tab) {
		w := harness.New(t)
		StandIn(w, "work", "run", "read_file")
		StandIn(w, "hr", "get_salary")
		w.Signed(`
			approvers:
			  dana: {key: {{key "dana"}}}
			  lena: {key: {{key "lena"}}}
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
			  - {name: work, allow: work.run}`)
		hr, work := w.Run("hr", "--agent", "clerk"), w.Run("work", "--agent", "coder")
		hr.Call("get_salary", `{"employee":"Kim","file":"/srv/hr/payroll.key"}`).OK()
		for i := range 12 {
			work.Call("run", fmt.Sprintf(`{"command":"echo a > src/part%d.go"}`, i)).OK()
		}
		work.Call("read_file", `{"path":"/srv/<b>shop/.env"}`).OK()
		work.Call("run", `{"command":"git push origin agent/fix"}`).OK()
		work.Call("run", `{"command":"curl https://docs.example/cart"}`).OK()
		forced := work.Call("run", `{"command":"git push --force origin main"}`).Refused("policy_denied").Call.ID
		hr.Close()
		work.Close()

		b := open()
		b.enrol(w, "lena")
		b.signIn(w, "lena", "/activity")
		for _, says := range []string{
			"16 calls", "part0.go", "and 4 more", "origin/agent/fix", "denied by rule no-force", "/srv/<b>shop/.env",
			"reads from docs.example",
		} {
			b.sees("#digest", says)
		}
		b.sees(".run .events", "allowed by rule work")
		b.sees(".run .events", "where credentials are kept")
		harness.Lacks(t, b.eval(find("#page")+".innerHTML"), "Kim", "payroll", "clerk", "<b>")
		b.inspect("activity")

		const rows = `document.querySelectorAll(".events li").length == `
		b.until(rows + "10")
		b.click(".run a.all")
		b.until(rows + "16")
		b.pick("#show", "writes")
		b.until(rows + "14")
		b.click(`#digest a[href="/calls/` + forced + `"]`)
		b.sees("a.back", "Activity")
		b.open(address(w) + "/activity?server=hr")
		b.sees("#page", "No such call that you may see")
	})
}
