package setup

import (
	"net/http"
	"regexp"
	"testing"

	. "github.com/writehold/writehold/e2e/fixture"
	"github.com/writehold/writehold/e2e/harness"
)

func TestInitOffersALoginThatTheHostsEntryThenUses(t *testing.T) {
	l := NewLaptop(t)
	l.List(l.Claude, `"books": {"type": "http", "url": "`+BehindLogin(t, l.Ledger.Server)+`", "oauth": {"clientId": "registered"}}`)
	l.Env = []string{"BROWSER=no-such-browser"}
	term := l.Terminal("init", "--key", l.Key("dana")).Answer(StartPrompt, "y").Answer(`browser now\? `, "y")
	var page []string
	harness.Eventually(t, "the sign-in page", func() bool {
		page = regexp.MustCompile(`(http://127\.0\.0\.1:\d+/authorize\S+)\s`).FindStringSubmatch(term.Stderr())
		return page != nil
	})
	harness.Contains(t, page[1], "client_id=registered")
	response, err := http.Get(page[1])
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	term.Answer(ReviewPrompt, "y").Finish().OK()
	Want(t, "wrapped", l.Wrapped(l.Claude, "books"), true)
	l.Connect(l.Claude, "books").Call("get_balance", "{}").OK()
}
