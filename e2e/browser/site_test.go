package browser

import (
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestInboxGrantsClicksOnOneSite(t *testing.T) {
	open, w := chromium(t), newWorld(t)
	browser := w.Server("browser")
	onPage := func(url string) harness.Handler { return harness.Text("- 0: (current) [Shop](" + url + ")") }
	browser.AddPlainTool("tabs", onPage("https://shop.example/cart"))
	browser.AddPlainTool("click", harness.Text("done"))
	w.Signed(people + `
		approval: {wait: 0s}
		servers:
		  browser:
		    {{launch "browser"}}
		    tools:
		      tabs: {class: read, returns: [untrusted]}
		      click:
		        class: act
		        effects: [external]
		        scope: preview.url
		        preview: {tool: tabs, take: playwrightTab(result)}`)
	w.As("dana", "trust", "browser").OK()
	host := w.Run("browser", "--agent", "coder")
	host.Call("tabs", `{}`).OK()
	id := host.Call("click", `{"target":"e1"}`).Held()

	b := open().signIn(w, "dana", "/calls/"+id+"/grant")
	b.sees(".callout", "untrusted content")
	b.click("#despite")
	b.sees(".terms", "preview.url is on https://shop.example")
	b.click("#approve")
	w.AwaitState(id, "approved")
	host.Wait(id).OK()

	browser.OnCall("tabs", onPage("https://shop.example/till"))
	host.Call("click", `{"target":"e2"}`).OK()
	browser.OnCall("tabs", onPage("https://bank.example/"))
	host.Call("click", `{"target":"e3"}`).Held()
	Want(t, "the clicks", len(browser.Calls("click")), 2)
}
