package browser

import (
	"strings"
	"testing"
)

func TestLimitsAndWarningsAreWhereverACallIsApproved(t *testing.T) {
	open, w := chromium(t), newWorld(t)
	w.Ledger("ledger").SetDraft("d1", `{"total":900}`)
	w.Signed(people + `
		approval: {wait: 0s}
		limits: [{name: daily, tools: ledger.post_draft, sum: preview.total, max: 500, per: 24h, over: ask}]
		servers:
		  ledger:
		    {{launch "ledger"}}
		    tools:
		      get_*: read
		      post_draft: {class: act, preview: {tool: get_draft, args: {id: args.draft_id}}}`)
	w.As("dana", "trust").OK()
	id := w.Run("ledger", "--agent", "bookkeeper").Call("post_draft", `{"draft_id":"d1","memo":"`+strings.Repeat("rent ", 40_000)+`"}`).Held()
	b := open().signIn(w, "dana", "/calls/"+id+"?page=2")
	b.sees(".facts", "daily: 0 of 500 per 1d is used; this call adds 900, which goes over")
	b.sees("caption", "Arguments")
	b.sees("caption", "In the preview")

	b.click("#like")
	b.sees("h1", "Allow calls like this")
	b.sees(".callout", "It is over a limit")
	b.sees(".bar", "You approve all 2 pages")
}

func TestSearchStopsAfterTenRequestsUntilItIsAskedForMore(t *testing.T) {
	open, w := chromium(t), newWorld(t)
	w.Signed(people + files(w, w.Dir))
	w.As("dana", "trust", "files").OK()
	w.Run("files", "--agent", "coder")
	b := open().signIn(w, "dana", "/history")
	b.ready("#search")
	// A log without end, which a store would take too long to fill.
	b.eval(`(real => { window.asked = 0; window.fetch = (path, options) => !path.includes("absent") ? real(path, options) : Promise.resolve(new Response(
		'<ol class="events"></ol><div id="rest"><a id="older" href="/history?q=absent&before=' + ++asked + '" data-searching>Searching</a></div>',
		{headers: {"Content-Type": "text/html", "Inbox-Reply": "1"}})) })(fetch)`)
	b.eval(`(input => { input.value = "absent"; input.dispatchEvent(new Event("input", {bubbles: true})) })(` + find("#search") + `)`)
	b.until(`asked == 10 && older.innerText == "Search older"`)
	b.click("#older")
	b.until(`asked == 20 && older.innerText == "Search older"`)
}
