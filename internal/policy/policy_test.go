package policy

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/call"
	"github.com/writehold/writehold/internal/config"
	"github.com/writehold/writehold/internal/lib/wire"
)

func parse(t testing.TB, text string) *config.Source {
	t.Helper()
	src, err := config.Parse("p.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return src
}

func load(t testing.TB, text string) *Policy {
	t.Helper()
	p, err := Check(parse(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func compile(t testing.TB, file *config.File) *Policy {
	t.Helper()
	p, err := Compile(file)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func object(t testing.TB, text string) map[string]any {
	t.Helper()
	value, err := wire.DecodeObject([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func summary(d Decision) string { return string(d.Verdict) + " " + strings.Join(d.By, ",") }

func TestLedgerVerdicts(t *testing.T) {
	p := load(t, examples(t)[0])
	for _, c := range []struct{ tool, preview, want string }{
		{"get_draft", `{}`, "allow default"},
		{"draft_journal", `{}`, "allow default"},
		{"unheard_of", `{}`, "ask default"},
		{"update_supplier_bank_details", `{}`, "ask always_ask"},
		{"release_payment_batch", `{}`, "ask payments"},
		{"post_journal_entry", `{"total":1000.00,"date":"2026-02-01"}`, "allow small-journals"},
		{"post_journal_entry", `{"total":1000.01,"date":"2026-02-01"}`, "ask default"},
		{"post_journal_entry", `{"total":"1","date":"2026-02-01"}`, "ask default"},
		{"post_journal_entry", `{"total":1,"date":"2025-12-31"}`, "deny closed-period"},
		{"post_journal_entry", `{"total":1}`, "deny closed-period"},
	} {
		d := p.Tool("ledger", c.tool).Decide(Facts{Preview: object(t, c.preview)})
		if summary(d) != c.want || len(d.Demands) != 1 || d.Demands[0].Quorum < 1 || d.Wait != 45*time.Second || d.Collect != config.DefaultCollect {
			t.Errorf("%s %s: got %+v, want %s", c.tool, c.preview, d, c.want)
		}
	}
}

func TestStrictOutcomes(t *testing.T) {
	p := load(t, `
servers:
  s:
    tools:
      fetch: {class: read, effects: external}
      shot: {class: act, effects: [external, destructive], read_when: "!has(args.file)"}
      query: {class: act, read_when: args.dry}
      held: {class: act, always_ask: true}
rules:
  - {name: free, allow: [s.held, s.free]}
  - {name: flagless, allow: s.post, when: "!has(preview.flag)"}
  - {name: lookup, deny: s.lookup, when: "args[args.key]", reason: No.}
  - {name: never, deny: s.drop}
`)
	for _, c := range []struct {
		tool  string
		facts Facts
		want  string
	}{
		{"fetch", Facts{}, "ask default"},
		{"held", Facts{}, "ask always_ask"},
		{"free", Facts{}, "allow free"},
		{"free", Facts{PreviewFailed: true}, "ask preview_failed"},
		{"post", Facts{Preview: map[string]any{}}, "allow flagless"},
		{"post", Facts{Preview: map[string]any{}, PreviewFailed: true}, "ask default"},
		{"post", Facts{Preview: "plain text"}, "ask default"},
		{"post", Facts{}, "ask default"},
		{"query", Facts{Args: object(t, `{"dry":true}`)}, "allow default"},
		{"query", Facts{Args: object(t, `{"dry":"true"}`)}, "ask default"},
		{"lookup", Facts{Args: object(t, `{"key":"MARKER"}`)}, "deny lookup"},
	} {
		if d := p.Tool("s", c.tool).Decide(c.facts); summary(d) != c.want || strings.Contains(fmt.Sprint(d), "MARKER") {
			t.Errorf("%s %+v: got %+v, want %s", c.tool, c.facts, d, c.want)
		}
	}
	for args, want := range map[string]string{`{}`: "read[external]", `{"file":"x"}`: "act[destructive external mutating]"} {
		if got := fmt.Sprint(p.Tool("s", "shot").ClassOf(Facts{Args: object(t, args)})); got != want {
			t.Errorf("class for %s: %s", args, got)
		}
	}
	if !p.Tool("s", "drop").NeverAllowed || p.Tool("s", "lookup").NeverAllowed {
		t.Error("only a deny without a condition means never")
	}
	if got := p.Tool("s", "fetch").Retain; time.Duration(got) != config.DefaultRetention {
		t.Errorf("retain is %v", got)
	}
}

func TestDemands(t *testing.T) {
	p := load(t, examples(t)[0]+`
  - {name: a, ask: ledger.get_x, approvers: dana, wait: 0s, expires: 2h}
  - {name: b, ask: ledger.get_x, approvers: lena, expires: 5m}
  - {name: c, ask: ledger.get_x, approvers: dana}
  - {name: d, ask: ledger.get_y, approvers: operator, when: args.n < 10}
`)
	demanded := func(d Decision) (all []string) {
		for _, demand := range d.Demands {
			all = append(all, fmt.Sprintf("{%v %d}", demand.Approvers, demand.Quorum))
		}
		return all
	}
	d := p.Tool("ledger", "get_x").Decide(Facts{})
	if got := fmt.Sprint(demanded(d), d.Wait, d.Expires, d.By); got != "[{[dana] 1} {[lena] 1}] 0s 5m0s [a b c]" {
		t.Error(got)
	}
	for args, want := range map[string]string{`{"n":1}`: "[{[operator] 1}]", `{"n":"99"}`: "[{[operator] 1} {[finance] 1}]", `{"n":99}`: "[{[finance] 1}]"} {
		if got := fmt.Sprint(demanded(p.Tool("ledger", "get_y").Decide(Facts{Args: object(t, args)}))); got != want {
			t.Errorf("%s: got %s, want %s", args, got, want)
		}
	}
}

func TestACallThatIsSentOnApprovalLastsTheNight(t *testing.T) {
	p := load(t, `
approvers: {dana: {key: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAINoUbUvxl8F+Sc+X+W7ddv+tQ+gzqL+sjIIJFucWIGdF"}}
servers:
  ledger: {command: [ledger]}
  bank: {command: [bank], approval: {expires: 2h}}
rules:
  - {name: overnight, ask: "*.pay", send: true}
`)
	for target, want := range map[string]string{"ledger.pay": "24h0m0s", "ledger.post": "1h0m0s", "bank.pay": "2h0m0s"} {
		server, tool, _ := strings.Cut(target, ".")
		if got := p.Tool(server, tool).Decide(Facts{}).Expires.String(); got != want {
			t.Errorf("%s expires after %s, want %s", target, got, want)
		}
	}
}

func TestDotsNeverCrossServers(t *testing.T) {
	for _, c := range []struct {
		target, server, tool string
		want                 bool
	}{
		{"db.*", "db", "a.b/c", true},
		{"db.*", "db.prod", "drop", false},
		{"db.prod.*", "db.prod", "drop", true},
		{"db.prod.*", "db", "prod.drop", false},
		{"db*.*", "db.prod", "drop", true},
		{"*.drop", "db.prod", "drop", true},
		{"*.drop", "db", "table.drop", false},
		{"my files.[a]?", "my files", "[a]é", true},
		{"not.listed.x", "not.listed", "x", true},
		{"*", "any", "thing", true},
	} {
		p := compile(t, &config.File{
			Servers: map[string]config.Server{"db": {}, "db.prod": {}, "my files": {}},
			Rules:   []config.Rule{{Name: "r", Verdict: call.Deny, Tools: []string{c.target}}},
		})
		if p.Tool(c.server, c.tool).NeverAllowed != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestMethods(t *testing.T) {
	p := load(t, `
servers: {files: {methods: [vendor/*], tools: {"*": {always_ask: true}}}, shut: {}}
rules:
  - {name: env, deny: files.resources/*, when: args.uri.endsWith(".env")}
  - {name: tools-only, deny: files.*, when: args.path == "/"}
  - {name: asks, ask: files.*}
  - {name: shut, deny: shut.*}
`)
	for _, c := range [][4]string{
		{"files", "resources/read", `{"uri":"a.txt"}`, "allow default"},
		{"files", "resources/read", `{"uri":"a.env"}`, "deny env"},
		{"files", "prompts/get", `{}`, "allow default"},
		{"shut", "prompts/get", `{}`, "deny shut"},
	} {
		if got := summary(p.Method(c[0], c[1]).Decide(Facts{Args: object(t, c[2])})); got != c[3] {
			t.Errorf("%v: got %s", c, got)
		}
	}
	if !p.Passes("files", "vendor/x") || p.Passes("files", "other") || p.Passes("shut", "vendor/x") {
		t.Error("Passes does not follow methods:")
	}
}

func TestStoredRevisionFailsClosed(t *testing.T) {
	file := &config.File{Rules: []config.Rule{{Name: "r", Verdict: call.Deny, Tools: []string{"s.t"}, When: "newer("}}}
	d := compile(t, file).Tool("s", "t").Decide(Facts{})
	if d.Verdict != call.Deny || !reflect.DeepEqual(d.Rules, []call.RuleResult{{Name: "r", Result: call.RuleError}}) {
		t.Errorf("%+v", d)
	}
	file.Rules[0].Verdict = "quarantine"
	if _, err := Compile(file); err == nil {
		t.Error("an unknown verdict compiled")
	}
}

func TestPreviewArgumentsAndShown(t *testing.T) {
	tool := load(t, `
servers:
  s:
    tools:
      get: read
      put:
        show: [n, args.o.k, l.1, big, absent, o.k.deeper, preview.total]
        preview: {tool: get, args: {n: args.n, o: args.o, w: "[args.l[1], 1.5, null]", sum: "args.l[0] / 4", f: '"json"'}}
`).Tool("s", "put")
	args := object(t, `{"n":18446744073709551617,"o":{"k":10.50,"a":-0},"l":[1,1e3],"big":"`+strings.Repeat("x", 2000)+`"}`)
	got, err := tool.PreviewArguments(args)
	if want := `{"f":"json","n":18446744073709551617,"o":{"a":-0,"k":10.50},"sum":0.25,"w":[1e3,1.5,null]}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := tool.PreviewArguments(nil); err == nil {
		t.Error("a missing argument gave no error")
	}
	got = tool.Shown(Facts{Args: args, Preview: object(t, `{"total":1.0}`)}).Value()
	if want := `{"args.o.k":10.50,"big":"(2002 bytes, not shown)","l.1":1e3,"n":18446744073709551617,"preview.total":1.0}`; string(got) != want {
		t.Errorf("got %s", got)
	}
}

func manyRules(n int) *config.File {
	file := &config.File{Servers: map[string]config.Server{"s": {Tools: map[string]config.Tool{"get": {Class: call.Read}}}}}
	for i := range n {
		file.Rules = append(file.Rules, config.Rule{Name: fmt.Sprint("r", i), Verdict: call.Allow, Tools: []string{fmt.Sprint("s.t", i)}, When: fmt.Sprint("args.n <= ", 1000+i)})
	}
	return file
}

func TestCacheIsSharedAndBounded(t *testing.T) {
	p := compile(t, manyRules(2))
	facts := Facts{Args: object(t, `{"n":1}`)}
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for i := range maxCachedTools/4 + 10 {
				p.Tool("s", fmt.Sprint(worker, "-", i))
				if i%100 == 0 && p.Tool("s", "t1").Decide(facts).Verdict != call.Allow {
					t.Error("not allowed")
				}
			}
		})
	}
	group.Wait()
	if len(p.tools) > maxCachedTools {
		t.Errorf("%d tools are cached", len(p.tools))
	}
	if n := testing.AllocsPerRun(10, func() { p.Tool("s", "get").Decide(facts) }); n != 0 {
		t.Errorf("a read allocates %v times", n)
	}
}

func BenchmarkDecide(b *testing.B) {
	for _, n := range []int{1, 1000} {
		p, facts := compile(b, manyRules(n)), Facts{Args: object(b, `{"n":12.5}`)}
		b.Run(fmt.Sprint(n, "rules"), func(b *testing.B) {
			for b.Loop() {
				p.Tool("s", "t0").Decide(facts)
			}
		})
	}
}

func BenchmarkStartWith1000Rules(b *testing.B) {
	canonical := manyRules(1000).Canonical()
	for b.Loop() {
		file, _ := config.Decode(canonical)
		compile(b, file).Tool("s", "t0").Decide(Facts{})
	}
}

func BenchmarkCheck1000Rules(b *testing.B) {
	text := manyRules(1000).YAML()
	for b.Loop() {
		load(b, text)
	}
}

func BenchmarkDecideUnder1000RulesOfOneTool(b *testing.B) {
	file := &config.File{}
	for i := range 1000 {
		file.Rules = append(file.Rules, config.Rule{Name: fmt.Sprint("r", i), Verdict: call.Ask, Tools: []string{"s.t"}, When: fmt.Sprint("args.n > 1000 + ", i)})
	}
	tool, facts := compile(b, file).Tool("s", "t"), Facts{Args: object(b, `{"n":12}`)}
	tool.Decide(facts)
	for b.Loop() {
		tool.Decide(facts)
	}
}

func BenchmarkFirstListOf2000ToolsUnder1000Rules(b *testing.B) {
	file := manyRules(1000)
	for b.Loop() {
		p := compile(b, file)
		for i := range 2000 {
			p.Tool("s", fmt.Sprint("t", i))
		}
	}
}
