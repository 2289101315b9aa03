package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/lib/wire"
)

func TestCheck(t *testing.T) {
	rule := func(when string) string { return "rules:\n- name: r\n  deny: '*.*'\n  when: " + when }
	for text, want := range map[string]string{
		rule("arg.n > 1"):                                     `p.yaml:4: when is not a valid expression: undeclared reference to 'arg'; did you mean "args"?`,
		rule("args.n = 1"):                                    "p.yaml:4: when is not a valid expression: Syntax error",
		rule("agent"):                                         "it gives string, not true or false",
		rule(`args.s.matches("(")`):                           "invalid matches argument",
		rule("args.n < 1000.000000000000000001"):              "more digits than a literal keeps",
		"servers: {s: {tools: {t: {read_when: preview.ok}}}}": "the only variable here is args",
		"servers: {s: {tools: {g: read, t: {preview: {tool: g, args: {f: json}}}}}}": "fixed text needs quotes",
	} {
		if _, err := Check(parse(t, text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s\ngot %v, want %s", text, err, want)
		}
	}
}

func TestCheckTools(t *testing.T) {
	schemas := map[string]ToolSchemas{
		"get": {Input: wire.Value(`{"properties":{"id":{}}}`), Output: wire.Value(`{"properties":{"total":{"type":"number"}}}`)},
		"post": {Input: wire.Value(`{"properties":{"amount":{"type":"number"},"meta":{"type":"object"},
			"lines":{"type":"array","items":{"$ref":"#/$defs/line"}},"loop":{"$ref":"#/$defs/loop"},
			"payee":{"anyOf":[{"type":"null"},{"properties":{"name":{}},"additionalProperties":true}]}},
			"$defs":{"line":{"properties":{"debit":{}}},"loop":{"$ref":"#/$defs/loop"}}}`)},
	}
	const previewed = "post: {preview: {tool: get, args: {id: args.amount}}}"
	for _, c := range []struct{ entry, target, when, want string }{
		{previewed, "s.post", `args.amount + preview.total > 1 && args.meta.free && args.loop.x && args.payee.extra`, ""},
		{previewed, "s.*", `args.id == args.lines[0].debit && [1].all(args, args.x)`, ""},
		{previewed, "*.drop", `args.x`, ""},
		{previewed, "s.resources/read", `args.uri == ""`, ""},
		{previewed, "[s.post, other.x]", `args.theirs`, ""},
		{previewed, "s.psot", `true`, `p.yaml:7: server "s" has no tool "psot"; did you mean "post"?`},
		{previewed, "s.post", `has(args.amuont)`, `p.yaml:8: "post" has no field args.amuont; did you mean "amount"?`},
		{previewed, "s.post", `args["Amount"] > 1`, `did you mean "amount"?`},
		{previewed, "s.post", `args.lines.all(l, l.debt > 0)`, `args.lines[].debt; did you mean "debit"?`},
		{previewed, "s.post", `args.payee.nmae == ""`, `did you mean "name"?`},
		{previewed, "s.post", `args.amount.value > 1`, `no field args.amount.value`},
		{previewed, "s.*", `preview.totl > 1`, `none of the matching tools has a field preview.totl; did you mean "total"?`},
		{"post: act", "s.post", `preview.total > 1`, `"post" has no preview`},
		{"posts: act", "s.get", `true`, `p.yaml:4: server "s" has no tool "posts"`},
		{"po*: {show: [lines.0.debit, amont]}", "s.get", `true`, `no field args.amont`},
		{"post: {read_when: args.dry}", "s.get", `true`, `no field args.dry; the fields there are amount, lines`},
		{"post: {preview: {tool: get, args: {ids: args.amount}}}", "s.get", `true`, `"get" has no field args.ids`},
		{"post: {preview: {tool: get, args: {id: args.id}}}", "s.get", `true`, `"post" has no field args.id`},
	} {
		if c.target[0] == '*' {
			c.target = `"` + c.target + `"`
		}
		text := fmt.Sprintf("servers:\n  other:\n  s:\n    tools: {get: read, %s}\nrules:\n- name: r\n  deny: %s\n  when: %s", c.entry, c.target, c.when)
		problems := CheckTools(parse(t, text), "s", schemas)
		if len(problems) != min(len(c.want), 1) || !strings.Contains(problems.Error(), c.want) {
			t.Errorf("%+v\ngot %v", c, problems)
		}
	}
}
