package check

import (
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func load(t *testing.T, text string) *policy.Policy {
	t.Helper()
	source, err := config.Parse("policy", []byte(text))
	must(t, err)
	p, err := policy.Check(source)
	must(t, err)
	return p
}

func object(t *testing.T, text string) map[string]any {
	t.Helper()
	value, err := wire.DecodeObject([]byte(text))
	must(t, err)
	return value
}

func carrying(labels ...call.Label) func() ([]call.Label, bool) {
	return func() ([]call.Label, bool) { return labels, true }
}

// caseOf returns a new call to a tool of the server s.
func caseOf(p *policy.Policy, tool string, facts policy.Facts) *Case {
	c := &call.Call{Server: "s", Tool: tool}
	c.Class, c.Effects = p.For(c).ClassOf(facts)
	return &Case{Call: c, Tool: p.For(c), Facts: facts, Snapshot: &authority.Snapshot{File: p.File, Policy: p}}
}

func summary(r Result) string { return string(r.Verdict) + " " + strings.Join(r.By, ",") }

// A past is a History that says the same of every key, budget and tool.
type past struct {
	holder *call.Call
	doubts []*call.Call
	used   int64
}

func (p past) IsSpent(string) (bool, error)                     { return false, nil }
func (p past) LatestSentTwin(*call.Call) (*call.Call, error)    { return nil, nil }
func (p past) Doubts(string) ([]*call.Call, error)              { return p.doubts, nil }
func (p past) KeyHolder(string, *call.Call) (*call.Call, error) { return p.holder, nil }
func (p past) UndosOf(string) ([]*call.Call, error)             { return nil, nil }
func (p past) WaitingBytes(string) (int64, error)               { return 0, nil }
func (p past) PendingCount(string) (int, error)                 { return 0, nil }
func (p past) Request(*call.Call) ([]byte, error)               { return nil, nil }
func (p past) Rejections(*call.Call, int) ([]*call.Call, error) { return nil, nil }
func (p past) Used(string, string) (*big.Rat, *call.Charge, error) {
	return big.NewRat(p.used, 1), nil, nil
}
func (p past) BudgetID(budget string) string                   { return budget }
func (p past) OnceKeyID(key string) string                     { return key }
func (p past) CounterpartyID(_ *call.Call, name string) string { return name }

func TestGrantsAndApprovalsAnswerOnlyTheirCauses(t *testing.T) {
	p := load(t, `
servers: {s: {intents: true, tools: {pay: {class: act, once_per: [args.invoice]}}}}
limits: [{name: daily, tools: s.pay, max: 5, per: 24h}]`)
	failed, uncertain := &call.Call{ID: "f", State: call.Failed}, []*call.Call{{ID: "u", State: call.Uncertain}}
	granted := func(k *Case) { k.Granted = true }
	approved := func(shown call.Call) func(*Case) {
		return func(k *Case) {
			shown.Server, shown.State = "s", call.Approved
			k.Earlier, k.Approval = &shown, &Approval{Met: true, Latest: time.Now()}
		}
	}
	for name, c := range map[string]struct {
		answer func(*Case)
		past   past
		want   string
	}{
		"nobody has answered":              {func(*Case) {}, past{}, "asks"},
		"a grant":                          {granted, past{}, "passes"},
		"a grant, and a doubt":             {granted, past{doubts: uncertain}, "asks"},
		"a grant, over a limit":            {granted, past{used: 5}, "asks"},
		"a grant, after a failure":         {granted, past{holder: failed}, "asks"},
		"an approval":                      {approved(call.Call{}), past{}, "passes"},
		"an approval, and a doubt":         {approved(call.Call{}), past{doubts: uncertain}, "passes"},
		"an approval over a limit":         {approved(call.Call{OverLimits: []string{"daily"}}), past{used: 5}, "passes"},
		"an approval, and then a limit":    {approved(call.Call{}), past{used: 5}, "limit_exceeded"},
		"an approval after a failure":      {approved(call.Call{Repeats: "f"}), past{holder: failed}, "passes"},
		"an approval, and then a failure":  {approved(call.Call{}), past{holder: failed}, "duplicate"},
		"an approval, and a wrong resolve": {approved(call.Call{Repeats: "f"}), past{holder: &call.Call{ID: "f", State: call.NotHappened}}, "duplicate"},
	} {
		k := caseOf(p, "pay", policy.Facts{Args: object(t, `{"invoice":7}`)})
		c.answer(k)
		k.FindNeeds(c.past)
		r, err := Weigh(k, Judge(k), c.past)
		must(t, err)
		got := map[bool]string{true: "asks", false: "passes"}[r.Unanswered]
		if r.Refusal != nil {
			got = string(r.Refusal.Code)
		}
		if got != c.want {
			t.Errorf("%s: it %s (%s), want %s", name, got, summary(r), c.want)
		}
	}
}

func TestOnceKeyThatCannotBeWorkedOutAsksInPerson(t *testing.T) {
	p := load(t, "servers: {s: {tools: {t: {class: act, once_per: [args.a]}}}}\nrules: [{name: r, allow: s.t}]")
	if r := Judge(caseOf(p, "t", policy.Facts{Args: object(t, `{}`)})); summary(r) != "ask once_per" || !r.InPerson {
		t.Errorf("%+v", r)
	}
}

func TestOtherTermsEndAHeldCall(t *testing.T) {
	k := caseOf(load(t, "servers: {s: {intents: true}}"), "t", policy.Facts{})
	k.Call.Sandbox = call.Sandbox{Project: "p", Terms: "its project"}
	held := *k.Call
	held.State, k.Earlier = call.Approved, &held
	if refusal := Judge(k).Refusal; refusal != nil {
		t.Fatalf("under the same terms: %v", refusal)
	}
	k.Call.Sandbox.Terms += "; ports: [5432]"
	if refusal := Judge(k).Refusal; refusal == nil || refusal.Code != call.CodePolicyChanged {
		t.Errorf("under other terms: %v", refusal)
	}
}
