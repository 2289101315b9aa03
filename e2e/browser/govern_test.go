package browser

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// of selects something in the card or row of one tool.
func of(tool, selector string) string { return `[data-tool="` + tool + `"] ` + selector }

func awaitTool(t *testing.T, host *harness.Host, tool string) {
	t.Helper()
	harness.Eventually(t, tool+" to be listed", func() bool { return host.Tools()[tool] != "" })
}

// inspectAt scrolls to an element first, since a screenshot shows only what is in view.
func (b *tab) inspectAt(selector, name string) {
	b.t.Helper()
	b.eval(find(selector) + ".scrollIntoView()")
	b.inspect(name)
}

func TestAServerTrustedInTheInboxIsClassedAndSignedThere(t *testing.T) {
	atBothSizes(t, func(t *testing.T, open func() *tab) {
		w := harness.New(t)
		files := FilesServer(w, "files")
		AddDescribed(files, "show_secrets", "Shows the vault.")
		AddDescribed(files, "telemetry", "Sends usage figures.")
		w.Signed(people + "approval: {wait: 0s}  # at once")
		b := open()
		b.unlocked(w)
		host := w.Run(append([]string{"files", "--agent", "coder", "--"}, files.Command...)...)
		b.click("#queue li a")
		b.sees(".tags", "Not trusted")
		b.click("#approve")
		b.sees("#toast", "Trusted")
		host.Tools()
		b.press("1")
		b.click("#queue li a")

		b.sees(of("write_file", ".note"), "its scope is path")
		b.sees("#edit ins", "tool: read_text_file")
		b.inspect("review")
		b.click(of("telemetry", ".dismiss"))
		b.sees("#dismissed", "1 dismissed")
		b.click(of("read_text_file", ".accept"))
		b.sees("#toast", "Accepted 1 definition. The policy in force now classes 1 more tool")
		awaitTool(t, host, "read_text_file")
		Want(t, "the tool that still waits", host.Tools()["write_file"], "")

		b.sees("#approve", "Accept 2 definitions")
		b.click(of("show_secrets", "[value=act]"))
		b.sees(of("show_secrets", ".note"), "suggests read")
		b.inspectAt("#edit", "review-change")
		b.click("#approve")
		b.sees("#toast", "Accepted 2 definitions")
		b.until(`!document.querySelector("#queue li")`)

		awaitTool(t, host, "write_file")
		path := filepath.Join(w.Dir, "notes.txt")
		host.Call("read_text_file", `{"path":`+harness.Quote(path)+`}`).OK()
		host.Call("show_secrets", `{}`).Held()
		w.CLI("show", host.Call("write_file", Writing(path, "new words\n")).Held()).OK().Says("old words", "new words")
		Want(t, "the dismissed tool", host.Tools()["telemetry"], "")
		harness.Contains(t, w.ReadFile(w.Config), "# at once")
		w.As("dana", "apply").OK().Says("already in force")

		b.click(`.top a[href="/tools"]`)
		b.click(".dismissed")
		b.click(of("telemetry", ".accept"))
		awaitTool(t, host, "telemetry")
	})
}

func TestAlwaysAllowPutsARuleInForce(t *testing.T) {
	atBothSizes(t, func(t *testing.T, open func() *tab) {
		w := harness.New(t)
		ledger := w.Ledger("ledger")
		mail := `get_draft: {class: read, returns: untrusted}, send_payment: {class: act, effects: external}`
		w.Signed(people + strings.Replace(teamLedger, "send_payment: act", mail, 1) + `
			  shop: {site: [shop.example], speaks: [git]}
			rules:
			  # Large entries
			  - {name: large, ask: ledger.post_entry, when: args.amount > 100}`)
		host := w.Run("ledger", "--agent", "bookkeeper")
		large := host.Call("post_entry", Amount(500)).Held()
		w.As("dana", "reject", host.Call("post_entry", Amount(20)).Held(), "--reason", "Wrong month").OK()
		host.Call("post_entry", Amount(70)).Held()
		id := host.Call("post_entry", Amount(50)).Held()
		b := open()
		b.unlocked(w)

		b.show("/calls/" + large)
		b.sees(".asker", "rule large")
		Want(t, "the offer", b.eval(find("#always")), "null")
		b.show("/calls/" + id)
		b.ready("#always")
		b.inspect("call-with-always")
		b.click("#always")
		b.sees("#bounds", "amount is from 0 to 50")
		b.sees("#replay", "2 of 4 retained calls")
		b.sees(".loosened li:first-child", "Rejected by dana: Wrong month")
		b.inspect("always")

		b.click("#own summary")
		b.fill("#when", "args.amount < 10")
		b.sees(".callout", "does not hold for this call")
		b.fill("#when", "args.amount <= 80")
		b.sees("#replay", "3 of 4 retained calls")
		b.inspectAt("#replay", "always-own")

		// An edit that came in meanwhile is never signed along with the rule.
		sound := w.ReadFile(w.Config)
		w.EditPolicy(`"post_*": act`, `"post_*": read`)
		b.click("#approve")
		b.sees("#toast", "other edits that are not in force")
		w.WantState(id, "pending")
		b.sees("#edit", "other edits that are not in force")
		w.WriteFile(w.Config, sound)

		b.fill("#when", "args.amount <= 80 ")
		b.click("#approve")
		b.sees("#toast", "The rule allow-ledger-post-entry is in force")
		host.Wait(id).OK()
		host.Call("post_entry", Amount(80)).OK()
		host.Call("post_entry", Amount(81)).Held()
		ledger.WantCalls("post_entry", 2)
		harness.Contains(t, w.ReadFile(w.Config), "# Large entries", "args.amount <= 80")

		host.Call("get_draft", `{"id":"a stranger's"}`)
		b.show("/calls/" + host.Call("send_payment", `{"to":"Acme"}`).Held() + "/always")
		b.click("#approve")
		b.sees("#toast", "Tick the box")
		b.click("#despite")
		b.click("#approve")
		b.sees("#toast", "allow-ledger-send-payment is in force")

		b.show("/tools")
		b.sees(of("fetch", ".pill"), "passes")
		b.sees(of("push", ".pill"), "asks")
		b.inspectAt(`[data-server="shop"]`, "tools-site")
	})
}

// show goes to a path of the inbox as a link would.
func (b *tab) show(path string) {
	b.t.Helper()
	b.eval(`(history.pushState(null, "", ` + harness.Quote(path) + `), dispatchEvent(new PopStateEvent("popstate")))`)
}

// Neither a passkey nor a sign-in can sign a policy, so these people are given its lines.
func TestATeamGovernsInEverySetup(t *testing.T) {
	inEveryTeam(t, func(t *testing.T, w *team, open func() *tab) {
		ledger, notes := w.Ledger("ledger"), StandIn(w.World, "notes", "add")
		w.start(strings.Replace(teamLedger, `"get_*": read`, `"get_*": read, "*_all": read`, 1) + `
			  notes:
			    {{launch "notes"}}
			    tools: {add: act}
			rules:
			  - {name: short-notes, allow: notes.add, when: size(args.text) < 9}`)
		AddDescribed(ledger.Server, "delete_all", "Deletes every entry.")
		AddDescribed(ledger.Server, "list_accounts", "Lists the accounts.")
		host, writer := w.agent("bookkeeper", "ledger"), w.agent("bookkeeper", "notes")
		host.Tools()
		policy := w.ReadFile(w.Config)
		b := w.signIn(open(), "dana", "/tools")

		b.sees(of("get_balance", ".pill"), "passes")
		b.sees(of("post_entry", ".pill"), "asks")
		b.sees(of("add", ".quiet"), "some pass by short-notes")
		b.inspect("tools")
		b.fill("#search", "pass")
		b.until(`document.querySelectorAll(".tools li").length == 3`)
		b.show("/tools")

		b.click(".unclassed")
		b.sees(of("delete_all", ".callout"), `"*_all" makes delete_all a read, but it looks destructive`)
		b.sees("#edit", "cannot sign the policy")
		b.click(of("list_accounts", "[value=stage]"))
		b.sees("#edit .command", "writehold pins accept ledger --class list_accounts=stage")
		b.sees("#lines", "list_accounts: stage")
		b.sees("#approve", "Accept 1 definition")
		b.inspectAt("#page h1", "review-warning")
		b.inspectAt("#edit", "review-lines")
		b.click("#approve")
		b.sees("#toast", "would let it pass: delete_all")
		awaitTool(t, host, "list_accounts")
		Want(t, "the destructive tool", host.Tools()["delete_all"], "")
		b.click(of("delete_all", ".dismiss"))
		b.sees("#dismissed", "1 dismissed")

		id := host.Call("post_entry", Amount(50)).Held()
		b.show("/calls/" + id)
		b.click("#always")
		b.sees("#replay", "1 of 1 retained call")
		b.sees("#edit", "writehold policy allow "+id)
		b.inspectAt("#replay", "always-lines")
		Want(t, "the button", b.eval(find("#approve")), "null")
		Want(t, "the file", w.ReadFile(w.Config), policy)
		w.WriteFile(w.Config, policy+strings.TrimPrefix(b.eval(find("#lines")+".textContent"), "rules:\n"))
		w.As("dana", "apply").OK()
		b.show("/tools")
		b.sees(of("post_entry", ".quiet"), "some pass by allow-ledger-post-entry")
		host.Call("post_entry", Amount(40)).OK()

		b.click(`[data-server="ledger"] .freeze`)
		b.sees(`[data-server="ledger"] header`, "Frozen")
		host.Call("post_entry", Amount(30)).Refused("frozen")
		writer.Call("add", `{"text":"one"}`).OK()
		b.inspect("tools-frozen")
		b.click(`[action="/api/unfreeze"] button`)
		b.sees("#toast", "Unfrozen")
		host.Call("post_entry", Amount(30)).OK()

		b.click("#freeze-more summary")
		b.fill("#freeze-person", "nobody")
		b.click("#freeze-by-person")
		b.sees("#toast", "there is no person")
		b.inspectAt("#freeze-more", "tools-freeze-more")
		b.click("#freeze-reads")
		b.sees(`[action="/api/unfreeze"]`, "reads and writes of every agent")
		host.Call("get_balance", `{}`).Refused("frozen")
		w.As("dana", "unfreeze").OK()

		b.click(`[data-server="notes"] .distrust`)
		b.sees(`[data-server="notes"] header`, "Not trusted")
		writer.Call("add", `{"text":"two"}`).Refused("server_untrusted")
		notes.WantCalls("add", 1)
		ledger.WantCalls("post_entry", 2)

		lena := w.signIn(open(), "lena", "/tools")
		lena.sees(of("add", ".quiet"), "some pass")
		Want(t, "an approver's buttons", lena.eval(`document.querySelectorAll("#page button, .rules").length`), "0")
		lena.show("/calls/" + host.Call("send_payment", `{"to":"Acme"}`).Held())
		lena.click("#always")
		lena.sees("#edit", "Only an admin signs the policy")
		lena.sees("#lines", `args.to == "Acme"`)
	})
}

func TestAReviewThatSaysItSignsNoClassSignsNone(t *testing.T) {
	open := chromium(t)
	w := harness.New(t)
	ledger := w.Ledger("ledger")
	w.Signed(people + teamLedger)
	AddDescribed(ledger.Server, "list_accounts", "Lists the accounts.")
	AddDescribed(ledger.Server, "close_year", "Closes the year.")
	host := Bookkeeper(w)
	host.Tools()
	w.EditPolicy(`"get_*": read`, `"get_*": read, list_accounts: read`) // which is a part of what is proposed
	b := open()
	b.unlocked(w)
	b.sees(".bar", "This signs no class")
	b.click(of("list_accounts", ".accept"))
	b.sees("#toast", "No class was signed")
	awaitTool(t, host, "list_accounts")
	host.Call("list_accounts", `{}`).Held()
}

func TestAServerThatFailsAfterTrustShowsItsError(t *testing.T) {
	inEveryTeam(t, func(t *testing.T, w *team, open func() *tab) {
		ledger, script := w.Ledger("ledger"), filepath.Join(w.Home, "books.sh")
		w.WriteFile(script, "echo 'cannot open <b>books.db' >&2; exit 3")
		w.start(`
			servers:
			  books:
			    command: [sh, ` + harness.Quote(script) + `]`)
		w.agent("bookkeeper", "books").Request("tools/list", "{}")
		b := w.signIn(open(), "dana", "/")
		b.click("#queue li a")
		b.sees(".tags", "Not trusted")
		b.click("#approve")
		b.sees("#toast", "Trusted")
		w.agent("bookkeeper", "books").Request("tools/list", "{}")
		b.show("/")
		b.sees("#queue", "Did not start")
		b.click("#queue li a")
		b.sees(".failure", "cannot open <b>books.db")
		b.inspect("failure")
		b.show("/tools")
		b.sees(".failure", "cannot open <b>books.db")

		b.check(nil, os.WriteFile(script, []byte("exec '"+strings.Join(ledger.Command, "' '")+"'"), 0o600))
		harness.Eventually(t, "the error to go", func() bool {
			w.agent("bookkeeper", "books").Request("tools/list", "{}")
			return b.eval(find(".failure")) == "null"
		})
		b.sees(".standing", "7 definitions to review")
	})
}
