package browser

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// stall keeps the page from learning anything by itself, so that it is the person's click that meets a change.
func (b *tab) stall() {
	b.t.Helper()
	b.eval(`(real => { window.fetch = (path, options) =>
		options?.headers?.["Inbox-Refresh"] ? new Promise(() => {}) : real(path, options) })(fetch)`)
	b.askAgain()
}

// askAgain has the page drop its request for news and make another, as it does when it comes into view.
func (b *tab) askAgain() {
	b.t.Helper()
	b.eval(`document.dispatchEvent(new Event("visibilitychange"))`)
}

// reload loads the page afresh, and returns once the old one is gone.
func (b *tab) reload() {
	b.t.Helper()
	b.eval("window.old = true, location.reload()")
	b.until("!window.old")
}

// back presses the browser's button.
func (b *tab) back() { b.t.Helper(); b.eval("history.back()") }

// setHidden tells the page that it is out of view, or back. A headless browser never hides a tab by itself.
func (b *tab) setHidden(hidden bool) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`Object.defineProperty(document, "hidden", {value: %t, configurable: true})`, hidden))
	b.askAgain()
}

// lacks fails the test if the page shows any of parts.
func (b *tab) lacks(parts ...string) {
	b.t.Helper()
	harness.Lacks(b.t, b.eval("document.title + document.body.innerText"), parts...)
}

func (b *tab) holds(selector, value string) {
	b.t.Helper()
	b.until(find(selector) + ".checkVisibility() && " + find(selector) + ".value == " + harness.Quote(value))
}

// endSessions makes every session too old, or under passkeys, whose life is fixed, rotates the store's key.
func (w *team) endSessions() (allowNew func()) {
	w.T.Helper()
	if !w.sso {
		w.CLI("key", "rotate").OK()
		return func() {}
	}
	w.EditPolicy("client_id: inbox", "session: 1ms\n  client_id: inbox")
	w.As("dana", "apply").OK()
	return func() {
		w.EditPolicy("session: 1ms\n  ", "")
		w.As("dana", "apply").OK()
	}
}

func TestExpiryKeepsAReasonAndSaysThatAClickWasNotTaken(t *testing.T) {
	inEveryTeam(t, func(t *testing.T, w *team, open func() *tab) {
		ledger := w.Ledger("ledger")
		host := w.start(teamLedger).agent("bookkeeper", "ledger")
		id := host.Call("post_entry", `{"amount":5}`).Held()
		b := w.signIn(open(), "lena", "/calls/"+id)

		b.ready("#approve")
		b.stall()
		allowNew := w.endSessions()
		b.click("#approve")
		b.sees("#door-note", "Your click on “Approve” was not taken, because your session had ended")
		b.lacks("post_entry")
		b.inspect("expired")
		allowNew()
		b.click("#sign-in button")
		b.sees("#toast", "“Approve” was not taken")
		b.inspect("not-taken")
		w.WantState(id, "pending")

		// A reload loses no reason either, and this time the page finds out by itself that the session has ended.
		b.click("#why")
		b.fill("#reason", "wrong <b>month")
		b.reload()
		b.holds("#reason", "wrong <b>month")
		allowNew = w.endSessions()
		b.askAgain()
		b.sees("#door-note", "What you typed is kept")
		allowNew()
		b.click("#sign-in button")
		b.holds("#reason", "wrong <b>month")
		b.click("#reject")
		w.AwaitState(id, "rejected")
		harness.Contains(t, host.Wait(id).Refused("rejected").Text, "wrong <b>month")
		ledger.WantCalls("post_entry", 0)
	})
}

func TestARestartBehindNginxDrawsNo502AndLosesNothing(t *testing.T) {
	inEveryTeam(t, func(t *testing.T, w *team, open func() *tab) {
		ledger := w.Ledger("ledger")
		w.start(teamLedger)
		b := w.signIn(open(), "lena", "/")
		b.sees("#page", "up to date")
		w.stop()
		b.sees("#offline", "Not connected")
		b.sees("#unknown", "cannot tell whether something waits")
		b.lacks("up to date", "Nothing is waiting", "Bad Gateway", "nginx/")
		b.inspect("offline")
		b.click(`.top nav a[href="/history"]`)
		b.sees("#toast", "cannot be reached")
		b.lacks("Bad Gateway", "nginx/")
		w.restart()
		b.sees("h1", "History")

		host := w.agent("bookkeeper", "ledger")
		id, other := host.Call("post_entry", `{"amount":5}`).Held(), host.Call("post_entry", `{"amount":6}`).Held()
		b.click(`.top nav a[href="/"]`)
		b.click(`#queue a[href$="` + id + `"]`)
		b.ready("#approve")
		w.stop()
		b.click("#approve")
		b.sees("#toast", "Your click on “Approve” was not taken, because the inbox could not be reached")
		b.click("#why")
		b.fill("#reason", "wrong month")
		b.sees("#offline", "Not connected")
		b.lacks("Bad Gateway", "nginx/")
		b.inspect("offline-call")
		w.restart()
		b.until(find("#offline") + ".hidden")
		b.holds("#reason", "wrong month")
		w.WantState(id, "pending")

		// A link that failed is followed once the gateway is back, and the reason does not go along.
		w.stop()
		b.eval(find(`#queue a[href$="`+other+`"]`) + ".click()")
		b.sees("#toast", "cannot be reached")
		w.restart()
		b.sees(".facts", other)
		b.click("#why")
		b.holds("#reason", "")
		b.fill("#reason", "twice")

		// When the post leaves and its answer is lost, the page claims neither outcome.
		b.eval(`(real => { window.fetch = async (path, options) => {
			const response = await real(path, options)
			if (path != (document.body.dataset.mode == "sso" ? "/api/decide" : "/api/assertion")) return response
			await response.text()
			throw new TypeError("lost")
		}})(fetch)`)
		b.click("#reject")
		b.sees("#toast", "“Reject” may or may not have been taken")
		if w.sso {
			w.AwaitState(other, "rejected")
		}
		ledger.WantCalls("post_entry", 0)
	})
}

// spy has the page note the header with which it next asks, as window.bearer.
const spy = `(real => { window.fetch = (path, options) =>
	(window.bearer ??= options?.headers?.Authorization, real(path, options)) })(fetch)`

func TestSignOutEndsEveryTabAndTheAccountCanChange(t *testing.T) {
	inEveryTeam(t, func(t *testing.T, w *team, open func() *tab) {
		ledger := w.Ledger("ledger")
		id := w.start(teamLedger).agent("bookkeeper", "ledger").Call("post_entry", `{"amount":5}`).Held()
		elsewhere := w.signIn(open(), "lena", "/calls/"+id)
		first := w.signIn(open(), "lena", "/calls/"+id)
		second, asleep := first.another(), first.another()
		second.open(w.URL + "/calls/" + id)
		second.ready("#approve")
		// A tab that the browser has frozen hears nothing from the others.
		const noChannel = "BroadcastChannel = class { postMessage() {} };"
		deaf := page.AddScriptToEvaluateOnNewDocumentParams{Source: noChannel + spy}
		asleep.check(chromedp.Call(asleep.ctx, page.AddScriptToEvaluateOnNewDocument, deaf))
		asleep.open(w.URL + "/calls/" + id)
		asleep.ready("#approve")
		asleep.stall()

		first.click("#sign-out")
		first.sees("#door-note", "You are signed out, in every tab")
		first.inspect("signed-out")
		second.sees("#sign-in", "Sign in")
		second.lacks("post_entry")
		asleep.click("#approve")
		asleep.sees("#door-note", "“Approve” was not taken")
		w.WantState(id, "pending")

		// Lana differs from Dana and from Lena by one letter, and has no entry.
		next := "lana"
		if !w.sso {
			next = "dana"
			first = first.another() // with an authenticator that has only her passkey
		}
		w.signIn(first, next, "/calls/"+id)
		asleep.eval(`fetch("/ui/queue", {headers: {Authorization: bearer}}).then(r => window.answered = r.status)`)
		asleep.until("answered == 401")
		elsewhere.reload()
		elsewhere.signedInAs("lena")
		first.click("#approve")
		w.AwaitState(id, "approved")
		harness.Contains(t, w.CLI("show", id).OK().Stdout, next)
		ledger.WantCalls("post_entry", 0)
	})
}

func TestBackLeadsOnAfterAReloadAndARefusedPersonTriesAnotherAccount(t *testing.T) {
	atBothSizes(t, func(t *testing.T, open func() *tab) {
		w := newTeam(t, setup{sso: true, nginx: true})
		w.Ledger("ledger")
		w.start(teamLedger)
		b := open()
		b.open(w.URL + "/tools")
		b.click("#sign-in button")
		b.until(find("[name=login]"))
		b.back()
		b.click("#sign-in button")
		b.fill("[name=login]", "dnaa\r")
		b.sees("#door-error", "dnaa@example.com looks like the approver dana")
		b.inspect("refused")
		b.click("#other-account")
		b.fill("[name=login]", "dana\r")
		b.sees("h1", "Tools")

		b.click(`.top nav a[href="/grants"]`)
		b.sees("h1", "Grants")
		b.click(`.top nav a[href="/history"]`)
		b.sees("h1", "History")
		length := b.eval("history.length")
		b.reload()
		b.sees("h1", "History")
		Want(t, "the length of the history", b.eval("history.length"), length)
		for _, earlier := range []string{"Grants", "Tools"} {
			b.back()
			b.sees("h1", earlier)
		}
		b.eval("history.forward()")
		b.sees("h1", "Grants")
	})
}

func TestAHiddenTabCountsAndTimesNameTheirZone(t *testing.T) {
	atBothSizes(t, func(t *testing.T, open func() *tab) {
		w := newTeam(t, withPasskeys)
		w.Ledger("ledger")
		host := w.start(teamLedger).agent("bookkeeper", "ledger")
		b := open()
		tokyo := emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Tokyo"}
		b.check(chromedp.Call(b.ctx, emulation.SetTimezoneOverride, tokyo))
		w.signIn(b, "lena", "/").sees("#page", "up to date")
		b.setHidden(true)
		id := host.Call("post_entry", `{"amount":5}`).Held()
		b.until(`document.hidden && document.title == "(1) writehold"`)
		harness.Lacks(t, w.CLI("log").OK().Stdout, "opened")

		b.setHidden(false)
		b.click(`#queue a[href$="` + id + `"]`)
		b.sees(".timeline time", "GMT+9")
		b.click(`.top nav a[href="/history"]`)
		b.sees("h1", "History")
		b.until(`[...document.querySelectorAll("#page time")].every(e => e.title.includes("GMT+9") &&
			(e.dataset.as != "clock" || e.innerText.includes("GMT+9")))`)
	})
}

func TestALockedKeyIsSaidToBeLocked(t *testing.T) {
	atBothSizes(t, func(t *testing.T, open func() *tab) {
		w := harness.New(t)
		ledger := w.Ledger("ledger")
		w.Signed(ledgerPolicy)
		host, b := w.Run("ledger", "--agent", "bookkeeper"), open()
		locked := func(b *tab) {
			t.Helper()
			b.sees("#locked", "Your key is locked")
			b.lacks("up to date", "Nothing is waiting", "unlocked", "post_entry", "Sign in")
		}

		term, url := b.unlocked(w)
		b.sees("#page", "up to date")
		other := b.another()
		other.open(url)
		codes := regexp.MustCompile(`Code: (\S{9})`)
		harness.Eventually(t, "a second code", func() bool { return len(codes.FindAllString(term.Stderr(), -1)) == 2 })
		other.fill("#code", codes.FindAllStringSubmatch(term.Stderr(), -1)[1][1]+"\r")
		other.signedInAs("dana")
		b.click("#sign-out")
		locked(b)
		locked(other)
		b.inspect("locked")
		term.Finish().OK()

		// The command ends under an open page, as it does when nobody has used it. A call arrives afterwards.
		term, _ = b.unlocked(w)
		b.sees("#page", "up to date")
		term.Signal(os.Interrupt)
		term.Finish().Says("The key is locked")
		id := host.Call("post_entry", `{"amount":5}`).Held()
		locked(b)

		term, _ = b.unlocked(w)
		b.click(`#queue a[href$="` + id + `"]`)
		b.click("#why")
		b.fill("#reason", "wrong month")
		b.stall()
		term.Kill()
		b.click("#reject")
		locked(b)
		b.sees("#door-note", "“Reject” was not taken. You had typed: wrong month")
		b.inspect("locked-reason")
		w.WantState(id, "pending")
		ledger.WantCalls("post_entry", 0)
	})
}

func TestTheDemosLinkWorksAgain(t *testing.T) {
	w := newWorld(t)
	w.Env = append(w.Env, "BROWSER=true") // a program that opens nothing
	term := w.Terminal("demo", "--dir", filepath.Join(w.Dir, "demo"))
	harness.Eventually(t, "the demo's link", func() bool { return strings.Contains(term.Stderr(), "A read passes") })
	link := regexp.MustCompile(`http://\S+`).FindString(term.Stderr())
	atBothSizes(t, func(t *testing.T, open func() *tab) {
		b := open()
		b.open(link)
		b.sees("#queue", "post_journal_entry")
		// In a tab that shows the door, only the fragment changes, and nothing is loaded.
		b = b.another()
		b.open(strings.Split(link, "#")[0])
		b.ready("#code")
		b.eval("location.assign(" + harness.Quote(link) + ")")
		b.sees("#queue", "post_journal_entry")
	})
	term.Signal(os.Interrupt) // so that it ends its own children
	term.ExitCode()
}
