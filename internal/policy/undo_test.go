package policy

import (
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/testenv"
)

func withUndo(preview, undo string) (*config.Source, error) {
	return config.Parse("p.yaml", []byte("servers:\n  s:\n    tools:\n      get: read\n"+
		"      put: {class: act, preview: {tool: get"+preview+"}, undo: "+undo+"}\n"))
}

func TestAnUndoRestsOnlyOnWhatThePreviewHasKept(t *testing.T) {
	facts := Facts{Args: map[string]any{"id": "a"}, Preview: testenv.Must(wire.Decode([]byte(`{"page":{"text":"old"}}`)))}
	for _, c := range []struct{ preview, argument, want string }{
		{", ignore: [page.views]", "preview.page.text", ""},
		{", ignore: [page.views]", "preview.page", "its preview ignores page.views, which the undo needs"},
		{", ignore: [page.tags]", `has(preview.page.tags) ? preview.page.tags : []`, "its preview ignores page.tags"},
		{", take: result.data", "preview.page", ""},
		{", take: 'result.items.filter(i, i.open)[0]'", "preview.page", "what take makes of"},
		{"", "preview.nothing", `argument "x" cannot be worked out`},
		{"", "result.id", ""}, // which only the answer can tell
	} {
		src := testenv.Must(withUndo(c.preview, "{tool: put, args: {x: '"+c.argument+"'}}"))
		got := testenv.Must(Check(src)).Tool("s", "put").WhyNoUndo(facts)
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s with %s: got %q, want %q", c.argument, c.preview, got, c.want)
		}
	}
}

func TestMistakesInAnUndoAreReported(t *testing.T) {
	schemas := map[string]ToolSchemas{
		"get": {}, "put": {Input: wire.Value(`{"properties":{"id":{}}}`), Output: wire.Value(`{"properties":{"id":{}}}`)},
	}
	for undo, want := range map[string]string{
		`{tool: get}`: "not one tool that writes",
		`{tool: put, args: {id: args.id}, restore: [id]}`: "under both args and restore",
		`{tool: put, when: result.ok}`:                    "when is not a valid expression",
		`{tool: putt}`:                                    `has no tool "putt"`,
		`{tool: put, args: {key: args.id}}`:               "has no field args.key",
		`{tool: put, args: {id: result.key}}`:             "has no field result.key",
	} {
		src, err := withUndo("", undo)
		if err == nil {
			_, err = Check(src)
		}
		if err == nil {
			err = CheckTools(src, "s", schemas)
		}
		if !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", undo, err, want)
		}
	}
}

func TestRulesMeetWhatAnUndoOfFilesBringsBack(t *testing.T) {
	p := testenv.Must(Check(testenv.Must(config.Parse("p.yaml", []byte(`
servers:
  s:
    intents: true
    tools:
      write: {class: act, files: [path], preview: {after: args.content}}
      move: {class: act, files: [from, to], undo: files}
rules:
  - {name: code, allow: s.*, when: '!has(args.path) || !args.path.endsWith(".md")'}
  - {name: drafts, allow: s.write, when: 'args.content.startsWith("draft")'}
  - {name: no-drops, deny: s.write, when: 'args.path.endsWith(".sql") && args.content.contains("DROP")'}
  - {name: publishing, ask: s.move, when: 'args.to.startsWith("/public/")'}
`)))))
	for _, c := range []struct{ tool, args, by string }{
		{"write", `{"path":"/a.go","content":"x"}`, "code"},
		{"write", `{"path":"/a.sql","content":"x"}`, "no-drops"},
		{"write", `{"path":"/a.md","content":"draft"}`, "default"},
		{"move", `{"from":"/a","to":"/b"}`, "code"},
		{"move", `{"from":"/public/a","to":"/b"}`, "publishing"},
	} {
		tool, facts := p.Tool("s", c.tool), Facts{Args: testenv.Must(wire.DecodeObject([]byte(c.args)))}
		if d := tool.Decide(facts); d.Verdict != call.Allow {
			t.Errorf("%s itself: %s by %v", c.args, d.Verdict, d.By)
		}
		facts.PutsBack = true
		if d := tool.Decide(facts); d.By[0] != c.by || (d.Verdict == call.Ask) != (c.by != "code") {
			t.Errorf("the undo of %s: %s by %v, want it by %s", c.args, d.Verdict, d.By, c.by)
		}
	}
}
