//go:build unix

package local

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/writehold/writehold/internal/approval/change"
	"github.com/writehold/writehold/internal/approval/preview"
	"github.com/writehold/writehold/internal/lib/wire"
	"github.com/writehold/writehold/internal/policy"
	"github.com/writehold/writehold/internal/policy/patch"
	"github.com/writehold/writehold/internal/policy/reading"
	"github.com/writehold/writehold/internal/testenv"
)

func withFiles(t testing.TB, files map[string]string) machine {
	dir := testenv.Must(filepath.EvalSymlinks(t.TempDir()))
	for name, text := range files {
		testenv.Must(0, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return machine{reading.Place{Dir: dir, Home: "/home/dana"}, true}
}

// shown returns the change as a terminal has it, on one line.
func shown(p preview.Preview) string {
	return strings.Join(strings.Fields(change.Text(change.Of(&policy.Tool{}, wire.Value("{}"), p), 1000)), " ")
}

func wantShown(t *testing.T, p preview.Preview, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(shown(p), part) {
			t.Errorf("no %q in %s", part, shown(p))
		}
	}
}

func numbered(lines int) string {
	var text strings.Builder
	for n := range lines {
		fmt.Fprintln(&text, "line", n+1)
	}
	return text.String()
}

func (m machine) replace(path, from, to string, all bool) preview.Preview {
	return m.ofReplacements([]replacement{{Path: path, OldText: from, NewText: to, All: all}}, nil)
}

func TestAnEditIsShownInItsFile(t *testing.T) {
	m := withFiles(t, map[string]string{"long": numbered(99), "twice": "a\nb\na\n", "dos": "\ufeffa\r\nb\r\nc\r\n"})
	p := m.replace("long", "line 50", "half\x1b[2J", false)
	wantShown(t, p, "49 49 line 49 50 - line 50 50 + half⟨\\u001b⟩[2J 51 51 line 51", "1 line added, 1 removed")
	if strings.Contains(string(p.Raw), "line 40") {
		t.Errorf("more of the file is stored than is shown: %s", p.Raw)
	}
	wantShown(t, m.replace("twice", "a", "x", true), "1 - a 1 + x 2 2 b 3 - a 3 + x")
	wantShown(t, m.replace("twice", "a", "x", false), "is in it 2 times", "the call's own text", "- a + x")
	wantShown(t, m.replace("twice", "z", "x", false), "not in it exactly as written")
	wantShown(t, m.replace("dos", "b\nc", "x\nc", false), "2 - b 2 + x 3 3 c")
	wantShown(t, m.replace("new", "", "x\n", false), "New file, 1 line")
	wantShown(t, m.replace("new", "a", "x", false), "the file does not exist")
	wantShown(t, m.ofWrite("twice", "a\nb\n", nil), "2 2 b 3 - a")
	wantShown(t, m.ofWrite("dos", "a\n", nil), "Some hosts keep")
	wantShown(t, m.ofReplacements([]replacement{
		{Path: "twice", OldText: "b", NewText: "c"},
		{Path: "long", OldText: " 98", TakesNewline: true},
		{Path: "twice", OldText: "c", NewText: "d"},
	}, nil), "2 files", "2 - b 2 + d", "98 + lineline 99")
}

func TestWhatIsNotReadIsSaidSo(t *testing.T) {
	m := withFiles(t, map[string]string{".env": "KEY=hunter2\nA=1\n", "image": "\x89PNG\x00", "huge": ""})
	at := func(name string) string { return filepath.Join(m.Dir, name) }
	testenv.Must(0, os.Symlink(".env", at("notes")))
	testenv.Must(0, syscall.Mkfifo(at("pipe"), 0o600))
	testenv.Must(0, os.Truncate(at("huge"), MaxFile+1))
	for path, why := range map[string]string{
		".env": "credential file", "notes": "credential file", "image": "binary file", "huge": "limit of 8 MiB",
		"pipe": "not a regular file", ".": "not a regular file", "image/x": "not certain where its path leads",
	} {
		for _, p := range []preview.Preview{m.ofWrite(path, "A=2\n", nil), m.replace(path, "A=1", "A=2", false)} {
			wantShown(t, p, why, "+ A=2")
			if strings.Contains(string(p.Raw), "hunter2") {
				t.Errorf("%s", p.Raw)
			}
		}
	}
	before := m.ofWrite(".env", "", nil)
	testenv.Must(0, os.WriteFile(at(".env"), []byte("KEY=other\n"), 0o600))
	if string(before.Digested()) == string(m.ofWrite(".env", "", nil).Digested()) {
		t.Error("a change to a file that is not read goes unnoticed")
	}
}

func TestAPatchIsShownInItsFiles(t *testing.T) {
	m := withFiles(t, map[string]string{"a": "f\n  x\ng\n  x\n", "b": "old\n", "c": "gone\n", "d": "last"})
	of := func(text string) preview.Preview { return m.ofPatch(patch.Read(text, m.Place), nil) }
	marked := func(body string) preview.Preview { return of("*** Begin Patch\n" + body + "\n*** End Patch") }
	wantShown(t, marked("*** Update File: a\n@@ g\n-  x\n+  y\n\n*** Add File: b\n+new\n*** Delete File: c"),
		"3 files: 2 lines added, 3 removed", "3 3 g 4 - x 4 + y", "1 - old 1 + new",
		"c ⟨Deletes the file, 1 line⟩ 1 - gone")
	wantShown(t, marked("*** Update File: a\n-  x\n+  y\n*** End of File"), "4 + y")
	wantShown(t, marked("*** Update File: a\n*** Move to: b\n-f\n+h"), "Moves to b; 1 line added", "1 - old")
	wantShown(t, marked("*** Update File: a\n-x\n+y"), "hunk 1 does not say exactly where", "- x + y")
	wantShown(t, marked("*** Update File: a\n-  x\n+  y\n"), "hunk 1 does not say exactly where")
	wantShown(t, marked("*** Delete File: b\n*** Add File: ./b\n+x"), "an earlier part of the same call changes it")
	wantShown(t, marked("*** Delete File: none"), "the file does not exist")
	wantShown(t, marked("what"), "not wholly understood")
	wantShown(t, of("--- a/a\n+++ b/a\n@@ -1,0 +2 @@\n+i\n@@ -4 +5 @@\n-  x\n+  y\n"), "1 1 f 2 + i", "4 - x 5 + y")
	wantShown(t, of("--- a/a\n+++ b/a\n@@ -3 +3 @@\n-  x\n+  y\n"), "hunk 1 does not say exactly where")
	wantShown(t, of("--- d\n+++ d\n@@ -1 +1 @@\n-last\n\\ No newline at end of file\n+last\n"), "no newline at the end")
	wantShown(t, of("diff --git a/b b/b\nold mode 100644\nnew mode 100755\n"), "The text stays the same; mode 755")
}

func BenchmarkEdit(b *testing.B) {
	for _, lines := range []int{200, 700_000} {
		m := withFiles(b, map[string]string{"a": numbered(lines)})
		b.Run(fmt.Sprint(len(numbered(lines))/1000, "kB"), func(b *testing.B) {
			for b.Loop() {
				m.replace("a", "line 100\n", "x\n", false)
			}
		})
	}
}
