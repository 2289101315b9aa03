package notify

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/lib/wire"
)

func TestASlackMessageFitsAndCanBeApprovedOnlyIfItShowsAll(t *testing.T) {
	for _, c := range []struct {
		count int
		value string
		whole bool
	}{
		{3, strings.Repeat("x", 2800), true}, {40, strings.Repeat("x", 100), true},
		{5, strings.Repeat("x", 2800), false}, {40, strings.Repeat("x", 400), false}, {41, "x", false},
		{1, strings.Repeat("x", 3000), false}, {1, strings.Repeat("&", 2800), false}, {9, strings.Repeat("é\"", 700), false},
	} {
		m := &message{
			call:    &call.Call{Server: strings.Repeat("&", 200), Tool: "post", State: call.Pending},
			account: []string{strings.Repeat("&", 5000)}, link: "https://inbox.example.com/calls/" + call.NewID(),
			buttons: buttons{approve: strings.Repeat("a", 100), reject: call.NewID(), risky: true},
		}
		for i := range c.count {
			m.shown = m.shown.With(fmt.Sprint("field", i), wire.String(c.value))
		}
		blocks := slackBlocks(m)
		text, err := json.Marshal(blocks)
		if err != nil || len(text) > slackMessage || len(blocks) > 50 {
			t.Errorf("%d of %.9s: %d blocks of %d bytes (%v)", c.count, c.value, len(blocks), len(text), err)
		}
		showsAll := true
		for _, field := range fields(m.shown) {
			encoded, _ := json.Marshal(field)
			showsAll = showsAll && strings.Contains(string(text), string(encoded))
		}
		if fits := fitsSlack(fields(m.shown)); fits != c.whole || showsAll != c.whole {
			t.Errorf("%d of %.9s: fits is %v, and all are shown is %v", c.count, c.value, fits, showsAll)
		}
	}
}
