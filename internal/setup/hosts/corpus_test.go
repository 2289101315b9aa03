package hosts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestCorpus reads real files from the folder that WRITEHOLD_HOST_FILES names.
// Its expected.tsv has a line for each entry: file, server, transport, disabled, note.
func TestCorpus(t *testing.T) {
	dir := os.Getenv("WRITEHOLD_HOST_FILES")
	if dir == "" {
		t.Skip("WRITEHOLD_HOST_FILES is not set")
	}
	table, err := readText(filepath.Join(dir, "expected.tsv"))
	must(t, err)
	type row struct {
		key, transport     string
		disabled, unusable bool
	}
	expected := map[string][]row{}
	for _, line := range strings.Split(strings.TrimRight(table, "\n"), "\n")[1:] {
		cells := strings.Split(line, "\t")
		expected[cells[0]] = append(expected[cells[0]], row{cells[1], cells[2], cells[3] == "yes", strings.Contains(line, "do not import")})
	}
	if len(expected) == 0 {
		t.Fatal("expected.tsv names no file")
	}
	for name, want := range expected {
		original, err := readText(filepath.Join(dir, name))
		must(t, err)
		for variant, text := range variants(name, original) {
			t.Run(name+"/"+variant, func(t *testing.T) {
				l := newLaptop(t)
				var got []row
				for _, e := range l.find(l.write(name, text)).Entries() {
					got = append(got, row{e.Key, string(e.Transport), e.Disabled, e.Unusable != ""})
					equal(t, e.Key+": secrets", e.Secrets, nil)
				}
				equal(t, "entries", got, want)
				roundTrip(t, name, text)
				if isTOML(name) {
					hookRoundTrip(t, Codex, "~/.codex/config.toml", text)
				} else {
					hookRoundTrip(t, Gemini, "~/.gemini/settings.json", text)
				}
			})
		}
	}
}
