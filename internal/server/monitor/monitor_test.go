package monitor

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/authority"
	"github.com/writehold/writehold/internal/store"
)

func TestOutsideTextStaysWithinItsLine(t *testing.T) {
	for _, format := range []string{"text", "json"} {
		var out strings.Builder
		log, err := NewLog(&out, format, slog.LevelInfo)
		if err != nil {
			t.Fatal(err)
		}
		const text = "a\nlevel=ERROR \x1b[2J\u009b\u202e"
		log.Warn(text, "agent", text)
		if line := strings.TrimSuffix(out.String(), "\n"); strings.ContainsAny(line, "\n\x1b\u009b\u202e") || !strings.Contains(line, "u202e") {
			t.Errorf("%s: %q", format, line)
		}
	}
}

func TestReadinessNeedsAPolicyAndAStore(t *testing.T) {
	s, err := store.OpenOrCreate(t.Context(), t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	a, err := authority.Open(s, authority.Options{})
	if err != nil {
		t.Fatal(err)
	}
	h := &Health{Store: s, Authority: a}
	if got := h.try(); got != noPolicy {
		t.Errorf("with no policy: %q", got)
	}
	if err := os.Remove(filepath.Join(s.Dir, "writehold.db")); err != nil {
		t.Skip("this system keeps an open file:", err)
	}
	if got := h.try(); got != noStore {
		t.Errorf("with the database gone: %q", got)
	}
}
