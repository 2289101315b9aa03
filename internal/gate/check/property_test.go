package check

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/policy"
)

// A scene is a random policy and a call of tool t on server s.
type scene struct {
	*rand.Rand
	tool  config.Tool
	rules []config.Rule
	facts policy.Facts
}

func pick[T any](s *scene, options ...T) T { return options[s.IntN(len(options))] }

func eachScene(t *testing.T, test func(*scene)) {
	for seed := range uint64(400) {
		s := &scene{Rand: rand.New(rand.NewPCG(seed, 7))}
		s.tool = config.Tool{Class: pick(s, "", call.Read, call.Stage, call.Act), AlwaysAsk: s.IntN(8) == 0, Effects: pick(s, nil, call.Effects{call.External})}
		s.facts = policy.Facts{Args: object(t, pick(s, `{}`, `{"n":1}`, `{"n":9.5}`, `{"n":"1"}`)), Preview: object(t, `{"ok":true}`), PreviewFailed: s.IntN(8) == 0}
		for range s.IntN(6) {
			s.rules = append(s.rules, s.rule(pick(s, call.Allow, call.Allow, call.Allow, call.Ask, call.Ask, call.Deny)))
		}
		if seed%2 == 1 {
			s.guarded()
		}
		test(s)
		if t.Failed() {
			t.Fatalf("seed %d: %+v", seed, s)
		}
	}
}

func (s *scene) rule(verdict call.Verdict) config.Rule {
	return config.Rule{
		Name: fmt.Sprint("r", s.Uint64()), Verdict: verdict, Reason: pick(s, "", "One.", "Two."),
		Tools:    []string{pick(s, "s.t", "s.*", "*.t", "s.other")},
		When:     pick(s, "", "false", "args.n < 5", "args.n > 5", "preview.ok", "args.absent"),
		Approval: config.Approval{Demand: config.Demand{Quorum: s.IntN(3)}, Expires: config.Duration(s.IntN(3))},
	}
}

func (s *scene) decide(t *testing.T, more ...config.Rule) Result {
	file := &config.File{Servers: map[string]config.Server{"s": {Tools: map[string]config.Tool{"t": s.tool}}}, Rules: slices.Concat(s.rules, more)}
	p, err := policy.Compile(file)
	must(t, err)
	return Judge(caseOf(p, "t", s.facts))
}

func strictness(d Result) int {
	return slices.Index([]call.Verdict{call.Allow, call.Ask, call.Deny}, d.Verdict)
}

func TestRuleOrderNeverMatters(t *testing.T) {
	eachScene(t, func(s *scene) {
		before := s.decide(t)
		s.Shuffle(len(s.rules), reflect.Swapper(s.rules))
		if after := s.decide(t); !reflect.DeepEqual(before, after) {
			t.Errorf("%+v became %+v", before, after)
		}
	})
}

func TestAddingDenyOrAskNeverLoosens(t *testing.T) {
	eachScene(t, func(s *scene) {
		if before, after := s.decide(t), s.decide(t, s.rule(pick(s, call.Ask, call.Deny))); strictness(after) < strictness(before) {
			t.Errorf("%+v became %+v", before, after)
		}
	})
}

func TestErroringRuleNeverAllows(t *testing.T) {
	eachScene(t, func(s *scene) {
		broken := s.rule(pick(s, call.Allow, call.Ask, call.Deny))
		broken.Tools, broken.When = []string{"s.t"}, pick(s, "args.absent", "1 / 0 == 1", `agent == 1`, "not CEL", "args")
		broken.Despite, broken.Exceptions = []call.Label{call.Untrusted}, true
		s.facts.Guards.Lifted = append(s.facts.Guards.Lifted, broken.Name)
		want := max(strictness(s.decide(t)), strictness(Result{Decision: policy.Decision{Verdict: broken.Verdict}}))
		if after := s.decide(t, broken); strictness(after) != want {
			t.Errorf("%+v gave %+v", broken, after)
		}
	})
}
