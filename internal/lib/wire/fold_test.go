package wire_test

import (
	"testing"
	"unicode"

	"github.com/writehold/writehold/internal/lib/wire"
)

func TestFoldJoinsEveryPairThatGoTakesAsEqual(t *testing.T) {
	for r := range rune(unicode.MaxRune) {
		if other := unicode.SimpleFold(r); wire.Fold(string(r)) != wire.Fold(string(other)) {
			t.Errorf("%U and %U are folded apart", r, other)
		}
	}
}

func TestFoldIgnoresOnlyCase(t *testing.T) {
	for name, want := range map[string]string{"Path": "path", "İd": "id", "ıd": "id", "É_1 ": "é_1 "} {
		if got := wire.Fold(name); got != want {
			t.Errorf("Fold(%q) = %q, want %q", name, got, want)
		}
	}
}
