package change

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// applyHunks applies hunks to lines, checking every number and every line that they quote.
func applyHunks(t *testing.T, before []string, c *Change) (after []string) {
	t.Helper()
	next := 0
	for _, hunk := range c.Hunks {
		for _, l := range hunk.Lines {
			for next < l.Old-1 || l.Kind == Added && len(after) < l.New-1 {
				after, next = append(after, before[next]), next+1
			}
			if l.Kind != Added {
				if l.Old != next+1 || before[next] != l.Text {
					t.Fatalf("%+v is not line %d", l, next+1)
				}
				next++
			}
			if l.Kind != Removed {
				after = append(after, l.Text)
				if l.New != len(after) {
					t.Fatalf("%+v is not new line %d", l, len(after))
				}
			}
		}
	}
	return append(after, before[next:]...)
}

func textOf(lines []string) string { return strings.Join(append(slices.Clip(lines), ""), "\n") }

func TestHunksTurnBeforeIntoAfter(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 1500 {
		kinds, size := 2+r.IntN(1<<r.IntN(10)), r.IntN(1<<r.IntN(10))
		line := func() string { return strings.TrimLeft(fmt.Sprint(r.IntN(kinds)), "0") }
		var before, after []string
		rate := 1 + r.IntN(30)
		for range size {
			before = append(before, line())
			if r.IntN(rate) > 0 {
				after = append(after, before[len(before)-1])
			}
			if r.IntN(rate) == 0 {
				after = append(after, line())
			}
		}
		c, err := ofText(textOf(before), textOf(after))
		if err != nil {
			t.Fatal(err)
		}
		if got := applyHunks(t, before, c); !slices.Equal(got, after) || c.Added-c.Removed != len(after)-len(before) {
			t.Fatalf("%q became %q, not %q", before, got, after)
		}
	}
}

func TestTooManyLinesGiveNoDiff(t *testing.T) {
	many := strings.Repeat("\n", MaxLines+1)
	if _, err := ofText("", many); err == nil {
		t.Error("no limit")
	}
	if c, err := ofText(many+"a\n"+many, many+"b\n"+many); err != nil || c.Added != 1 || c.Hunks[0].Lines[contextLines].Old != MaxLines+2 {
		t.Errorf("one change among many lines: %v", err)
	}
}

// large returns 5 MB as 100,000 lines.
func large(line func(i int) int) string {
	var text strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&text, "%049d\n", line(i))
	}
	return text.String()
}

func numbered(i int) int { return i }

func everyHundredth(i int) int {
	if i%100 == 50 {
		return -i
	}
	return i
}

func TestScatteredEditsInFiveMegabytesStayExact(t *testing.T) {
	if c, err := ofText(large(numbered), large(everyHundredth)); err != nil || c.Added != 1000 || c.Removed != 1000 || len(c.Hunks) != 1000 {
		t.Errorf("%s, %v", c.Summary, err)
	}
}

func BenchmarkFiveMegabytes(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 2))
	coin := func(int) int { return r.IntN(2) }
	for name, texts := range map[string][2]string{
		"scattered": {large(numbered), large(everyHundredth)},
		"reversed":  {large(numbered), large(func(i int) int { return 99_999 - i })},
		"noise":     {large(coin), large(coin)},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				ofText(texts[0], texts[1])
			}
		})
	}
}
