package trial

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/store"
)

const books = `
agents: {bookkeeper: {}}
servers:
  db.prod:
    tools:
      get_*: read
      get_mail: {class: read, returns: [untrusted]}
      pay: {class: act, effects: [external]}
      post: {class: act, preview: {tool: get_draft}}
rules:
  - {name: small, allow: db.prod.pay, when: args.amount <= 1000}
  - {name: nights, deny: db.prod.pay, when: time.getHours() >= 22}
limits:
  - {name: daily, tools: db.prod.pay, sum: args.amount, max: 5000, per: 24h, over: deny}
`

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func compile(t testing.TB, text string) *policy.Policy {
	t.Helper()
	source, err := config.Parse("writehold.yaml", []byte(text))
	must(t, err)
	p, err := policy.Check(source)
	must(t, err)
	return p
}

func runCases(p *policy.Policy, text string) (*Report, error) {
	cases, err := config.ParseCases("t.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	return Test(p, cases)
}

func TestMistakesInCasesAreErrorsWithLineAndFix(t *testing.T) {
	p := compile(t, books)
	for text, want := range map[string]string{
		`tool: db.prod.pay, expcet: ask`:                       `did you mean "expect"?`,
		`tool: db.prod.pya, expect: ask`:                       `did you mean "db.prod.pay"?`,
		`tool: db.prod.p*, expect: ask`:                        "is not one tool",
		`tool: db.prod.pay`:                                    "expects nothing",
		`tool: db.prod.pay, expect: {}`:                        "expects nothing",
		`expect: ask`:                                          "has no tool",
		`tool: db.prod.pay, expect: {rule: smal}`:              `did you mean "small"?`,
		`tool: db.prod.pay, expect: {code: denied}`:            "code must be",
		`tool: db.prod.pay, expect: ask, agent: bookeeper`:     `did you mean "bookkeeper"?`,
		`tool: db.prod.pay, expect: ask, args: [1]`:            "keys and values",
		`tool: db.prod.pay, expect: ask, args: {amount: 010}`:  "a number or text",
		`tool: db.prod.pay, expect: ask, time: 2030-01-01`:     "with its zone",
		`tool: db.prod.pay, expect: ask, preview: {}`:          "no preview",
		`tool: db.prod.post, expect: ask`:                      "what get_draft would answer",
		`expect: ask, steps: {tool: db.prod.pay, expect: ask}`: "move it into a step",
		`steps: []`: "steps is empty",
	} {
		_, err := runCases(p, "cases:\n  - {name: x, "+text+"}")
		if got := fmt.Sprint(err); !strings.HasPrefix(got, "t.yaml:2: ") || !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{"", "# later", "cases:", "cases: []"} {
		if _, err := runCases(p, text); !strings.Contains(fmt.Sprint(err), "no cases") {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestCasesKeepDigitsTimeAndHistory(t *testing.T) {
	report, err := runCases(compile(t, books), "\ufeff"+strings.ReplaceAll(`
cases:
  - {name: digits, tool: db.prod.pay, args: {amount: 1000.00000000000000001}, expect: ASK}
  - {name: text, tool: db.prod.pay, args: {amount: "5"}, expect: {code: limit_exceeded}}
  - {name: zone, tool: db.prod.pay, args: {amount: 5}, time: 2030-01-01T20:00:00-02:00, expect: {rule: nights}}
  - {name: failed, tool: db.prod.post, preview_failed: true, expect: ask}
  - name: a waiting call reserves until it expires
    steps:
      - {tool: db.prod.pay, args: {amount: 5000}, expect: ask}
      - {tool: db.prod.pay, args: {amount: 1}, after: 59m, expect: {verdict: deny, rule: daily}}
      - {tool: db.prod.pay, args: {amount: 1}, after: 1m, expect: allow}
      - {tool: db.prod.get_mail, expect: allow}
      - {tool: db.prod.pay, args: {amount: 2}, expect: {rule: untrusted_input}}
  - {name: cases share nothing, tool: db.prod.pay, args: {amount: 1}, expect: allow}
  - {name: wrong verdict, tool: db.prod.pay, args: {amount: 1}, expect: ask}
  - {name: wrong code, tool: db.prod.pay, args: {amount: 5001}, expect: {verdict: deny, code: policy_denied}}
  - {name: wrong rule, tool: db.prod.pay, args: {amount: 1}, expect: {verdict: allow, rule: nights}}
`, "\n", "\r\n"))
	must(t, err)
	var failed []string
	for _, f := range report.Failures {
		failed = append(failed, f.Case)
	}
	if got := strings.Join(failed, ", "); got != "wrong verdict, wrong code, wrong rule" || report.Passed != 6 {
		t.Errorf("%d passed, and these failed: %s", report.Passed, got)
	}
}

func TestCasesInTheManualPass(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/reference/testing-policies.md")
	must(t, err)
	blocks := regexp.MustCompile("(?s)```yaml(.*?)```").FindAllStringSubmatch(string(manual), -1)
	report, err := runCases(compile(t, blocks[0][1]), blocks[1][1])
	must(t, err)
	if report.Failures != nil {
		t.Errorf("%+v", report.Failures)
	}
}

// storeOf returns a store with n payments of 900, an hour apart, in runs that have the labels.
func storeOf(t testing.TB, n int, labels call.Labels) *store.Store {
	s, err := store.OpenOrCreate(t.Context(), t.TempDir()+"/state")
	must(t, err)
	t.Cleanup(func() { s.Close() })
	must(t, s.Update(func(tx *store.Tx) error {
		for i := range n {
			arguments := wire.Value(fmt.Sprintf(`{"amount":900,"invoice":%d}`, i))
			c := &call.Call{ID: call.NewID(), Server: "db.prod", Tool: "pay", Labels: labels, RequestedAt: unsaid.Time.Add(time.Duration(i) * time.Hour)}
			c.ArgumentsDigest, c.Twin = s.Key.Digest(c.ID, arguments), c.ID
			payload := call.Payload{Params: wire.Object{{Name: "name", Value: wire.String(c.Tool)}, {Name: "arguments", Value: arguments}}}
			if err := tx.Move(c, call.Denied, call.CodePolicyDenied, ""); err != nil {
				return err
			}
			if err := tx.Keep(c, s.SealRequest(c, payload.Encode(), time.Hour)); err != nil {
				return err
			}
		}
		return nil
	}))
	return s
}

func compare(ctx context.Context, t testing.TB, s *store.Store, old, new string) *Replay {
	t.Helper()
	replay, err := Compare(ctx, s.Reader, &authority.Snapshot{Policy: compile(t, books)}, compile(t, strings.Replace(books, old, new, 1)), 10)
	must(t, err)
	return replay
}

func TestReplaySlidesWindowsByTheCallsOwnTimes(t *testing.T) {
	const days = 25
	s := storeOf(t, 24*days, nil)
	if r := compare(t.Context(), t, s, "max: 5000", "max: 5400"); r.Replayed != 24*days || r.Loosened != days || r.Tightened != 0 || len(r.Changes) != 10 {
		t.Errorf("room for one more payment a day: %+v", r)
	}
	if r := compare(t.Context(), t, s, "args.amount <= 1000", `'inside("/a", roots)'`); r.Lacking != 24*days || r.Changes != nil {
		t.Errorf("a rule on roots that were not kept: %+v", r)
	}
	ended, end := context.WithCancel(t.Context())
	end()
	if r := compare(ended, t, s, "", ""); !r.CutShort || r.NotReached != 24*days {
		t.Errorf("with no time left: %+v", r)
	}
}

func TestAReplayThatRunsOutOfTimeStillFindsWhatWasRejected(t *testing.T) {
	s, arguments := storeOf(t, 3, nil), wire.Value(`{"amount":1500}`)
	c := &call.Call{ID: call.NewID(), Server: "db.prod", Tool: "pay", RequestedAt: unsaid.Time.Add(3 * time.Hour)}
	c.ArgumentsDigest, c.Twin = s.Key.Digest(c.ID, arguments), c.ID
	params := wire.Object{{Name: "name", Value: wire.String(c.Tool)}, {Name: "arguments", Value: arguments}}
	must(t, s.Update(func(tx *store.Tx) error {
		must(t, tx.Move(c, call.Pending, "", ""))
		must(t, tx.Keep(c, s.SealRequest(c, call.Payload{Params: params}.Encode(), time.Hour)))
		return tx.Move(c, call.Rejected, call.CodeRejected, "too much")
	}))
	late, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	r := compare(late, t, s, "<= 1000", "<= 2000")
	if !r.CutShort || r.NotReached != 3 || r.Concerns != 1 || r.Changes[0].Concern.String() != "rejected: too much" {
		t.Errorf("%+v", r)
	}
}

func TestReplayShowsThatDroppingALabelLoosens(t *testing.T) {
	s := storeOf(t, 1, call.Labels{{Label: call.Untrusted, Tool: "db.prod.get_mail"}})
	if r := compare(t.Context(), t, s, ", returns: [untrusted]", ""); r.Loosened != 1 {
		t.Errorf("%+v", r)
	}
}

func BenchmarkReplayOf100000Calls(b *testing.B) {
	s := storeOf(b, 100_000, nil)
	for b.Loop() {
		compare(b.Context(), b, s, "max: 5000", "max: 5400")
	}
}

func TestACaseWithNoTimeIsNeverObserved(t *testing.T) {
	file := compile(t, "servers: {s: {tools: {post: act}}}").File
	file.Observe.Until = unsaid.Time.Add(time.Hour)
	p, err := policy.Compile(file)
	must(t, err)
	report, err := runCases(p, `cases:
  - {name: afterwards, tool: s.post, expect: ask}
  - {name: meanwhile, tool: s.post, time: 2030-01-02T12:00:00Z, expect: allow}`)
	must(t, err)
	if report.Passed != 2 {
		t.Errorf("%+v", report.Failures)
	}
}

func TestAnUndoThatWasOnlyLookedAtIsNoRejection(t *testing.T) {
	for c, want := range map[*call.Call]bool{
		{State: call.Withdrawn}:              true,
		{State: call.Rejected, Undoes: "a"}:  true,
		{State: call.Withdrawn, Undoes: "a"}: false,
	} {
		concern, err := recordedConcern(store.Reader{}, c)
		must(t, err)
		if (concern != nil) != want {
			t.Errorf("%s, undoing %q: %v", c.State, c.Undoes, concern)
		}
	}
}
