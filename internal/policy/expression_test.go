package policy

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/call"
)

func manual(t testing.TB) string {
	data, err := os.ReadFile("../../docs/reference/policy.md")
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func examples(t testing.TB) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(manual(t), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

func outcome(t *testing.T, e *expression, args string) string {
	t.Helper()
	if err := e.compile(); err != nil {
		t.Fatalf("%s: %v", e.text, err)
	}
	holds, failed := e.holds(&variables{Facts{Args: object(t, args), Requester: call.Requester{Agent: "a", For: "p"}}, &Tool{toolKey: toolKey{server: "s", name: "t"}}})
	if failed {
		return "error"
	}
	return fmt.Sprint(holds)
}

func condition(text string) *expression {
	return &expression{expressionKey: expressionKey{text, ruleCondition}}
}

func TestManualsExpressionsGiveTheirResults(t *testing.T) {
	rows := regexp.MustCompile("(?m)^\\| `(.*)` \\| `(.*)` \\| (true|false|error) \\|$").FindAllStringSubmatch(manual(t), -1)
	if len(rows) == 0 {
		t.Fatal("the table of expressions is gone")
	}
	for _, row := range rows {
		if got := outcome(t, condition(row[1]), row[2]); got != row[3] {
			t.Errorf("%s: got %s", row[0], got)
		}
	}
}

func TestExpressions(t *testing.T) {
	const args = `{"i":1500,"d":10.50,"s":"1500","big":18446744073709551617,"odd":9007199254740993,"tiny":1e-999,"huge":1e999,
		"max":9223372036854775807,"l":[1,2.0,"x"],"o":{"a":1.0},"nil":null,"lines":[{"n":0.1},{"n":0.2}]}`
	for want, texts := range map[string][]string{
		"true": {
			`args.i == 1500.0`, `args.i == 1500u`, `args.d == 10.5`, `args.d * 2 == 21`, `10.0 * 2 == 20`, `-args.d < -10.25`, `args.d - .5 == 1e1`,
			`args.big > 18446744073709551615u`, `args.big - 1 == double("18446744073709551616")`, `args.odd > 9007199254740992.0`,
			`args.tiny > 0`, `args.huge + 1 > args.huge`, `args.max + 1 > args.max`, `args.i % 7 == 2`, `1 / 3 * 3 == 1`,
			`2 in args.l`, `args.d in [10.5]`, `"a" in args.o`, `args.o == {"a": 1}`, `args.l == [1.0, 2, "x"]`, `args.nil == null`, `args.i != null`,
			`args.l[1] == 2`, `args.lines.map(l, l.n * 10) == [1, 2]`, `args.lines.exists_one(l, l.n > 0.1)`, `args.lines.filter(l, l.n < 1).size() == 2`,
			`int(args.d) == 10`, `string(args.d) == "10.50"`, `type(args.d) == double`, `type(args.s) != int`, `args.s + "x" == "1500x"`, `args.s < "2"`,
			`[agent, acting_for, server, tool].join("") == "apst"`, `"é" != "" && 0.25 < 1`, `args.l[3 - 2] == 2`,
			`timestamp("2026-01-02T00:00:00Z") - duration("24h") < timestamp("2026-01-02T00:00:00Z")`,
		},
		"false": {`args.odd == 9007199254740992`, `args.tiny == 0`, `"b" in args.o`, `"b" in {"a": 1}`, `args.nil == 0`, `args.o == {"b": 1}`, `args.i in []`},
		"error": {
			`args.s == 1500`, `args.i != "1500"`, `args.s in [1500]`, `!(args.i in ["1500"])`, `3 in args.l`, `1 in args.o`, `args.s in {1500: true}`,
			`[args.s] == [1500]`, `args.o != {"a": "1"}`, `args.s > 1`, `args.nil < 1`, `args.l == "x"`, `args.s * 1 > 0`, `args.i + "x" == ""`,
			`args.i / 0 > 1`, `args.d % 2 == 0`, `double("NaN") > 1`, `double("0x10") > 1`, `int(args.big) > 0`, `args.i`, `args.absent`, `has(args.s.x)`,
			`args.d.startsWith("1")`, `args.d.size() > 0`, strings.Repeat("args.huge * ", 20) + "1 > 0",
		},
	} {
		for _, text := range texts {
			if got := outcome(t, condition(text), args); got != want {
				t.Errorf("%s: got %s, want %s", text, got, want)
			}
		}
	}
}

func TestCostLimit(t *testing.T) {
	args := `{"l":[` + strings.Repeat("1,", 5000) + `1],"s":"` + strings.Repeat("x", 256<<10) + `"}`
	for text, want := range map[string]string{
		`args.l.all(a, a < 2)`:                 "true",
		`args.l.map(a, a + 1).size() > 1`:      "true",
		`!args.s.matches("password|secret")`:   "true",
		`args.l.all(a, args.l.all(b, a == b))`: "error",
		`args.l.all(a, !(2 in args.l))`:        "error",
		`args.l.all(a, size(args.s) > 0)`:      "error",
	} {
		if got := outcome(t, condition(text), args); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestComparisonsAreExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	number := func() string {
		return pick("", "-") + pick("0", "1000", "9007199254740992", "9007199254740993", "9223372036854775807", "9223372036854775808") +
			pick("", "", ".0", ".00000000000000000001", ".99999999999999999999") + pick("", "", "", "e0", "e400", "E-400")
	}
	less, same := condition("args.a < args.b"), condition("args.a == args.b")
	for range 3000 {
		a, b := number(), number()
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		args := fmt.Sprintf(`{"a":%s,"b":%s}`, a, b)
		if outcome(t, less, args) != fmt.Sprint(x.Cmp(y) < 0) || outcome(t, same, args) != fmt.Sprint(x.Cmp(y) == 0) {
			t.Fatal(args)
		}
	}
}
