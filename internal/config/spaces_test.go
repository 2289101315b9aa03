package config

import (
	"strings"
	"testing"
)

func TestANoBreakSpaceIsNamedWhereverItIsPasted(t *testing.T) {
	const policy = "servers:\n  db:\n    tools: {query: read, drop: act}\nrules:\n  - name: no-drops\n    deny: db.drop \n"
	mustParse(t, policy)
	for i := range policy {
		if policy[i] != ' ' {
			continue
		}
		text := policy[:i] + "\u00a0" + policy[i+1:]
		if _, err := Parse("p", []byte(text)); err == nil || !strings.Contains(err.Error(), "a no-break space (U+00A0)") {
			t.Errorf("%q: %v", text, err)
		}
	}
	mustParse(t, policy+"    reason: \"10\u00a0GB\u00a0\" # a\u00a0note\n")
	mustParse(t, policy+"    reason: Ask Dana first.\u00a0\n")
}

func TestObserveTakesATimeWithASpace(t *testing.T) {
	if until := mustParse(t, "observe: {until: 2020-01-02 12:00:00Z}").Observe.Until; until.Hour() != 12 {
		t.Error(until)
	}
}
