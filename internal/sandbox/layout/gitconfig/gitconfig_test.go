package gitconfig

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/testenv"
)

var samples = []string{
	"\uFEFF[Core]\r\n\tBare = false ; why\r\n\tflag\r\n",
	"[core] fsmonitor = a[b]\n[remote \"a\\\"]b\"]url=\"x # y\" z\\\n w\n",
	"[branch.Main]\nmerge = a\\tb\\\\\n# [core]\n[a]\nb = ; c\\\n[core]\npager = \"\"  x\n",
	"[a]\nb = c\\",
	"[a \"x\"] [b] c = \\\n\n\r[d]e",
}

func TestFilesAreReadAsGitReadsThem(t *testing.T) {
	git, path := testenv.Program(t, "git"), filepath.Join(t.TempDir(), "config")
	for _, text := range samples {
		file := testenv.Must(Parse(text))
		var got strings.Builder
		for _, entry := range file.Entries {
			got.WriteString(entry.Key() + "\n" + entry.Value + "\x00")
		}
		for _, text := range []string{text, Format(file.Entries)} {
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			want := ""
			for entry := range strings.SplitAfterSeq(string(testenv.Must(exec.Command(git, "config", "-zlf", path).Output())), "\x00") {
				if entry != "" && !strings.Contains(entry, "\n") {
					entry = strings.Replace(entry, "\x00", "\ntrue\x00", 1)
				}
				want += entry
			}
			if got.String() != want {
				t.Errorf("%q is read as %q, and by git as %q", text, got.String(), want)
			}
		}
	}
}

func TestAnEditKeepsComments(t *testing.T) {
	file := testenv.Must(Parse("# mine\n[core]\n\tbare = false\n[branch \"a\"]\n\tremote = x\n[user]\n\tname = D # me\n"))
	got := file.Edit(func(e Entry) bool { return e.Section == "branch" }, []Entry{Of("branch.b.c.Remote", "y")})
	if want := "# mine\n[core]\n\tbare = false\n[user]\n\tname = D # me\n[branch \"b.c\"]\n\tremote = y\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// FuzzEdit holds that an edit leaves exactly the entries that it should, whatever they hold.
func FuzzEdit(f *testing.F) {
	for _, text := range samples {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Parse(text)
		if err != nil {
			return
		}
		odd := func(e Entry) bool { return len(e.Name)%2 == 1 }
		want := append(slices.DeleteFunc(slices.Clone(file.Entries), odd), file.Entries...)
		got, err := Parse(file.Edit(odd, file.Entries))
		if err != nil || !slices.Equal(got.Entries, want) {
			t.Errorf("got %q, %v, want %q", got.Entries, err, want)
		}
	})
}
