package patch_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/writehold/writehold/internal/policy/patch"
	"github.com/writehold/writehold/internal/policy/reading"
)

func marked(body string) string { return "*** Begin Patch\n" + body + "\n*** End Patch\n" }

func files(p *patch.Patch) string {
	var listed []string
	for _, file := range p.Files {
		listed = append(listed, fmt.Sprint(file.Use, " ", file.Path))
	}
	return strings.Join(listed, ", ")
}

var understood = []struct{ text, summary, files string }{
	{marked("*** Update File: a.go\n@@ func a()\n-x\n+y\n*** End of File\n\n*** Add File: b.go\n+*** Delete File: c"),
		"edits a.go and adds b.go", "write /p/a.go, write /p/b.go"},
	{marked("*** Update File: a\n*** Move to: /etc/b\n x\n\n-y\n*** Delete File: ../c d"),
		"moves a to /etc/b and deletes ../c d", "read /p/a, delete /p/a, write /etc/b, delete /p/../c d"},
	{"\n<<'EOF'\n" + marked("*** Add File: a:b ") + "EOF\n", "adds a:b", "write /p/a:b"},
	{strings.ReplaceAll(marked("*** Add File: a\n+x"), "\n", "\r\n"), "adds a", "write /p/a"},
	{marked("*** Add File: a\n*** Add File: b\n*** Add File: c\n*** Add File: d"),
		"adds a, b and 2 other files", "write /p/a, write /p/b, write /p/c, write /p/d"},
	{"--- a/q.sql\n+++ b/q.sql\n@@ -1,2 +1,2 @@ x\n--- old\n+++ new\n y\n\\ No newline at end of file\n",
		"edits q.sql", "write /p/q.sql"},
	{"\ufeff--- /dev/null\t2026-01-01\r\n+++ n\t2026-01-01\r\n@@ -0,0 +1 @@\r\n+x\r\n", "adds n", "write /p/n"},
	{"diff --git a/x y b/x y\nold mode 100644\nnew mode 100755\n" +
		"diff --git a/o b/new\nsimilarity index 100%\nrename from o\nrename to new\n" +
		"diff --git \"a/\\303\\251\" \"b/\\303\\251\"\ndeleted file mode 100644\nindex e69de29..0000000\n",
		"edits x y, moves o to new and deletes é", "write /p/x y, read /p/o, delete /p/o, write /p/new, delete /p/é"},
	{"diff --git a/i b/i\nnew file mode 100644\nGIT binary patch\nliteral 1\nIcmZPo000310RR91\n\n" +
		"diff --git a/k b/l\ncopy from k\ncopy to l\n--- a/k\n+++ b/l\n@@ -1 +1 @@\n-a\n+b\n",
		"adds i and copies k to l", "write /p/i, read /p/k, write /p/l"},
}

func TestWhatAPatchDoes(t *testing.T) {
	for _, c := range understood {
		p := patch.Read(c.text, reading.Place{Dir: "/p"})
		if p.Summary != c.summary || files(p) != c.files || p.Risks != nil || !p.Changes {
			t.Errorf("%q\n%s; %s; %v", c.text, p.Summary, files(p), p.Risks)
		}
	}
}

func TestAFileThatOnlySomeHostWouldTouchIsListed(t *testing.T) {
	for _, text := range []string{
		marked("*** Update File: a\n@@\n-x\n *** Delete File: key"),
		marked("*** Add File:key\n+x"),
		marked("*** Add File:  key\n+x"),
		marked("*** Add File: key\ufeff\n+x"),
		marked("words\n*** Delete File: key"),
		marked("*** Environment ID: other\n*** Delete File: key"),
		marked("*** Update File: a\n-x\n*** Move to: key"),
		marked("*** Add File: a") + marked("*** Delete File: key"),
		"Here it is:\n" + marked("*** Delete File: key"),
		"*** Begin Patch\n*** Delete File: key",
		"--- key\n+++ other\n@@ -1 +1 @@\n-a\n+b\n",
		"--- a/key\n+++ b/key\n@@ -1,5 +1,5 @@\n-a\n+b\n",
		"--- a/key\n+++ b/key\n@@\n-a\n+b\n",
		"Index: other\n--- a/key\n+++ b/key\n@@ -1 +1 @@\n-a\n+b\n",
		"diff --git a/x b/x\n--- a/key\n+++ b/key\n@@ -1 +1 @@\n-a\n+b\n",
		"diff --git a/key b/key\nnew file mode 120000\n--- /dev/null\n+++ b/key\n@@ -0,0 +1 @@\n+/etc\n",
	} {
		p := patch.Read(text, reading.Place{})
		listed := slices.ContainsFunc(p.Files, func(file reading.File) bool { return file.Path == "key" })
		if p.Understood() || !listed {
			t.Errorf("%q\n%s; %v", text, files(p), p.Risks)
		}
	}
}

func TestWhatIsNoPatchIsNotUnderstood(t *testing.T) {
	for _, text := range []string{"", "hello", marked(""), marked("*** Add File: ~/x"), marked("*** Add File: file:x")} {
		if p := patch.Read(text, reading.Place{}); p.Understood() || !p.Changes {
			t.Errorf("%q: %+v", text, p)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range understood {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if p := patch.Read(text, reading.Place{}); p.Understood() && len(p.Files) == 0 {
			t.Errorf("understood, and names no file")
		}
	})
}
