package escape_test

import (
	"encoding/json"
	"testing"

	"github.com/writehold/writehold/internal/lib/escape"
)

func TestHiddenCharactersBecomeVisible(t *testing.T) {
	for text, want := range map[string]string{
		"plain é 日本 👍":            "plain é 日本 👍",
		"only \x9b2J is not text": "only \ufffd2J is not text",
		"a\x1b[2J\r\n":            `a\u001b[2J\u000d\u000a`,
		"\u009b\u202e\u200b":      `\u009b\u202e\u200b`,
		"\u00a0\u3164\ufe0f":      `\u00a0\u3164\ufe0f`,
		"tag\U000e0041 \xffend":   `tag\udb40\udc41 ` + "\ufffdend",
	} {
		if got := escape.Line(text); got != want {
			t.Errorf("%q became %q, want %q", text, got, want)
		}
	}
	if got := escape.Summary("a\r\nb"); got != `a\u000d↵b` {
		t.Errorf("a summary of two lines became %q", got)
	}
}

func TestBlockKeepsLayoutAndTheValueOfJSON(t *testing.T) {
	const value = "\u202egnp.exe\U000e0041"
	shown := escape.Block("[\n\t\"" + value + "\"]")
	var decoded []string
	if err := json.Unmarshal([]byte(shown), &decoded); err != nil || decoded[0] != value || shown[:3] != "[\n\t" {
		t.Errorf("got %q, %v", shown, err)
	}
}
