package policy

import (
	"math/big"
	"testing"
	"time"

	"github.com/writehold/writehold/internal/call"
)

func TestAmountsAreExactAndOnlyNumbersFit(t *testing.T) {
	tool := load(t, `limits: [{name: l, tools: s.t, sum: args.n / 3, max: 0.3, per: 1h, when: "!has(args.free) || !args.free"}]`).Tool("s", "t")
	for arguments, fits := range map[string]bool{
		`{"n":0.6}`: true, `{"n":0}`: true, `{"n":0.1}`: true, `{"n":0.6,"free":"not a boolean"}`: true,
		`{"n":0.60000000000000000000001}`: false, `{"n":-3}`: false, `{"n":"0.6"}`: false, `{"n":null}`: false, `{}`: false, `{"n":1e999}`: false,
	} {
		if charges := tool.Charges(Facts{Args: object(t, arguments)}); len(charges) != 1 || charges[0].Fits(big.NewRat(1, 10)) != fits {
			t.Errorf("%s: got %v, want one charge for which Fits is %v", arguments, charges, fits)
		}
	}
	if got := call.Decimal(tool.Charges(Facts{Args: object(t, `{"n":1}`)})[0].Amount); got != "0.333333333333333334" {
		t.Errorf("a third is charged as %s", got)
	}
	if charges := tool.Charges(Facts{Args: object(t, `{"free":true}`)}); charges != nil {
		t.Errorf("a call that when leaves out is charged %v", charges)
	}
}

func TestOnceKeyIgnoresWordingOnly(t *testing.T) {
	tool := load(t, "servers: {s: {tools: {t: {class: act, once_per: [args.a, args.b]}}}}\nrules: [{name: r, allow: s.t}]").Tool("s", "t")
	first, _ := tool.OnceKey(Facts{Args: object(t, `{"a":"Acme","b":10}`)})
	for arguments, same := range map[string]bool{
		`{"a":" ACME\t","b":10.0}`: true, `{"a":"ac\u200bme","b":1e1}`: true, `{"a":"Ａcme","b":"10"}`: true,
		`{"a":"Acme1","b":0}`: false, `{"a":10,"b":"Acme"}`: false,
	} {
		if key, ok := tool.OnceKey(Facts{Args: object(t, arguments)}); !ok || (key == first) != same {
			t.Errorf("%s has the key %s beside %s", arguments, key, first)
		}
	}
	for _, arguments := range []string{`{"a":"Acme"}`, `{"a":" ","b":1}`, `{"a":null,"b":1}`, `{"a":["Acme"],"b":1}`} {
		if key, ok := tool.OnceKey(Facts{Args: object(t, arguments)}); ok {
			t.Errorf("%s has the key %s", arguments, key)
		}
	}
}

func TestRuleInputs(t *testing.T) {
	p := load(t, examples(t)[0])
	p.File.Servers["ledger"].Tools["mail"] = parse(t, "servers: {s: {tools: {t: {effects: external, counterparty: args.to}}}}").Servers["s"].Tools["t"]
	facts := Facts{
		Args: object(t, `{"to":["a","b"]}`), Requester: call.Requester{For: "Omar"}, Run: "r1", Now: time.Date(2027, 1, 4, 9, 0, 0, 0, time.UTC),
		Seen: func(name string) (bool, bool) { return name == "a", true },
	}
	for _, text := range []string{
		`class == "act"`, `effects == ["external", "mutating"]`, `"finance" in groups`, `run == "r1"`, `!counterparty_seen`,
		`time.getHours("Europe/Berlin") == 10 && time > timestamp("2027-01-01T00:00:00Z") + duration("24h")`,
	} {
		condition, err := CompileCondition(text)
		if err != nil {
			t.Fatal(err)
		}
		if holds, err := condition.Holds(p.Tool("ledger", "mail"), facts); !holds {
			t.Errorf("%s does not hold: %v", text, err)
		}
	}
	seen, _ := CompileCondition("counterparty_seen")
	if _, err := seen.Holds(p.Tool("ledger", "get_draft"), facts); err == nil {
		t.Error("a tool that names no counterparty has an answer")
	}
}
