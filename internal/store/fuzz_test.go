package store

import (
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/record/audit"
	"github.com/writehold/writehold/internal/store/statekey"
	"github.com/writehold/writehold/internal/testenv"
)

// A damaged log-end file must say what it said before, or nothing: any other end would freeze a sound store.
func FuzzLogEnd(f *testing.F) {
	key := testenv.Must(statekey.New(make([]byte, statekey.Size)))
	strangers := testenv.Must(statekey.New([]byte(strings.Repeat("s", statekey.Size))))
	end := logEnd{audit.Head{Seq: 1207, Hash: strings.Repeat("5e", 32)}, 2, 1799080199000000}
	later := logEnd{audit.Head{Seq: 1208, Hash: strings.Repeat("a7", 32)}, 2, 1799080200000000}
	whole := end.text(key)
	if got := parseEnd(whole, key); got != end {
		f.Fatalf("%q is read as %+v", whole, got)
	}
	f.Add(whole)
	f.Add(later.text(key)[:40] + whole[40:]) // a torn write
	f.Add(later.text(strangers))
	f.Add(strings.Repeat("\x00", len(whole)))
	f.Fuzz(func(t *testing.T, text string) {
		want := logEnd{}
		if strings.HasPrefix(text, whole) {
			want = end
		}
		if got := parseEnd(text, key); got != want {
			t.Errorf("it is read as %+v, want %+v", got, want)
		}
	})
}
