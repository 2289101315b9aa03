package schema

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/lib/wire"
)

func TestPatternsMeanWhatECMA262Says(t *testing.T) {
	for _, test := range []struct {
		source, good, bad string
		linear            bool
	}{
		{`^\d+$`, "12", "١٢", true},
		{`^a$`, "a", "a\n", true},
		{`^.$`, "😀", "\r", true},
		{`^\s$`, "\u00a0", "\u0085", true},
		{`^[\w\s-]+$`, "a\v-", "é", true},
		{`^\S$`, "a", "\ufeff", true},
		{`^[\s\S][^]$`, "\n\n", "a", true},
		{`^[\u0041-\u005A[.]+$`, "A.[", "a", true},
		{`^\p{L}+$`, "é", "1", true},
		{`(?i)^[[:alpha:]]+\Z`, "aB", "a1", true},
		{`(?s)^.$`, "\n", "ab", false},
		{`^(?!\.)(?!.*\.\.)[a-z.\_]+@[a-z]+$`, "a.b@c", "a..b@c", false},
		{`^(?=a)a$`, "a", "a\n", false},
		{`^(?!x)\d\-\p{Lu}$`, "1-É", "١-É", false},
		{`^(a|b)\1$`, "aa", "ab", false},
		{`^\uD83D\uDE00$`, "😀", "a", false},
		{`^a{1,2000}$`, "aa", "b", false},
	} {
		s := compile(t, `{"pattern":`+string(wire.String(test.source))+`}`)
		if s.CheckResult(test.good) != nil || s.CheckResult(test.bad) == nil {
			t.Errorf("%s should match %q and not %q", test.source, test.good, test.bad)
		}
		if linear := s.clock == nil; linear != test.linear {
			t.Errorf("%s: linear is %v", test.source, linear)
		}
	}
}

func TestBothEnginesAgree(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(most int, pieces ...string) string {
		var text strings.Builder
		for range random.IntN(most + 1) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		return text.String()
	}
	compared := 0
	for range 5000 {
		p := &pattern{source: pick(6, "a", "b", ".", "^", "$", "*", "+", "?", "|", "(", ")", "[", "[^", "]", "]", "-",
			`\s`, `\S`, `\w`, `\W`, `\d`, `\b`, `\.`, `\\`, `\]`, `\u00e9`, "{2}")}
		if !p.compileLinear() || p.compileBacktracking() != nil {
			continue
		}
		compared++
		for range 20 {
			text := pick(3, "a", "b", "1", "é", " ", "\u00a0", "\n", "\r", "\u2028", ".", "-", "[", "]", `\`, "^")
			if want, _ := p.backtracking.MatchString(text); p.linear.MatchString(text) != want {
				t.Fatalf("%s as %s on %q: want %v", p.source, p.linear, text, want)
			}
		}
	}
	if compared < 1000 {
		t.Errorf("only %d patterns were compared", compared)
	}
}

func TestMatchThatGivesUpRefusesEvenUnderNot(t *testing.T) {
	s := compile(t, `{"items":{"not":{"pattern":"^(?=a)(a|aa|\\w)+\\1$"}}}`)
	endless := strings.Repeat("a", 200) + "!"
	if err := s.CheckResult([]any{endless, endless}); !errors.Is(err, ErrMatchLimit) {
		t.Errorf("got %v", err)
	}
	if err := s.CheckResult([]any{"b"}); err != nil {
		t.Errorf("the next check failed: %v", err)
	}
}
