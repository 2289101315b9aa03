package policy

import (
	"testing"
	"time"
)

func TestObserveLiftsOnlyTheDefault(t *testing.T) {
	p := load(t, `
observe: {until: 2025-03-09}
servers:
  s:
    tools:
      look: read
      fetch: {class: read, effects: external}
      bank: {class: act, always_ask: true}
      post: {class: act, preview: {tool: look}}
      sh: {class: act, shell: args.command}
      guarded_sh: {class: act, shell: args.command}
      limited_sh: {class: act, shell: args.command}
  out: {observe: {until: 2025-01-01}}
  longer: {observe: {until: "2025-03-10T01:00:00+01:00"}}
limits: [{name: outside, tools: s.limited_sh, when: '"external" in effects', max: 1, per: 1h}]
rules:
  - {name: small, allow: s.pay, when: args.n < 5}
  - {name: large, ask: s.pay, when: has(args.n) && args.n > 100}
  - {name: force, deny: s.guarded_sh, when: '"rewrites_history" in risks'}
`)
	end := time.Date(2025, time.March, 9, 0, 0, 0, 0, time.UTC)
	during := end.Add(-time.Microsecond)
	for _, c := range []struct {
		tool, args string
		now        time.Time
		want       string
	}{
		{"s.unclassed", `{}`, during, "allow observed"},
		{"s.unclassed", `{}`, end, "ask default"},
		{"s.unclassed", `{}`, time.Time{}, "ask default"},
		{"unlisted.t", `{}`, during, "allow observed"},
		{"out.t", `{}`, during, "ask default"},
		{"longer.t", `{}`, end, "allow observed"},
		{"longer.t", `{}`, end.Add(24 * time.Hour), "ask default"},
		{"s.look", `{}`, during, "allow default"},
		{"s.fetch", `{}`, during, "allow observed"},
		{"s.bank", `{}`, during, "ask always_ask"},
		{"s.post", `{}`, during, "ask preview_failed"},
		{"s.pay", `{"n":1}`, during, "allow small"},
		{"s.pay", `{"n":50}`, during, "allow observed"},
		{"s.pay", `{"n":500}`, during, "ask large"},
		{"s.pay", `{}`, during, "ask default"}, // small errors
		{"s.sh", `{"command":"frobnicate"}`, during, "allow observed"},
		{"s.guarded_sh", `{"command":"git push"}`, during, "allow observed"},
		{"s.guarded_sh", `{"command":"git push --force"}`, during, "deny force"},
		{"s.guarded_sh", `{"command":"eval \"$PUSH\""}`, during, "ask default"},
		{"s.limited_sh", `{"command":"git push"}`, during, "allow observed"},
		{"s.limited_sh", `{"command":"eval \"$PUSH\""}`, during, "ask default"},
		{"s." + UnreadSkill, `{}`, during, "ask default"},
	} {
		facts := Facts{Args: object(t, c.args), Now: c.now, PreviewFailed: c.tool == "s.post"}
		if got := summary(p.Tool(p.File.Split(c.tool)).Decide(facts)); got != c.want {
			t.Errorf("%s %s at %s: got %s, want %s", c.tool, c.args, c.now, got, c.want)
		}
	}
	bare := compile(t, p.File.WithoutObserve())
	if got := summary(bare.Tool("longer", "t").Decide(Facts{Now: during})); got != "ask default" {
		t.Errorf("without observe: %s", got)
	}
	if !p.File.ObservesLonger(bare.File, end) || bare.File.ObservesLonger(p.File, during) ||
		p.File.ObservesLonger(p.File, during) || p.File.ObservesLonger(bare.File, end.AddDate(0, 0, 1)) {
		t.Error("only an edit that adds time which is yet to come observes longer")
	}
}
