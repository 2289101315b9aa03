package preview

import (
	"reflect"
	"testing"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/testenv"
)

func TestDigestTellsEveryBuiltinPreviewFromAServersAndSurvivesTheStore(t *testing.T) {
	value, risks := map[string]int{"count": 8}, []reading.Risk{{Kind: reading.DropsData, Text: "deletes \xff"}}
	rows := Builtin(policy.BuiltinPreview{Kind: "rows"}, value)
	seen := map[string]bool{}
	for _, p := range []Preview{
		rows,
		testenv.Must(Parse(rows.Raw)),
		Builtin(policy.BuiltinPreview{Kind: "files"}, value),
		Builtin(policy.BuiltinPreview{Kind: "rows", Summary: "Deletes 8 rows"}, value),
		Builtin(policy.BuiltinPreview{Kind: "rows", Risks: risks}, value),
		{Missing: true},
		Failure("it is locked"),
	} {
		if seen[string(p.Digested())] {
			t.Errorf("two previews have the digest of %s", p.Digested())
		}
		seen[string(p.Digested())] = true
		var payload call.Payload
		p.KeepIn(&payload)
		if stored := Stored(testenv.Must(call.DecodePayload(payload.Encode()))); !reflect.DeepEqual(stored, p) {
			t.Errorf("%+v came back as %+v", p, stored)
		}
	}
}
