package wire

import (
	"bytes"
	"encoding/json"
	"testing"
	"unicode/utf8"
)

// FuzzMend holds Mend to encoding/json, which also reads half a character as U+FFFD.
func FuzzMend(f *testing.F) {
	for _, seed := range []string{
		`"ab\ud83d"`, `"\ude00\ud83d"`, `"\ud83d\ud83d\ude00"`, `"\\ud83d"`, `"\\\uD83D\n"`, `"\ud83d\u0041"`, `"\ud8`, `\`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		given := bytes.Clone(text)
		mended := Mend(text)
		if !bytes.Equal(text, given) {
			t.Fatalf("%q was changed in place", given)
		}
		if _, err := Decode(text); err == nil && !bytes.Equal(mended, text) {
			t.Fatalf("%q was whole, and became %q", text, mended)
		}
		var want *string
		if !utf8.Valid(text) || json.Unmarshal(text, &want) != nil || want == nil {
			return
		}
		if got, err := Decode(mended); err != nil || got != *want {
			t.Fatalf("%q gave %q, %v; want %q", text, got, err, *want)
		}
	})
}
