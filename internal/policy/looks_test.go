package policy

import (
	"testing"

	"github.com/writehold/writehold/internal/call"
)

func TestWhatLooksIntoARead(t *testing.T) {
	const risky = `rules: [{name: r, ask: "*.*", when: "size(risks) > 0 && !confined"}]`
	const miss = `{"n":"12"}`
	for _, test := range []struct {
		entry, more, args string
		want              bool
	}{
		{"read", "", `{"path":1,"command":1}`, false},
		{"stage", "", miss, true},
		{"{class: read, effects: [external]}", "", miss, true},
		{"{class: act, read_when: has(args.n)}", "", miss, true},
		{"{class: read, external_when: has(args.url)}", "", miss, true},
		{"{class: act, shell: args.c}", "", `{"c":"ls"}`, true},
		{"{class: act, sql: args.c, dialect: sqlite}", "", `{"c":"select 1"}`, true},
		{"{class: read, files: [n], returns: [private]}", "", miss, false},

		{"read", `rules: [{name: r, deny: s.get, when: "size(args) > 3"}]`, miss, true},
		{"read", `rules: [{name: r, allow: s.get, when: 'summary != ""'}]`, miss, true},
		{"read", `rules: [{name: r, deny: s.other, when: has(args.n)}]`, miss, false},
		{"read", `rules: [{name: r, deny: s.get, when: 'agent == "x" && labels.exists(l, l == "private")'}]`, miss, false},
		{"read", `limits: [{name: l, tools: s.get, max: 5, per: 1h}]`, miss, false},
		{"read", `limits: [{name: l, tools: s.get, max: 5, per: 1h, sum: args.n}]`, miss, true},
		{"read", `limits: [{name: l, tools: s.get, max: 5, per: 1h, by: args.n}]`, miss, true},
		{"read", `guardrails: {check: {url: "https://check.example", tools: s.get}}`, miss, true},

		{"read", risky, `{"n":"12","direction":null,"command":1}`, false},
		{"{class: read, files: [n]}", risky, miss, true},
		{"read", risky, `{"paths":"[\".env\"]"}`, true},
		{"read", risky, `{"options":[{"oUtPuTdIr":1}]}`, true},
		{"read", risky, `{"options":" {\"path\":\".env\"}"}`, true},

		{"read", `fleet: {rules: [{name: r, deny: "*.*", when: has(args.n)}]}`, miss, true},
		{"read", `fleet: {limits: [{name: l, tools: "*.*", max: 5, per: 1h, sum: args.n}]}`, miss, true},
		{"read", "fleet: {" + risky + "}", miss, false},
		{"read", "fleet: {" + risky + "}", `{"SQL":[1]}`, true},
	} {
		file := parse(t, "servers: {s: {command: [s], tools: {get: "+test.entry+", other: read}}}\n"+test.more).File
		var baseline *Baseline
		if file.Fleet.Rules != nil || file.Fleet.Limits != nil {
			baseline = NewBaseline(file.Fleet.Canonical(), "")
		}
		p, err := CompileUnder(file, baseline)
		if err != nil {
			t.Fatal(err)
		}
		tool, args, c := p.Tool("s", "get"), object(t, test.args), new(call.Call)
		c.Class, c.Effects = tool.ClassOfText(Facts{Args: args})
		if got := tool.LooksInto(c, args); got != test.want {
			t.Errorf("%s under %s, with %s: got %v", test.entry, test.more, test.args, got)
		}
	}
}
