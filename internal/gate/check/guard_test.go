package check

import (
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/secret/credential"
)

const tokenURL = "https://bot:" + "k9Qw2mZx7@example.com/"

func TestLabelsAndGuardrails(t *testing.T) {
	p := load(t, `
servers:
  s:
    tools:
      get: read
      fetch: {class: read, effects: [external]}
      edit: act
      post: {class: act, effects: [external]}
      wipe: {class: act, effects: [destructive], read_when: has(args.dry)}
rules:
  - {name: all, allow: "s.*"}
  - {name: own, allow: s.post, when: 'has(args.branch) && args.branch == "ci"', despite: untrusted}
  - {name: quiet, deny: s.edit, when: '"private" in labels'}
`)
	untrusted, both := carrying(call.Untrusted), carrying(call.Private, call.Untrusted)
	unknown := func() ([]call.Label, bool) { return nil, false }
	for _, c := range []struct {
		tool, args string
		labels     func() ([]call.Label, bool)
		want       string
	}{
		{"post", `{}`, nil, "allow all"},
		{"post", `{}`, carrying(call.Private), "allow all"},
		{"post", `{}`, untrusted, "ask untrusted_input"},
		{"post", `{}`, unknown, "ask untrusted_input"},
		{"post", `{"branch":"main"}`, both, "ask untrusted_input"},
		{"post", `{"branch":"ci"}`, both, "allow all,own"},
		{"wipe", `{}`, untrusted, "ask untrusted_input"},
		{"wipe", `{"dry":true}`, both, "allow all"},
		{"edit", `{}`, untrusted, "allow all"},
		{"edit", `{}`, both, "deny quiet"},
		{"edit", `{}`, unknown, "deny quiet"},
		{"fetch", `{}`, untrusted, "allow all"},
		{"fetch", `{}`, both, "ask untrusted_input"},
		{"get", `{"a":"` + tokenURL + `"}`, both, "allow all"},
		{"fetch", `{"a":"` + tokenURL + `"}`, nil, "ask guardrail"},
		{"post", `{"branch":"ci","a":"` + tokenURL + `"}`, both, "ask guardrail"},
	} {
		d := Judge(caseOf(p, c.tool, policy.Facts{Args: object(t, c.args), Labels: c.labels}))
		if summary(d) != c.want || strings.Contains(d.Reason, "k9Qw") {
			t.Errorf("%s %s: %s (%s), want %s", c.tool, c.args, summary(d), d.Reason, c.want)
		}
	}
}

// guarded adds labels, guardrails, despite and exceptions to a scene.
func (s *scene) guarded() {
	s.tool.Effects = pick(s, s.tool.Effects, call.Effects{call.Destructive})
	s.facts.Labels = pick(s, nil, carrying(call.Untrusted), carrying(call.Private), carrying(call.Private, call.Untrusted))
	s.facts.Guards.Check.Verdict = pick(s, "", "", "", call.Allow, call.Ask, call.Deny)
	if s.IntN(8) == 0 {
		s.facts.Args["note"] = tokenURL
	}
	for i := range s.rules {
		r := &s.rules[i]
		r.Despite, r.Exceptions = pick(s, nil, []call.Label{call.Untrusted}), r.Verdict == call.Deny && s.IntN(2) == 0
		if s.IntN(2) == 0 {
			s.facts.Guards.Lifted = append(s.facts.Guards.Lifted, r.Name)
		}
	}
}

func TestNoLabelOrGuardrailLoosens(t *testing.T) {
	eachScene(t, func(s *scene) {
		before, facts := s.decide(t), s.facts
		for _, tighten := range []func(){
			func() { s.facts.Labels = carrying(call.Private, call.Untrusted) },
			func() { s.facts.Guards.Held = []credential.Finding{{Kind: credential.KindHeld}} },
			func() { s.facts.Guards.Check.Failed = true },
			func() { s.facts.Guards.Lifted = nil },
		} {
			tighten()
			if after := s.decide(t); strictness(after) < strictness(before) {
				t.Errorf("%+v became %+v", before, after)
			}
			s.facts = facts
		}
		s.facts.Guards.Check = call.Opinion{}
		unchecked := strictness(s.decide(t))
		if want := max(unchecked, strictness(Result{Decision: policy.Decision{Verdict: facts.Guards.Check.Verdict}})); strictness(before) != want {
			t.Errorf("the check said %q, and gave %+v", facts.Guards.Check.Verdict, before)
		}
	})
}

func TestAnExceptionOnlyAsksAndKeepsEveryDemand(t *testing.T) {
	eachScene(t, func(s *scene) {
		without, lifted := s.decide(t), s.rule(call.Deny)
		lifted.Tools, lifted.When, lifted.Exceptions = []string{"s.t"}, "", true
		s.facts.Guards.Lifted = append(s.facts.Guards.Lifted, lifted.Name)
		with := s.decide(t, lifted)
		if strictness(with) != max(1, strictness(without)) || !with.InPerson {
			t.Errorf("%+v became %+v", without, with)
		}
		for _, demand := range without.Demands {
			if !slices.ContainsFunc(with.Demands, func(d config.Demand) bool { return d.Quorum == demand.Quorum }) {
				t.Errorf("%v became %v", without.Demands, with.Demands)
			}
		}
		for _, spoil := range []func(*config.Rule){func(r *config.Rule) { r.Exceptions = false }, func(r *config.Rule) { r.When = "args.absent" }} {
			rule := lifted
			spoil(&rule)
			if s.decide(t, rule).Verdict != call.Deny {
				t.Errorf("%+v was lifted", rule)
			}
		}
	})
}
