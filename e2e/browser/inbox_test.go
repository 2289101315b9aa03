package browser

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

const people = `
	approvers:
	  dana: {key: {{key "dana"}}}
	  lena: {key: {{key "lena"}}}
	  omar: {key: {{key "omar"}}}
	admins: {approvers: [dana], quorum: 1}
	agents:
	  coder: {for: omar}
	  bookkeeper: {for: omar}
`

func answers(url string) bool {
	response, err := http.Get(url)
	return err == nil && response.Body.Close() == nil
}

// newWorld is one whose gateways serve the inbox, as they do on a laptop.
func newWorld(t *testing.T) *harness.World {
	w := harness.New(t)
	w.Env = append(w.Env, "WRITEHOLD_INBOX=")
	return w
}

// files is the policy's entry for the reference filesystem server on dir.
func files(w *harness.World, dir string) string {
	server := harness.Node(w.T, "node_modules/.bin/mcp-server-filesystem")
	w.Env = append(w.Env, "PATH="+strings.Join([]string{filepath.Dir(server[1]), filepath.Dir(harness.Binary(w.T)), os.Getenv("PATH")}, string(os.PathListSeparator)))
	return `
		servers:
		  files:
		    command: [mcp-server-filesystem, .]
		    cwd: ` + harness.Quote(dir) + `
		    tools:
		      read_*: read
		      list_*: read
		      write_file:
		        class: act
		        scope: path
		        purpose: Replaces a file in the project.
		        preview:
		          tool: read_text_file
		          args: {path: args.path}
		          missing: error.startsWith("ENOENT")
		          before: preview.content
		          after: args.content`
}

func TestWriteArrivesAsADiffAndAPasskeyApprovesIt(t *testing.T) {
	open, w := chromium(t), newWorld(t)
	w.Signed(people + files(w, w.Dir))
	w.As("dana", "trust", "files").OK()
	notes := filepath.Join(w.Dir, "notes.txt")
	w.WriteFile(notes, "Monday\ncall the bank\n")
	host := w.Run("files", "--agent", "coder")
	b := open().signIn(w, "dana", "/")
	b.sees("#page", "You are up to date")

	write := host.Begin("write_file", Writing(notes, "Monday\ncall the auditor\n"))
	b.sees(".diff del", "call the bank")
	b.sees(".diff ins mark", "auditor")
	b.ready("#approve")
	b.press("a")
	harness.Contains(t, w.ReadFile(notes), "bank")
	b.press("\r")
	id := write.Result().OK().Call.ID
	harness.Contains(t, w.ReadFile(notes), "auditor")
	b.sees(".tags", "Succeeded")
	b.sees(".timeline", "Approved by dana")
	harness.Contains(t, w.WantEvents(id, "pending", "decision", "approved", "sending", "succeeded")[1].Line, `"signature":"passkey `)

	// The same file again: a warning, and then a grant for its folder.
	write = host.Begin("write_file", Writing(notes, "Tuesday\n"))
	b.sees(".callout", "A like call was sent")
	b.ready("#approve")
	b.press("g")
	b.fill("#uses", "2")
	b.sees(".terms", "at most 2")
	b.click("#approve")
	write.Result().OK()
	host.Call("write_file", Writing(filepath.Join(w.Dir, "more.txt"), "by grant")).OK()
	b.press("4")
	b.sees(".note", "1 of 2 used")
	b.click(".revoke")
	b.sees("#page", "No grant is open")

	// Another gateway takes the inbox over, and the session with it.
	second := w.Run("files", "--agent", "coder")
	host.Kill()
	var large strings.Builder
	for i := 0; large.Len() < 512<<10; i++ {
		fmt.Fprintf(&large, "%d %s\n", i, strings.Repeat("word ", 20))
	}
	b.press("1")
	write = second.Begin("write_file", Writing(notes, large.String()+"the very last line\n"))
	b.sees(".bar", "You approve all")
	b.click(".pages a:last-child")
	b.sees(".diff ins", "the very last line")
	b.click("#approve")
	write.Result().OK()
	harness.Contains(t, w.ReadFile(notes), "the very last line")
	w.CLI("audit", "verify").OK()
}

const ledgerPolicy = people + `
	approval: {wait: 0s}
	servers:
	  ledger:
	    {{launch "ledger"}}
	    tools: {"get_*": read, "post_*": act, send_payment: act}
	rules:
	  - {name: payments, ask: ledger.send_payment, quorum: 2}`

func TestQuorumOwnApprovalAndRejection(t *testing.T) {
	open, w := chromium(t), newWorld(t)
	ledger := w.Ledger("ledger")
	w.Signed(ledgerPolicy)
	host := w.Run("ledger", "--agent", "bookkeeper")
	id := host.Call("send_payment", `{"to":"Acme Paper","amount":120}`).Held()

	omar := open()
	omar.open(address(w) + "/calls/" + id)
	omar.sees("#door", "Sign in")
	harness.Lacks(t, omar.eval("document.documentElement.outerHTML"), "Acme", "send_payment", "bookkeeper")
	omar.signIn(w, "omar", "/calls/"+id).sees(".bar", "somebody else has to approve")
	// His page has no such button, and the answer is the same if he makes one.
	omar.eval(find(".choices") + `.insertAdjacentHTML("beforeend", '<button id="own" name="verdict" value="approve">Approve</button>')`)
	omar.click("#own")
	omar.sees("#toast", "the agent acts for them")

	dana, lena := open().signIn(w, "dana", "/calls/"+id), open().signIn(w, "lena", "/calls/"+id)
	dana.click("#approve")
	dana.sees(".bar", "You have approved")
	host.Wait(id).Held()
	lena.sees(".bar", "1 of 2 approvals: dana")
	lena.click("#approve")
	w.AwaitState(id, "approved")
	host.Wait(id).OK()
	ledger.WantCalls("send_payment", 1)

	id = host.Call("post_entry", `{"amount":5}`).Held()
	dana.click(`#queue a[href$="` + id + `"]`)
	dana.sees(".facts", id)
	dana.ready("#approve")
	dana.click("#why")
	dana.press("\r")
	dana.sees("#toast", "Say why")
	dana.press("wrong month")
	// What arrives meanwhile must not take away what she has typed.
	together := []string{host.Call("post_entry", `{"amount":6}`).Held(), host.Call("post_entry", `{"amount":7}`).Held()}
	dana.sees("#total", "3")
	dana.ready("#reject")
	dana.press("\r")
	w.AwaitState(id, "rejected")
	harness.Contains(t, host.Wait(id).Refused("rejected").Text, "wrong month")

	dana.until(`location.pathname.endsWith("` + together[0] + `") && ` + find(`[aria-current][href$="`+together[0]+`"]`))
	dana.ready("#approve")
	dana.click("#choose-" + together[0])
	dana.click("#choose-" + together[1])
	dana.press("t")
	dana.sees("h1", "2 calls together")
	dana.click("#approve")
	dana.sees("#toast", "Signed for 2 calls")
	for _, id := range together {
		host.Wait(id).OK()
		w.WantEvents(id, "pending", "decision", "approved", "sending", "succeeded")
	}
	ledger.WantCalls("post_entry", 2)
}

func TestServedInboxEnrolsByPasteAndAnAdminRemoves(t *testing.T) {
	b, w := chromium(t)(), newWorld(t)
	w.Ledger("ledger")
	w.Signed(ledgerPolicy)
	w.CLI("serve", "--inbox", "0.0.0.0:0").Exits(2).Says("--inbox-url")
	harness.Lacks(t, w.Serve().Stderr(), "inbox")
	harness.Contains(t, w.Serve("--inbox", "localhost:0").Stderr(), "the inbox is at")
	harness.Eventually(t, "its address in the status", func() bool {
		var status struct{ Inbox string }
		w.CLI("status", "--json").JSON(&status)
		return answers(status.Inbox)
	})

	// The command only prints the remote address; the page is this one.
	b.open(address(w) + "/enrol")
	b.click("#enrol button")
	b.sees("#fingerprint", "-")
	fingerprint := b.eval(find("#fingerprint") + ".innerText")
	w.Terminal("passkey", "add", "--inbox-url", "https://inbox.example.com", "--name", "phone", "--key", w.Key("lena")).
		Answer("paste", b.eval(find("#text")+".value")).Answer(fingerprint+`(?s:.*)\[y/n\]`, "y").Finish().OK()
	w.CLI("passkey", "list").Says(fingerprint, "lena", "phone", "https://inbox.example.com")
	b.open(address(w))
	b.click("#sign-in button")
	b.sees("#door-error", "used elsewhere")
	w.As("omar", "passkey", "remove", fingerprint).Exits(1).Says("only lena or an admin")
	w.As("dana", "passkey", "remove", fingerprint).OK()
	w.CLI("passkey", "list").Says("No passkey")
}

// unlocked runs `inbox --web` as dana and signs in with its code.
func (b *tab) unlocked(w *harness.World) (*harness.Terminal, string) {
	b.t.Helper()
	term := w.Terminal("inbox", "--web", "--no-browser", "--key", w.Key("dana"))
	url, code := invitation(b.t, term)
	b.open(url)
	b.fill("#code", code+"\r")
	b.until(find("#approver") + `.textContent == "dana"`)
	return term, url
}

func TestUnlockedKeyTrustsAcceptsResolvesAndKeepsTextInert(t *testing.T) {
	const hostile = "<img src=x onerror=alert(1)><b>bold</b> \x1b[2J <!channel> \u202egnp.exe"
	open, w := chromium(t), harness.New(t)
	ledger := w.Ledger("ledger")
	ledger.AddTool(`{"name":"note","description":`+harness.Quote(hostile)+`,"inputSchema":{"type":"object"}}`, harness.Drop)
	w.WritePolicy(strings.Replace(ledgerPolicy, "send_payment: act", "send_payment: act, note: {class: act, show: [text]}", 1))
	w.As("dana", "apply").OK()
	b := open()
	term, _ := b.unlocked(w)
	inert := func(selector string) {
		t.Helper()
		b.sees(selector, `<img src=x onerror=alert(1)><b>bold</b> \u001b[2J <!channel> \u202egnp.exe`)
		harness.Lacks(t, b.eval("document.body.innerHTML"), "<b>bold", "\x1b", "\u202e")
	}

	host := w.Run("ledger", "--agent", "bookkeeper")
	host.Call("get_balance", "{}").Refused("server_untrusted")
	b.sees(".fields", ledger.Command[0])
	b.click("#approve")
	b.sees("#toast", "Trusted")
	host.Tools()
	inert(".description")
	b.click("#approve")
	b.sees("#toast", "Accepted 8 definitions")

	arguments := `{"text":` + harness.Quote(hostile) + `}`
	id := host.Call("note", arguments).Held()
	inert("#queue")
	inert(".fields")
	b.click("#approve")
	w.AwaitState(id, "approved")
	host.Wait(id).Refused("outcome_uncertain")
	b.sees(".callout", "may or may not")
	b.click("#not-happened")
	w.AwaitState(id, "not_happened")

	id = host.Call("note", arguments).Held()
	w.As("lena", "reject", id, "--reason", hostile).OK()
	b.press("2")
	b.fill("#search", "rejected onerror")
	b.until(`document.querySelectorAll(".events li").length == 1`)
	inert(".events")
	b.click(".events a")
	inert(".callout")
	inert(".timeline")

	if stored := b.eval("document.cookie + localStorage.length + sessionStorage.length"); stored != "00" {
		t.Errorf("the browser has stored something of a session that can sign: %s", stored)
	}
	b.click("#sign-out")
	term.Finish().OK().Says("The key is locked")
}

func TestDemoIsDecidedInTheInbox(t *testing.T) {
	b, w := chromium(t)(), newWorld(t)
	w.Env = append(w.Env, "BROWSER=true") // a program that opens nothing
	term := w.Terminal("demo", "--dir", filepath.Join(w.Dir, "demo"))
	harness.Eventually(t, "the demo's link", func() bool { return strings.Contains(term.Stderr(), "A read passes") })
	_, link, _ := strings.Cut(term.Stderr(), "http://")
	b.open("http://" + strings.Fields(link)[0])
	b.sees(".change", "Packing machine")
	b.click("#approve")
	b.sees(".fields ins", "SCAM")
	b.ready("#approve")
	b.press("r")
	b.fill("#reason", "It is a scam\r")
	if DemoPushes(w) {
		b.sees(".change", "Allow refunds")
		b.click("[name=risks]")
		b.click("#approve")
	}
	term.Answer("Press Enter", "").Finish().OK().Says("approved", "rejected")
}
