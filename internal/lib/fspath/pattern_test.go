package fspath

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
)

func TestReachedDoesLittleForALongPattern(t *testing.T) {
	dir := filepath.ToSlash(Real(t.TempDir()))
	for i := range 200 {
		if err := os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for pattern, want := range map[string]int{
		strings.Repeat("/a", 30_000): 0, strings.Repeat("/.", 30_000) + "/7": 1, "/*" + strings.Repeat("/a", 1900): 200,
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got := 0
		for range Reached(dir + pattern) {
			got++
		}
		runtime.ReadMemStats(&after)
		if spent := after.TotalAlloc - before.TotalAlloc; got != want || spent > 50<<20 {
			t.Errorf("%.12s…: %d paths for %d MiB", pattern, got, spent>>20)
		}
	}
}
