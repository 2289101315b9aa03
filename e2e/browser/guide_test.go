package browser

import (
	"regexp"
	"strings"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/guide"
	"github.com/writehold/writehold/e2e/harness"
)

func TestGuideToApprovingFromABrowserOrPhone(t *testing.T) {
	open, dana := chromium(t), guide.NewDeveloper(t, "dana")
	proxy, ntfy, behindProxy := harness.Nginx(t), dana.Receiver(), guide.FreeAddress(t)
	proxy.Point(behindProxy)
	public := strings.Replace(proxy.URL, "localhost", "inbox.localhost", 1)
	dana.Init()
	r := dana.Follow(t, "docs/approving.md")
	r.StandIn("https://inbox.example.com", public)
	r.StandIn("127.0.0.1:7414", behindProxy)
	r.StandIn("https://ntfy.example.com", ntfy.URL)
	r.StandIn("writehold serve", "writehold serve --listen 127.0.0.1:0")

	unlock := func(command string) guide.Command {
		c := r.Start(command)
		c.Answer("passphrase.*: $", Passphrase)
		return c
	}
	typeTheCode := func(b *tab, c guide.Command) {
		url, code := invitation(t, c.Terminal)
		b.open(url)
		b.fill("#code", code+"\r")
	}
	signIn := func(b *tab, url string) {
		b.open(url)
		b.click("#sign-in button")
		b.signedInAs("")
	}
	approve := func(b *tab, branch string, push func()) {
		b.sees("#page", "origin/"+branch)
		b.click("#approve")
		push()
		Want(t, "what is pushed", dana.Pushed(branch), "Add the cart")
	}

	laptop := open()
	inbox := unlock("writehold inbox --web")
	inbox.Stays(`Code: .*\n`)
	typeTheCode(laptop, inbox)
	push := dana.Held("git push origin main:first")
	laptop.click("#queue a[href^='/calls/']")
	approve(laptop, "first", push)
	inbox.Stop()

	add := unlock("writehold passkey add")
	typeTheCode(laptop, add)
	add.Ends(0)
	serve := r.Start("writehold serve")
	serve.Stays(`listening on .*\n`)
	signIn(laptop, regexp.MustCompile(`http://localhost:\d+`).FindString(serve.Stderr()))
	serve.Stop()

	r.Start("writehold serve").Stays(`listening on .*\n`)
	mobile := open()
	mobile.resize(phone)
	add = unlock("writehold passkey add")
	add.Await("Paste")
	mobile.open(regexp.MustCompile(`https://\S+`).FindString(add.Stderr()))
	mobile.click("#enrol button")
	mobile.sees("#fingerprint", "-")
	add.Type(mobile.eval(find("#text")+".value") + "\n")
	add.Ends(0)

	dana.Add(dana.Config, r.Block())
	var notice string
	r.Shows(func() string {
		push = dana.Held("git push origin main:second")
		notice = ntfy.Await("/", 2).Body // after the test message
		return harness.TextAt(notice, "title") + "\n" + harness.TextAt(notice, "message")
	})
	signIn(mobile, harness.TextAt(notice, "click"))
	approve(mobile, "second", push)
	r.Finish()
}
