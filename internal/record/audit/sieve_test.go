package audit_test

import (
	"testing"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/record/audit"
)

func TestSieveNeverDropsAMatch(t *testing.T) {
	for _, c := range []struct {
		tool, text string
		passes     bool
	}{
		{"post_Entry", "LEDGER.post_*", true},
		{"post_entry", "p?st*ry", true},
		{"post_entry", "*", true},
		{"say \"hi\"\tnow", "say \"HI\"\tnow", true},
		{"ÜBERWEISUNG", "überweis*", true},
		{"\u212aelvin", "kelvin", true},
		{"post_entry", "ledger.get_*", false},
		{"post_entry", "post", false},
		{"post_entry", "post_entr?", true},
	} {
		record := audit.Record{Call: call.Call{Server: "ledger", Tool: c.tool}}
		if got := audit.GlobSieve(c.text).Passes(record.Body()); got != c.passes {
			t.Errorf("%q in %q: %t", c.text, c.tool, got)
		}
	}
}
