package policy

import (
	"strings"
	"testing"

	"cel.dev/cel-go/common/debug"

	"github.com/writehold/writehold/internal/testenv"
)

// Signed policies were written for CEL's generated parser, so the hand-written one has to read them alike.
func FuzzBothParsersAgree(f *testing.F) {
	for _, text := range []string{
		"args.`content-type` == 'a' // a remark",
		`!!has(args.a.b) || -1 - -2.5e3 * --3 % 0x1Fu < 1 == true && !(4 in [1, 2,])`,
		`args.l.all(x, x.m.exists_one(y, y > .5)) ? {"a": b'\xff', 1: null,}["a"] : args.if ? 1 : 2`,
		`r"\d" + """a"b""" + '\u00e9\101\n' + R'''é'''`,
		`-9223372036854775808 < 9223372036854775808`,
		`[,] == [] && {,} == {}`, `args.?a`, `a ? b ? c : d : e`, `1 +`, `"\q"`,
		strings.Repeat("(", 200) + "1" + strings.Repeat(")", 200),
		"1" + strings.Repeat(" + 1", 200),
		"a" + strings.Repeat(" || a", 1000),
	} {
		f.Add(text)
	}
	env := testenv.Must(baseEnv())
	f.Fuzz(func(t *testing.T, text string) {
		want, issues := env.Parse(text)
		got, err := parseExpression(env, text)
		if issues.Err() != nil {
			return // the hand-written one takes a little more, such as 0X1F
		}
		if err != nil {
			t.Fatalf("the generated parser takes it, but: %v", err)
		}
		a, b := debug.ToDebugString(got.NativeRep().Expr()), debug.ToDebugString(want.NativeRep().Expr())
		if a != b {
			t.Errorf("the hand-written parser reads %s, and the generated one %s", a, b)
		}
	})
}
