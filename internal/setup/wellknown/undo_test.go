package wellknown

import (
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/testenv"
)

// undoOf returns the arguments of a call's undo, or why it has none.
func undoOf(t *testing.T, e *Entry, args, preview string) string {
	facts := policy.Facts{Args: testenv.Must(wire.DecodeObject([]byte(args)))}
	facts.Preview = testenv.Must(wire.Decode([]byte(preview)))
	arguments, err := load(t, e).UndoArguments(facts, nil)
	if err != nil {
		return err.Error()
	}
	return string(arguments)
}

func TestGitHubUpdatesAreUndoneOnlyWhereThatIsWhole(t *testing.T) {
	const (
		issue = `{"method":"update","owner":"o","repo":"r","issue_number":1,`
		pull  = `{"title":"Fix","state":"open","draft":false,"base":{"ref":"main"}}`
	)
	for _, c := range []struct{ tool, args, preview, want string }{
		{"issue_write", issue + `"state":"closed"}`, `{"state":"open"}`,
			`{"issue_number":1,"method":"update","owner":"o","repo":"r","state":"open"}`},
		{"issue_write", issue + `"state":"open"}`, `{"state":"closed"}`, issueUndo.Reason},
		{"issue_write", issue + `"state":"closed","body":"x"}`, `{"state":"open","body":"y"}`,
			"its undo would not take back the argument body"},
		{"update_pull_request", `{"owner":"o","repo":"r","pullNumber":2,"base":"v1","draft":true}`, pull,
			`{"owner":"o","pullNumber":2,"repo":"r","base":"main","draft":false}`},
	} {
		e := &github[slices.IndexFunc(github, func(e Entry) bool { return e.tool == c.tool })]
		if got := undoOf(t, e, c.args, c.preview); got != c.want {
			t.Errorf("%s %s: got %s, want %s", c.tool, c.args, got, c.want)
		}
	}
}

func TestAFieldUpdateIsKnownByItsSchemas(t *testing.T) {
	const fields = `"id":{"type":"string"},"title":{"type":"string"},"tags":{"type":"array"}`
	inputs := map[string]wire.Value{
		"get_ticket":    wire.Value(`{"properties":{"id":{}},"required":["id"]}`),
		"update_ticket": wire.Value(`{"properties":{` + fields + `},"required":["id"]}`),
	}
	if FieldUpdate("update_ticket", inputs, nil) != nil {
		t.Error("a read that does not say what it returns was taken for a preview")
	}
	outputs := map[string]wire.Value{
		"get_ticket": wire.Value(`{"properties":{` + fields + `,"seen":{}}}`),
	}
	e := FieldUpdate("update_ticket", inputs, outputs)
	e.tool = "update_ticket"
	for args, want := range map[string]string{
		`{"id":"t","title":"new"}`:            `{"id":"t","title":"old"}`,
		`{"id":"t","title":"new","tags":[1]}`: "its undo would not take back the argument tags",
	} {
		if got := undoOf(t, e, args, `{"id":"t","title":"old"}`); got != want {
			t.Errorf("%s: got %s, want %s", args, got, want)
		}
	}
}

func TestAnOlderMemoryServerGetsNoUndoThatWouldLoseRelations(t *testing.T) {
	annotated := wire.Object{{Name: "annotations", Value: wire.Value(`{"readOnlyHint":false}`)}}
	for _, e := range memory {
		older, today := e, e
		older.DropPartialUndo(nil)
		today.DropPartialUndo(annotated)
		if today.Undo == nil || (older.Undo == nil) != strings.HasSuffix(e.tool, "_entities") {
			t.Errorf("%s has the undo %v on an older server, and %v on today's", e.tool, older.Undo, today.Undo)
		}
	}
}
