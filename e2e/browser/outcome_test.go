package browser

import (
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// showCall follows a link to a call, as from the queue or History, and waits for its page.
func (b *tab) showCall(id string) {
	b.t.Helper()
	link := `Object.assign(document.createElement("a"), {href: "/calls/` + id + `", hidden: true, text: "go"})`
	b.eval(`document.body.appendChild(` + link + `).click()`)
	b.sees(".facts", id)
}

func TestThePageSaysWhatBecameOfAnApprovedCall(t *testing.T) {
	atBothSizes(t, func(t *testing.T, open func() *tab) {
		w := harness.New(t)
		w.Signed(people + "approval: {wait: 0s}" + files(w, w.Dir) + `
			      edit_file:
			        class: act
			        scope: path
			        preview:
			          {tool: read_text_file, args: {path: args.path}, before: preview.content, edits: args.edits}`)
		w.As("dana", "trust", "files").OK()
		notes := filepath.Join(w.Dir, "notes.txt")
		w.WriteFile(notes, "Monday\ncall the bank\n")
		host, b := w.Run("files", "--agent", "coder"), open()
		b.unlocked(w)
		hold := func(tool, arguments string) string {
			id := host.Call(tool, arguments).Held()
			b.until(find(`#queue a[href$="` + id + `"]`))
			b.showCall(id)
			return id
		}
		send := func() { // in one step, since the box is not drawn while the agent seems to wait
			b.until("((box, button) => box && button && (box.checked = true, button.click(), true))(" +
				find("#send") + ", " + find("#approve"+armed) + ")")
		}

		t.Log("A file that has changed is warned of, and the approver stays to see that nothing was sent.")
		id := hold("write_file", Writing(notes, "Tuesday\n"))
		b.lacks("has changed")
		b.until(find("#always") + ` && ` + find("#like") + ` && ` + find("#approve") + `.offsetWidth >= 120`)
		lost := host.Call("write_file", Writing(filepath.Join(w.Dir, "no", "folder.txt"), "x")).Held()
		w.WriteFile(notes, "Monday\ncall the auditor\n")
		b.eval(`dispatchEvent(new Event("blur")), dispatchEvent(new Event("focus"))`)
		b.sees(".obstacle", "What it would change has changed since it was held")
		b.sees(".bar", "It is out of date")
		b.inspect("call-outdated")
		send()
		b.sees("#toast", "Nothing was sent: what it would change is no longer")
		b.sees("#standing", "Approved by dana, to be sent without the agent. Nothing was sent")
		b.sees("#drift ins", "call the auditor")
		b.sees(".change h2", "Asked for: 1 line added")
		b.sees(".facts", id)
		b.inspect("call-unsent")
		harness.Contains(t, w.ReadFile(notes), "auditor")

		t.Log("A failure has the server's words.")
		b.showCall(lost)
		send()
		b.sees("#toast", "It was sent, and failed")
		b.sees("#toast", "Call "+lost+" (files.write_file")
		b.sees("#standing q", "folder")
		b.inspect("call-failed")

		t.Log("A dry run is no change, and the real run is no repeat of it.")
		plan := filepath.Join(w.Dir, "plan.txt")
		w.WriteFile(plan, "rest\n")
		edit := `{"path":` + harness.Quote(plan) + `,"edits":[{"oldText":"rest","newText":"work"}],"dryRun":true}`
		hold("edit_file", edit)
		b.sees(".does", "It asks for a dry run")
		b.sees(".change h2", "Dry run")
		b.lacks("and failed")
		b.inspect("call-dry-run")
		send()
		b.sees("#standing", "should have changed nothing")
		b.lacks("The change")
		Want(t, "the file after a dry run", w.ReadFile(plan), "rest\n")
		hold("edit_file", strings.Replace(edit, "true", "false", 1))
		b.lacks("A like call", "Dry run")
		send()
		b.sees("#standing", "The change: 1 line added, 1 removed")
		b.inspect("call-succeeded")
		Want(t, "the file", w.ReadFile(plan), "work\n")

		t.Log("Under a freeze nothing is sent, and nobody is up to date.")
		id = hold("write_file", Writing(plan, "frozen\n"))
		w.CLI("freeze").OK()
		b.sees(".obstacle", "frozen")
		send()
		b.sees("#toast", "Nothing has been sent. This agent's writes to this server are frozen")
		b.sees("#standing", "frozen")
		b.inspect("call-frozen")
		refused := host.Call("write_file", Writing(plan, "refused\n")).Refused("frozen").Call.ID
		b.click(`.top nav a[href="/history"]`)
		b.click(`.events a[href$="` + refused + `"]`)
		b.sees(".asker", "denied by a freeze")
		b.until(find(`.back[href="/history"]`))
		b.click(`.top nav a[href="/"]`)
		b.sees("#frozen", "Every agent's writes are frozen")
		b.inspect("queue-frozen")
		w.As("dana", "reject", id, "--reason", "not now").OK()
		b.until(`!` + find("#frozen"))
		b.sees("#page", "Writes are frozen")
		b.lacks("up to date")
		b.inspect("home-frozen")
		w.As("dana", "unfreeze").OK()
		b.sees("#page", "You are up to date")

		t.Log("Nor is anybody up to date while calls pass without asking.")
		observe := "observe: {until: " + DaysAhead(7) + "}\n"
		w.EditPolicy("servers:", observe+"servers:")
		w.As("dana", "apply").OK()
		b.sees("#page", "Observing every server until")
		b.inspect("home-observing")
		w.EditPolicy(observe, "")
		w.As("dana", "apply").OK()
		b.sees("#page", "You are up to date")

		t.Log("Lifting a freeze sends nothing that waits for its agent, and says so.")
		w.As("dana", "approve", host.Call("write_file", Writing(plan, "left\n")).Held()).OK()
		w.CLI("freeze").OK()
		b.click(`.top nav a[href="/tools"]`)
		b.click(`form[action="/api/unfreeze"] button`)
		b.sees("#toast", "Unfrozen. 1 approved call is still unsent")
		b.click(`.top nav a[href="/"]`)
		b.until(find("#page") + `.textContent.includes("1 approved call not yet sent")`)

		t.Log("Nor is anything sent without a gateway.")
		id = host.Call("write_file", Writing(plan, "alone\n")).Held()
		host.Kill()
		b.showCall(id)
		b.sees(".bar", "No gateway can send it now")
		b.inspect("call-no-gateway")
		send()
		b.sees("#toast", "Nothing has been sent. No running gateway has this server")
		b.sees("#standing", "No running gateway")
		Want(t, "the file at last", w.ReadFile(plan), "work\n")
	})
}

func TestThePageSaysWhoDidWhatAndCountsWhatIsYours(t *testing.T) {
	inEveryTeam(t, func(t *testing.T, w *team, open func() *tab) {
		ledger := w.Ledger("ledger")
		ledger.OnCall("send_payment", harness.Drop)
		host := w.start(teamLedger+"\nrules: [{name: payments, ask: ledger.send_payment, quorum: 2}]").
			agent("bookkeeper", "ledger")
		first := host.Call("send_payment", `{"to":"Acme"}`).Held()
		second := host.Call("send_payment", `{"to":"Bolt"}`).Held()
		badge := func(b *tab, want string) {
			t.Helper()
			b.until(`(e => e.hidden ? "" : e.textContent)(` + find("#total") + `) == "` + want + `"`)
		}

		t.Log("Omar sees his agent's calls, and none of them is his to decide.")
		omar := w.signIn(open(), "omar", "/")
		omar.sees("#queue", "Bolt")
		badge(omar, "")
		Want(t, "the title", omar.eval("document.title"), "writehold")
		omar.lacks("Tick all", "up to date")
		omar.inspect("home-not-yours")

		t.Log("One of two approvals is not two of two.")
		dana := w.signIn(open(), "dana", "/together?id="+first+"&id="+second)
		badge(dana, "2")
		dana.click("#send")
		dana.click("#approve")
		dana.sees("#toast", "2 still need another approval")
		dana.lacks("2 of 2")
		badge(dana, "")

		t.Log("The second signer is told of the first one's send, and a reason that she cancels is not signed.")
		lena := w.signIn(open(), "lena", "/calls/"+first)
		badge(lena, "2")
		lena.sees(".obstacle", "As dana asked, it is sent as soon as it has its approvals")
		lena.sees(".bar", "dana asked to send it without the agent")
		lena.inspect("call-second-signer")
		lena.click("#why")
		lena.fill("#reason", "wrong account")
		lena.click("[data-leaves]")
		lena.click("#approve")
		lena.sees("#standing", "may or may not have happened")
		ledger.WantCalls("send_payment", 1)

		t.Log("A resolved payment keeps its approvers.")
		lena.inspect("call-uncertain")
		lena.click("#happened")
		w.AwaitState(first, "happened")
		harness.Lacks(t, w.CLI("audit", "export").OK().Stdout, "wrong account")
		dana.showCall(first)
		const deeds = "Approved by dana, to be sent without the agent; approved by lena; " +
			"resolved as having happened by lena."
		dana.sees("#standing", deeds)
		dana.sees(".timeline", "Resolved as having happened by lena")
		dana.lacks("Signed by")
		dana.inspect("call-resolved")

		omar.showCall(second)
		omar.click("#why")
		omar.fill("#reason", "my mistake")
		omar.click("#reject")
		omar.sees("#standing", "withdrawn by omar")
		omar.sees(".timeline", "Withdrawn by omar")
		omar.lacks("Rejected")
		badge(lena, "")
	})
}

func TestAnIdleTabOpensNothing(t *testing.T) {
	atBothSizes(t, func(t *testing.T, open func() *tab) {
		w := harness.New(t)
		w.Ledger("ledger")
		w.Signed(ledgerPolicy)
		host, b := w.Run("ledger", "--agent", "bookkeeper"), open()
		b.unlocked(w)
		b.sees("#page", "You are up to date")
		walkAway := func() { b.eval(`(now => Date.now = () => now() + 61000)(Date.now)`) }
		wantOpened := func(n int) {
			t.Helper()
			byDana := func(r harness.Record) bool {
				return r.Event == "opened" && strings.Contains(r.Line, `"name":"dana"`)
			}
			Want(t, "dana's looks", len(w.RecordsWhere(byDana)), n)
		}

		walkAway()
		id := host.Call("post_entry", `{"amount":5}`).Held()
		b.until(find("#page") + `.textContent.includes("1 thing to decide")`)
		host.Call("post_entry", `{"amount":6}`).Held() // so that the page has been through all of a refresh
		b.until(find("#page") + `.textContent.includes("2 things to decide")`)
		b.inspect("home-waiting")
		wantOpened(0)

		b.press("j")
		b.sees(".facts", id)
		wantOpened(1)

		t.Log("Nor is the look recorded again when the call moves, long after she has left.")
		walkAway()
		w.SQL(`DELETE FROM marks`) // as half an hour does
		w.As("lena", "approve", id).OK()
		b.sees("#put-away", "while you were not here")
		b.sees(".tags", "Approved")
		b.inspect("call-put-away")
		wantOpened(1)
		b.press("z")
		b.sees("#standing", "Approved by lena")
		wantOpened(2)
	})
}
