package people

import (
	"strings"
	"testing"
	"time"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

// A screen is the terminal inbox. It is drawn in patches, so looking at it
// takes a change of size, which has it drawn whole.
type screen struct {
	*harness.Terminal
	t       *testing.T
	columns uint16
}

func inboxScreen(t *testing.T, w *harness.World, args ...string) *screen {
	w.Env = append(w.Env, "TERM=xterm-256color")
	return &screen{w.Terminal(append([]string{"inbox"}, args...)...), t, 150}
}

// shows waits until one of the texts is on the screen, and returns it.
func (s *screen) shows(texts ...string) (shown string) {
	s.t.Helper()
	from, polls := len(s.Stderr()), 0
	harness.Eventually(s.t, "the screen to show "+texts[0], func() bool {
		polls++
		if polls%10 == 1 {
			s.columns ^= 1
			s.Resize(s.columns, 60)
		}
		for _, shown = range texts {
			if strings.Contains(s.Stderr()[from:], shown) {
				return true
			}
		}
		return false
	})
	return shown
}

// begin presses an action's key once the item has been in view for long enough.
// Pressing too early starts that time again, so it cannot be polled for.
func (s *screen) begin(key, prompt string) *screen {
	s.t.Helper()
	for {
		s.Type("z") // does nothing but clear the last notice
		time.Sleep(1100 * time.Millisecond)
		s.Type(key)
		if s.shows(prompt, "only just") == prompt {
			return s
		}
	}
}

func (s *screen) then(keys, text string) *screen {
	s.t.Helper()
	s.Type(keys)
	s.shows(text)
	return s
}

func TestTerminalInboxDecidesWithOnePassphraseUntilItIsLocked(t *testing.T) {
	w, ledger, _ := withPassphrase(t)
	w.CLIWithInput(Passphrase+"\nay", "inbox").Exits(1).Says("no terminal")
	s := inboxScreen(t, w)
	s.Answer("passphrase.*: ", Passphrase)
	s.shows("Nothing is waiting")

	host := Bookkeeper(w)
	first := host.Call("post_entry", `{"amount":7,"memo":"\u001b]0;owned\u0007\u202e"}`).Held()
	s.shows(`\u202e`)
	s.begin("r", "Reason").then("\r", "say why").then("wrong month\r", "Reject ledger").then("y", "rejected by pia")
	harness.Contains(t, host.Wait(first).Refused("rejected").Text, "wrong month")
	harness.Lacks(t, s.Stderr(), "\x1b]0;owned", "\u202e")

	second := host.Call("post_entry", Entry).Held()
	s.shows("rent")
	s.begin("g", "amount=500").then("\t\t\t\x151\r", "at most 1,").then("y", "is live")
	host.Wait(second).OK()
	host.Call("post_entry", Amount(1)).OK()
	s.shows("Nothing is waiting")

	third := host.Call("post_entry", Amount(2)).Held()
	s.then("l", "· locked").shows(third)
	s.begin("a", "Approve ledger").Type("y").Answer("passphrase for.*: ", "a guess").Answer(tryAgain, "another").Answer(tryAgain, "a third")
	s.shows("wrong passphrase")
	w.WantState(third, "pending")
	s.Type("y").Answer("passphrase for.*: ", Passphrase)
	s.shows("approved by pia")
	host.Wait(third).OK()
	s.Type("q").Finish().OK()
	ledger.WantCalls("post_entry", 3)
}

func TestTerminalInboxResolvesAcceptsAndTrusts(t *testing.T) {
	w, ledger := Books{Signed: true}.Open(t)
	s, host := inboxScreen(t, w, "--key", w.Key("dana")), Bookkeeper(w)

	ledger.OnCall("post_entry", harness.Fail(-32603, "lost"))
	id := host.Call("post_entry", Entry).Held()
	w.As("lena", "approve", id).OK()
	host.Wait(id).Refused("outcome_uncertain")
	s.shows("it happened")
	s.begin("h", "How you know").then("\r", "Sign that").then("y", "resolved as having happened by dana")
	w.WantState(id, "happened")

	WithTool("get_news", `,"description":"Brand new."`)(w, ledger)
	host.Call("get_news", `{}`).Refused("definition_changed")
	s.shows("Brand new.")
	s.begin("a", "Accept 1").then("y", "Accepted 1")
	harness.Eventually(t, "the new tool to work", func() bool { return !host.Call("get_news", `{}`).IsError })

	AddDescribed(ledger.Server, "list_accounts", "Lists the accounts.")
	host.Call("list_accounts", `{}`).Refused("definition_changed")
	s.shows("Lists the accounts.")
	s.begin("a", "and sign this change").then("y", "classes 1 more tool")
	harness.Eventually(t, "the read to pass", func() bool { return !host.Call("list_accounts", `{}`).IsError })

	other := w.Run(append([]string{"second", "--"}, ledger.Command...)...)
	other.Call("get_balance", `{}`).Refused("server_untrusted")
	s.shows("trust in this folder")
	s.begin("t", "Trust this launch").then("y", "second is trusted")
	harness.Eventually(t, "the server to start", func() bool { return other.Call("get_balance", `{}`).Call.Code == "definition_changed" })
}

func TestTerminalInboxAsksAgainAboutARiskyCall(t *testing.T) {
	w, ledger := Books{Prepare: WithTool("delete_books", ""), Tool: "delete_books: {class: act, effects: destructive}"}.Open(t)
	s, host := inboxScreen(t, w, "--key", w.Key("dana")), Bookkeeper(w)
	id := host.Call("delete_books", `{"year":2019}`).Held()
	s.shows("RISK: it discards something: delete_books with year 2019")
	s.begin("a", "It is risky").then("y\r", "year 2019. To go ahead")
	w.WantState(id, "pending")
	s.then("\x15approve\r", "Approve ledger").then("y", "approved by dana")
	host.Wait(id).OK()
	ledger.WantCalls("delete_books", 1)
}
