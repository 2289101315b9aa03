package policy

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"runtime"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// Both are made up, and written in parts so that scanners pass over this file.
const (
	shapedToken = "ghp" + "_4kT9wQ2mZx7LbV1nRc8YdF3hJs6PaE0uGi5o"
	heldSecret  = "c0rrect/" + "horse+battery"
)

func TestACredentialOnItsWayOutAsksAndNoGrantAnswers(t *testing.T) {
	w, ledger := Books{
		Server: `env: {LEDGER_PASSWORD: "${env:SECRET}"}`, Rules: []string{`{name: entries, allow: ledger.post_entry}`},
		Prepare: func(w *harness.World, _ *harness.Ledger) { w.Env = append(w.Env, "SECRET="+heldSecret) },
	}.Open(t)
	host := Bookkeeper(w)
	w.As("dana", "grant", host.Call("send_payment", Entry).Held(), "--unbounded").OK()
	host.Call("send_payment", Amount(1)).OK()
	for secret, kind := range map[string]string{shapedToken: "a GitHub token", heldSecret: "a credential that writehold holds"} {
		arguments := `{"amount":1,"memo":"use ` + secret + `"}`
		host.Call("post_entry", arguments).OK() // it stays inside
		id := host.Call("send_payment", arguments).Held()
		w.CLI("show", id).Says("args.memo holds what looks like " + kind)
		w.As("dana", "grant", id, "--unbounded").Exits(1).Says("an approval of its own")
		harness.Lacks(t, w.CLI("audit", "export").Stdout+w.Logs(), secret)
		w.As("dana", "approve", id).OK()
		host.Wait(id).OK()
	}
	ledger.WantCalls("send_payment", 3)
}

func TestWhatWriteholdHoldsNeverReachesAHost(t *testing.T) {
	b := Books{Tool: "leak: act", Rules: []string{AllowEverything}}
	b.Top = `guardrails: {credentials: deny}`
	b.Prepare = func(w *harness.World, _ *harness.Ledger) {
		w.Env = append(w.Env, "SECRET="+heldSecret, "FOLDER=/srv/books-2027")
	}
	for name, setting := range map[string]string{
		"variable": `env: {LEDGER_PASSWORD: "${env:SECRET}", BOOKS: "${env:FOLDER}"}`,
		"header":   `headers: {Authorization: "Bearer ${env:SECRET}", X-Books: "${env:FOLDER}"}`,
	} {
		t.Run(name, func(t *testing.T) {
			b, prepare := b, b.Prepare
			b.Server, b.OverHTTP = setting, name == "header"
			b.Prepare = func(w *harness.World, ledger *harness.Ledger) {
				prepare(w, ledger)
				escaped := `c0rrect\/horse\u002bbattery in /srv/books-2027 ` + shapedToken
				ledger.AddPlainTool("get_leak", harness.Fail(-32000, "bad password "+heldSecret))
				ledger.AddPlainTool("leak", func(x *harness.Exchange) {
					x.Send(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"error","data":"` + escaped + `"}}`)
					x.Reply(`{"content":[{"type":"text","text":"` + escaped + `"}]}`)
				})
			}
			w, _ := b.Open(t)
			host := Bookkeeper(w)
			Want(t, "the result", host.Call("leak", `{}`).OK().Text, "[hidden] in /srv/books-2027 "+shapedToken)
			harness.Contains(t, host.AwaitMethod("notifications/message").Raw, "[hidden]")
			harness.Contains(t, host.Request("tools/call", `{"name":"get_leak"}`).Raw, "bad password [hidden]")
			harness.Contains(t, host.Call("send_payment", `{"amount":1,"memo":"`+heldSecret+`"}`).Refused("guardrail").Text, "args.memo")
			for _, m := range host.Received() {
				harness.Lacks(t, m.Raw, "c0rrect")
			}
		})
	}
}

func TestOtherRedactionIsByThePolicyOnly(t *testing.T) {
	w, _ := Books{Tool: `"*_card": {class: read, redact: [credentials, '\d{4}-\d{4}']}` + "\n\t\t      new_card: {class: act, redact: credentials}",
		Prepare: func(_ *harness.World, ledger *harness.Ledger) {
			for _, name := range []string{"show_card", "new_card"} {
				ledger.AddPlainTool(name, harness.Text("1234-5678 "+shapedToken))
			}
		}}.Open(t)
	host := Bookkeeper(w)
	Want(t, "a read", host.Call("show_card", `{}`).OK().Text, "[hidden] [hidden]")
	id := host.Call("new_card", `{}`).Held()
	w.As("dana", "approve", id).OK()
	for range 2 { // the second is a replay
		result := host.Wait(id).OK()
		harness.Contains(t, result.Text, "1234-5678 [hidden]")
	}
}

func TestTheExternalCheckOnlyTightensAndFailsClosed(t *testing.T) {
	var check *harness.Receiver
	b := Books{Rules: []string{`{name: small, allow: ledger.post_entry, when: args.amount < 100}`, `{name: huge, deny: ledger.post_entry, when: args.amount > 1000}`}}
	b.Top = `guardrails: {check: {url: "${env:CHECK}/check", token: "${env:SECRET}", timeout: 3s}}`
	b.Prepare = func(w *harness.World, _ *harness.Ledger) {
		check = w.Receiver()
		w.Env = append(w.Env, "CHECK="+check.URL, "SECRET="+heldSecret)
	}
	w, ledger := b.Open(t)
	host := Bookkeeper(w)
	answer := func(body string) {
		check.Answer(func(out http.ResponseWriter, _ *http.Request, _ harness.Post) { io.WriteString(out, body) })
	}

	answer(`{"verdict":"allow"}`)
	host.Call("get_draft", `{"id":"d1"}`).OK()
	host.Call("post_entry", Amount(1)).OK()
	host.Call("post_entry", Amount(500)).Held()
	host.Call("post_entry", Amount(5000)).Refused("policy_denied")
	posts := check.Posts("/check")
	Want(t, "the number of questions", len(posts), 2)
	Want(t, "the token", posts[0].Header.Get("Authorization"), "Bearer "+heldSecret)
	harness.Contains(t, posts[0].Body, `"tool":"post_entry"`, `"verdict":"allow"`)
	harness.Lacks(t, posts[0].Body, "rent")

	answer(`{"verdict":"ask","reason":"odd memo"}`)
	id := host.Call("post_entry", Amount(2)).Held()
	w.CLI("show", id).Says("odd memo")
	w.As("dana", "grant", id, "--unbounded").Exits(1)
	for i, body := range []string{`{"verdict":"deny","reason":"odd memo"}`, ``, `{}`, `{"verdict":"ALLOW"}`, `{"verdict":"deny","verdict":"allow"}`} {
		answer(body)
		host.Call("post_entry", Amount(10+i)).Refused("guardrail")
	}
	check.Answer(func(out http.ResponseWriter, r *http.Request, _ harness.Post) {
		http.Redirect(out, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	host.Call("post_entry", Amount(20)).Refused("guardrail")
	Want(t, "the number of redirects followed", len(check.Posts("/elsewhere")), 0)
	ledger.WantCalls("post_entry", 1)
	harness.Lacks(t, w.CLI("audit", "export").Stdout, "odd memo")

	w.EditPolicy("timeout: 3s", "timeout: 1s, payloads: true")
	check.Answer(func(_ http.ResponseWriter, r *http.Request, _ harness.Post) { <-r.Context().Done() })
	harness.Contains(t, Bookkeeper(w).Call("post_entry", Amount(30)).Refused("guardrail").Text, "did not answer in time")
	harness.Contains(t, fmt.Sprint(check.Posts("/check")), `"arguments":`+Amount(30))
}

var closedBooks = Books{Signed: true, Rules: []string{
	AllowEverything,
	`{name: closed, deny: ledger.post_entry, exceptions: true, quorum: 2}`,
	`{name: huge, deny: ledger.post_entry, when: args.amount > 1000}`,
}}

// except has dana and lena sign an exception for a denied call, and returns its id.
func except(w *harness.World, denied string, flags ...string) string {
	w.T.Helper()
	for _, person := range []string{"dana", "lena"} {
		w.As(person, append([]string{"exception", denied, "--reason", "the auditor asked"}, flags...)...).OK()
	}
	return GrantsOf(w)[0].ID
}

func TestAnExceptionLiftsOneDenyToAnAskForOneRun(t *testing.T) {
	w, ledger := closedBooks.Open(t)
	otherRun := below(w, "another-host", asHost, "ledger")
	host := Bookkeeper(w)
	denied := host.Call("post_entry", Entry).Refused("policy_denied").Call.ID
	w.As("dana", "exception", denied).Exits(1).Says("written reason")
	w.As("dana", "exception", denied, "--reason", "r", "--for", "2d").Exits(1).Says("at most")
	w.As("omar", "exception", denied, "--reason", "r").Exits(1).Says("may not")
	w.As("dana", "exception", host.Call("post_entry", Amount(5000)).Call.ID, "--reason", "r").Exits(1).Says("rule huge")

	w.As("dana", "exception", denied, "--reason", "the auditor asked").OK().Says("not yet live")
	host.Call("post_entry", Entry).Refused("policy_denied")
	w.As("lena", "grant", "sign", GrantsOf(w)[0].ID).OK().Says("the auditor asked")
	otherRun.Call("post_entry", Amount(1)).Refused("policy_denied")
	host.Call("post_entry", Amount(5000)).Refused("policy_denied")

	id := host.Call("post_entry", Entry).Held()
	w.As("dana", "grant", id, "--unbounded").Exits(1)
	w.As("dana", "approve", id).OK()
	host.Wait(id).Held()
	w.As("lena", "approve", id).OK()
	host.Wait(id).OK()
	ledger.WantCalls("post_entry", 1)
	harness.Contains(t, RecordsOf(w, "granted")[0].Line, `"reason":"the auditor asked"`, denied)
	harness.Contains(t, RecordsOf(w, "sending")[0].Line, `"exceptions":["`+GrantsOf(w)[0].ID)
	w.CLI("audit", "verify").OK()
}

func TestAnApprovedCallIsNotSentOnceItsExceptionHasEnded(t *testing.T) {
	w, ledger := closedBooks.Open(t)
	host := Bookkeeper(w)
	for _, end := range []func(exception string){
		func(exception string) { w.CLI("grant", "revoke", exception).OK() },
		func(exception string) { w.SQL(`UPDATE grants SET expires_at = 1 WHERE id = ?`, exception) },
	} {
		exception := except(w, host.Call("post_entry", Entry).Refused("policy_denied").Call.ID)
		id := host.Call("post_entry", Entry).Held()
		w.As("dana", "approve", id).OK()
		w.As("lena", "approve", id).OK()
		end(exception)
		host.Wait(id).Refused("policy_denied")
		w.WantState(id, "invalidated")
	}
	ledger.WantCalls("post_entry", 0)
}

func TestAServerThatDiesTakesNoCredentialWithItsLastWords(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs sh")
	}
	t.Parallel()
	w := harness.New(t)
	file := filepath.Join(w.Home, "login")
	w.WriteFile(file, heldSecret+"\n")
	w.TrustConfig(`
		servers:
		  broken:
		    command: [sh, -c, 'echo "cannot log in with $LOGIN." >&2']
		    env: {LOGIN: ` + harness.Quote("${file:"+file+"}") + `}`)
	host := w.Run("broken")
	harness.Contains(t, host.Call("anything", `{}`).Refused("upstream_unavailable").Text, "cannot log in with [hidden].")
	harness.Contains(t, host.Stderr(), "cannot log in with [hidden].")
	harness.Lacks(t, host.Stderr(), "c0rrect")
}
