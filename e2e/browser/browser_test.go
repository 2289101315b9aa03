// Package browser tests the web inbox in Chromium, with virtual passkeys.
package browser

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/webauthn"
	"github.com/chromedp/chromedp"

	"github.com/writehold/writehold/e2e/harness"
	"github.com/writehold/writehold/internal/testenv"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A tab is one person's browser, with an authenticator of its own. An exception
// or a breach of the content security policy in it fails the test.
type tab struct {
	t    *testing.T
	ctx  context.Context
	size size

	strict    atomic.Bool // any error in the console fails the test, even a request that is refused
	inspected []string    // the paths of the pages that inspect has checked
}

// chromium starts a browser, and returns a function that opens a tab with a fresh profile.
func chromium(t *testing.T) func() *tab {
	t.Helper()
	browser := startChromium(t)
	return func() *tab { return newTab(t, browser, desktop, chromedp.WithNewBrowserContext()) }
}

// browsers bounds how many run at once. A test spends half its time waiting, so one for each core keeps the cores busy.
var browsers = make(chan struct{}, runtime.NumCPU())

// startChromium also makes the test a parallel one.
func startChromium(t *testing.T) context.Context {
	t.Helper()
	testenv.Slow(t)
	path := testenv.Program(t, "chromium")
	t.Parallel()
	browsers <- struct{}{}
	t.Cleanup(func() { <-browsers })
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Env("HOME="+t.TempDir()),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		chromedp.Flag("ignore-certificate-errors-spki-list", harness.NginxKeyDigest(t)),
		chromedp.Flag("host-resolver-rules", "MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	browser, stop := chromedp.NewContext(allocator)
	t.Cleanup(stop)
	if err := chromedp.Do(browser); err != nil {
		t.Fatal(err)
	}
	return browser
}

// another opens a second tab in the same profile. It shares the first one's storage, but not its passkey.
func (b *tab) another() *tab { b.t.Helper(); return newTab(b.t, b.ctx, b.size) }

func newTab(t *testing.T, parent context.Context, at size, options ...chromedp.ContextOption) *tab {
	t.Helper()
	ctx, stop := chromedp.NewContext(parent, options...)
	b, console := &tab{t: t, ctx: ctx}, chromedp.Console(ctx)
	var reading sync.WaitGroup
	reading.Go(func() {
		for m, err := range console {
			if err == nil && (m.IsException() || m.Source == "security" || b.strict.Load() && m.Type == chromedp.ConsoleError) {
				t.Errorf("the browser's console: %s", m)
			}
		}
	})
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string](`location.href + "\n" + document.body.innerText`))
			t.Logf("the page: %.3000s", text)
		}
		stop()
		reading.Wait()
	})
	b.check(chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true}))
	b.check(chromedp.Call(ctx, webauthn.Enable, webauthn.EnableParams{}))
	b.check(chromedp.Call(ctx, webauthn.AddVirtualAuthenticator, webauthn.AddVirtualAuthenticatorParams{Options: &webauthn.VirtualAuthenticatorOptions{
		Protocol: "ctap2", Transport: "internal", HasResidentKey: true, HasUserVerification: true, IsUserVerified: true, AutomaticPresenceSimulation: true,
	}}))
	b.resize(at)
	return b
}

func (b *tab) check(_ any, err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	b.check(nil, chromedp.Do(ctx, steps...))
}

func (b *tab) open(url string) { b.t.Helper(); b.do(chromedp.Navigate(url)) }

// press types keys into whatever has the focus. "\r" is Enter.
func (b *tab) press(keys string) { b.t.Helper(); b.do(chromedp.KeyEvent(keys)) }

// eval returns the value of an expression, as text.
func (b *tab) eval(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	b.check(nil, err)
	return value
}

// until waits for an expression to be true. An error is not yet, since the tab may be between two pages.
func (b *tab) until(expression string) {
	b.t.Helper()
	harness.Eventually(b.t, expression, func() bool {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		return err == nil && holds
	})
}

func find(selector string) string { return "document.querySelector(" + harness.Quote(selector) + ")" }

// sees waits until some visible element that matches selector holds text.
func (b *tab) sees(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("[...document.querySelectorAll(%s)].some(e => e.checkVisibility() && e.innerText.includes(%s))", harness.Quote(selector), harness.Quote(text)))
}

const armed = ":not([aria-disabled], [aria-busy] *)"

// ready waits until a control is in view and armed.
func (b *tab) ready(selector string) {
	b.t.Helper()
	b.until(find(selector+armed) + "?.checkVisibility()")
}

// click finds and clicks in one step, since the page may be drawn again between two.
func (b *tab) click(selector string) {
	b.t.Helper()
	b.until("(e => e?.checkVisibility() && (e.focus(), e.click(), true))(" + find(selector+armed) + ")")
}

func (b *tab) fill(selector, text string) {
	b.t.Helper()
	b.click(selector)
	b.eval(find(selector) + ".select()")
	b.press(text)
}

var addressAndCode = regexp.MustCompile(`(?s)(http://localhost:\S+).*Code: (\S{9})`)

// invitation waits for a command's address, and returns it with the latest code.
func invitation(t *testing.T, term *harness.Terminal) (url, code string) {
	t.Helper()
	harness.Eventually(t, "an address and a code", func() bool { return addressAndCode.MatchString(term.Stderr()) })
	match := addressAndCode.FindStringSubmatch(term.Stderr())
	return match[1], match[2]
}

// enrol adds a passkey for a person as they would, comparing the fingerprints.
func (b *tab) enrol(w *harness.World, person string) {
	b.t.Helper()
	term := w.Terminal("passkey", "add", "--no-browser", "--key", w.Key(person))
	url, code := invitation(b.t, term)
	b.open(url)
	b.fill("#code", strings.ToLower(code)+"\r")
	b.sees("#fingerprint", "-")
	term.Answer(b.eval(find("#fingerprint")+".innerText")+`(?s:.*)\[y/n\]`, "y").Finish().OK()
}

// address returns where `status` says the inbox is, once a gateway answers there.
func address(w *harness.World) string {
	w.T.Helper()
	var status struct{ Inbox string }
	w.CLI("status", "--json").JSON(&status)
	harness.Eventually(w.T, "the inbox", func() bool { return answers(status.Inbox) })
	return status.Inbox
}

// signIn enrols a person, and signs them in at a path of the gateways' inbox.
func (b *tab) signIn(w *harness.World, person, path string) *tab {
	b.t.Helper()
	b.enrol(w, person)
	b.open(address(w) + path)
	b.click("#sign-in button")
	b.signedInAs(person)
	return b
}

// signedInAs waits until the inbox is open, and is that person's.
func (b *tab) signedInAs(person string) {
	b.t.Helper()
	b.until(find("#app") + ".checkVisibility() && " + find("#page") + ".firstChild && " +
		find("#approver") + ".textContent.startsWith(" + harness.Quote(person) + ")")
}
