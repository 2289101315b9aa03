package browser

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// lists waits until the links of a list are exactly these calls, in order.
func (b *tab) lists(list string, ids ...string) {
	b.t.Helper()
	links := `[...document.querySelectorAll("` + list + ` li a")].map(a => a.pathname.split("/")[2]).join()`
	b.until(links + " == " + harness.Quote(strings.Join(ids, ",")))
}

// pick sets a field as its own menu or calendar would, which take no keys.
func (b *tab) pick(selector, value string) {
	b.t.Helper()
	b.eval(fmt.Sprintf(`(e => { e.value = %s; e.dispatchEvent(new Event("input", {bubbles: true})) })(%s)`,
		harness.Quote(value), find(selector)))
}

func TestRowsTellCallsApartAndSearchAndFiltersFindThem(t *testing.T) {
	inEveryTeam(t, func(t *testing.T, w *team, open func() *tab) {
		ledger := w.Ledger("ledger")
		ledger.SetDraft("d1", `{"total":900,"payee":"Northwind <b>Traders"}`)
		StandIn(w.World, "work", "run", "query", "move_file")
		w.Server("hr").AddPlainTool("set_salary", harness.Text("done"))
		w.start(`
			approval: {wait: 0s}
			servers:
			  ledger:
			    {{launch "ledger"}}
			    tools:
			      get_*: read
			      post_draft: {class: act, show: [draft_id], preview: {tool: get_draft, args: {id: args.draft_id}}}
			  work:
			    {{launch "work"}}
			    tools:
			      run: {class: act, shell: args.command}
			      query: {class: act, sql: args.sql, dialect: postgres}
			      move_file: {class: act, scope: [source, destination]}
			  hr:
			    {{launch "hr"}}
			    approval: {approvers: [dana]}`)
		work, books := w.agent("coder", "work"), w.agent("bookkeeper", "ledger")
		books.Call("get_balance", `{}`).OK()
		harness.Eventually(t, "the read's record", func() bool { return RecordsOf(w.World, "read") != nil })
		read := RecordsOf(w.World, "read")[0].CallID
		tag := work.Call("run", `{"command":"git tag v1.2"}`).Held()
		drop := work.Call("query", `{"sql":"DROP TABLE customers_2019"}`).Held()
		move := work.Call("move_file", `{"destination":"docs/after.md","source":"docs/before.md"}`).Held()
		payment := books.Call("post_draft", Draft).Held()
		hidden := w.agent("coder", "hr").Call("set_salary", `{"employee":"Northwind Kim","amount":77777}`).Held()
		misfit := books.Call("post_entry", `{"amount":"ten","memo":"rent for May"}`).Refused("invalid_arguments").Call.ID
		ledger.EditTool("send_payment", "Pays", "Always pays")
		Announce(w.World, ledger, books)
		drifted := books.Call("send_payment", `{"payee":"Contoso"}`).Refused("definition_changed").Call.ID

		b := w.signIn(open(), "lena", "/")
		b.lists("#queue", tag, drop, move, payment)
		for _, says := range []string{"git tag v1.2", "customers_2019", "moves docs/before.md to docs/after.md"} {
			b.sees("#queue", says)
		}
		b.screenshot("queue-rows")
		b.fill("#queue-search", "northwind")
		b.lists("#queue", payment)
		b.sees("#queue", "1 call of 4")
		b.screenshot("queue-search")
		b.fill("#queue-search", "drop table")
		b.lists("#queue", drop)

		w.As("dana", "approve", payment).OK()
		books.Wait(payment).OK()
		w.As("lena", "reject", drop, "--reason", "still in use").OK()
		b.click(`nav a[href="/history"]`)
		everything := []string{drifted, misfit, payment, move, drop, tag}
		b.lists(".events", everything...)
		for _, says := range []string{"Contoso", "rent for May", "tool's schema", "approved by dana", "rejected by lena"} {
			b.sees(".events", says)
		}
		b.inspect("history")
		Want(t, "what she may download", b.eval(`document.querySelectorAll("[data-download]").length`), "0")

		for _, c := range []struct {
			field, value string
			finds        []string
		}{
			{"#search", "DROP TABLE", []string{drop}},
			{"#search", "northwind", []string{payment}},
			{"#search", "77777", nil},
			{"#search", "contoso", []string{drifted}},
			{"#search", hidden, nil},
			{"#agent", "Coder", []string{move, drop, tag}},
			{"#person", "dana@example.com", []string{payment}},
			{"#person", "lana", nil},
			{"#person", "omar", everything},
			{"#outcome", "unsent", []string{drifted, misfit, drop}},
			{"#outcome", "rejected", []string{drop}},
			{"#outcome", "done", []string{payment}},
			{"#show", "calls", append(everything, read)},
		} {
			b.pick(c.field, c.value)
			b.until(`new URLSearchParams(location.search).has("` + strings.Replace(c.field[1:], "search", "q", 1) + `")`)
			b.lists(".events", c.finds...)
			b.pick(c.field, "")
			b.until(`location.search == ""`)
			b.lists(".events", everything...)
		}

		t.Log("Days are the reader's own. In one of these zones it is another day than in UTC.")
		for zone, hours := range map[string]int{"Etc/GMT-14": 14, "Etc/GMT+12": -12} {
			b.check(chromedp.Call(b.ctx, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone}))
			day := func(id string, later int) string {
				var c struct {
					At time.Time `json:"requested_at"`
				}
				w.CLI("show", id, "--json").JSON(&c)
				return c.At.In(time.FixedZone(zone, hours*3600)).AddDate(0, 0, later).Format(time.DateOnly)
			}
			b.pick("#from", day(drifted, 1))
			b.lists(".events")
			b.pick("#to", day(drifted, 0))
			b.sees("#rest", "first day is after the last")
			b.pick("#from", day(tag, 0))
			b.lists(".events", everything...)
			b.pick("#from", "")
			b.pick("#to", day(tag, -1))
			b.sees("#rest", "Nothing matches")
			b.pick("#to", "")
			b.lists(".events", everything...)
		}

		b.click(`.events a[href$="` + misfit + `"]`)
		b.sees("#page", "rent for May")
		b.inspect("refused-write")
		ledger.WantCalls("post_entry", 0)
		ledger.WantCalls("send_payment", 0)
	})
}
